//! Builds a hash table from loaded entries, shard by shard.

use std::sync::atomic::AtomicU64;

use fearless_simd::{Level, Simd, dispatch};
use rapidhash::RapidHashSet;
use zerocopy::FromBytes;

use super::bucket::{
    Bucket, GROUP, MAX_SHARD_BUCKETS, OFFSET_BITS, SHARDS, SLOTS, Shard, ShardCounts, home, slots_in, tag,
};
use super::load::counts_to_starts;
use super::{Entry, EntryShape, HashTable, LoadedBlocks, TableMemory};
use crate::prefetch::prefetch;

/// A piece of work that may run on any thread.
pub type IndexJob<'a> = Box<dyn FnOnce() + Send + 'a>;

/// A table whose shards are yet to be built.
pub struct TableBuilder<'r> {
    entries: &'r [u8],
    loaded: &'r LoadedBlocks,
    shape: EntryShape,
    shards: Box<[Shard; SHARDS]>,
    rows: [usize; SHARDS],
    buckets: &'r mut [Bucket],
    groups: &'r mut [u64],
    counters: &'r mut [AtomicU64],
    /// The rest of the table's memory, which the matcher may use.
    room: &'r mut [u8],
    counts: Box<[ShardCounts; SHARDS]>,
}

impl<'r> TableBuilder<'r> {
    /// Lays out the buckets, groups and counters in `region`, after the blocks that have been loaded into it.
    pub fn new(memory: &'r mut TableMemory, loaded: &'r LoadedBlocks) -> Self {
        let shape = loaded.shape;
        let (entries, rest) = memory.bytes_mut().split_at_mut(loaded.end);
        let mut rows = [0; SHARDS];
        for block in &loaded.blocks {
            let mut start = 0;
            for (rows, &end) in rows.iter_mut().zip(block.items(entries).1) {
                *rows += (end - std::mem::replace(&mut start, end)) as usize;
            }
        }
        let most_keys = estimate_most_keys(&rows, loaded, entries);
        let shards = lay_out(rows.map(|rows| rows.min(most_keys)));
        let end = lay_out(rows).iter().map(|shard| shard.buckets).sum();
        let rest = &mut rest[loaded.end.next_multiple_of(size_of::<Bucket>()) - loaded.end..];
        let (buckets, rest) =
            <[Bucket]>::mut_from_prefix_with_elems(rest, end).expect("the loader left room");
        let members = rows.iter().map(|&rows| group_words(rows)).sum();
        let (groups, rest) =
            <[u64]>::mut_from_prefix_with_elems(rest, members).expect("the loader left room");
        let (counters, room) =
            <[AtomicU64]>::mut_from_prefix_with_elems(rest, members / 2).expect("the loader left room");
        let counts = Box::new([ShardCounts::default(); SHARDS]);
        Self { entries, loaded, shape, shards, rows, buckets, groups, counters, room, counts }
    }

    /// Builds the table, and returns it with the memory that is left for the matcher. `run` runs some jobs in
    /// parallel, each of which may allocate up to `spare` bytes.
    pub fn build(mut self, spare: usize, run: &dyn Fn(Vec<IndexJob>)) -> (HashTable<'r>, &'r mut [u8]) {
        run(self.jobs(spare));
        // The shards were sized from an estimate of their distinct keys. A slot for every row is always enough.
        if self.counts.iter().any(|shard| shard.overflowed) {
            self.shards = lay_out(self.rows);
            run(self.jobs(spare));
        }
        let buckets = self.shards.iter().map(|shard| shard.buckets).sum();
        let table = HashTable {
            entries: self.entries,
            shape: self.shape,
            rows: self.rows.iter().sum(),
            shards: self.shards,
            buckets: &self.buckets[..buckets],
            groups: self.groups,
            counters: self.counters,
            counts: self.counts,
        };
        (table, self.room)
    }

    /// Returns one job for each shard.
    fn jobs(&mut self, spare: usize) -> Vec<IndexJob<'_>> {
        let (mut buckets, mut groups, mut counters) =
            (&mut *self.buckets, &mut *self.groups, &mut *self.counters);
        let (mut jobs, mut first_group) = (Vec::<IndexJob>::new(), 0);
        for (shard, counts) in self.counts.iter_mut().enumerate() {
            let members = group_words(self.rows[shard]);
            let job = ShardJob {
                entries: self.entries,
                loaded: self.loaded,
                shape: self.shape,
                shard,
                buckets: buckets.split_off_mut(..self.shards[shard].buckets).expect("laid out"),
                groups: groups.split_off_mut(..members).expect("laid out"),
                counters: counters.split_off_mut(..members / 2).expect("laid out"),
                first_group,
                counts,
            };
            jobs.push(Box::new(move || job.run(spare)));
            first_group += members;
        }
        jobs
    }
}

