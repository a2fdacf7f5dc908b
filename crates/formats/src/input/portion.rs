//! Some of an input's records, as one of a cluster's tasks reads them.
//!
//! A stretch of a file is any range of its bytes. It has the records that end in it, so it must guess where the
//! first of those starts. Whoever deals the stretches out checks that each starts where the one before has ended.

use std::ops::Range;
use std::sync::Mutex;

use keyjoin_runtime::parallel::locked;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub struct ScanRange {
    pub parts: Range<usize>,
    /// If it is less than all of its one part.
    pub stretch: Option<ByteRange>,
    pub(super) reach: Mutex<RangeEnds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ByteRange {
    pub bytes: Range<u64>,
    /// The lines that earlier stretches have passed, as far as that is known.
    pub lines_before: u64,
}

/// What the scan of a stretch of text has covered.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RangeEnds {
    /// Where it took its first record to start; none if it had nothing to guess.
    pub start: Option<u64>,
    /// Where the record that it left for the next stretch starts.
    pub end: u64,
    pub lines: u64,
}

impl RangeEnds {
    /// The start of a stretch that could find none.
    pub(super) const LOST: u64 = u64::MAX;

    /// Whether it goes on from where `before` has ended.
    pub fn meets(&self, before: &Self) -> bool {
        self.start.is_none_or(|start| start == before.end)
    }
}

impl ScanRange {
    pub fn new(parts: Range<usize>, stretch: Option<ByteRange>) -> Self {
        Self { parts, stretch, reach: Mutex::default() }
    }

    pub fn reach(&self) -> RangeEnds {
        *locked(&self.reach)
    }
}
