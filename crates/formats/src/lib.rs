//! The file formats, on both sides of a join. Nothing here knows how rows are matched.
//!
//! An [input](input) of any format gives batches of rows, in order. A [sink](output::Sink) of any format takes rows
//! that the join has spliced.

pub mod input;
pub mod options;
pub mod output;
pub mod rejects;
