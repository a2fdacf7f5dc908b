//! Parquet, on both sides of the join's seam: [`read`] turns columns into batches of cells, and [`write`] turns
//! spliced rows into columns. [`batches`] turns them into Arrow's record batches instead.

pub mod batches;
mod cells;
pub mod guard;
mod native;
pub mod read;
mod text;
mod value_type;
mod varint;
pub mod write;

pub use self::value_type::ValueType;

/// A failure of the Parquet or Arrow library, or a value that cannot be carried.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The result of anything here.
pub type Result<T, E = Error> = std::result::Result<T, E>;
