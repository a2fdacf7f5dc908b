//! Groups the rows of both inputs by key, for a reducer.
//!
//! Both inputs are partitioned with their whole rows. A pair of partitions that fits in memory becomes one table,
//! in which each key's left rows come before its right rows. A key that does not fit is read from disk as the
//! reducer takes its rows.

use std::sync::atomic::Ordering::Relaxed;

use keyjoin_formats::input::OpenInput;
use keyjoin_formats::output::{SinkQueue, TextEnd};
use keyjoin_kernel::Buffer;
use keyjoin_kernel::key::Hasher;
use keyjoin_kernel::matcher::{Equality, Selection};
use keyjoin_kernel::table::{Entry, EntryShape, TableLoader, TableMemory, entries};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::{self, Ticket};
use keyjoin_runtime::side::Side;

use super::memory::PartitionBudget;
use super::partition::{Partition, PartitionPair, Partitioner, fan_out};
use super::stream::EntryKeys;
use super::subdivide::{PairWorker, process_pair};
use crate::custom::{Out, Reducer};
use crate::emit::ReducerEmitter;
use crate::join::entries::EntryScan;
use crate::join::key_stats::KeyStats;
use crate::join::running_join::RunningJoin;
use crate::join::sample::{LEFT_SAMPLE, RIGHT_SAMPLE};
use crate::join::stats::JoinStats;
use crate::join::strategy::estimated_table;
use crate::join::table::{build_index, reserve_table};
use crate::options::Strategy;
use crate::plan::{CustomPlan, EntryPlan};

/// Each entry holds its row's cells and its line.
const SHAPE: EntryShape = EntryShape::bare(2);

/// Calls a reducer for each key of either input.
pub(in crate::join) fn cogroup(
    join: RunningJoin,
    custom: &CustomPlan,
    reducer: Reducer,
) -> Result<JoinStats> {
    let RunningJoin { plan, left, right, context, .. } = join;
    let budget = PartitionBudget::new(&context.budget, left.sample.longest_row.max(right.sample.longest_row));
    let sizes = estimated_table(&custom.left, left).zip(estimated_table(&plan.build, right));
    let bytes = sizes.map_or(16 * context.budget.table, |(left, right)| left + right);
    let count = fan_out(bytes, budget.table, context.budget.spill_buffers);
    let partition = |input: &OpenInput, entries: &EntryPlan| -> Result<_> {
        // The last partition takes the rows that have no key.
        let partitioner =
            Partitioner::new(count, SHAPE, context.hasher, context.budget.spill_buffers, context)?;
        let mut partitioner = partitioner.isolating(Some(Vec::new()));
        let scan =
            EntryScan { keeps_all_rows: true, ..EntryScan::new(entries, join.first_pass("partitioning")) };
        let counts = scan.run(input, |entries| partitioner.add_buffer(entries.encoded()).map(|()| None))?;
        Ok((partitioner.take_partitions()?, counts))
    };
    let ((rights, right_counts), (lefts, left_counts)) =
        (partition(right, &plan.build)?, partition(left, &custom.left)?);

    let mut stats = JoinStats {
        strategy: Strategy::ReduceSide,
        reason: "a reducer takes both sides by key".to_owned(),
        right: right_counts.scanned,
        right_empty_keys: right_counts.empty_keys,
        keys: KeyStats::of_join(plan, None),
        ..JoinStats::default()
    };
    (stats.left.scanned, stats.left.empty_keys) = (left_counts.scanned, left_counts.empty_keys);
    // Rows have no order here, so nothing can be said about the first.
    stats.left.first_row_matched = true;

    let pairs = PartitionPair::zip(lefts, rights);
    let (all_bytes, queue) = (
        pairs.iter().map(PartitionPair::bytes).sum(),
        SinkQueue::new(join.outputs.main, true, context.progress),
    );
    context.progress.begin("reducing".to_owned(), Some(all_bytes));
    let reduce = |state: &mut Option<(TableMemory, JoinStats)>,
                  (index, pair): (usize, PartitionPair),
                  ticket: Ticket| {
        let (memory, stats) = match state {
            Some(state) => state,
            None => state.insert((
                reserve_table(budget.table)?,
                JoinStats { keys: stats.keys.empty_like(), ..JoinStats::default() },
            )),
        };
        let (bytes, mut buffer, mut writer) = (pair.bytes(), Buffer::default(), queue.writer(ticket));
        let mut write = |text: &[u8], end| writer.write(&[text], end);
        let out = Out::new(&mut buffer, custom.schemas[0].syntax, &mut write, &context.budget);
        let emitter = ReducerEmitter { reducer, plan: custom, keys: &plan.left_keys, out };
        let mut grouper = KeyGrouper { emitter, memory, stats, budget, context };
        if index == count {
            grouper.process_keyless(pair)?;
        } else {
            process_pair(&mut grouper, pair, context.hasher, all_bytes)?;
        }
        stats.rows_out += grouper.emitter.out.rows();
        context.progress.bytes.fetch_add(bytes, Relaxed);
        writer.write(&[&buffer], TextEnd::Batch)
    };
    let mut pairs = pairs.into_iter().enumerate();
    let states = parallel::share(budget.threads, |_| Ok(pairs.next()), reduce)?;
    states.into_iter().flatten().for_each(|(_, own)| stats.add(own));
    Ok(stats)
}

