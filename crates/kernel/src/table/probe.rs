//! Looking keys up, a batch at a time so that their cache misses overlap.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};

use super::slot::{GROUP, MATCHED, MATCHED_AGAIN, OFFSET_BITS, SHARDS, has_tag, home, offset, shard_of};
use super::{Entry, Keep, Loaded, Shape, entries};
use crate::Span;
use crate::buffer::same_bytes;
use crate::prefetch::prefetch;

/// How many keys ahead memory is asked for.
const AHEAD: usize = 32;

/// A table up to this size stays in the cache, where asking ahead only costs.
const CACHED_BYTES: usize = 512 << 10;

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
    pub slots: usize,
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
    pub(super) loaded: &'r Loaded,
    pub(super) shape: Shape,
    pub(super) keep: Keep,
    pub(super) shards: Box<[Shard; SHARDS]>,
    pub(super) slots: &'r [AtomicU64],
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
        found.resize(keys.len(), Found::NOTHING);
        let (hashes, found) = (&hashes[..keys.len()], &mut found[..keys.len()]);
        let cached = self.entries.len() < CACHED_BYTES;
        dispatch!(Level::new(), _simd => {
            for row in 0..keys.len() {
                if !cached {
                    self.look_ahead(hashes, row);
                }
                found[row] = self.find(text, keys[row], hashes[row]).map_or(Found::NOTHING, |at| self.claim(at));
            }
        });
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        let shard = self.shards[shard_of(hash)];
        shard.start + home(hash, shard.slots)
    }

    /// The first slot for `hash` with its tag that `accept` agrees to.
    #[inline(always)]
    fn search(&self, hash: u64, accept: impl Fn(u64) -> bool) -> Option<usize> {
        let shard = self.shards[shard_of(hash)];
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at].load(Relaxed);
            if has_tag(slot, hash) && accept(slot) {
                return Some(at);
            } else if slot == 0 {
                return None;
            }
            at = if at + 1 == shard.start + shard.slots { shard.start } else { at + 1 };
        }
    }

    #[inline(always)]
    fn prefetch_entry(&self, hash: u64) {
        self.search(hash, |slot| {
            if slot & GROUP == 0 {
                prefetch(self.entries, offset(slot));
                prefetch(self.entries, offset(slot) + 63);
            } else {
                prefetch(self.groups, offset(slot));
            }
            true
        });
    }

    #[inline(always)]
    fn find(&self, text: &[u8], key: Span, hash: u64) -> Option<usize> {
        self.search(hash, |slot| {
            let first = if slot & GROUP == 0 { slot } else { self.groups[offset(slot)] };
            let entry = Entry(&self.entries[offset(first)..]);
            same_bytes(entry.0, entry.key(self.shape), text, key)
        })
    }

    /// Notes that the key in a slot has matched, and returns its entries.
    #[inline(always)]
    fn claim(&self, at: usize) -> Found {
        let slot = self.slots[at].load(Relaxed);
        if slot & GROUP == 0 {
            if slot & MATCHED == 0 {
                // Threads that race here store the same word.
                self.slots[at].store(slot | MATCHED, Relaxed);
            }
            return Found::one(offset(slot));
        }
        if slot & MATCHED_AGAIN == 0 && self.slots[at].fetch_or(MATCHED, Relaxed) & MATCHED != 0 {
            self.slots[at].fetch_or(MATCHED_AGAIN, Relaxed);
        }
        self.kept(offset(slot)).map_or(Found::many(offset(slot)), Found::one)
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
        self.find(text, key, hash).is_some_and(|at| self.slots[at].load(Relaxed) & MATCHED != 0)
    }

    /// What became of the right row with this key and number. Entries must be numbered if rows are set aside.
    #[inline]
    pub fn fate(&self, text: &[u8], key: Span, hash: u64, number: u64) -> Fate {
        let Some(at) = self.find(text, key, hash) else { return Fate::LeftOver };
        let slot = self.slots[at].load(Relaxed);
        let kept = if slot & GROUP != 0 && self.keep.sets_aside() { self.kept(offset(slot)) } else { None };
        match kept {
            Some(kept) if Entry(&self.entries[kept..]).number(self.shape) != number => Fate::SetAside,
            _ if slot & MATCHED != 0 => Fate::Matched,
            _ => Fate::LeftOver,
        }
    }

    /// Asks early for the memory that looking up `hashes[row]` and those after it will need.
    #[inline(always)]
    pub fn look_ahead(&self, hashes: &[u64], row: usize) {
        if let Some(&hash) = hashes.get(row + 2 * AHEAD) {
            prefetch(self.slots, self.home(hash));
        }
        if let Some(&hash) = hashes.get(row + AHEAD) {
            self.prefetch_entry(hash);
        }
    }

    /// Every entry, in the order of the rows.
    pub fn all(&self) -> impl Iterator<Item = Entry<'r>> {
        let (bytes, shape) = (self.entries, self.shape);
        let block = move |range: Range<usize>| entries(&bytes[range.start..], range.len(), shape);
        self.loaded.ranges().flat_map(block).map(|(_, entry)| entry)
    }

    /// Adds one shard's counts to `tally`, once probing is over.
    pub fn tally(&self, shard: usize, tally: &mut Tally) {
        let Shard { start, slots } = self.shards[shard];
        let mut matched = 0;
        for slot in &self.slots[start..start + slots] {
            let slot = slot.load(Relaxed);
            matched += u64::from(slot & MATCHED != 0);
            if slot & GROUP != 0 {
                tally.duplicate_keys += 1;
                if slot & MATCHED != 0 && !self.keep.sets_aside() {
                    matched += self.members(offset(slot)).len() as u64 - 1;
                }
            }
        }
        tally.matched += matched;
    }
}
