//! The steps of a run on a cluster, in order.

use std::collections::HashSet;

use keyjoin_engine::insight::FinishedJoin;
use keyjoin_engine::join::StrategyChoice;
use keyjoin_engine::options::{Cluster, Options, Strategy};
use keyjoin_engine::plan::JoinPlan;
use keyjoin_engine::report::Report;
use keyjoin_engine::run::{self, JoinSummary, Planned, Run, SideFiles};
use keyjoin_formats::input::{OpenInput, add_names};
use keyjoin_formats::rejects::Rejects;
use keyjoin_kernel::Problem;
use keyjoin_runtime::error::{Error, Result, StepError, usage};
use keyjoin_runtime::problem;
use keyjoin_runtime::progress::Progress;
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::{self, counted};
use keyjoin_storage::read::{Listing, PinnedPart};
use keyjoin_storage::write::{Output, SharedDirectory, Target};

use super::join::{ClusterJoin, TaskTotals};
use super::rounds::{RoundRunner, RoundTasks};
use super::session::HostSession;
use super::{hot_keys, map_side, reduce_side, splits, validate};
use crate::host::Host;
use crate::protocol::{JobConfig, ShufflePlan, TaskKind, WrittenPart};
use crate::side_files;

/// The default memory limit of a task. Other jobs share the nodes, so their free memory is not a good default.
const TASK_MEMORY: u64 = 1 << 30;

/// Returns the options for the tasks. The coordinator uses the same ones, so a hash table that fits in the
/// coordinator also fits in a task.
fn for_tasks(options: &Options) -> Options {
    Options {
        memory: options.memory.or(Some(TASK_MEMORY)),
        threads: options.threads.or(Some(1)),
        cluster: Some(options.cluster.clone().unwrap_or_default()),
        ..options.clone()
    }
}

fn open<'a>(options: &'a Options, progress: &'a Progress) -> Result<Run<'a>> {
    let run = Run::open(options, progress)?;
    if !run.targets.main.is_directory() {
        return usage(
            "a cluster's tasks each write a part: name a directory with -o DIR/, with the last slash",
        );
    }
    Ok(run)
}

pub(crate) fn explain(cluster: &Cluster, options: &Options, progress: &Progress) -> Result<String> {
    let options = for_tasks(options);
    let mut run = open(&options, progress)?;
    let (lines, left) = (run::explain(&mut run)?, &run.chain.inputs[0]);
    let size = splits::size(cluster.split_bytes, left.text_bytes().unwrap_or(0), 0, 1);
    Ok(format!(
        "{lines}cluster   {}: about {} of the left; each task may use {}\n",
        words::printable(&cluster.master),
        counted(splits::divide(&left.into(), size).len() as u64, "split"),
        words::size(run.chain.context.budget.memory as u64),
    ))
}

/// Runs a join as tasks on a host.
pub fn run_on(host: &mut dyn Host, options: &Options, progress: &Progress) -> Result<Report, Error> {
    let options = for_tasks(options);
    open(&options, progress).and_then(|run| coordinate(run, host)).map_err(StepError::into_error)
}

