//! Looks up keys in the hash table. It takes a batch of keys at a time, so that their cache misses overlap.

use fearless_simd::{Level, Simd, dispatch};

use super::bucket::{Bucket, GROUP, SHARDS, SLOTS, Shard, Slot, home, offset, shard_of, slots_in, tag};
use super::{Entry, EntryShape, HashTable};
use crate::Span;
use crate::key::Keys;
use crate::prefetch::{AHEAD, CACHED_BYTES, prefetch};

/// Keys are looked up this many at a time: few enough that their buckets are still in the cache when their
/// entries are compared.
const STEP: usize = 1024;

impl HashTable<'_> {
    /// Calls `visit` with the row and the slot of each key that the table holds.
    #[inline(always)]
    pub(crate) fn for_each_key(&self, text: &[u8], keys: &Keys, mut visit: impl FnMut(usize, Slot)) {
        let (spans, hashes) = (&keys.spans[..], &keys.hashes[..keys.spans.len()]);
        // The fields are copied so that they can stay in registers. The compiler then knows that `visit` cannot change
        // them.
        let finder = Finder {
            shards: &self.shards,
            buckets: self.buckets,
            entries: self.entries,
            shape: self.shape,
            table: self,
        };
        if self.entries.len() < CACHED_BYTES {
            dispatch!(Level::new(), simd => finder.find_in_cache(simd, text, spans, hashes, &mut visit));
        } else {
            dispatch!(Level::new(), simd => finder.find_with_prefetch(simd, text, spans, hashes, &mut visit));
        }
    }

    #[inline(always)]
    pub(super) fn first_entry(&self, slot: Slot) -> usize {
        if slot.marks & GROUP == 0 { slot.value } else { offset(self.groups[slot.value]) }
    }

    /// The buckets that may hold a key, in the order in which an insertion tries them.
    #[inline(always)]
    fn probe_sequence(&self, hash: u64) -> impl Iterator<Item = &Bucket> {
        let Shard { start, buckets } = self.shards[shard_of(hash)];
        let (before, from_home) = self.buckets[start..start + buckets].split_at(home(hash, buckets));
        from_home.iter().chain(before)
    }

    /// The slow path: compares a key with every slot that may hold it.
    #[cold]
    pub(super) fn search(&self, text: &[u8], key: Span, hash: u64) -> Option<Slot<'_>> {
        for bucket in self.probe_sequence(hash) {
            for slot in slots_in(dispatch!(Level::baseline(), simd => bucket.with_tag(simd, tag(hash)))) {
                if Entry(&self.entries[self.first_entry(bucket.slot(slot))..]).has_key(self.shape, text, key)
                {
                    return Some(bucket.slot(slot));
                }
            }
            if !bucket.is_full() {
                break;
            }
        }
        None
    }
}

#[derive(Clone, Copy)]
struct Finder<'a> {
    shards: &'a [Shard; SHARDS],
    buckets: &'a [Bucket],
    entries: &'a [u8],
    shape: EntryShape,
    table: &'a HashTable<'a>,
}

