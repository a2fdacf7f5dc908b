//! Fills a table's memory with entries, block by block.

use fearless_simd::{Level, dispatch};
use zerocopy::FromBytes;

use super::bucket::{MAX_ROWS, SHARDS, shard_of};
use super::{Entry, EntryShape, NewEntries, TableMemory, entries};
use crate::PADDING;
use crate::key::Hasher;

/// Each row needs two slots, a member of a group, and half of a group's counter.
const INDEX_BYTES_PER_ROW: usize = 16 + 8 + 4;
/// Each shard needs a spare bucket and an end marker for its groups. Another 64 bytes are for aligning the buckets.
const INDEX_BYTES: usize = (64 + 2 * (8 + 4)) * SHARDS + 64;

/// The memory that a table needs for `rows` entries with a total size of `bytes`, if they are loaded as one block.
pub fn table_size(bytes: usize, rows: usize, matcher_bytes_per_row: usize) -> usize {
    TableBlock::size(bytes, rows) + rows * (INDEX_BYTES_PER_ROW + matcher_bytes_per_row) + INDEX_BYTES
}

/// A block of a table's memory. It holds some entries, then one *item* for each entry, and then the index at which each
/// shard's items end. An item is `low half of the key's hash | offset of the entry in the block`, and the items are
/// sorted by shard.
#[derive(Clone, Copy, Debug)]
pub(super) struct TableBlock {
    pub start: usize,
    bytes: usize,
    rows: usize,
}

impl TableBlock {
    fn items_offset(bytes: usize) -> usize {
        (bytes + PADDING).next_multiple_of(8)
    }

    fn size(bytes: usize, rows: usize) -> usize {
        Self::items_offset(bytes) + 8 * rows + 4 * SHARDS
    }

    /// One shard's items.
    pub fn items_of(self, shard: usize, memory: &[u8]) -> &[u64] {
        let (items, ends) = self.items(memory);
        &items[shard.checked_sub(1).map_or(0, |before| ends[before]) as usize..ends[shard] as usize]
    }

    /// Returns the block's items, and the index at which each shard's items end.
    pub fn items(self, memory: &[u8]) -> (&[u64], &[u32]) {
        let (items, ends) = memory[self.start..self.start + Self::size(self.bytes, self.rows)]
            [Self::items_offset(self.bytes)..]
            .split_at(8 * self.rows);
        (<[u64]>::ref_from_bytes(items).expect("aligned"), <[u32]>::ref_from_bytes(ends).expect("aligned"))
    }
}

/// Divides a table's memory into blocks. Blocks must be reserved in the order of their rows.
pub struct TableLoader<'r> {
    rest: &'r mut [u8],
    loaded: LoadedBlocks,
}

/// Describes the blocks that have been loaded into a table's memory.
#[derive(Debug)]
pub struct LoadedBlocks {
    pub(super) shape: EntryShape,
    pub(super) blocks: Vec<TableBlock>,
    pub(super) end: usize,
    rows: usize,
    matcher_bytes_per_row: usize,
}

/// A block that has been reserved. One thread fills it, independently of the other blocks.
pub struct ReservedBlock<'r> {
    memory: &'r mut [u8],
    block: TableBlock,
}

impl<'r> TableLoader<'r> {
    /// Starts on an empty table.
    pub fn new(memory: &'r mut TableMemory, shape: EntryShape, matcher_bytes_per_row: usize) -> Self {
        Self {
            rest: memory.bytes_mut(),
            loaded: LoadedBlocks { shape, blocks: Vec::new(), end: 0, rows: 0, matcher_bytes_per_row },
        }
    }

    /// Reserves a block for `rows` entries with a total size of `bytes`. Returns `None` if the table would then be too
    /// large to build.
    pub fn reserve(&mut self, bytes: usize, rows: usize) -> Option<ReservedBlock<'r>> {
        let earlier_index = self.loaded.rows * (INDEX_BYTES_PER_ROW + self.loaded.matcher_bytes_per_row);
        let too_many = self.loaded.rows + rows > MAX_ROWS || bytes > u32::MAX as usize;
        if too_many
            || table_size(bytes, rows, self.loaded.matcher_bytes_per_row) + earlier_index > self.rest.len()
        {
            return None;
        }
        let block = TableBlock { start: self.loaded.end, bytes, rows };
        let memory = self.rest.split_off_mut(..TableBlock::size(bytes, rows))?;
        self.loaded.blocks.push(block);
        self.loaded.end += memory.len();
        self.loaded.rows += rows;
        Some(ReservedBlock { memory, block })
    }

    /// Ends loading. Every reserved block must have been filled.
    pub fn finish(self) -> LoadedBlocks {
        self.loaded
    }
}

