//! A reduce-side join on a cluster. Map tasks partition the rows of both inputs by key and shuffle them. Each
//! reduce task joins one partition.

use keyjoin_engine::join::{self, JoinStats, KeyStats, StrategyChoice};
use keyjoin_engine::options::Strategy;
use keyjoin_kernel::key::KeyReader;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;

use super::hot_keys;
use super::join::{ClusterJoin, TaskTotals};
use super::rounds::{RoundRunner, RoundTasks};
use crate::protocol::{ShufflePlan, TaskKind, TaskOutput, shuffle_hasher};

pub(super) fn run(join: &ClusterJoin, rounds: &mut RoundRunner) -> Result<TaskTotals> {
    let ClusterJoin { plan, left, right, context, .. } = *join;
    let filter_bytes =
        join::key_filter_bytes(plan, left, right, &context.budget).filter(|_| !plan.rescans_right());
    let keys = KeyReader { hasher: shuffle_hasher(context), ..plan.left_keys.clone() };
    let filter = filter_bytes.map(|bytes| join::read_key_filter(&keys, left, bytes, context)).transpose()?;
    let filter = filter.map(|filter| rounds.session.ship("filter", &filter.to_bytes())).transpose()?;
    let inputs = Side::BOTH.map(|side| rounds.job.input_of(side));
    let [left_bytes, right_bytes] = inputs.map(|input| rounds.text_bytes(input));
    let hashed_tasks =
        rounds.reduce_tasks(left_bytes + if filter.is_some() { left_bytes } else { right_bytes }, context)?;
    let hot = hot_keys::find(plan, [left, right], hashed_tasks, context)?;
    rounds.job.ordinal_kind = plan.ordinal_kind();
    plan.spec.check_tolerance(plan.ordinal_kind())?;
    rounds.job.right_first_key = hot_keys::first_key(right, &plan.build.keys, context)?;

    let (filtered, part_name) = (filter.is_some(), join.part_names(Strategy::ReduceSide));
    let shuffle = ShufflePlan { hashed_tasks, hot: hot.clone(), filter };
    let reduces =
        (0..shuffle.tasks()).map(|partition| TaskKind::Reduce(partition, part_name(partition))).collect();
    let phase = format!("shuffling {} and {}", left.name(), right.name());
    let tasks = RoundTasks {
        reduces,
        ..RoundTasks::new(phase, vec![inputs[1], inputs[0]], &|_| TaskKind::ShuffleRows)
    };
    let choice = StrategyChoice::on_cluster(plan, right, &context.budget);
    let first_key = rounds.job.right_first_key.clone();
    let (mut totals, hot_rows) = rounds.shuffle(
        shuffle,
        &tasks,
        context,
        |(totals, hot_rows): &mut (TaskTotals, Vec<[u64; 2]>), output: TaskOutput, lines| {
            hot_rows.resize(hot.len(), [0; 2]);
            for (rows, more) in hot_rows.iter_mut().zip(&output.hot_rows) {
                *rows = [rows[0] + more[0], rows[1] + more[1]];
            }
            totals.add(output, lines)
        },
    )?;

    let mut keys = KeyStats::of_join(plan, first_key.clone());
    keys.merge(std::mem::take(&mut totals.stats.keys));
    if let Some(selection) = plan.build.matcher.selection() {
        hot.iter().zip(hot_rows).for_each(|(hot, rows)| keys.add_shared_key(&hot.key, selection, rows));
    }
    rounds.session.report.hot_keys += hot.len() as u64;
    let reason = if choice.strategy == Strategy::ReduceSide {
        choice.reason
    } else {
        join::too_large(right, &context.budget)
    };
    totals.stats = JoinStats {
        strategy: Strategy::ReduceSide,
        reason,
        right_first_key: first_key,
        filtered,
        keys,
        ..totals.stats
    };
    Ok(totals)
}