/// Runs the joins of a chain one after another. Each join reads the files that the previous one wrote.
fn coordinate(mut run: Run, host: &mut dyn Host) -> Result<Report> {
    let (mut formats, side_files) = (run.formats()?, SideFiles::create(&run.targets)?);
    // The coordinator writes the files of unmatched rows without reading the left input. So the rows that the tasks
    // leave for it must hold all their cells.
    formats.unmatched.iter_mut().flatten().flatten().for_each(|format| format.self_contained = true);
    let directory = SharedDirectory::create(&run.targets.main)?;
    let context = &run.chain.context;
    run.chain.inputs.iter_mut().try_for_each(|input| input.allow_rescans(context))?;
    // A task writes each of its files to the output's storage, so each needs the memory for one upload.
    let uploads = (run.targets.all().len() - usize::from(run.options.report.is_some())) as u64;
    let limit = context.budget.memory as u64;
    let job = JobConfig {
        options: Options { temp_dir: None, ..run.options.clone() },
        join: 0,
        seed: context.seed,
        stores: context.stores.options_for_tasks(),
        remote_bytes: context.stores.memory(limit) + uploads * run.targets.main.upload_memory(limit),
        workspace: directory.workspace(),
        formats,
        inputs: Vec::new(),
        ordinal_kind: None,
        right_first_key: None,
        shuffle: ShufflePlan::default(),
    };
    // `rounds` is dropped before `directory`. That stops the host, so no task writes to the directory while it is
    // cleaned up.
    let mut rounds = RoundRunner::new(HostSession::new(host, run.options, context.progress)?, job);

    let (mut summaries, mut final_parts, mut handed_on) = (Vec::new(), Vec::new(), Vec::new());
    for join in 0..run.chain.specs.len() {
        let earlier = PinnedPart::parts(&std::mem::take(&mut handed_on), &run.chain.context.stores)?;
        let earlier = Listing { parts: earlier, ..Listing::default() };
        let (summary, parts) = run_join(&mut run, &mut rounds, join, &earlier, side_files.rejects.as_ref())?;
        for part in parts {
            match part {
                WrittenPart::Final(part) => final_parts.push(part),
                WrittenPart::ForNextJoin(part) => handed_on.push(part),
            }
        }
        summaries.push(summary);
    }
    let (report, side_outputs) = run::conclude(&run, summaries, side_files, Some(rounds.session.finish()))?;
    directory.commit(final_parts, side_outputs)?;
    Ok(report)
}

/// Runs one join of the chain. For every join but the first, the left rows are in the `earlier` files.
///
/// The join starts over if a JSON member that was not in the sample makes its plan wrong, or if a hash table that
/// was expected to fit does not.
fn run_join(
    run: &mut Run,
    rounds: &mut RoundRunner,
    join: usize,
    earlier: &Listing,
    rejects: Option<&Rejects>,
) -> Result<(JoinSummary, Vec<WrittenPart>)> {
    let (forced, is_last) = (run.options.strategy, join + 1 == run.chain.specs.len());
    let mut strategy = forced.unwrap_or_default();
    rounds.start_join(join);
    loop {
        // A reduce task has no access to the left input, so it cannot fetch Parquet columns from there.
        rounds.job.formats.main.self_contained = strategy == Strategy::ReduceSide;
        let plan = match run.chain.plan(&rounds.job.formats)? {
            Planned::Ready(mut plans) => plans.swap_remove(join),
            Planned::NeedsNames(input) => {
                learn_names(run, rounds, input)?;
                continue;
            }
        };
        let listing = |name: &str| Listing {
            name: name.to_owned(),
            parts: earlier.parts.clone(),
            ..Listing::default()
        };
        let joined = plan.joined_left.as_ref().map(|rows| rows.open(listing(&rows.name)));
        let (inputs, context) = (&run.chain.inputs, run.chain.context_for(&plan));
        let (left, right) = (joined.as_ref().unwrap_or(&inputs[0]), &inputs[join + 1]);
        if strategy != Strategy::ReduceSide
            && StrategyChoice::on_cluster(&plan, right, &context.budget).strategy != strategy
        {
            strategy = Strategy::ReduceSide;
            continue;
        }
        rounds.describe(inputs.iter().chain(&joined))?;
        let format = is_last.then(|| rounds.job.formats.main.clone());
        let cluster_join =
            ClusterJoin { plan: &plan, left, right, format: format.as_ref(), context: &context };
        match run_rounds(&cluster_join, rounds, strategy) {
            Err(StepError::LateName(side)) => learn_names(run, rounds, side as usize)?,
            Err(StepError::Failed(Error::Memory(_))) if strategy == Strategy::MapSide && forced.is_none() => {
                strategy = Strategy::ReduceSide;
            }
            totals => {
                let totals = totals?;
                let outputs =
                    gather_side_files(&cluster_join, &totals, &run.targets.unmatched[join], rejects)?;
                let finished = FinishedJoin { plan: &plan, left, right, stats: &totals.stats };
                return Ok((JoinSummary::new(finished, outputs, rejects)?, totals.parts));
            }
        }
    }
}

