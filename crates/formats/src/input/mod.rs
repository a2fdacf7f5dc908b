//! One input of a join: its parts, its columns, and a parallel scan of its records.
//!
//! A *part* is one file of an input. Whatever the format, a scan gives numbered batches, and the join sees nothing
//! else. A format provides those by implementing `BatchSource`.

pub(crate) mod description;
pub(crate) mod facts;
mod late_names;
pub mod names;
pub(crate) mod partitions;
pub(crate) mod pass;
pub(crate) mod range;
pub(crate) mod scan_plan;
pub(crate) mod source;
pub(crate) mod watch;

pub use self::description::{InputKind, InputNotes, Schema, SizeSample};
pub use self::facts::LearntFacts;
pub use self::pass::{ScanCounts, ScanPass, ScannedBatch};
pub use self::range::{ByteRange, RangeEnds, ScanRange};
pub use self::scan_plan::{PageReservation, ScanPlan};
pub use self::source::{DeferredSize, OpenInput};
pub use self::watch::{WatchedNames, add_names};
