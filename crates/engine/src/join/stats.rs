//! What a join has counted, from which its report and its warnings are made.

use keyjoin_formats::input::ScanCounts;
use serde::{Deserialize, Serialize};

use super::key_stats::KeyStats;
use super::sample::{KeySample, LEFT_SAMPLE, RIGHT_SAMPLE};
use crate::options::Strategy;

/// The statistics of a join, or of one task's share of a join.
#[derive(Default, Serialize, Deserialize)]
pub struct JoinStats {
    /// The strategy that finished the join.
    pub strategy: Strategy,
    /// Why that one, in words.
    pub reason: String,
    /// The rows written to the main output.
    pub rows_out: u64,
    /// What became of the left rows.
    pub left: LeftStats,
    /// The right rows that were read.
    pub right: ScanCounts,
    /// How many of those have no key.
    pub right_empty_keys: u64,
    /// The key of the right's first row, if that row may be a header.
    pub right_first_key: Option<Vec<u8>>,
    /// Right rows that could not match were dropped, so their keys have not been counted.
    pub filtered: bool,
    /// What is known about the right's keys.
    pub keys: KeyStats,
    /// A sample of the right's keys.
    pub right_sample: KeySample,
    /// A sample of the left's keys that matched nothing.
    pub unmatched_sample: KeySample,
}

/// What became of the left rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LeftStats {
    /// The rows that were read.
    pub scanned: ScanCounts,
    /// How many of those have a match.
    pub matched: u64,
    /// How many have no key.
    pub empty_keys: u64,
    /// The first row has a match, so it is not a header.
    pub first_row_matched: bool,
}

impl JoinStats {
    /// Thins the samples to about what one of so many `tasks` can contribute to the samples of the whole join.
    pub fn thin_samples(&mut self, tasks: usize) {
        self.right_sample.thin_to((4 * RIGHT_SAMPLE / tasks).max(1024));
        self.unmatched_sample.thin_to((4 * LEFT_SAMPLE / tasks).max(1024));
    }

    /// Adds the counts and the samples of other rows of the same join.
    pub fn add(&mut self, other: Self) {
        self.rows_out += other.rows_out;
        self.left.scanned += other.left.scanned;
        self.left.matched += other.left.matched;
        self.left.empty_keys += other.left.empty_keys;
        self.right += other.right;
        self.right_empty_keys += other.right_empty_keys;
        self.keys.merge(other.keys);
        self.right_sample.merge(other.right_sample, RIGHT_SAMPLE);
        self.unmatched_sample.merge(other.unmatched_sample, LEFT_SAMPLE);
    }
}
