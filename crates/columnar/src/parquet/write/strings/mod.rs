//! Encodes a column of strings as a column chunk. A packed cell is already a value in Parquet's plain encoding, so
//! the pages are made here. That takes half as long as going through Arrow's arrays.

mod bounds;
pub(super) mod encoder;
mod hybrid;
mod pages;
