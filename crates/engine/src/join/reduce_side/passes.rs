//! The passes of a reduce-side join over its inputs.

use keyjoin_formats::input::{ScanCounts, ScanPass};
use keyjoin_kernel::matcher::RowStatus;
use keyjoin_kernel::table::EntryShape;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::Sequencer;
use keyjoin_runtime::side::Side;

use super::match_runs::{GatheredMatches, inline_limit};
use super::pair_join::{PairJoin, PairResults};
use super::partition::{Partition, PartitionPair, Partitioner};
use super::runs::{HEADER, RunTag, Runs};
use crate::join::entries::{EntryScan, EntrySizes};
use crate::join::key_stats::KeyStats;
use crate::join::left_rows::{LeftBuffers, LeftRows, output_growth};
use crate::join::right_rows::write_unmatched_right;
use crate::join::running_join::RunningJoin;
use crate::join::sample::{KeySampler, LEFT_SAMPLE};
use crate::join::stats::JoinStats;
use crate::plan::EntryPlan;

/// A join whose matches are all known and on disk, and whose rows have not been written yet.
pub(in crate::join) struct MatchesOnDisk {
    results: PairResults,
    sizes: EntrySizes,
    inline_limit: usize,
    /// What the first scan of the left has counted.
    scanned: ScanCounts,
    empty_keys: u64,
}

/// Partitions the left's keys like the `right` rows, and joins each pair of partitions.
pub(in crate::join) fn join_partitions(
    join: RunningJoin,
    right: Vec<Partition>,
    sizes: EntrySizes,
    stats: &mut JoinStats,
) -> Result<MatchesOnDisk> {
    let RunningJoin { plan, context, .. } = join;
    let left_keys = EntryPlan { numbered: true, ..EntryPlan::of_keys(&plan.left_keys) };
    let mut left = Partitioner::new(
        right.len(),
        left_keys.shape(),
        context.hasher,
        context.budget.spill_buffers,
        context,
    )?;
    let scan = EntryScan::new(&left_keys, join.first_pass("partitioning"));
    let counts = scan.run(join.left, |entries| left.add_buffer(entries.encoded()).map(|()| None))?;

    let inline_limit = inline_limit(sizes, right.len(), &context.budget);
    let (pairs, sampler) =
        (PartitionPair::zip(left.take_partitions()?, right), KeySampler::new(LEFT_SAMPLE, Side::Left));
    let (build, wants_statuses, unmatched) = (&plan.build, plan.rescans_right(), Some(&sampler));
    let results = PairJoin { build, sizes, inline_limit, wants_statuses, unmatched, context }
        .run(pairs, &mut stats.keys)?;
    stats.unmatched_sample = sampler.finish();
    Ok(MatchesOnDisk { results, sizes, inline_limit, scanned: counts.scanned, empty_keys: counts.empty_keys })
}

/// Adds the keys of some partitions to the statistics, without joining them with anything.
pub(in crate::join) fn count_keys(
    partitions: Vec<Partition>,
    build: &EntryPlan,
    sizes: EntrySizes,
    stats: &mut KeyStats,
    context: &Context,
) -> Result<()> {
    let pair = |right: Partition| PartitionPair { left: right.empty_beside(EntryShape::bare(0)), right };
    let join = PairJoin { build, sizes, inline_limit: 0, wants_statuses: false, unmatched: None, context };
    join.run(partitions.into_iter().map(pair).collect(), stats).map(drop)
}

impl MatchesOnDisk {
    /// Scans the left input again and writes its rows with their matches. Then writes the unmatched right rows.
    pub fn write_rows(mut self, join: RunningJoin, stats: &mut JoinStats) -> Result<()> {
        let statuses = std::mem::take(&mut self.results.statuses);
        self.write_left_rows(join, stats)?;
        let runs = Sequencer::new(Runs::new(statuses));
        write_unmatched_right(join, stats, |(): &mut (), visit, statuses| {
            let mut runs = runs.wait(visit.ticket)?;
            runs.take_before(visit.first_row + statuses.len() as u64, |record| {
                let status =
                    if record.tag == RunTag::Discarded { RowStatus::Discarded } else { RowStatus::Matched };
                statuses[(record.row - visit.first_row) as usize] = status;
            })?;
            runs.pass();
            Ok(())
        })
    }

    fn write_left_rows(self, join: RunningJoin, stats: &mut JoinStats) -> Result<()> {
        let (PairResults { matches, lists, keys, .. }, budget) = (self.results, &join.context.budget);
        let (output, runs) = (LeftRows::new(join), Sequencer::new(Runs::new(matches)));
        let rows_at_once = (2 * budget.step() / (self.inline_limit + HEADER)).max(1);
        // A batch whose matches are gathered in several steps holds up the next, so chunks are kept below that size.
        let least_growth = budget.growth_for_chunk(0.8 * rows_at_once as f64 * join.left.sample.row_bytes());
        let growth = output_growth(join, self.sizes, keys).max(least_growth);
        let pass = ScanPass { growth, ..ScanPass::new(join.context, "joining") };
        let scanned =
            join.left.scan(pass, |(gathered, buffers): &mut (GatheredMatches, LeftBuffers), mut visit| {
                let mut rows = output.begin(&mut visit, buffers)?;
                let (mut turn, mut first) = (Some(runs.wait(visit.ticket)?), 0);
                while let Some(mut runs) = turn.take() {
                    let end = visit.batch.rows().min(first + rows_at_once);
                    gathered
                        .gather(&mut runs, visit.first_row + first as u64..visit.first_row + end as u64)?;
                    if end < visit.batch.rows() {
                        turn = Some(runs);
                    } else {
                        runs.pass();
                    }
                    let store = gathered.store(&lists, join.plan.build.shape().pieces);
                    rows.emit(visit.batch, first, &gathered.matches, &store)?;
                    first = end;
                }
                rows.finish()
            })?;
        join.left.check_same_rows(&self.scanned, &scanned)?;
        output.finish(scanned, self.empty_keys, stats);
        Ok(())
    }
}