/// Finds the keys of one pair, and gives each to the reducer.
struct KeyGrouper<'a, 'o> {
    emitter: ReducerEmitter<'a, 'o>,
    memory: &'a mut TableMemory,
    stats: &'a mut JoinStats,
    budget: PartitionBudget,
    context: &'a Context<'a>,
}

/// Counts a key that has so many left and right rows.
fn count_key(stats: &mut JoinStats, key: &[u8], [left_rows, right_rows]: [u64; 2]) {
    if right_rows > 0 {
        stats.left.matched += left_rows;
        stats.keys.add_key(key, right_rows, if left_rows > 0 { right_rows } else { 0 }, 0);
        stats.right_sample.add_rows(key, right_rows, Side::Right, RIGHT_SAMPLE);
    } else {
        stats.unmatched_sample.add_rows(key, left_rows, Side::Left, LEFT_SAMPLE);
    }
}

impl KeyGrouper<'_, '_> {
    /// A row without a key matches nothing, not even another such row, so each is reduced alone.
    fn process_keyless(&mut self, PartitionPair { left, right }: PartitionPair) -> Result<()> {
        left.for_each_entry(|entry| self.emitter.emit_row(&[], entry.0, Side::Left))?;
        right.for_each_entry(|entry| self.emitter.emit_row(&[], entry.0, Side::Right))
    }
}

impl PairWorker for KeyGrouper<'_, '_> {
    fn resources(&self) -> (PartitionBudget, &Context<'_>) {
        (self.budget, self.context)
    }

    fn table_contents<'p>(&self, pair: &'p PartitionPair) -> (Vec<&'p Partition>, usize) {
        (vec![&pair.left, &pair.right], 0)
    }

    fn try_in_memory(&mut self, pair: &PartitionPair, hasher: Hasher) -> Result<bool> {
        let (bytes, left_bytes) = (pair.bytes() as usize, pair.left.bytes() as usize);
        let mut loader = TableLoader::new(self.memory, SHAPE, 0);
        let Some(mut block) = loader.reserve(bytes, pair.left.rows + pair.right.rows) else {
            return Ok(false);
        };
        let (for_left, for_right) = block.entries_mut().split_at_mut(left_bytes);
        pair.left.stream.clone().read_all(for_left)?;
        pair.right.stream.clone().read_all(for_right)?;
        block.hash_entries(SHAPE, &hasher);
        let blocks = loader.finish();
        let index = build_index(self.memory, &blocks, &Equality(Selection::All), 1, &self.context.budget);

        // Probing the table with its own entries finds the group of each. An entry's slice runs to the end of the
        // table, so its length tells where it starts.
        let all = index.table().entries();
        let is_left = |entry: &Entry| all.len() - entry.0.len() < left_bytes;
        let (mut rest, mut read, mut matches) =
            (entries(all, bytes, SHAPE).peekable(), EntryKeys::default(), Vec::new());
        while rest.peek().is_some() {
            let step: Vec<_> = rest.by_ref().take(1024).collect();
            read.read(step.iter().copied(), SHAPE, &hasher);
            let lists = index.probe(all, &read.keys, &mut matches);
            for (&(_, entry), own) in step.iter().zip(&matches) {
                let key = &entry.0[entry.key(SHAPE).range()];
                let Some(group) = own.as_list() else {
                    count_key(self.stats, key, [u64::from(is_left(&entry)), u64::from(!is_left(&entry))]);
                    self.emitter.emit_row(
                        key,
                        entry.0,
                        if is_left(&entry) { Side::Left } else { Side::Right },
                    )?;
                    continue;
                };
                // A key is reduced when its first row comes by.
                if lists.list(group).next().is_some_and(|first| first.0.len() == entry.0.len()) {
                    let (left_rows, rows) =
                        (lists.list(group).take_while(is_left).count(), lists.list(group).count());
                    count_key(self.stats, key, [left_rows as u64, (rows - left_rows) as u64]);
                    let members = || lists.list(group).map(|entry| Ok(entry.0.into()));
                    self.emitter.emit_key(key, members().take(left_rows), members().skip(left_rows))?;
                }
            }
        }
        Ok(true)
    }

    fn process_large_key(&mut self, key: &[u8], PartitionPair { left, right }: PartitionPair) -> Result<()> {
        count_key(self.stats, key, [left.rows as u64, right.rows as u64]);
        self.emitter.emit_key(key, left.reader().into_entries(SHAPE), right.reader().into_entries(SHAPE))
    }
}
