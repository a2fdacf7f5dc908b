//! The inner loops of a join. They work on bytes in memory, and know nothing of files, threads or options.
//!
//! A [`scan::Scanner`] finds the records in a chunk of text and stores their positions in a [`Batch`]. [`key`] gives
//! each record a canonical key and a hash. [`render`] writes the record's *pieces*, which are the parts of an output
//! row that come from that record.
//!
//! The keys and pieces of the build side go into a hash [`table`]. A [`matcher`] looks up the rows of the probe side in
//! that table, and [`splice`] copies the pieces of matching rows together into output rows.

mod batch;
mod buffer;
pub mod cell;
mod delimiter;
pub mod dictionary;
pub mod escape;
mod fault;
mod json;
pub mod key;
pub mod matcher;
mod prefetch;
pub mod render;
pub mod scan;
pub mod splice;
pub mod table;
mod text;

pub use batch::{Batch, Column, Origin, Path};
pub use buffer::{Buffer, PADDING, Span, copy_padded};
pub use fault::{Fault, MAX_COLUMNS, MAX_DEPTH, Problem};
pub use text::Text;
