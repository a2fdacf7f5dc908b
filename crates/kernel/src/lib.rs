//! The inner loops of a join, over bytes in memory. Nothing here knows of files, threads or options.
//!
//! A [`scan::Scanner`] finds the records of a chunk of text and leaves them in a [`Batch`]. [`key`] gives
//! each record a canonical key and a hash, and [`render`] its pieces of an output row. The right side's
//! keys and pieces go into a [`table`]; the left side probes it, and [`splice`] copies the pieces together.

mod batch;
mod buffer;
pub mod cell;
mod delimiter;
pub mod dictionary;
pub mod escape;
mod fault;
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
