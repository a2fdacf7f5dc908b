//! Matchers decide which build rows each probe row matches.
//!
//! Every join first finds the build rows whose key equals the probe row's, in a [`HashTable`]. A [`Matcher`] then
//! chooses among those rows. [`Equality`] takes all of them, or the first or the last. [`AsOf`] takes the one whose
//! time fits best.
//!
//! A matcher works on one table in memory and knows nothing of where its rows came from. The engine uses the same
//! matcher for a whole input, for one partition from disk, and in a cluster's tasks. It is called once for each
//! batch of rows, so the dynamic dispatch costs nothing.
//!
//! To add a kind of match, implement [`Matcher`] and [`MatchIndex`] in a new file here, and choose it in the
//! engine's `plan/condition.rs`.

mod as_of;
mod equality;
mod matches;
#[cfg(test)]
mod testing;

pub use self::as_of::{AsOf, Direction};
pub use self::equality::{Equality, Selection};
pub use self::matches::{Match, MatchLists, MatchPairs, PairLister};
use crate::key::Keys;
use crate::table::{Entry, EntryShape, HashTable, IndexJob};

/// A kind of match, with its settings.
pub trait Matcher: Send + Sync {
    /// How many bytes of the table's memory it needs for each build row, beyond the hash table's own.
    fn index_bytes_per_row(&self) -> usize;

    /// Prepares a table for probing. `room` is the memory that [`Self::index_bytes_per_row`] asked for, and `run`
    /// runs some jobs in parallel.
    fn index<'m>(
        &self,
        table: HashTable<'m>,
        room: &'m mut [u8],
        run: &dyn Fn(Vec<IndexJob>),
    ) -> Box<dyn MatchIndex + 'm>;

    /// Says how to join a key whose build rows, which have this shape, do not fit in one table.
    fn large_key(&self, shape: EntryShape) -> LargeKey;

    /// Which build rows of a key its probe rows match, if they all match the same ones.
    fn selection(&self) -> Option<Selection> {
        match self.large_key(EntryShape::bare(0)) {
            LargeKey::Shared(selection) => Some(selection),
            LargeKey::Divided(_) => None,
        }
    }
}

/// A table that is ready to be probed. Probes mark the build rows that they match, and any number of threads may
/// probe at once.
pub trait MatchIndex: Sync {
    /// The hash table beneath it.
    fn table(&self) -> &HashTable<'_>;

    /// Replaces `matches` with what each probe row matches. The keys are spans of the padded `text`. Returns the
    /// entries and lists that the matches refer to.
    fn probe(&self, text: &[u8], keys: &Keys, matches: &mut Vec<Match>) -> MatchLists<'_>;

    /// After all probes, sets the status of each build row whose key is in the table. `row_number` gives the number
    /// in its input of the row at an index of `keys`. The table's entries must be numbered.
    fn statuses(
        &self,
        text: &[u8],
        keys: &Keys,
        row_number: &dyn Fn(usize) -> u64,
        statuses: &mut [RowStatus],
    );

    /// After all probes, counts the build rows of one shard that have matched, and visits its keys that repeat.
    fn count_matched(&self, shard: usize, visit: &mut dyn FnMut(RepeatedKey)) -> u64;

    /// Returns the marks that probes have left, for another process that has built a table of the same rows.
    fn export_marks(&self) -> Vec<u8>;

    /// Adds the marks that another process has exported. Returns `None` if they are not of a table like this one.
    fn import_marks(&self, marks: &[u8]) -> Option<()>;
}

/// What became of a build row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowStatus {
    /// Some probe row matched it.
    Matched,
    /// No probe row matched it.
    Unmatched,
    /// It could not match, because `--keep` chose another row of its key.
    Discarded,
}

/// A key that several build rows have.
#[derive(Clone, Copy)]
pub struct RepeatedKey<'a> {
    first: Entry<'a>,
    shape: EntryShape,
    /// How many build rows have the key.
    pub build_rows: u64,
    /// How many probe rows were paired with all of those build rows.
    pub probe_rows: u64,
}

impl<'a> RepeatedKey<'a> {
    /// The key itself. Reading it usually misses the cache, so callers avoid it where they can.
    pub fn key(&self) -> &'a [u8] {
        &self.first.0[self.first.key(self.shape).range()]
    }
}

/// How to join one key whose build rows do not fit in memory. Hashing cannot divide such rows.
pub enum LargeKey {
    /// All probe rows of the key match the same build rows, so no table is needed.
    Shared(Selection),
    /// The key's rows can be divided into smaller parts that are joined one at a time.
    Divided(Box<dyn KeyDivider>),
}

/// Divides the rows of one key into parts, so that each probe row's matches are all in its own part.
///
/// Its methods are called in this order: `sample` for every build row, `choose_parts`, `build_part` for every build
/// row again, and `probe_part` for every probe row.
pub trait KeyDivider {
    /// Looks at a build row.
    fn sample(&mut self, entry: Entry);

    /// Settles on about `wanted` parts and returns their number. Each part has fewer build rows than the whole.
    fn choose_parts(&mut self, wanted: usize) -> usize;

    /// The part of a build row, or `None` if no probe row can match it.
    fn build_part(&mut self, entry: Entry) -> Option<usize>;

    /// The part of a probe row, whose entry has this shape.
    fn probe_part(&self, entry: Entry, shape: EntryShape) -> usize;
}
