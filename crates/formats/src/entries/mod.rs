//! keyjoin's own row format. Rows have it between the joins of a chain, and in a cluster's shuffle.

mod joined;
mod shuffled;
pub(crate) mod sink;

pub use self::joined::JoinedRows;
pub use self::shuffled::{ShuffleBlock, replace_rows};
