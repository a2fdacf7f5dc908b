//! Tells the user what a join did, why rows did not match, and what to try.

mod near_miss;
mod suggest;
mod warnings;

use std::collections::HashMap;

pub(crate) use self::suggest::suggest_keys;
pub(crate) use self::warnings::warnings;
use crate::error::Result;
use crate::input::{Input, Scanned};
use crate::join::{KeySample, Outcome};
use crate::plan::Plan;
use crate::words::{self, counted, grouped};
use crate::{Counts, Error, UnmatchedKey};

/// One finished join.
#[derive(Clone, Copy)]
pub(crate) struct Joined<'a> {
    pub plan: &'a Plan,
    pub left: &'a Input,
    pub right: &'a Input,
    pub outcome: &'a Outcome,
}

impl Joined<'_> {
    pub fn left_counts(&self) -> Counts {
        let found = &self.outcome.left;
        let commonest_unmatched = commonest(&self.outcome.unmatched_keys, self.plan.left_keys.rules.numeric);
        Counts { commonest_unmatched, ..counts(self.left, found.scanned, found.matched, found.empty_keys) }
    }

    pub fn right_counts(&self) -> Counts {
        let Outcome { right, census, right_empty_keys, filtered, .. } = self.outcome;
        Counts {
            duplicate_keys: (!filtered).then_some(census.duplicate_keys),
            ..counts(self.right, *right, census.matched, *right_empty_keys)
        }
    }

    /// Fails if less than `percent` of the left's rows matched.
    pub fn check_share(&self, percent: f64) -> Result<()> {
        let Counts { name, rows, matched, .. } = self.left_counts();
        // The slack lets 99.9% pass when it is met exactly, though a float cannot hold it.
        if 100.0 * matched as f64 >= percent * rows as f64 * (1.0 - 4.0 * f64::EPSILON) {
            return Ok(());
        }
        let (share, right) = (words::share(matched, rows), self.right.name());
        let mut message = format!(
            "--min-match {percent}% failed: {share} of {name} matched {right} ({} of {})",
            grouped(matched),
            counted(rows, "row")
        );
        near_miss::hints(self).iter().for_each(|hint| message += &format!("\n  {hint}"));
        Err(Error::Check(message).into())
    }
}

fn counts(input: &Input, scanned: Scanned, matched: u64, empty_keys: u64) -> Counts {
    Counts {
        name: input.name().to_owned(),
        rows: scanned.rows + scanned.rejected,
        matched,
        unmatched: scanned.rows - matched,
        empty_keys,
        rejected: scanned.rejected,
        skipped: scanned.skipped,
        ..Counts::default()
    }
}

fn commonest(sample: &KeySample, numeric: bool) -> Vec<UnmatchedKey> {
    const LISTED: usize = 3;
    /// Fewer sightings than this say nothing of how common a key is.
    const TELLING: u64 = 5;
    let mut counts: HashMap<&[u8], u64> = HashMap::new();
    sample.keys().for_each(|key| *counts.entry(key).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(key, count)| (std::cmp::Reverse(count), key));
    let exact = sample.stride == 1;
    let unmatched = |(key, count): (&[u8], u64)| UnmatchedKey {
        key: words::key_parts(key, numeric),
        rows: (exact || count >= TELLING).then_some(count * sample.stride),
        exact,
    };
    counts.into_iter().take(LISTED).map(unmatched).collect()
}
