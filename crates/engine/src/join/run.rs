//! The steps of a join, in order.

use std::sync::atomic::Ordering::Relaxed;

use keyjoin_formats::input::OpenInput;
use keyjoin_kernel::key::KeyFilter;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;

use super::build_side::{BuildRows, BuildSideLoader};
use super::key_filter::{key_filter_bytes, read_key_filter};
use super::running_join::{JoinOutputs, RunningJoin};
use super::stats::JoinStats;
use super::strategy::StrategyChoice;
use super::{map_side, reduce_side, validate};
use crate::custom::Logic;
use crate::options::{Strategy, Validate};
use crate::plan::{CustomPlan, JoinPlan};

/// Joins two whole inputs.
pub fn run(
    plan: &JoinPlan,
    [left, right]: [&mut OpenInput; 2],
    outputs: JoinOutputs,
    context: &Context,
) -> Result<JoinStats> {
    if let Some(custom @ CustomPlan { logic: Logic::Reduce(reducer), .. }) = &plan.custom {
        context.reduced.store(true, Relaxed);
        return reduce_side::cogroup(RunningJoin { plan, left, right, outputs, context }, custom, *reducer);
    }
    let (options, mut context) = (plan.spec.options, context.clone());
    let right_rule = options.validate.filter(|rule| rule.covers_right());
    if plan.rescans_right() || right_rule.is_some() {
        right.allow_rescans(&context)?;
    }
    if let Some(rule) = options.validate.filter(|rule| rule.covers_left()) {
        left.allow_rescans(&context)?;
        validate::check_unique(left, &plan.left_keys, rule, &context)?;
    }
    let filter_bytes = key_filter_bytes(plan, left, right, &context.budget);
    let choice = StrategyChoice::local(plan, filter_bytes.map(|_| &*left), right, &context.budget);
    let filter =
        filter_bytes.map(|bytes| read_key_filter(&plan.left_keys, left, bytes, &context)).transpose()?;
    context.budget.table -= filter_bytes.unwrap_or(0);

    let steps =
        JoinSteps { start_with: choice.strategy, is_forced: options.strategy.is_some(), filter, right_rule };
    let stats = steps.run(plan, [left, right], outputs, context)?;
    Ok(if options.strategy.is_some() { JoinStats { reason: choice.reason, ..stats } } else { stats })
}

/// Joins some keys with all their rows, as a cluster's reduce task does. The checks of `--validate` are left to
/// the process that sees all keys.
pub fn run_partition(
    plan: &JoinPlan,
    [left, right]: [&mut OpenInput; 2],
    outputs: JoinOutputs,
    context: &Context,
) -> Result<JoinStats> {
    let start_with = StrategyChoice::worth_trying(&plan.build, right, &context.budget);
    JoinSteps { start_with, is_forced: false, filter: None, right_rule: None }.run(
        plan,
        [left, right],
        outputs,
        context.clone(),
    )
}

struct JoinSteps {
    start_with: Strategy,
    /// The user has chosen the strategy, so a table that overflows is an error.
    is_forced: bool,
    /// Right rows whose keys it does not hold are dropped.
    filter: Option<KeyFilter>,
    /// The rule under which the right's keys must not repeat.
    right_rule: Option<Validate>,
}

impl JoinSteps {
    fn run(
        self,
        plan: &JoinPlan,
        [left, right]: [&mut OpenInput; 2],
        outputs: JoinOutputs,
        mut context: Context,
    ) -> Result<JoinStats> {
        let Self { start_with, is_forced, filter, right_rule } = self;
        let loader =
            BuildSideLoader { start_with, is_forced, filter: filter.as_ref(), rejects: outputs.rejects };
        let (rows, mut stats) = loader.load_right(plan, right, &mut context)?;
        drop(filter);
        if stats.strategy == Strategy::ReduceSide {
            context.reduced.store(true, Relaxed);
            left.allow_rescans(&context)?;
        }
        let join = RunningJoin { plan, left, right, outputs, context: &context };
        match rows {
            BuildRows::InTable(mut table) => {
                let (sizes, index) = (table.sizes, table.index(&plan.build, &context.budget));
                right_rule.map_or(Ok(()), |rule| map_side::validate_right(join, &*index, rule))?;
                map_side::probe_left(join, &*index, sizes, &mut stats)?;
                map_side::finish_right(join, &*index, &mut stats)?;
            }
            BuildRows::InPartitions(partitions, sizes) => {
                let joined = reduce_side::join_partitions(join, partitions, sizes, &mut stats)?;
                if let Some(rule) = right_rule {
                    validate::check_repeats(&stats.keys, right, &plan.build.keys, rule, &context)?;
                }
                joined.write_rows(join, &mut stats)?;
            }
        }
        Ok(stats)
    }
}
