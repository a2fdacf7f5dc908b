//! A bucket holds the slots of eight keys in one cache line. One SIMD comparison searches all eight.
//!
//! The slot of a unique key holds the offset of the key's entry. The slot of a key that repeats holds the index of its
//! group's first member. Each member is `index of the slot in its shard (24 bits) | offset of an entry (40 bits)`, so a
//! group ends where the slot index changes.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use fearless_simd::{prelude::*, u16x8};
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

pub(super) const SLOTS: usize = 8;
pub(crate) const OFFSET_BITS: u32 = 40;
pub(super) const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;

pub(super) const SHARDS: usize = 256;

/// A member has 24 bits for its slot index, and the highest index is reserved to mark the end of a shard's groups.
pub(super) const MAX_SHARD_BUCKETS: usize = (1 << 24) / SLOTS - 1;

/// The most rows in one table. It is low enough that no shard's distinct keys can fill [`MAX_SHARD_BUCKETS`].
pub(super) const MAX_ROWS: usize = 1 << 31;

// The bits of a slot's marks.
pub(crate) const GROUP: u8 = 1;
pub(crate) const MATCHED: u8 = 2;

/// A bucket's slots are filled in order. A key whose bucket is full goes to the next bucket.
#[derive(Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C, align(64))]
pub(super) struct Bucket {
    /// Each slot's *tag*, which is some bits of its key's hash. A free slot has the tag zero.
    tags: [u16; SLOTS],
    low: [u32; SLOTS],
    high: [u8; SLOTS],
    pub marks: [AtomicU8; SLOTS],
}

/// The range of the table's buckets that belongs to one shard.
#[derive(Clone, Copy)]
pub(super) struct Shard {
    pub start: usize,
    pub buckets: usize,
}

/// The results of building one shard.
#[derive(Clone, Copy, Default)]
pub(super) struct ShardCounts {
    pub keys: usize,
    /// The range of the shard's members in the table's `groups`.
    pub groups_start: usize,
    pub groups_end: usize,
    /// The shard had too few slots for its keys, so it must be built again with more.
    pub overflowed: bool,
}

/// What a slot held when it was read.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    pub value: usize,
    pub marks: u8,
    /// The slot's marks in the bucket itself, where they can be updated.
    place: &'a AtomicU8,
}

impl Slot<'_> {
    /// Marks the slot's key as matched. A race is harmless, because all threads store the same byte.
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

    /// Whether the last slot is in use. The tag of a used slot always has its top bit set.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.tags[SLOTS - 1] >> 15 == 1
    }

    /// Reads a slot. The index wraps around, so a caller need not branch on whether any slot had its tag.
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

/// The indexes of the slots in a mask that [`Bucket::with_tag`] has returned.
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

/// A key's *home* bucket: the first to try among a shard's `buckets`. Like [`tag`], it uses only the hash's low half.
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
