//! The two ways to join one key whose right rows do not fit in a table. The matcher says which applies.

use keyjoin_kernel::matcher::{KeyDivider, RowStatus, Selection};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::spill::SpillWriter;

use super::match_runs::{RunWriters, store_list};
use super::partition::{PartitionPair, Partitioner};
use super::runs::{self, RunTag};

/// Joins a key whose left rows all match the same right rows. Those are stored once, in `lists`, and each left row
/// is told where. So a hot key is not multiplied on disk.
pub(super) fn share_matches(
    PartitionPair { left, right }: &PartitionPair,
    selection: Selection,
    lists: &mut SpillWriter,
    out: &mut RunWriters,
) -> Result<()> {
    let (selected, mut index) = (selection.of(right.rows as u64), 0);
    let list = store_list(lists, right.shape, |store| {
        right.for_each_entry(|entry| {
            let is_selected = selected.contains(&index);
            index += 1;
            let status = match left.rows {
                _ if !is_selected && selection.discards() => RowStatus::Discarded,
                0 => RowStatus::Unmatched,
                _ => RowStatus::Matched,
            };
            if out.wants_statuses() {
                out.write_status(entry.number(right.shape), status)?;
            }
            if is_selected && left.rows > 0 { store(entry) } else { Ok(()) }
        })
    })?;
    left.for_each_entry(|entry| {
        runs::write(&mut out.matches, entry.number(left.shape), RunTag::Stored, &list.to_bytes())
    })
}

/// Divides a key's rows into about `wanted` smaller pairs, which can be joined one at a time. The buffers for
/// writing them take `memory`.
pub(super) fn divide(
    PartitionPair { left, right }: PartitionPair,
    divider: &mut dyn KeyDivider,
    wanted: usize,
    memory: usize,
    context: &Context,
) -> Result<Vec<PartitionPair>> {
    right.for_each_entry(|entry| {
        divider.sample(entry);
        Ok(())
    })?;
    let count = divider.choose_parts(wanted);
    let mut parts = Partitioner::new(count, right.shape, context.hasher, memory, context)?;
    right
        .for_each_entry(|entry| divider.build_part(entry).map_or(Ok(()), |part| parts.add_to(part, entry)))?;
    let right_parts = parts.take_partitions()?;
    let mut parts = Partitioner::new(count, left.shape, context.hasher, memory, context)?;
    left.for_each_entry(|entry| parts.add_to(divider.probe_part(entry, left.shape), entry))?;
    Ok(PartitionPair::zip(parts.take_partitions()?, right_parts))
}
