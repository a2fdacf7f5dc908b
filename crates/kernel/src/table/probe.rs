//! Looking keys up, a batch at a time so that their cache misses overlap.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Level, Simd, dispatch};

use super::bucket::{
    Bucket, GROUP, MATCHED, MATCHED_AGAIN, OFFSET_BITS, SHARDS, SLOTS, home, offset, shard_of, slots_in, tag,
};
use super::{Entry, Keep, Shape};
use crate::Span;
use crate::buffer::same_bytes;
use crate::prefetch::prefetch;

/// Keys are looked up this many at a time: few enough that what one step asks for is still in the nearest cache
/// for the next.
const STEP: usize = 128;

/// How many keys ahead memory is asked for.
const AHEAD: usize = 32;

/// What a left row matched: nothing, one entry, or several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Found(u64);

impl Found {
    /// No right row.
    pub const NOTHING: Self = Self(u64::MAX);
    const MANY: u64 = 1 << 63;

    /// The one entry at this offset.
    #[inline(always)]
    pub fn one(offset: usize) -> Self {
        Self(offset as u64)
    }

    /// Several entries, which whoever found them knows by this number.
    #[inline(always)]
    pub fn many(group: usize) -> Self {
        Self(Self::MANY | group as u64)
    }

    /// The offset, if this is one entry.
    #[inline(always)]
    pub fn as_one(self) -> Option<usize> {
        (self.0 < Self::MANY).then_some(self.0 as usize)
    }

    /// The group's number, if this is several entries.
    #[inline(always)]
    pub fn as_many(self) -> Option<usize> {
        (self.0 >= Self::MANY && self != Self::NOTHING).then_some((self.0 - Self::MANY) as usize)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shard {
    pub start: usize,
    pub buckets: usize,
}

/// What building a shard has found.
#[derive(Clone, Copy, Default)]
pub(super) struct Built {
    pub keys: usize,
    pub groups_end: usize,
}

/// What became of a right row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Some left row matched it.
    Matched,
    /// None did.
    LeftOver,
    /// Another row was kept for its key.
    SetAside,
}

/// What probing has shown of a table's rows.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Rows that were used for some left row.
    pub matched: u64,
    /// Keys that repeat.
    pub duplicate_keys: u64,
}

impl Tally {
    /// Adds the counts of other rows.
    pub fn add(&mut self, other: Self) {
        self.matched += other.matched;
        self.duplicate_keys += other.duplicate_keys;
    }
}

/// A built table. Probes note in it which keys they matched.
pub struct Table<'r> {
    pub(super) entries: &'r [u8],
    pub(super) shape: Shape,
    pub(super) keep: Keep,
    pub(super) shards: Box<[Shard; SHARDS]>,
    pub(super) buckets: &'r [Bucket],
    pub(super) groups: &'r [u64],
    pub(super) built: Box<[Built; SHARDS]>,
}

impl<'r> Table<'r> {
    /// How many parts [`Self::tally`] has.
    pub const SHARDS: usize = SHARDS;

    /// The number of distinct keys.
    pub fn keys(&self) -> u64 {
        self.built.iter().map(|shard| shard.keys as u64).sum()
    }