impl LoadedBlocks {
    /// How many bytes of its memory the table will use when it has been built.
    pub fn size(&self) -> usize {
        self.end + self.rows * (INDEX_BYTES_PER_ROW + self.matcher_bytes_per_row) + INDEX_BYTES
    }

    /// For each block, a padded slice that starts with its entries, and the total size of those entries.
    pub fn blocks<'a>(&'a self, memory: &'a TableMemory) -> impl Iterator<Item = (&'a [u8], usize)> {
        self.blocks.iter().map(|block| (&memory.bytes()[block.start..], block.bytes))
    }
}

impl<'r> ReservedBlock<'r> {
    /// Fills the block with rows of a batch.
    pub fn write(self, new: &NewEntries) {
        let hashes = new.rows.iter().map(|&row| new.keys.hashes[row as usize]);
        let (bytes, mut sorter) = self.split(hashes.clone());
        // The entries of one key are read together. If they are scattered, they are written in shard order, which
        // brings them closer. Entries without a row number may be reordered, as long as rows with the same key keep
        // their order.
        let gathers = !new.shape.numbered && has_scattered_repeats(hashes.clone());
        let order = if gathers { sorter.order(hashes) } else { Vec::new() };
        dispatch!(Level::new(), _simd => new.write(bytes, &order, |hash, offset| sorter.place(hash, offset)));
    }

    /// The memory to copy entries into that are already encoded. [`Self::hash_entries`] then completes the block.
    pub fn entries_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.block.bytes]
    }

    /// Completes a block whose entries are in place.
    pub fn hash_entries(self, shape: EntryShape, hasher: &Hasher) {
        let (len, rows) = (self.block.bytes, self.block.rows);
        let hash = |(_, entry): (usize, Entry)| hasher.hash(entry.0, entry.key(shape));
        let mut hashes = Vec::with_capacity(rows);
        hashes.extend(entries(self.memory, len, shape).map(hash));
        let (bytes, mut sorter) = self.split(hashes.iter().copied());
        for ((offset, _), hash) in entries(bytes, len, shape).zip(hashes) {
            sorter.place(hash, offset);
        }
    }

    fn split(self, hashes: impl Iterator<Item = u64>) -> (&'r mut [u8], ShardSorter<'r>) {
        let (bytes, rest) = self.memory.split_at_mut(TableBlock::items_offset(self.block.bytes));
        let (items, ends) = rest.split_at_mut(8 * self.block.rows);
        let next = <[u32; SHARDS]>::mut_from_bytes(ends).expect("aligned");
        next.fill(0);
        hashes.for_each(|hash| next[shard_of(hash)] += 1);
        counts_to_starts(next);
        (bytes, ShardSorter { items: <[u64]>::mut_from_bytes(items).expect("aligned"), next })
    }
}

/// Whether many hashes in a sample repeat an earlier hash, other than the one directly before them.
fn has_scattered_repeats(hashes: impl Iterator<Item = u64>) -> bool {
    const SAMPLE: usize = 1024;
    let (mut seen, mut last, mut repeats) = ([0_u16; 4 * SAMPLE], 0, 0);
    for hash in hashes.take(SAMPLE) {
        let known = std::mem::replace(&mut seen[(hash >> 16) as usize % (4 * SAMPLE)], hash as u16);
        repeats += usize::from((known == hash as u16) & (std::mem::replace(&mut last, hash) != hash));
    }
    repeats > SAMPLE / 16
}

/// Sorts a block's items by shard with a counting sort. When all items are placed, `next` holds the index at which each
/// shard's items end.
struct ShardSorter<'a> {
    items: &'a mut [u64],
    next: &'a mut [u32; SHARDS],
}

impl ShardSorter<'_> {
    /// Returns the indexes of `hashes`, sorted by shard and otherwise in order. Call it before any item is placed.
    fn order(&self, hashes: impl ExactSizeIterator<Item = u64>) -> Vec<u32> {
        let (mut next, mut order) = (*self.next, vec![0; hashes.len()]);
        for (index, hash) in (0..).zip(hashes) {
            order[next[shard_of(hash)] as usize] = index;
            next[shard_of(hash)] += 1;
        }
        order
    }

    #[inline(always)]
    fn place(&mut self, hash: u64, offset: usize) {
        let next = &mut self.next[shard_of(hash)];
        self.items[*next as usize] = hash << 32 | offset as u64;
        *next += 1;
    }
}

/// The middle step of a counting sort: each count becomes the sum of those before it.
pub(super) fn counts_to_starts(counts: &mut [u32]) {
    let mut start = 0;
    for count in counts {
        start += std::mem::replace(count, start);
    }
}
