//! The public types of a mapper or a reducer: what it is given, and where it writes.

mod logic;
mod out;
mod row;

pub use self::logic::{Custom, Logic};
pub(crate) use self::logic::{Mapper, Reducer};
pub use self::out::{CallResult, Out};
pub(crate) use self::row::RowSchema;
pub use self::row::{Key, Row, Rows};
