//! Reads Parquet: only the columns that are asked for, a range of rows at a time.
//!
//! `open` reads the footer, `size` works out how many rows fit in memory, `batches` decodes them, and `slices` puts
//! those two steps together.

mod batches;
pub(super) mod file;
mod int96;
mod open;
pub(super) mod schema;
mod size;
mod slices;
mod source;
