//! One output of a join: its format, and the [`Sink`] trait that each format implements.

pub(crate) mod format;
pub(crate) mod sink;
pub(crate) mod write;

pub use self::format::{OutputFormat, check_extension};
pub use self::sink::{Sink, SinkQueue, SinkTurn, SinkWriter, TextEnd};