/// Lays out the shards for these numbers of keys. Each shard gets at least twice as many slots as it has keys.
fn lay_out(keys: [usize; SHARDS]) -> Box<[Shard; SHARDS]> {
    let mut end = 0;
    Box::new(keys.map(|keys| {
        let shard = Shard { start: end, buckets: (2 * keys / SLOTS + 1).min(MAX_SHARD_BUCKETS) };
        end += shard.buckets;
        shard
    }))
}

/// Estimates an upper bound on the distinct keys in a shard. It is rarely exceeded. The hash spreads distinct keys
/// evenly over the shards, so it is enough to count them in the shard that has the fewest rows.
fn estimate_most_keys(rows: &[usize; SHARDS], loaded: &LoadedBlocks, entries: &[u8]) -> usize {
    // Only the hashes whose low bits are zero are counted, which saves time and memory.
    const SAMPLE: usize = 4096;
    let shard = (0..SHARDS).min_by_key(|&shard| rows[shard]).unwrap_or_default();
    let stride = (rows[shard] / SAMPLE).next_power_of_two();
    let hashes = loaded.blocks.iter().flat_map(|block| block.items_of(shard, entries)).map(|item| item >> 32);
    let sampled: RapidHashSet<u64> = hashes.filter(|&hash| hash as usize & (stride - 1) == 0).collect();
    // A random count of n has a standard deviation of about the square root of n. The margin is eight of those.
    (sampled.len() + 8 * sampled.len().isqrt() + 16) * stride
}

/// Sorts members by their slot, which makes each group contiguous. Within a group, members keep the order of their
/// rows. Both sorts below ensure that, because a key's members arrive in that order and their offsets rise with it.
fn sort_by_slot(members: &mut [u64], slots: usize, spare: usize) {
    if size_of_val(members) + slots * size_of::<u32>() > spare || members.len() < slots / 16 {
        return members.sort_unstable();
    }
    let (unsorted, mut next) = (members.to_vec(), vec![0_u32; slots]);
    unsorted.iter().for_each(|member| next[(member >> OFFSET_BITS) as usize] += 1);
    counts_to_starts(&mut next);
    for member in unsorted {
        let next = &mut next[(member >> OFFSET_BITS) as usize];
        members[*next as usize] = member;
        *next += 1;
    }
}

/// The number of words that a shard needs for its groups: one for each row, and one for the end marker.
///
/// The number is even, so that a group's counter can be found at half the group's index. Two groups never share a
/// counter, because each has at least two members.
fn group_words(rows: usize) -> usize {
    (rows + 1).next_multiple_of(2)
}

/// The job of building one shard.
struct ShardJob<'a> {
    entries: &'a [u8],
    loaded: &'a LoadedBlocks,
    shape: EntryShape,
    shard: usize,
    buckets: &'a mut [Bucket],
    groups: &'a mut [u64],
    counters: &'a mut [AtomicU64],
    first_group: usize,
    counts: &'a mut ShardCounts,
}

