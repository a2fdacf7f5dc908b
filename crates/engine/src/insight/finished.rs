//! The counts of a finished join, and the check of `--min-match`.

use std::cmp::Reverse;
use std::collections::HashMap;

use keyjoin_formats::input::{OpenInput, ScanCounts};
use keyjoin_kernel::key::KeyReader;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::words::{self, counted, grouped};

use crate::join::{JoinStats, KeySample};
use crate::least::least;
use crate::options::How;
use crate::plan::JoinPlan;
use crate::report::{Counts, UnmatchedKey};

/// One finished join.
#[derive(Clone, Copy)]
pub struct FinishedJoin<'a> {
    /// The join's plan.
    pub plan: &'a JoinPlan<'a>,
    /// The left input.
    pub left: &'a OpenInput,
    /// The right input.
    pub right: &'a OpenInput,
    /// What the join has counted.
    pub stats: &'a JoinStats,
}

impl FinishedJoin<'_> {
    pub(crate) fn left_counts(&self) -> Counts {
        let found = &self.stats.left;
        let commonest_unmatched = commonest(&self.stats.unmatched_sample, &self.plan.left_keys);
        Counts { commonest_unmatched, ..counts(self.left, &found.scanned, found.matched, found.empty_keys) }
    }

    pub(crate) fn right_counts(&self) -> Counts {
        let JoinStats { right, keys, right_empty_keys, filtered, .. } = self.stats;
        Counts {
            duplicate_keys: (!filtered).then_some(keys.duplicate_keys),
            ..counts(self.right, right, keys.matched, *right_empty_keys)
        }
    }
}

/// Fails if less than `percent` of the left rows matched in any join. In a chain, the rows that earlier joins
/// dropped count as unmatched in the later ones.
///
/// Each item of `joins` holds a join's kind, its left counts, the name of its right input, and its warnings.
pub(crate) fn check_share<'a>(
    percent: f64,
    joins: impl Iterator<Item = (How, &'a Counts, &'a str, &'a [String])>,
) -> Result<()> {
    let mut kept = 1.0;
    for (how, left, right, warnings) in joins {
        let share = if left.rows == 0 { 1.0 } else { left.matched as f64 / left.rows as f64 };
        // The tolerance lets a share of exactly 99.9% pass, although a float cannot hold that number exactly.
        if 100.0 * kept * share < percent * (1.0 - 8.0 * f64::EPSILON) {
            let (shown, rows) = (words::share(left.matched, left.rows), counted(left.rows, "row"));
            let mut message = format!(
                "--min-match {percent}% failed: {shown} of {} matched {right} ({} of {rows})",
                left.name,
                grouped(left.matched)
            );
            if kept < 1.0 {
                message += &format!(", after earlier joins had kept {:.1}%", 100.0 * kept);
            }
            let keys: Vec<String> =
                left.commonest_unmatched.iter().map(|unmatched| words::quoted_key(&unmatched.key)).collect();
            let keys = (!keys.is_empty()).then(|| format!("unmatched keys include {}", keys.join(", ")));
            keys.iter().chain(warnings).for_each(|line| message += &format!("\n  {line}"));
            return Err(Error::Check(message).into());
        } else if !how.keeps_unmatched_left() {
            kept *= share;
        }
    }
    Ok(())
}

fn counts(input: &OpenInput, scanned: &ScanCounts, matched: u64, empty_keys: u64) -> Counts {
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

fn commonest(sample: &KeySample, reader: &KeyReader) -> Vec<UnmatchedKey> {
    const LISTED: usize = 3;
    /// A key's rows are estimated only if the sample has it this often. With fewer, chance decides which of many
    /// keys is the most frequent, and its count would be too high.
    const TELLING: u64 = 100;
    let mut counts: HashMap<&[u8], u64> = HashMap::new();
    sample.keys().for_each(|key| *counts.entry(key).or_default() += 1);
    let counts = least(counts.into_iter().map(|(key, count)| (Reverse(count), key)), LISTED);
    let exact = sample.stride == 1;
    let unmatched = |(Reverse(count), key): (Reverse<u64>, &[u8])| UnmatchedKey {
        key: reader.spell(key),
        rows: (exact || count >= TELLING).then_some(count * sample.stride),
        exact,
    };
    counts.into_iter().map(unmatched).collect()
}
