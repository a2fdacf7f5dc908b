//! A map-side join on a cluster. Every node gets the right input. Each task builds the hash table from it, and
//! probes the table with one split of the left input.
//!
//! A probe marks the right rows that it matches. The coordinator builds the same table as the tasks, and merges
//! their marks into it. It can then count the matched right rows, and write the unmatched ones as the first output
//! part.

use keyjoin_engine::join::{self, RunningJoin, StrategyChoice, map_side};
use keyjoin_engine::options::Strategy;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;

use super::join::{ClusterJoin, TaskTotals};
use super::rounds::{RoundRunner, RoundTasks};
use crate::protocol::TaskKind;
use crate::task_files::TaskFiles;

pub(super) fn run(join: &ClusterJoin, rounds: &mut RoundRunner) -> Result<TaskTotals> {
    // An invalid round leaves wrong marks in the table, so each attempt builds a new table.
    loop {
        if let Some(totals) = attempt(join, rounds)? {
            return Ok(totals);
        }
    }
}

fn attempt(cluster_join: &ClusterJoin, rounds: &mut RoundRunner) -> Result<Option<TaskTotals>> {
    let (ClusterJoin { plan, left, right, .. }, mut context) = (*cluster_join, cluster_join.context.clone());
    let (part_name, own_parts) =
        (cluster_join.part_names(Strategy::MapSide), usize::from(plan.main.right_only.is_some()));
    let files =
        TaskFiles::create(plan, &part_name(0).filter(|_| own_parts > 0), &rounds.job.workspace, &context)?;
    let (mut table, mut stats) = join::load_table(plan, right, files.rejects.get(), &mut context)?;
    let index = table.index(&plan.build, &context.budget);
    let join = RunningJoin { plan, left, right, outputs: files.outputs(), context: &context };
    if let Some(rule) = plan.spec.options.validate.filter(|rule| rule.covers_right()) {
        map_side::validate_right(join, &*index, rule)?;
    }

    rounds.job.ordinal_kind = rounds.job.ordinal_kind.or(plan.ordinal_kind());
    let [left_input, right_input] = Side::BOTH.map(|side| rounds.job.input_of(side));
    rounds.ship(right_input)?;
    // Each task builds the table again. Splits 16 times as large as the right input keep that cost small.
    rounds.ensure_splits(left_input, 16 * rounds.text_bytes(right_input), &context)?;
    let kind = |task| TaskKind::Probe(part_name(own_parts + task));
    let tasks = RoundTasks {
        index: Some(&*index),
        ..RoundTasks::new(format!("joining {}", left.name()), vec![left_input], &kind)
    };
    let Some(mut totals) = rounds.try_round(&tasks, &context, TaskTotals::add)? else { return Ok(None) };

    map_side::finish_right(join, &*index, &mut stats)?;
    if plan.spec.options.strategy.is_some() {
        stats.reason = StrategyChoice::on_cluster(plan, right, &context.budget).reason;
    }
    stats.add(std::mem::take(&mut totals.stats));
    let mut own = files.finish(stats)?;
    own.part.take_if(|_| own_parts == 0);
    // The right input is read first, so its malformed rows come first.
    totals.rejects.splice(..0, own.rejects.take().map(|file| (file, 0)));
    let stats = std::mem::take(&mut own.stats);
    totals.add(own, 0)?;
    Ok(Some(TaskTotals { stats, ..totals }))
}
