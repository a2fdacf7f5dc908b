//! Turning loaded entries into a table, shard by shard.

use std::sync::atomic::AtomicU64;

use zerocopy::FromBytes;

use super::probe::{Built, Shard};
use super::slot::{GROUP, MAX_SHARD_SLOTS, OFFSET_BITS, OFFSET_MASK, SHARDS, has_tag, home, offset, tag};
use super::{Entry, Keep, Loaded, Region, Shape, Table};
use crate::buffer::same_bytes;
use crate::prefetch::prefetch;

/// A table whose shards are yet to be built.
pub struct Builder<'r> {
    entries: &'r [u8],
    loaded: &'r Loaded,
    shape: Shape,
    shards: Box<[Shard; SHARDS]>,
    rows: [usize; SHARDS],
    slots: &'r mut [u8],
    groups: &'r mut [u64],
    built: Box<[Built; SHARDS]>,
}

impl<'r> Builder<'r> {
    /// Lays out the shards after what `region` has been loaded with.
    pub fn new(region: &'r mut Region, loaded: &'r Loaded, shape: Shape) -> Self {
        let (entries, rest) = region.bytes_mut().split_at_mut(loaded.end);
        let mut rows = [0; SHARDS];
        for block in &loaded.blocks {
            let mut start = 0;
            for (rows, &end) in rows.iter_mut().zip(block.items(entries).1) {
                *rows += (end - std::mem::replace(&mut start, end)) as usize;
            }
        }
        let mut end = 0;
        // At most half the slots are used, and one is always empty, which ends every search.
        let shards = Box::new(rows.map(|rows| {
            let shard = Shard { start: end, slots: (2 * rows + 1).min(MAX_SHARD_SLOTS) };
            end += shard.slots;
            shard
        }));
        let (slots, rest) = rest.split_at_mut(8 * end);
        let groups = &mut rest[..8 * (rows.iter().sum::<usize>() + SHARDS)];
        let groups = <[u64]>::mut_from_bytes(groups).expect("aligned");
        Self {
            entries,
            loaded,
            shape,
            shards,
            rows,
            slots,
            groups,
            built: Box::new([Built::default(); SHARDS]),
        }
    }

    /// The work of building, which may be spread over threads.
    pub fn jobs(&mut self) -> impl Iterator<Item = ShardJob<'_>> + Send {
        let mut slots = <[u64]>::mut_from_bytes(self.slots).expect("aligned");
        let mut groups = &mut *self.groups;
        let mut next_group = 0;
        let (entries, loaded, shape) = (self.entries, self.loaded, self.shape);
        let shards = self.shards.iter().zip(self.rows).zip(self.built.iter_mut());
        shards.enumerate().map(move |(shard, ((layout, rows), built))| {
            let first_group = next_group;
            next_group += rows + 1;
            let slots = slots.split_off_mut(..layout.slots).expect("laid out");
            let groups = groups.split_off_mut(..rows + 1).expect("laid out");
            ShardJob { entries, loaded, shape, shard, slots, groups, first_group, built }
        })
    }

    /// The table, once every job has run.
    pub fn finish(self, keep: Keep) -> Table<'r> {
        Table {
            entries: self.entries,
            loaded: self.loaded,
            shape: self.shape,
            keep,
            shards: self.shards,
            slots: <[AtomicU64]>::mut_from_bytes(self.slots).expect("aligned"),
            groups: self.groups,
            built: self.built,
        }
    }
}

/// The building of one shard.
pub struct ShardJob<'a> {
    entries: &'a [u8],
    loaded: &'a Loaded,
    shape: Shape,
    shard: usize,
    slots: &'a mut [u64],
    groups: &'a mut [u64],
    first_group: usize,
    built: &'a mut Built,
}

impl<'a> ShardJob<'a> {
    /// Builds the shard.
    pub fn run(mut self) {
        self.slots.fill(0);
        let (mut keys, mut grouped) = (0, 0);
        let blocks = &self.loaded.blocks;
        for (index, block) in blocks.iter().enumerate() {
            // A block holds only a few cache lines of this shard, so later blocks are asked for early.
            if let Some(later) = blocks.get(index + 4) {
                prefetch(later.items(self.entries).1, self.shard);
            }
            if let Some(later) = blocks.get(index + 2) {
                let items = self.items(later.items(self.entries));
                (0..items.len().min(64)).step_by(8).for_each(|item| prefetch(items, item));
            }
            if grouped > 0
                && let Some(next) = blocks.get(index + 1)
            {
                let items = self.items(next.items(self.entries));
                items.iter().for_each(|&item| prefetch(self.entries, next.start + item as u32 as usize));
            }
            for &item in self.items(block.items(self.entries)) {
                keys +=
                    usize::from(self.insert(item >> 32, block.start + item as u32 as usize, &mut grouped));
            }
        }
        *self.built = Built { keys, groups_end: self.first_group + grouped };
        if grouped > 0 {
            self.link_groups(grouped);
        }
    }

    fn items(&self, (items, ends): (&'a [u64], &[u32])) -> &'a [u64] {
        let start = self.shard.checked_sub(1).map_or(0, |before| ends[before]);
        &items[start as usize..ends[self.shard] as usize]
    }

    /// Gives a new key a slot, and lists a repeated key's entries in `groups[..grouped]`. True if it is new.
    #[inline(always)]
    fn insert(&mut self, hash: u64, entry: usize, grouped: &mut usize) -> bool {
        let mut at = home(hash, self.slots.len());
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                self.slots[at] = tag(hash) | entry as u64;
                return true;
            }
            if has_tag(slot, hash) && self.same_key(offset(slot), entry) {
                let first = (slot & GROUP == 0).then_some(offset(slot));
                for member in first.into_iter().chain([entry]) {
                    self.groups[*grouped] = (at as u64) << OFFSET_BITS | member as u64;
                    *grouped += 1;
                }
                self.slots[at] |= GROUP;
                return false;
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    fn same_key(&self, a: usize, b: usize) -> bool {
        let (a, b) = (Entry(&self.entries[a..]), Entry(&self.entries[b..]));
        same_bytes(a.0, a.key(self.shape), b.0, b.key(self.shape))
    }

    fn link_groups(&mut self, grouped: usize) {
        // Entries lie in the order of their rows, so this both gathers each group and orders it.
        self.groups[..grouped].sort_unstable();
        self.groups[grouped] = u64::MAX;
        for (index, &member) in self.groups[..grouped].iter().enumerate().rev() {
            let slot = &mut self.slots[(member >> OFFSET_BITS) as usize];
            *slot = *slot & !OFFSET_MASK | (self.first_group + index) as u64;
        }
    }
}
