//! A hash table that has been built, and the marks that probes leave in it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::bucket::{Bucket, GROUP, MATCHED, OFFSET_BITS, SHARDS, SLOTS, Shard, ShardCounts, Slot, slots_in};
use super::{Entry, EntryShape};
use crate::Span;

/// A hash table from each distinct key to its build rows.
///
/// A key with one row points at that row's entry. A key that repeats points at a *group*, which lists the entries
/// of its rows in the input's order. A group is known by the index of its first member.
pub struct HashTable<'m> {
    pub(crate) entries: &'m [u8],
    pub(crate) shape: EntryShape,
    pub(super) rows: usize,
    pub(super) shards: Box<[Shard; SHARDS]>,
    pub(super) buckets: &'m [Bucket],
    pub(crate) groups: &'m [u64],
    /// One word for each group, at half the group's index. See [`Self::counter`].
    pub(super) counters: &'m [AtomicU64],
    pub(super) counts: Box<[ShardCounts; SHARDS]>,
}

impl<'m> HashTable<'m> {
    /// The number of shards. Work on a whole table is divided among threads by shard.
    pub const SHARDS: usize = SHARDS;

    /// The number of distinct keys.
    pub fn keys(&self) -> u64 {
        self.counts.iter().map(|shard| shard.keys as u64).sum()
    }

    /// Whether any key has more than one row.
    pub fn has_repeats(&self) -> bool {
        self.keys() < self.rows as u64
    }

    /// The padded slice that holds all entries. Matches refer to entries by their offsets in it.
    pub fn entries(&self) -> &'m [u8] {
        self.entries
    }

    /// Whether a probe has marked this key as matched.
    pub fn has_matched(&self, text: &[u8], key: Span, hash: u64) -> bool {
        self.search(text, key, hash).is_some_and(|slot| slot.marks & MATCHED != 0)
    }

    #[inline(always)]
    pub(crate) fn entry(&self, offset: usize) -> Entry<'m> {
        Entry(&self.entries[offset..])
    }

    /// A word that the matcher may use for a group as it likes. It starts at zero.
    #[inline(always)]
    pub(crate) fn counter(&self, group: usize) -> &'m AtomicU64 {
        &self.counters[group / 2]
    }

    /// The members of a group. The search for its end doubles its step, which keeps it fast for a hot key.
    #[inline]
    pub(crate) fn members(&self, group: usize) -> &'m [u64] {
        let shard = self.counts.partition_point(|shard| shard.groups_end <= group);
        let rest = &self.groups[group..self.counts[shard].groups_end];
        let is_member = |word: &u64| word >> OFFSET_BITS == rest[0] >> OFFSET_BITS;
        let mut bound = 4;
        while rest.get(bound).is_some_and(is_member) {
            bound *= 2;
        }
        &rest[..rest[..bound.min(rest.len())].partition_point(is_member)]
    }

    /// The indexes in `groups` of one shard's members.
    pub(crate) fn members_in_shard(&self, shard: usize) -> Range<usize> {
        self.counts[shard].groups_start..self.counts[shard].groups_end
    }

    /// Each group of a shard, with its members.
    pub(crate) fn groups_in_shard(&self, shard: usize) -> impl Iterator<Item = (usize, &'m [u64])> {
        let range = self.members_in_shard(shard);
        let mut next = range.start;
        self.groups[range].chunk_by(|a, b| a >> OFFSET_BITS == b >> OFFSET_BITS).map(move |members| {
            next += members.len();
            (next - members.len(), members)
        })
    }

    /// Calls `visit` with the slot of each key in a shard that repeats. Returns how many keys of the shard, whether
    /// they repeat or not, are marked as matched.
    pub(crate) fn visit_repeated_keys(&self, shard: usize, mut visit: impl FnMut(Slot)) -> u64 {
        let in_every_slot = |mark: u8| u64::from_ne_bytes([mark; SLOTS]);
        let mut matched = 0;
        for bucket in &self.buckets[self.shards[shard].start..][..self.shards[shard].buckets] {
            let marks = u64::from_ne_bytes(std::array::from_fn(|slot| bucket.marks(slot)));
            matched += u64::from((marks & in_every_slot(MATCHED)).count_ones());
            if marks & in_every_slot(GROUP) != 0 {
                (0..SLOTS)
                    .map(|slot| bucket.slot(slot))
                    .filter(|slot| slot.marks & GROUP != 0)
                    .for_each(&mut visit);
            }
        }
        matched
    }

    /// Appends one byte for each bucket, with a bit for each of its keys that is marked as matched.
    pub(crate) fn export_marks(&self, out: &mut Vec<u8>) {
        let bits = |bucket: &Bucket| -> u8 {
            (0..SLOTS).map(|slot| u8::from(bucket.marks(slot) & MATCHED != 0) << slot).sum()
        };
        out.extend(self.buckets.iter().map(bits));
    }

    /// Adds the marks at the front of `marks`, and removes them from there. Returns `None` if they are too few.
    pub(crate) fn import_marks(&self, marks: &mut &[u8]) -> Option<()> {
        for (bucket, &bits) in self.buckets.iter().zip(marks.split_off(..self.buckets.len())?) {
            slots_in(bits.into()).for_each(|slot| _ = bucket.marks[slot].fetch_or(MATCHED, Relaxed));
        }
        Some(())
    }
}
