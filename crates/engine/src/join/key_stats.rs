//! What the tables show about the right's keys once they have been probed.

use std::cmp::Reverse;

use keyjoin_kernel::key::Hasher;
use keyjoin_kernel::matcher::{MatchIndex, Selection};
use keyjoin_kernel::table::HashTable;
use keyjoin_kernel::{Buffer, Span};
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel;
use serde::{Deserialize, Serialize};

use super::table::threads_for;
use crate::least::keep_least;
use crate::options::Validate;
use crate::plan::JoinPlan;

/// Texts that often stand for null. If one of them matches itself, the user is warned.
pub(crate) const NULL_LIKE: [&str; 6] = ["\\N", "NULL", "null", "NaN", "None", "#N/A"];

/// How many keys a message gives as examples.
const EXAMPLES: usize = 3;

/// A key that repeats on both sides, and so multiplies rows. The key that gives most rows sorts first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct MultiplyingKey {
    rows_out: Reverse<u128>,
    pub key: Vec<u8>,
    pub left_rows: u64,
    pub right_rows: u64,
}

/// Statistics of the right's keys.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KeyStats {
    /// The right rows that some left row has matched.
    pub(crate) matched: u64,
    pub(crate) duplicate_keys: u64,
    /// The first few keys that repeat, in byte order. It is `None` unless `--validate` needs them.
    pub repeated: Option<Vec<Vec<u8>>>,
    /// How many keys repeat on both sides, and the few of them that give most rows.
    pub(crate) multiplying_keys: u64,
    pub(crate) worst: Vec<MultiplyingKey>,
    /// Keys that a warning may ask about, each with whether it has matched.
    watched: Vec<(Vec<u8>, bool)>,
}

impl KeyStats {
    fn new(watched: impl Iterator<Item = Vec<u8>>, lists_repeats: bool) -> Self {
        let (watched, repeated) = (watched.map(|key| (key, false)).collect(), lists_repeats.then(Vec::new));
        Self { watched, repeated, ..Self::default() }
    }

    /// Empty statistics for a join. `first_key` is the key of the right's first row, if that may be a header.
    pub fn of_join(plan: &JoinPlan, first_key: Option<Vec<u8>>) -> Self {
        let rules = plan.build.keys.columns.first().map(|key| &key.rules);
        let null_like =
            rules.into_iter().flat_map(|rules| NULL_LIKE.map(|text| rules.canonical(text).to_vec()));
        Self::new(null_like.chain(first_key), plan.spec.options.validate.is_some_and(Validate::covers_right))
    }

    /// Empty statistics that list the keys that repeat.
    pub fn of_repeats() -> Self {
        Self::new(std::iter::empty(), true)
    }

    /// Empty statistics that ask the same questions as these, so that they can be merged into them.
    pub(super) fn empty_like(&self) -> Self {
        Self::new(self.watched.iter().map(|(key, _)| key.clone()), self.repeated.is_some())
    }

    /// Whether a watched key has matched.
    pub(crate) fn has_matched(&self, key: &[u8]) -> bool {
        self.watched.iter().any(|(watched, matched)| *matched && watched[..] == *key)
    }

    /// Adds all the keys of a table that has been probed.
    pub(super) fn add_table(
        &mut self,
        index: &dyn MatchIndex,
        hasher: &Hasher,
        threads: usize,
    ) -> Result<()> {
        let threads = threads_for(index.table().entries().len(), threads);
        let parts = parallel::for_each(threads, 0..HashTable::SHARDS, |stats: &mut Option<Self>, shard| {
            let stats = stats.get_or_insert_with(|| self.empty_like());
            let mut add = |key: keyjoin_kernel::matcher::RepeatedKey| {
                stats.add_repeat(|| key.key(), key.probe_rows, key.build_rows)
            };
            let matched = index.count_matched(shard, &mut add);
            stats.matched += matched;
            Ok(())
        })?;
        parts.into_iter().flatten().for_each(|part| self.merge(part));
        for (key, matched) in &mut self.watched {
            let (span, key) = (Span::new(0, key.len()), Buffer::from(&key[..]));
            *matched |= index.table().has_matched(key.padded(), span, hasher.hash(key.padded(), span));
        }
        Ok(())
    }

    /// Counts a key that repeats on the right. The key itself is read only if it may become an example.
    fn add_repeat<'k>(&mut self, key: impl Fn() -> &'k [u8], left_rows: u64, right_rows: u64) {
        self.duplicate_keys += 1;
        if let Some(repeated) = &mut self.repeated
            && repeated.get(EXAMPLES - 1).is_none_or(|last| key() < &last[..])
        {
            keep_least(repeated, key().to_vec(), EXAMPLES);
        }
        if left_rows > 1 {
            self.multiplying_keys += 1;
            let rows_out = Reverse(u128::from(left_rows) * u128::from(right_rows));
            let is_worse = |last: &MultiplyingKey| {
                rows_out.cmp(&last.rows_out).then_with(|| key().cmp(&last.key)).is_lt()
            };
            if self.worst.get(EXAMPLES - 1).is_none_or(is_worse) {
                let example = MultiplyingKey { rows_out, key: key().to_vec(), left_rows, right_rows };
                keep_least(&mut self.worst, example, EXAMPLES);
            }
        }
    }

    /// Adds a key that is in no table. It has `right_rows` rows, of which `matched` have matched, and `paired`
    /// left rows were paired with all of them.
    pub(super) fn add_key(&mut self, key: &[u8], right_rows: u64, matched: u64, paired: u64) {
        self.matched += matched;
        if right_rows > 1 {
            self.add_repeat(|| key, paired, right_rows);
        }
        for (watched, has_matched) in &mut self.watched {
            *has_matched |= matched > 0 && watched[..] == *key;
        }
    }

    /// Adds a key whose left rows all match the same `selection` of its right rows.
    pub fn add_shared_key(&mut self, key: &[u8], selection: Selection, [left_rows, right_rows]: [u64; 2]) {
        let selected = if selection.discards() { right_rows.min(1) } else { right_rows };
        let paired = if selection == Selection::All { left_rows } else { 0 };
        self.add_key(key, right_rows, if left_rows > 0 { selected } else { 0 }, paired);
    }

    /// Adds the statistics of other keys.
    pub fn merge(&mut self, other: Self) {
        self.matched += other.matched;
        self.duplicate_keys += other.duplicate_keys;
        self.multiplying_keys += other.multiplying_keys;
        for key in other.repeated.into_iter().flatten() {
            keep_least(self.repeated.get_or_insert_default(), key, EXAMPLES);
        }
        other.worst.into_iter().for_each(|example| keep_least(&mut self.worst, example, EXAMPLES));
        // Statistics that started from nothing take over the keys that the others watch.
        if self.watched.is_empty() {
            self.watched = other.watched;
        } else {
            self.watched.iter_mut().zip(other.watched).for_each(|(own, other)| own.1 |= other.1);
        }
    }
}
