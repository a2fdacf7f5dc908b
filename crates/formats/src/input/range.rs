//! The split of an input that one of a cluster's tasks reads.
//!
//! A split may be any byte range of a file. It owns the records that end inside it, so its scan must guess where
//! the first of those starts. The coordinator then checks that each range starts where the previous one ended.

use std::ops::Range;
use std::sync::Mutex;

use keyjoin_runtime::parallel::locked;
use serde::{Deserialize, Serialize};

/// The data that a scan covers: some whole parts, or a byte range of one part.
#[derive(Debug, Default)]
pub struct ScanRange {
    /// The indices of the parts.
    pub parts: Range<usize>,
    /// The byte range, if the scan covers only some of its one part.
    pub byte_range: Option<ByteRange>,
    pub(crate) ends: Mutex<RangeEnds>,
}

/// A range of one file's bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ByteRange {
    /// The offsets in the file.
    pub bytes: Range<u64>,
    /// The number of lines in the file's earlier ranges, or 0 if that is not known yet.
    pub lines_before: u64,
}

/// Where the scan of a byte range of text really started and ended.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RangeEnds {
    /// The guessed start of the first record. It is `None` if the range starts the file, so that no guess was
    /// needed.
    pub start: Option<u64>,
    /// The start of the unfinished record that belongs to the next range.
    pub end: u64,
    /// The number of lines that were scanned.
    pub lines: u64,
}

impl RangeEnds {
    /// The value of `start` if no start of a record was found.
    pub(crate) const NO_START: u64 = u64::MAX;

    /// Whether this range starts exactly where `before` ended.
    pub fn meets(&self, before: &Self) -> bool {
        self.start.is_none_or(|start| start == before.end)
    }
}

impl ScanRange {
    /// A range that has not been scanned yet.
    pub fn new(parts: Range<usize>, byte_range: Option<ByteRange>) -> Self {
        Self { parts, byte_range, ends: Mutex::default() }
    }

    /// Where the latest scan of this range started and ended.
    pub fn ends(&self) -> RangeEnds {
        *locked(&self.ends)
    }
}