impl<'a> Finder<'a> {
    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        let Shard { start, buckets } = self.shards[shard_of(hash)];
        start + home(hash, buckets)
    }

    /// Returns the slot that holds a key. It tries the candidate `slot` first, and does a full search if that fails.
    #[inline(always)]
    fn confirm(self, slot: Slot<'a>, text: &[u8], key: Span, hash: &u64) -> Option<Slot<'a>> {
        let entry = Entry(&self.entries[self.table.first_entry(slot)..]);
        if entry.has_key(self.shape, text, key) { Some(slot) } else { self.table.search(text, key, *hash) }
    }

    /// Looks up the keys without prefetching, for a table that fits in the cache.
    #[inline(always)]
    fn find_in_cache<S: Simd>(
        self,
        simd: S,
        text: &[u8],
        keys: &[Span],
        hashes: &[u64],
        visit: &mut impl FnMut(usize, Slot),
    ) {
        for (row, (&key, hash)) in keys.iter().zip(hashes).enumerate() {
            let bucket = &self.buckets[self.home(*hash)];
            let slots = bucket.with_tag(simd, tag(*hash));
            // If the bucket is full and no slot has the tag, the key may be in a later bucket. `confirm` then fails on
            // an arbitrary slot, and does the full search.
            if (slots != 0 || bucket.is_full())
                && let Some(slot) =
                    self.confirm(bucket.slot(slots.trailing_zeros() as usize), text, key, hash)
            {
                visit(row, slot);
            }
        }
    }

    /// Looks up the keys in a table that is larger than the cache. For each [`STEP`] keys, one pass reads their buckets
    /// and a second pass compares their entries. Both passes prefetch.
    #[inline(always)]
    fn find_with_prefetch<S: Simd>(
        self,
        simd: S,
        text: &[u8],
        keys: &[Span],
        hashes: &[u64],
        visit: &mut impl FnMut(usize, Slot),
    ) {
        let buckets = self.buckets;
        // The rows whose tag was found, each with the slot that most likely holds its key.
        let mut candidates = [(0, buckets[0].slot(0)); STEP];
        // The rows whose home bucket is full and lacks their tag. Their key may be in the next bucket.
        let mut crowded = Vec::new();
        hashes.iter().take(AHEAD).for_each(|&first| prefetch(buckets, self.home(first)));
        let ahead = hashes.get(AHEAD..).unwrap_or_default();
        for (first, step) in (0..).step_by(STEP).zip(hashes.chunks(STEP)) {
            let mut count = 0;
            // Whether a tag is found is unpredictable, so candidates are listed without a branch. No row is counted
            // twice, so `count` never exceeds `STEP`.
            let mut list = |row: usize, bucket, slots: u32| {
                candidates[count % STEP] = (row, Bucket::slot(bucket, slots.trailing_zeros() as usize));
                count += usize::from(slots != 0);
            };
            for (row, &hash) in (first..).zip(step) {
                ahead.get(row).inspect(|&&later| prefetch(buckets, self.home(later)));
                let bucket = &buckets[self.home(hash)];
                let slots = bucket.with_tag(simd, tag(hash));
                list(row, bucket, slots);
                if slots | u32::from(!bucket.is_full()) == 0 {
                    std::hint::cold_path();
                    prefetch(buckets, self.home(hash) + 1);
                    crowded.push(row);
                }
            }
            for row in crowded.drain(..) {
                let bucket = self.table.probe_sequence(hashes[row]).nth(1).expect("a shard has a free slot");
                let if_full = u32::from(bucket.is_full()) << (SLOTS - 1);
                list(row, bucket, bucket.with_tag(simd, tag(hashes[row])) | if_full);
            }
            let candidates = &candidates[..count];
            // The length of the step's first key serves as an estimate for all its keys.
            let more_lines = (keys[first].len as usize + 16) / 64;
            self.prefetch_groups(candidates);
            candidates.iter().take(AHEAD).for_each(|&(_, first)| self.prefetch_key(first, more_lines));
            for (index, &(row, slot)) in candidates.iter().enumerate() {
                candidates.get(index + AHEAD).inspect(|&&(_, later)| self.prefetch_key(later, more_lines));
                if let Some(slot) = self.confirm(slot, text, keys[row], &hashes[row]) {
                    visit(row, slot);
                }
            }
        }
    }

    /// Prefetches the group and the counter of each candidate whose key repeats, since a probe will use both.
    #[inline(always)]
    fn prefetch_groups(self, candidates: &[(usize, Slot)]) {
        if self.table.has_repeats() {
            for (_, slot) in candidates {
                let group = usize::from(slot.marks & GROUP != 0) * slot.value;
                prefetch(self.table.groups, group);
                prefetch(self.table.counters, group / 2);
            }
        }
    }

    /// Prefetches the stored key that a probe row will soon be compared with.
    #[inline(always)]
    fn prefetch_key(self, slot: Slot, more_lines: usize) {
        let entry = self.table.first_entry(slot);
        prefetch(self.entries, entry);
        prefetch(self.entries, entry + 63);
        if more_lines > 0 {
            std::hint::cold_path();
            (1..more_lines + 1).for_each(|line| prefetch(self.entries, entry + 64 * line + 63));
        }
    }
}
