//! The public types that a mapper or a reducer uses: the rows that it is given, and the output that it writes to.

mod logic;
mod out;
mod row;

pub use self::logic::{Custom, Logic};
pub(crate) use self::logic::{Mapper, Reducer};
pub use self::out::{CallResult, Out};
pub(crate) use self::row::RowSchema;
pub use self::row::{Key, Row, Rows};
