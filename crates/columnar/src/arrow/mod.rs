//! Conversions between Arrow's arrays and a join's cells. They do not depend on the file format.
//!
//! ```text
//! record batches ─▶ slice ─▶ text or native cells ─▶ the join ─▶ packed cells ─▶ arrays ─▶ record batches
//! ```

mod batches;
pub(crate) mod cells;
pub(crate) mod column_type;
pub(crate) mod fields;
pub(crate) mod location;
mod native;
pub(crate) mod size;
pub(crate) mod slice;
mod text;
mod value_type;

pub use arrow_array::RecordBatch;
pub use arrow_schema::SchemaRef;

pub use self::batches::builder::{RecordBatchBuilder, batch_schema};
pub use self::column_type::ColumnType;
pub use self::fields::OutputField;
pub use self::location::RowLocation;
pub use self::size::{ROW_COPIES, ReadLimits};
pub use self::slice::{ColumnForm, Slice, Slices};
pub use self::value_type::ValueType;