    /// The padded slice that the offsets of [`Found`] refer to.
    pub fn entries(&self) -> &'r [u8] {
        self.entries
    }

    /// Replaces `found` with what each key, a span of the padded `text`, matches.
    pub fn probe(&self, text: &[u8], keys: &[Span], hashes: &[u64], found: &mut Vec<Found>) {
        found.clear();
        found.resize(keys.len(), Found::NOTHING);
        let found = &mut found[..];
        self.for_each_match(
            text,
            keys,
            hashes,
            #[inline(always)]
            |row, bucket, slot| found[row] = self.claim(bucket, slot),
        );
    }

    /// Sets the fate of each right row whose key the table holds. `number` gives a row's number, and entries
    /// must have theirs if rows are set aside.
    pub fn judge(
        &self,
        text: &[u8],
        keys: &[Span],
        hashes: &[u64],
        number: impl Fn(usize) -> u64,
        fates: &mut [Fate],
    ) {
        self.for_each_match(
            text,
            keys,
            hashes,
            #[inline(always)]
            |row, bucket, slot| {
                let marks = bucket.marks(slot);
                let kept = if marks & GROUP != 0 && self.keep.sets_aside() {
                    self.kept(bucket.value(slot))
                } else {
                    None
                };
                fates[row] = match kept {
                    Some(kept) if Entry(&self.entries[kept..]).number(self.shape) != number(row) => {
                        Fate::SetAside
                    }
                    _ if marks & MATCHED != 0 => Fate::Matched,
                    _ => Fate::LeftOver,
                };
            },
        );
    }

    /// Calls `visit` with the row, bucket and slot of each key that the table holds.
    #[inline(always)]
    fn for_each_match(
        &self,
        text: &[u8],
        keys: &[Span],
        hashes: &[u64],
        mut visit: impl FnMut(usize, &Bucket, usize),
    ) {
        let (buckets, entries, shape) = (self.buckets, self.entries, self.shape);
        let mut candidates = [(0, 0); STEP];
        dispatch!(Level::new(), simd => for first in (0..keys.len()).step_by(STEP) {
            // Whether a key is there cannot be predicted, so the likely ones are listed without a branch.
            let mut count = 0;
            for row in first..hashes.len().min(first + STEP) {
                if let Some(&later) = hashes.get(row + AHEAD) {
                    prefetch(buckets, self.home(later));
                }
                let at = self.home(hashes[row]);
                let tagged = buckets[at].with_tag(simd, tag(hashes[row]));
                let slot = tagged.trailing_zeros() as usize % SLOTS;
                prefetch(entries, buckets[at].value(slot));
                prefetch(entries, buckets[at].value(slot) + 32);
                candidates[count % STEP] = (row, at * SLOTS + slot);
                count += usize::from((tagged != 0) | buckets[at].is_full());
            }
            for &(row, slot) in &candidates[..count] {
                let bucket = &buckets[slot / SLOTS];
                let entry = Entry(&entries[self.first_entry(bucket, slot)..]);
                if same_bytes(entry.0, entry.key(shape), text, keys[row]) {
                    visit(row, bucket, slot);
                } else if let Some((bucket, slot)) = self.search(simd, text, keys[row], hashes[row]) {
                    visit(row, bucket, slot);
                }
            }
        });
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        let shard = self.shards[shard_of(hash)];
        shard.start + home(hash, shard.buckets)
    }

    #[inline(always)]
    fn first_entry(&self, bucket: &Bucket, slot: usize) -> usize {
        if bucket.marks(slot) & GROUP == 0 {
            bucket.value(slot)
        } else {
            offset(self.groups[bucket.value(slot)])
        }
    }

    /// Tries every slot that may hold a key.
    #[cold]
    fn search<S: Simd>(&self, simd: S, text: &[u8], key: Span, hash: u64) -> Option<(&Bucket, usize)> {
        let Shard { start, buckets } = self.shards[shard_of(hash)];
        for step in 0..buckets {
            let bucket = &self.buckets[start + (home(hash, buckets) + step) % buckets];
            for slot in slots_in(bucket.with_tag(simd, tag(hash))) {
                let entry = Entry(&self.entries[self.first_entry(bucket, slot)..]);
                if same_bytes(entry.0, entry.key(self.shape), text, key) {
                    return Some((bucket, slot));
                }
            }
            if !bucket.is_full() {
                break;
            }
        }
        None
    }

    /// Notes that the key in a slot has matched, and returns its entries.
    #[inline(always)]
    fn claim(&self, bucket: &Bucket, slot: usize) -> Found {
        let (marks, value) = (&bucket.marks[slot % SLOTS], bucket.value(slot));
        match marks.load(Relaxed) {
            MATCHED => return Found::one(value),
            0 => {
                marks.store(MATCHED, Relaxed);
                return Found::one(value);
            }
            group if group & MATCHED_AGAIN == 0 && marks.fetch_or(MATCHED, Relaxed) & MATCHED != 0 => {
                marks.fetch_or(MATCHED_AGAIN, Relaxed);
            }
            _ => {}
        }
        self.kept(value).map_or(Found::many(value), Found::one)
    }

    /// The one entry of a group that is used, unless all are.
    #[inline(always)]
    fn kept(&self, group: usize) -> Option<usize> {
        match self.keep {
            Keep::All => None,
            Keep::First | Keep::Any => Some(offset(self.groups[group])),
            Keep::Last => Some(offset(self.groups[self.members(group).end - 1])),
        }
    }

    /// A group's words. Doubling the stride keeps this quick for a hot key.
    #[inline]
    fn members(&self, group: usize) -> Range<usize> {
        let slot = self.groups[group] >> OFFSET_BITS;
        let shard = self.built.partition_point(|shard| shard.groups_end <= group);
        let rest = &self.groups[group..self.built[shard].groups_end];
        let within = |word: &u64| word >> OFFSET_BITS == slot;
        let mut bound = 4;
        while rest.get(bound).is_some_and(within) {
            bound *= 2;
        }
        group..group + rest[..bound.min(rest.len())].partition_point(within)
    }

    /// The entries of [`Found::many`], in the order of their rows.
    #[inline]
    pub fn group(&self, group: usize) -> impl Iterator<Item = Entry<'r>> {
        let (groups, entries) = (self.groups, self.entries);
        let slot = groups[group] >> OFFSET_BITS;
        (group..).take_while(move |&index| groups[index] >> OFFSET_BITS == slot).map(move |index| {
            if let Some(&later) = groups.get(index + 8) {
                prefetch(entries, offset(later));
            }
            Entry(&entries[offset(groups[index])..])
        })
    }

    /// Whether a left row has matched this key.
    pub fn has_matched(&self, text: &[u8], key: Span, hash: u64) -> bool {
        let found = dispatch!(Level::baseline(), simd => self.search(simd, text, key, hash));
        found.is_some_and(|(bucket, slot)| bucket.marks(slot) & MATCHED != 0)
    }

    /// Adds one shard's counts to `tally`, once probing is over.
    pub fn tally(&self, shard: usize, tally: &mut Tally) {
        let Shard { start, buckets } = self.shards[shard];
        let in_each = |mark: u8| u64::from_ne_bytes([mark; SLOTS]);
        for bucket in &self.buckets[start..start + buckets] {
            let marks = u64::from_ne_bytes(std::array::from_fn(|slot| bucket.marks(slot)));
            tally.matched += u64::from((marks & in_each(MATCHED)).count_ones());
            if marks & in_each(GROUP) == 0 {
                continue;
            }
            for slot in (0..SLOTS).filter(|&slot| bucket.marks(slot) & GROUP != 0) {
                tally.duplicate_keys += 1;
                if bucket.marks(slot) & MATCHED != 0 && !self.keep.sets_aside() {
                    tally.matched += self.members(bucket.value(slot)).len() as u64 - 1;
                }
            }
        }
    }
}