/// Runs a round that collects all the member names of a JSON input.
fn learn_names(run: &mut Run, rounds: &mut RoundRunner, index: usize) -> Result<()> {
    rounds.describe(run.chain.inputs.iter())?;
    let (input, context): (&mut OpenInput, _) = (&mut run.chain.inputs[index], &mut run.chain.context);
    let tasks = RoundTasks::new(format!("learning the names in {}", input.name()), vec![index], &|_| {
        TaskKind::ListNames
    });
    let (_, names) =
        rounds.round(&tasks, context, |(seen, names): &mut (HashSet<String>, Vec<String>), output, _| {
            let is_within_limit = add_names(output.names.into_iter(), seen, names);
            if is_within_limit {
                Ok(())
            } else {
                Err(problem::error_at(input.name(), &Problem::TooManyColumns))
            }
        })?;
    input.learn(names, context)
}

/// Runs the checks of `--validate`, and then the join itself.
fn run_rounds(join: &ClusterJoin, rounds: &mut RoundRunner, strategy: Strategy) -> Result<TaskTotals> {
    let ClusterJoin { plan, left, context, .. } = *join;
    plan.expect_ordinals(rounds.job.ordinal_kind);
    if let Some(rule) = plan.spec.options.validate {
        if rule.covers_left() {
            validate::check_unique(join, rounds, Side::Left, rule)?;
        }
        // A map-side join's right keys are checked in the coordinator's own table.
        if rule.covers_right() && strategy == Strategy::ReduceSide {
            validate::check_unique(join, rounds, Side::Right, rule)?;
        }
    }
    let first_key = hot_keys::first_key(left, &plan.left_keys, context)?;
    let mut totals = match strategy {
        Strategy::MapSide => map_side::run(join, rounds)?,
        Strategy::ReduceSide => reduce_side::run(join, rounds)?,
    };
    plan.spec.check_tolerance(rounds.job.ordinal_kind)?;
    // Whether the first row matched is used only to warn of a possible header when exactly one row is unmatched. In
    // that case the sample of unmatched keys holds that row's key.
    let is_unmatched =
        |key: Vec<u8>| key.is_empty() || totals.stats.unmatched_sample.keys().any(|own| *own == key);
    totals.stats.left.first_row_matched = !first_key.is_some_and(is_unmatched);
    Ok(totals)
}

/// Writes the files of unmatched and malformed rows. Each is a single file, so the coordinator puts it together
/// from the pieces that the tasks wrote.
fn gather_side_files(
    &ClusterJoin { plan: JoinPlan { unmatched_left, unmatched_right, .. }, context, .. }: &ClusterJoin,
    totals: &TaskTotals,
    targets: &[Option<Target>; 2],
    rejects: Option<&Rejects>,
) -> Result<Vec<Output>> {
    context.progress.begin("gathering the side files".to_owned(), None);
    for (rejects, (file, lines_before)) in rejects.into_iter().cycle().zip(&totals.rejects) {
        rejects.add_all(&file.part(&context.stores)?, *lines_before)?;
    }
    let mut outputs = Vec::new();
    for ((plan, target), files) in
        [unmatched_left, unmatched_right].into_iter().zip(targets).zip(&totals.unmatched)
    {
        let (Some(plan), Some(target)) = (plan, target) else { continue };
        let sink = plan.sink.open(target, context)?;
        for part in PinnedPart::parts(files, &context.stores)? {
            side_files::replay(&part, &*sink, context)?;
        }
        outputs.push(sink.finish()?);
    }
    Ok(outputs)
}
