//! Typed columns, on both sides of a join.
//!
//! [`arrow`] converts between Arrow's arrays and the cells that a join works on. It serves every typed format.
//! [`parquet`] decodes Parquet files into Arrow's arrays, and encodes joined rows as Parquet.

pub mod arrow;
mod error;
pub mod guard;
pub mod parquet;

pub use self::arrow::ValueType;
pub use self::error::{ColumnarError, ReadError, Result};
