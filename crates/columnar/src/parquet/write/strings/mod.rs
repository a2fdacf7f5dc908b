//! A column of strings as a column chunk. A packed cell is a value in Parquet's plain encoding already, so the
//! pages are made here, in half the time that the way through Arrow's arrays takes.

mod bounds;
pub(super) mod encoder;
mod hybrid;
mod pages;
