//! Partitions a pair again and again, until each piece of it fits in memory.
//!
//! Each level uses a fresh hash function. If a level has left most of the bytes in one partition, then one key is
//! to blame, and no hash can divide it. That key gets a pair to itself, which is handled without a table.

use keyjoin_kernel::key::Hasher;
use keyjoin_kernel::table::table_size;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;

use super::memory::PartitionBudget;
use super::partition::{Partition, PartitionPair, Partitioner, fan_out};

/// One thread's way of processing pairs of partitions.
pub(super) trait PairWorker: Sized {
    /// The memory that it may use, and the run's context.
    fn resources(&self) -> (PartitionBudget, &Context<'_>);

    /// The partitions of a pair whose rows go into its table, and the bytes that its matcher needs for each row.
    fn table_contents<'p>(&self, pair: &'p PartitionPair) -> (Vec<&'p Partition>, usize);

    /// Processes a pair in one table, whose keys it hashes with `hasher`. Returns false if they do not fit.
    fn try_in_memory(&mut self, pair: &PartitionPair, hasher: Hasher) -> Result<bool>;

    /// Processes a pair whose rows all have this key, however many they are.
    fn process_large_key(&mut self, key: &[u8], pair: PartitionPair) -> Result<()>;

    /// Calls `process` for each of the `parts` into which one pair has been divided.
    fn for_each_part(
        &mut self,
        parts: Vec<PartitionPair>,
        mut process: impl FnMut(&mut Self, usize, PartitionPair) -> Result<()>,
    ) -> Result<()> {
        parts.into_iter().enumerate().try_for_each(|(index, part)| process(self, index, part))
    }
}

/// Processes a pair of any size. `hasher` has chosen its rows from `parent_bytes` of table contents.
pub(super) fn process_pair(
    worker: &mut impl PairWorker,
    pair: PartitionPair,
    hasher: Hasher,
    parent_bytes: u64,
) -> Result<()> {
    worker.resources().1.progress.check_cancelled()?;
    if pair.left.rows + pair.right.rows == 0 || worker.try_in_memory(&pair, hasher)? {
        return Ok(());
    }
    let ((budget, context), (contents, matcher_bytes)) = (worker.resources(), worker.table_contents(&pair));
    let bytes: u64 = contents.iter().map(|partition| partition.bytes()).sum();
    let rows = contents.iter().map(|partition| partition.rows).sum();
    let largest =
        contents.iter().max_by_key(|partition| partition.bytes()).filter(|_| bytes > parent_bytes / 2);
    let large_key = largest.map(|partition| heaviest_key(partition)).transpose()?;

    let (count, hasher) = (
        fan_out(table_size(bytes as usize, rows, matcher_bytes), budget.table, budget.buffers),
        hasher.reseeded(),
    );
    let divide = |partition: Partition| {
        let partitioner = Partitioner::new(count, partition.shape, hasher, budget.buffers, context)?;
        let (mut partitioner, mut reader) = (partitioner.isolating(large_key.clone()), partition.reader());
        while let Some((padded, len)) = reader.next_entries(partition.shape)? {
            partitioner.add(padded, len)?;
        }
        partitioner.take_partitions()
    };
    let parts = PartitionPair::zip(divide(pair.left)?, divide(pair.right)?);
    worker.for_each_part(parts, |worker, index, part| match &large_key {
        Some(key) if index == count => worker.process_large_key(key, part),
        _ => process_pair(worker, part, hasher, bytes),
    })
}

/// Returns the key that holds most of a partition's bytes, if one does, and otherwise any of its keys. This is
/// Boyer and Moore's majority vote, which needs one pass and no memory.
fn heaviest_key(partition: &Partition) -> Result<Vec<u8>> {
    let (mut leader, mut lead, shape) = (Vec::new(), 0, partition.shape);
    partition.for_each_entry(|entry| {
        let (key, weight) = (&entry.0[entry.key(shape).range()], entry.size(shape));
        if leader == key {
            lead += weight;
        } else if weight > lead {
            (lead, leader) = (weight - lead, key.to_vec());
        } else {
            lead -= weight;
        }
        Ok(())
    })?;
    Ok(leader)
}
