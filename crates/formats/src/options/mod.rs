//! The options that say where inputs and outputs are, and in which formats.

pub(crate) mod output;
pub(crate) mod read;
mod source;

pub use self::output::{BatchConsumer, Destination, OutputOptions, RecordBatch, SchemaRef};
pub use self::read::{Format, ReadOptions};
pub use self::source::{Lent, Source};
