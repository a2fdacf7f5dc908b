//! Some of an input's records, as one of a cluster's tasks reads them.
//!
//! A byte_range of a file is any range of its bytes. It has the records that end in it, so it must guess where the
//! first of those starts. Whoever deals the stretches out checks that each starts where the one before has ended.

use std::ops::Range;
use std::sync::Mutex;

use keyjoin_runtime::parallel::locked;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub struct ScanRange {
    pub parts: Range<usize>,
    /// If it is less than all of its one part.
    pub byte_range: Option<ByteRange>,
    pub(crate) ends: Mutex<RangeEnds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ByteRange {
    pub bytes: Range<u64>,
    /// The lines that earlier stretches have passed, as far as that is known.
    pub lines_before: u64,
}

/// What the scan of a byte_range of text has covered.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RangeEnds {
    /// Where it took its first record to start; none if it had nothing to guess.
    pub start: Option<u64>,
    /// Where the record that it left for the next byte_range starts.
    pub end: u64,
    pub lines: u64,
}

impl RangeEnds {
    /// The start of a byte_range that could find none.
    pub(crate) const NO_START: u64 = u64::MAX;

    /// Whether it goes on from where `before` has ended.
    pub fn meets(&self, before: &Self) -> bool {
        self.start.is_none_or(|start| start == before.end)
    }
}

impl ScanRange {
    pub fn new(parts: Range<usize>, byte_range: Option<ByteRange>) -> Self {
        Self { parts, byte_range, ends: Mutex::default() }
    }

    pub fn ends(&self) -> RangeEnds {
        *locked(&self.ends)
    }
}
