//! Scans the build side into a table in memory, and into partitions on disk from the moment that the table is full.

use keyjoin_formats::input::{OpenInput, ScanPass};
use keyjoin_formats::rejects::Rejects;
use keyjoin_kernel::key::KeyFilter;
use keyjoin_kernel::matcher::MatchIndex;
use keyjoin_kernel::table::{LoadedBlocks, TableLoader, TableMemory};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::words;

use super::entries::{EntryCounts, EntryScan, EntrySizes};
use super::key_stats::KeyStats;
use super::reduce_side::{Partition, Partitioner};
use super::sample::RIGHT_SAMPLE;
use super::stats::JoinStats;
use super::strategy::{estimated_table, too_large};
use super::table::{build_index, reserve_table};
use crate::options::Strategy;
use crate::plan::{EntryPlan, JoinPlan};

/// Where the build side's rows are.
pub(super) enum BuildRows {
    InTable(LoadedTable),
    InPartitions(Vec<Partition>, EntrySizes),
}

/// A table whose entries have been loaded, and which has not been indexed yet.
pub struct LoadedTable {
    memory: TableMemory,
    blocks: LoadedBlocks,
    /// The sizes of its entries.
    pub sizes: EntrySizes,
}

impl LoadedTable {
    /// Makes the table ready for probing.
    pub fn index<'t>(&'t mut self, plan: &EntryPlan, budget: &Budget) -> Box<dyn MatchIndex + 't> {
        build_index(&mut self.memory, &self.blocks, &*plan.matcher, budget.threads, budget)
    }
}

/// Loads a join's whole right input into one table, and fails if that does not fit. Returns the table with the
/// statistics so far.
pub fn load_table(
    plan: &JoinPlan,
    right: &OpenInput,
    rejects: Option<&Rejects>,
    context: &mut Context,
) -> Result<(LoadedTable, JoinStats)> {
    let loader = BuildSideLoader { start_with: Strategy::MapSide, is_forced: true, filter: None, rejects };
    match loader.load_right(plan, right, context)? {
        (BuildRows::InTable(table), stats) => Ok((table, stats)),
        (BuildRows::InPartitions(..), _) => unreachable!("a forced table fails rather than overflow"),
    }
}

pub(super) struct BuildSideLoader<'a> {
    /// Where the first rows go.
    pub start_with: Strategy,
    /// A table that overflows is an error.
    pub is_forced: bool,
    /// Rows whose key it does not hold are dropped.
    pub filter: Option<&'a KeyFilter>,
    pub rejects: Option<&'a Rejects>,
}

impl BuildSideLoader<'_> {
    /// Loads a join's right input, which settles the strategy. Returns its rows with the statistics so far. If its
    /// entries are so large that not every thread can hold one, the context is left with fewer threads.
    pub fn load_right(
        &self,
        plan: &JoinPlan,
        right: &OpenInput,
        context: &mut Context,
    ) -> Result<(BuildRows, JoinStats)> {
        let pass = ScanPass { rejects: self.rejects, ..ScanPass::new(context, "loading") };
        let scan = EntryScan {
            filter: self.filter,
            sample_bytes: Some(RIGHT_SAMPLE),
            ..EntryScan::new(&plan.build, pass)
        };
        let (rows, counts) = self.load(&scan, right)?;
        plan.spec.check_tolerance(plan.ordinal_kind())?;
        let (strategy, reason, spare) = match &rows {
            BuildRows::InTable(LoadedTable { memory, blocks, .. }) => {
                let held = if self.filter.is_some() { "the rows that can match take" } else { "it takes" };
                let reason =
                    format!("{} fits in memory: {held} {}", right.name(), words::size(blocks.size() as u64));
                (Strategy::MapSide, reason, memory.size() - blocks.size())
            }
            BuildRows::InPartitions(..) => {
                (Strategy::ReduceSide, too_large(right, &context.budget), context.budget.table)
            }
        };
        context.budget = context.budget.for_entries_of(counts.sizes.largest, spare);
        let first_key = counts.first_key.or_else(|| right.notes.first_key.clone());
        let stats = JoinStats {
            strategy,
            reason,
            right: counts.scanned,
            right_empty_keys: counts.empty_keys,
            filtered: self.filter.is_some(),
            keys: KeyStats::of_join(plan, first_key.clone()),
            right_first_key: first_key,
            right_sample: counts.sample,
            ..JoinStats::default()
        };
        Ok((rows, stats))
    }

    /// Loads the entries of any input.
    pub fn load(&self, scan: &EntryScan, input: &OpenInput) -> Result<(BuildRows, EntryCounts)> {
        let (plan, context) = (scan.plan, scan.pass.context);
        let partitioner = || Partitioner::for_table_of(estimated_table(plan, input), plan.shape(), context);
        // Once the table has had no room for some rows, the partitions take all that follow.
        let mut overflow = (self.start_with == Strategy::ReduceSide).then(partitioner).transpose()?;
        let mut memory = reserve_table(if overflow.is_some() { 0 } else { context.budget.table })?;
        let mut loader = TableLoader::new(&mut memory, plan.shape(), plan.matcher.index_bytes_per_row());
        let counts = scan.run(input, |entries| {
            let EntrySizes { bytes, rows, .. } = entries.sizes;
            let partitions = match &mut overflow {
                Some(partitions) => partitions,
                None if let Some(block) = loader.reserve(bytes as usize, rows as usize) => {
                    return Ok(Some(block));
                }
                None if self.is_forced => {
                    let reason = too_large(input, &context.budget);
                    return Err(Error::Memory(format!(
                        "{reason}; raise --memory, or drop --strategy map-side"
                    ))
                    .into());
                }
                None => overflow.insert(partitioner()?),
            };
            partitions.add_buffer(entries.encoded()).map(|()| None)
        })?;
        let (blocks, sizes) = (loader.finish(), counts.sizes);
        let rows = match overflow {
            None => BuildRows::InTable(LoadedTable { memory, blocks, sizes }),
            Some(later) => BuildRows::InPartitions(later.finish_after(blocks.blocks(&memory))?, sizes),
        };
        Ok((rows, counts))
    }
}
