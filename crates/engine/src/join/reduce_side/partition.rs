//! Distributes entries over partitions on disk, and keeps their order within each.

use std::sync::Arc;

use keyjoin_kernel::Buffer;
use keyjoin_kernel::key::{Hasher, partition_of};
use keyjoin_kernel::table::{Entry, EntryShape, entries};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::spill::{SpillFile, SpillWriter};

use super::memory::PartitionBudget;
use super::stream::{SpillReader, SpillStream};

/// Smaller blocks cost more in system calls and seeks than a second level of partitions would.
const LEAST_BLOCK: usize = 16 << 10;

/// With larger blocks, those that are being filled no longer stay in the cache.
const LARGEST_BLOCK: usize = 64 << 10;

/// Partitions aim for tables of this size even where memory allows more, since a small table stays in the cache.
const CACHED_TABLE: usize = 8 << 20;

/// Some entries on disk.
#[derive(Clone)]
pub(crate) struct Partition {
    pub(super) stream: SpillStream,
    pub(super) rows: usize,
    pub(super) shape: EntryShape,
}

impl Partition {
    pub(super) fn bytes(&self) -> u64 {
        self.stream.len()
    }

    pub(super) fn reader(&self) -> SpillReader {
        SpillReader::new(self.stream.clone())
    }

    pub(super) fn for_each_entry(&self, visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.reader().for_each_entry(self.shape, visit)
    }

    /// A partition without rows, for entries of some shape.
    pub(super) fn empty_beside(&self, shape: EntryShape) -> Self {
        Self { stream: SpillStream { file: self.stream.file.clone(), extents: Vec::new() }, rows: 0, shape }
    }
}

/// The left and the right partition that hold the same keys.
pub(super) struct PartitionPair {
    pub left: Partition,
    pub right: Partition,
}

impl PartitionPair {
    pub fn zip(left: Vec<Partition>, right: Vec<Partition>) -> Vec<Self> {
        left.into_iter().zip(right).map(|(left, right)| Self { left, right }).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.left.bytes() + self.right.bytes()
    }
}

/// The size of each stream's buffer, when so many `streams` share some `memory`.
pub(super) fn block_size(memory: usize, streams: usize) -> usize {
    1 << (memory / streams).clamp(1024, LARGEST_BLOCK).ilog2()
}

/// Chooses into how many partitions a table of `bytes` is divided, so that each fits in `room`. There are never
/// more than the `memory` for their buffers allows.
pub(super) fn fan_out(bytes: usize, room: usize, memory: usize) -> usize {
    let needed = bytes.div_ceil((room * 2 / 3).max(1));
    let cached = bytes.div_ceil(CACHED_TABLE).min(memory / (4 * LEAST_BLOCK));
    needed.max(cached).clamp(2, (memory / LEAST_BLOCK).clamp(2, 4096))
}

/// Writes entries to partitions, which it chooses by the hashes of their keys.
pub(crate) struct Partitioner {
    file: Arc<SpillFile>,
    block_size: usize,
    /// Each partition's stream, and its number of rows.
    writers: Vec<(SpillWriter, usize)>,
    /// A key that has the last partition to itself.
    isolated_key: Option<Vec<u8>>,
    shape: EntryShape,
    hasher: Hasher,
}

impl Partitioner {
    /// Creates a partitioner whose buffers take `memory` in all.
    pub(super) fn new(
        partitions: usize,
        shape: EntryShape,
        hasher: Hasher,
        memory: usize,
        context: &Context,
    ) -> Result<Self> {
        let file = SpillFile::new(&context.temp)?;
        let block_size = context.overrides.chunk_bytes.unwrap_or(block_size(memory, partitions));
        let writers = (0..partitions).map(|_| (file.writer(block_size), 0)).collect();
        Ok(Self { file, block_size, writers, isolated_key: None, shape, hasher })
    }

    /// Creates the partitioner of a build side whose table would take about `bytes`, if that is known.
    pub fn for_table_of(bytes: Option<usize>, shape: EntryShape, context: &Context) -> Result<Self> {
        let budget = &context.budget;
        let bytes = bytes.unwrap_or(budget.table.saturating_mul(16));
        let partitions = fan_out(bytes, PartitionBudget::new(budget, 0).table, budget.spill_buffers);
        Self::new(partitions, shape, context.hasher, budget.spill_buffers, context)
    }

    /// Adds one more partition, which takes the rows of this key and no others.
    pub(super) fn isolating(mut self, key: Option<Vec<u8>>) -> Self {
        self.writers.extend(key.as_ref().map(|_| (self.file.writer(self.block_size), 0)));
        Self { isolated_key: key, ..self }
    }

    pub fn add_buffer(&mut self, entries: &Buffer) -> Result<()> {
        self.add(entries.padded(), entries.len())
    }

    /// Adds the entries that fill `padded[..len]`.
    pub(super) fn add(&mut self, padded: &[u8], len: usize) -> Result<()> {
        let hashed = self.writers.len() - usize::from(self.isolated_key.is_some());
        for (_, entry) in entries(padded, len, self.shape) {
            let key = entry.key(self.shape);
            let partition = match &self.isolated_key {
                Some(isolated) if *isolated == entry.0[key.range()] => hashed,
                _ => partition_of(self.hasher.hash(entry.0, key), hashed),
            };
            self.add_to(partition, entry)?;
        }
        Ok(())
    }

    /// Adds one entry to a partition that the caller has chosen.
    #[inline(always)]
    pub(super) fn add_to(&mut self, partition: usize, entry: Entry) -> Result<()> {
        let (writer, rows) = &mut self.writers[partition];
        *rows += 1;
        Ok(writer.write_first(entry.size(self.shape), entry.0)?)
    }

    /// Returns the partitions so far, and starts empty ones.
    pub(super) fn take_partitions(&mut self) -> Result<Vec<Partition>> {
        let finish = |(writer, rows): &mut (SpillWriter, usize)| {
            let extent = std::mem::replace(writer, self.file.writer(self.block_size)).finish()?;
            Ok(Partition {
                stream: SpillStream::new(&self.file, extent),
                rows: std::mem::take(rows),
                shape: self.shape,
            })
        };
        self.writers.iter_mut().map(finish).collect()
    }

    /// Returns the partitions, with some `earlier` entries put before those that have been added.
    pub fn finish_after<'a>(
        mut self,
        earlier: impl Iterator<Item = (&'a [u8], usize)>,
    ) -> Result<Vec<Partition>> {
        let mut partitions = self.take_partitions()?;
        for (padded, len) in earlier {
            self.add(padded, len)?;
        }
        for (partition, earlier) in partitions.iter_mut().zip(self.take_partitions()?) {
            partition.stream.extents.extend(earlier.stream.extents);
            partition.rows += earlier.rows;
        }
        Ok(partitions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_are_enough_to_fit_and_few_enough_for_their_buffers() {
        const MIB: usize = 1 << 20;
        assert_eq!(fan_out(0, 6 * MIB, MIB), 2);
        assert_eq!(fan_out(100 * MIB, 6 * MIB, MIB), 25);
        assert_eq!(fan_out(100_000 * MIB, 6 * MIB, MIB), MIB / LEAST_BLOCK);
        // With ample memory, the size of the cache decides.
        assert_eq!(fan_out(800 * MIB, 4000 * MIB, 256 * MIB), 100);
    }
}
