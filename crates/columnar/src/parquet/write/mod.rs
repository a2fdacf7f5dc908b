//! Writes joined rows as Parquet, one row group at a time. Several groups can be encoded in parallel.
//!
//! A row arrives as packed cells. If the left input is Parquet too, its columns do not pass through the join. The
//! row then starts with its location in that input, and `fetch` reads the columns from there. A row that has no
//! left row starts with a null instead, and carries cells for the left's columns too.

pub(super) mod chunk;
mod dictionary;
pub(super) mod encoder;
pub(super) mod fetch;
pub(super) mod footer;
pub(super) mod group;
mod metadata;
mod schema;
mod strings;
mod unpack;
mod writers;