impl ShardJob<'_> {
    /// Builds the shard. It may allocate up to `spare` bytes outside the table's memory.
    fn run(mut self, spare: usize) {
        dispatch!(Level::new(), simd => self.run_with(simd, spare));
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, spare: usize) {
        self.buckets.fill_with(Bucket::default);
        let (mut keys, mut grouped) = (0, 0);
        let (blocks, entries, shard) = (&self.loaded.blocks, self.entries, self.shard);
        for (index, block) in blocks.iter().enumerate() {
            // Each block holds only a few cache lines of this shard, so later blocks are prefetched.
            if let Some(later) = blocks.get(index + 9) {
                prefetch(later.items(entries).1, shard);
            }
            if let Some(later) = blocks.get(index + 6) {
                let items = later.items_of(shard, entries);
                (0..items.len().min(64) + 7).step_by(8).for_each(|item| prefetch(items, item));
            }
            if grouped > 0
                && let Some(later) = blocks.get(index + 3)
            {
                for entry in
                    later.items_of(shard, entries).iter().map(|&item| later.start + item as u32 as usize)
                {
                    prefetch(entries, entry);
                    prefetch(entries, entry + 32);
                }
            }
            for &item in block.items_of(shard, entries) {
                keys += usize::from(self.insert(
                    simd,
                    item >> 32,
                    block.start + item as u32 as usize,
                    &mut grouped,
                ));
                // At least one slot must stay free, because a search for a missing key ends only at a free slot.
                if keys == self.buckets.len() * SLOTS {
                    self.counts.overflowed = true;
                    return;
                }
            }
        }
        *self.counts = ShardCounts {
            keys,
            groups_start: self.first_group,
            groups_end: self.first_group + grouped,
            overflowed: false,
        };
        if grouped > 0 {
            sort_by_slot(&mut self.groups[..grouped], self.buckets.len() * SLOTS, spare);
            self.link_groups(grouped);
        }
    }

    /// Inserts an entry, and returns whether its key is new. A new key gets a slot. The entries of a key that repeats
    /// are appended to `groups[..grouped]`.
    #[inline(always)]
    fn insert<S: Simd>(&mut self, simd: S, hash: u64, entry: usize, grouped: &mut usize) -> bool {
        let mut at = home(hash, self.buckets.len());
        loop {
            for slot in slots_in(self.buckets[at].with_tag(simd, tag(hash))) {
                let first = self.buckets[at].value(slot);
                if self.same_key(first, entry) {
                    let was_alone = std::mem::replace(self.buckets[at].marks[slot].get_mut(), GROUP) != GROUP;
                    for member in was_alone.then_some(first).into_iter().chain([entry]) {
                        self.groups[*grouped] = ((at * SLOTS + slot) as u64) << OFFSET_BITS | member as u64;
                        *grouped += 1;
                    }
                    return false;
                }
            }
            let bucket = &mut self.buckets[at];
            if let Some(free) = slots_in(bucket.with_tag(simd, 0)).next() {
                bucket.set_tag(free, tag(hash));
                bucket.set_value(free, entry);
                return true;
            }
            at = (at + 1) % self.buckets.len();
        }
    }

    #[inline(always)]
    fn same_key(&self, a: usize, b: usize) -> bool {
        let (a, b) = (Entry(&self.entries[a..]), Entry(&self.entries[b..]));
        a.has_key(self.shape, b.0, b.key(self.shape))
    }

    fn link_groups(&mut self, grouped: usize) {
        self.groups[grouped] = u64::MAX;
        let mut index = 0;
        for members in self.groups[..grouped].chunk_by(|a, b| a >> OFFSET_BITS == b >> OFFSET_BITS) {
            let slot = (members[0] >> OFFSET_BITS) as usize;
            self.buckets[slot / SLOTS].set_value(slot, self.first_group + index);
            *self.counters[index / 2].get_mut() = 0;
            index += members.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::TableLoader;
    use super::*;
    use crate::key::{Hasher, Keys};
    use crate::{Buffer, Span};

    #[test]
    fn a_shard_with_more_keys_than_foreseen_starts_the_build_over() {
        // This hash puts all keys in one shard, so the smallest shard has none.
        let (shape, hasher, count) = (EntryShape::bare(0), Hasher::constant(), 200_u32);
        let entries: Vec<u8> = (0..count).flat_map(|key| [8, key]).flat_map(u32::to_le_bytes).collect();
        let mut memory = TableMemory::new(1 << 20).unwrap();
        let mut loader = TableLoader::new(&mut memory, shape, 0);
        let mut block = loader.reserve(entries.len(), count as usize).unwrap();
        block.entries_mut().copy_from_slice(&entries);
        block.hash_entries(shape, &hasher);
        let loaded = loader.finish();
        let rounds = std::cell::Cell::new(0);
        let (table, _) = TableBuilder::new(&mut memory, &loaded).build(0, &|jobs| {
            rounds.set(rounds.get() + 1);
            jobs.into_iter().for_each(|job| job());
        });
        assert_eq!(rounds.get(), 2);

        let (mut keys, mut found) = (Keys::default(), Vec::new());
        keys.spans.extend((0..count).map(|key| Span { start: 8 * key + 4, len: 4 }));
        keys.hashes.resize(count as usize, 0);
        table.for_each_key(Buffer::from(&entries[..]).padded(), &keys, |_, slot| found.push(slot.value));
        assert_eq!(found, (0..count as usize).map(|key| 8 * key).collect::<Vec<_>>());
    }
}
