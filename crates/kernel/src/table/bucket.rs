//! A bucket: the slots of eight keys in one cache line, searched all at once.
//!
//! A slot holds the offset of its key's entry or, if the key repeats, the index of its first member among the
//! groups. A member is `slot in its shard (24 bits) | offset of an entry (40)`, and a group ends where the slot
//! changes.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use fearless_simd::{prelude::*, u16x8};
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

pub(super) const SLOTS: usize = 8;
pub(crate) const OFFSET_BITS: u32 = 40;
pub(super) const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;

pub(super) const SHARDS: usize = 256;

/// A member has 24 bits for its slot, and the greatest of those marks the end of a shard's groups.
pub(super) const MAX_SHARD_BUCKETS: usize = (1 << 24) / SLOTS - 1;

/// Few enough that no shard's distinct keys can fill [`MAX_SHARD_BUCKETS`].
pub(super) const MAX_ROWS: usize = 1 << 31;

// A slot's marks.
pub(crate) const GROUP: u8 = 1;
pub(crate) const MATCHED: u8 = 2;

/// Slots fill from the first. A key whose bucket is full goes to the next.
#[derive(Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C, align(64))]
pub(super) struct Bucket {
    /// Some bits of each key's hash; zero in a free slot.
    tags: [u16; SLOTS],
    low: [u32; SLOTS],
    high: [u8; SLOTS],
    pub marks: [AtomicU8; SLOTS],
}

/// Which buckets are a shard's.
#[derive(Clone, Copy)]
pub(super) struct Shard {
    pub start: usize,
    pub buckets: usize,
}

/// What building a shard has found.
#[derive(Clone, Copy, Default)]
pub(super) struct ShardCounts {
    pub keys: usize,
    /// Where its members start and end among the groups of all shards.
    pub groups_start: usize,
    pub groups_end: usize,
    /// It has too few slots for its keys.
    pub overflowed: bool,
}

/// What a slot held when it was read.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    pub value: usize,
    pub marks: u8,
    /// Where its marks are.
    place: &'a AtomicU8,
}

impl Slot<'_> {
    /// Marks its key as matched. Threads that race here all store the same byte.
    #[inline(always)]
    pub fn mark_matched(self) {
        if self.marks & MATCHED == 0 {
            self.place.store(self.marks | MATCHED, Relaxed);
        }
    }
}

impl Bucket {
    /// A bit for each slot that has this tag.
    #[inline(always)]
    pub fn with_tag<S: Simd>(&self, simd: S, tag: u16) -> u32 {
        u16x8::from_slice(simd, &self.tags).simd_eq(tag).to_bitmask() as u32
    }

    /// A tag's top bit is always set.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.tags[SLOTS - 1] >> 15 == 1
    }

    /// Any number stands for some slot, so that a caller need not test for a tag that none has.
    #[inline(always)]
    pub fn slot(&self, slot: usize) -> Slot<'_> {
        Slot { value: self.value(slot), marks: self.marks(slot), place: &self.marks[slot % SLOTS] }
    }

    #[inline(always)]
    pub fn value(&self, slot: usize) -> usize {
        (u64::from(self.high[slot % SLOTS]) << 32 | u64::from(self.low[slot % SLOTS])) as usize
    }

    #[inline(always)]
    pub fn marks(&self, slot: usize) -> u8 {
        self.marks[slot % SLOTS].load(Relaxed)
    }

    #[inline(always)]
    pub fn set_tag(&mut self, slot: usize, tag: u16) {
        self.tags[slot % SLOTS] = tag;
    }

    #[inline(always)]
    pub fn set_value(&mut self, slot: usize, value: usize) {
        (self.low[slot % SLOTS], self.high[slot % SLOTS]) = (value as u32, (value as u64 >> 32) as u8);
    }
}

/// The positions of the set bits of [`Bucket::with_tag`].
#[inline(always)]
pub(super) fn slots_in(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        slot
    })
}

#[inline(always)]
pub(super) fn shard_of(hash: u64) -> usize {
    (hash >> 56) as usize
}

/// The first bucket to try among `buckets`. Like [`tag`], it uses the hash's low half only.
#[inline(always)]
pub(super) fn home(hash: u64, buckets: usize) -> usize {
    (((hash & 0xffff_ffff) * buckets as u64) >> 32) as usize
}

#[inline(always)]
pub(super) fn tag(hash: u64) -> u16 {
    hash as u16 | 0x8000
}

/// The offset of a group member's entry.
#[inline(always)]
pub(crate) fn offset(member: u64) -> usize {
    (member & OFFSET_MASK) as usize
}
