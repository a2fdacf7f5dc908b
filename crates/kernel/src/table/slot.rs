//! The bits of a slot, and how a hash chooses one.
//!
//! ```text
//! tag (20) | used | group | matched | matched again | offset (40)
//! ```
//!
//! The offset is that of the key's entry or, for a group, the index of its first word among the groups.
//! A group's word is `slot (24) | offset of an entry (40)`, and the group ends where the slot changes.

pub(super) const OFFSET_BITS: u32 = 40;
pub(super) const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;
pub(super) const MATCHED_AGAIN: u64 = 1 << 40;
pub(super) const MATCHED: u64 = 1 << 41;
pub(super) const GROUP: u64 = 1 << 42;
const USED: u64 = 1 << 43;
const TAG_SHIFT: u32 = 44;

pub(super) const SHARDS: usize = 256;

/// A group's word has 24 bits for its slot, and the greatest of those marks the end of the groups.
pub(super) const MAX_SHARD_SLOTS: usize = (1 << 24) - 1;

/// Few enough that no shard's distinct keys can fill [`MAX_SHARD_SLOTS`].
pub(super) const MAX_ROWS: usize = 1 << 31;

#[inline(always)]
pub(super) fn shard_of(hash: u64) -> usize {
    (hash >> 56) as usize
}

/// The first slot to try among `slots`. Like [`tag`], it uses the hash's low half only.
#[inline(always)]
pub(super) fn home(hash: u64, slots: usize) -> usize {
    (((hash & 0xffff_ffff) * slots as u64) >> 32) as usize
}

#[inline(always)]
pub(super) fn tag(hash: u64) -> u64 {
    hash << TAG_SHIFT | USED
}

#[inline(always)]
pub(super) fn has_tag(slot: u64, hash: u64) -> bool {
    (slot ^ tag(hash)) < USED
}

#[inline(always)]
pub(super) fn offset(word: u64) -> usize {
    (word & OFFSET_MASK) as usize
}
