//! Runs the joins on this machine. The joins of a chain run at once, each on the rows that the one before hands on.

use std::sync::atomic::Ordering::Relaxed;

use keyjoin_formats::input::OpenInput;
use keyjoin_formats::rejects::Rejects;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_storage::relay;
use keyjoin_storage::write::{Target, commit_all};

use super::conclude::{JoinSummary, SideFiles, conclude};
use super::open::{Run, part_name};
use crate::insight::FinishedJoin;
use crate::join::{self, JoinOutputs};
use crate::options::Strategy;
use crate::plan::{JoinPlan, OutputFormats, OutputPlan};
use crate::report::Report;

/// Runs the joins and commits their outputs.
pub(crate) fn run_locally(mut run: Run) -> Result<Report> {
    let formats = run.formats()?;
    name_parts(&mut run, &formats);
    loop {
        let side_files = SideFiles::create(&run.targets)?;
        let plans = run.chain.plan_locally(&formats)?;
        let sampled = match input_needing_all_names(&run, &formats)? {
            Some(input) => input,
            None => match run_joins(&mut run, &plans, side_files.rejects.as_ref()) {
                // Only a lone join has sampled inputs, so the side is the input's index.
                Err(StepError::LateName(side)) => side as usize,
                joins => {
                    let (report, outputs) = conclude(&run, joins?, side_files, None)?;
                    commit_all(outputs)?;
                    return Ok(report);
                }
            },
        };
        run.chain.inputs[sampled].survey(&mut run.chain.context)?;
        run.chain.context.reduced.store(false, Relaxed);
    }
}

/// A part's name tells the strategy. S3 needs the name before the upload starts, and by then that is settled.
fn name_parts(run: &mut Run, formats: &OutputFormats) {
    let (reduced, format) = (run.chain.context.reduced.clone(), formats.main.clone());
    run.targets.main.name_parts(move |number| {
        part_name(
            if reduced.load(Relaxed) { Strategy::ReduceSide } else { Strategy::MapSide },
            number,
            &format,
        )
    });
}

/// Finds a JSON input in which a late name could stop the join at a point from which it cannot start over.
fn input_needing_all_names(run: &Run, formats: &OutputFormats) -> Result<Option<usize>> {
    let (inputs, targets) = (&run.chain.inputs, &run.targets);
    let is_irreversible = [
        !targets.can_start_over() || inputs[1].stored_bytes().is_none(),
        // When the right input is read, only its rejects and the schema of record batches have been given out.
        targets.rejects.as_ref().is_some_and(Target::is_stream) || formats.main.consumer.is_some(),
    ];
    for (input, is_irreversible) in is_irreversible.into_iter().enumerate() {
        if is_irreversible && inputs[input].may_have_late_name(&run.chain.context)? {
            return Ok(Some(input));
        }
    }
    Ok(None)
}

/// Runs the last join on this thread, and each earlier one on a thread of its own.
fn run_joins(run: &mut Run, plans: &[JoinPlan], rejects: Option<&Rejects>) -> Result<Vec<JoinSummary>> {
    // The first join's progress stands for all.
    let (progress, unwatched) = (run.chain.context.progress, run.chain.context.progress.unwatched());
    let contexts: Vec<Context> = plans.iter().map(|plan| run.chain.context_for(plan)).collect();
    let (left, rights) = run.chain.inputs.split_first_mut().expect("there is a left input");
    let mut joins = Vec::new();
    let mut next_left = Some(LeftSide::Input(left));
    for (index, ((plan, right), context)) in plans.iter().zip(rights).zip(contexts).enumerate() {
        let left = next_left.take().expect("the join before has handed its rows on");
        let main = match plans.get(index + 1).and_then(|next| next.joined_left.as_ref()) {
            Some(rows) => {
                let (target, listing) = relay(&rows.name);
                next_left = Some(LeftSide::Joined(Box::new(rows.open(listing))));
                target
            }
            None => run.targets.main.clone(),
        };
        let context = Context { progress: if index == 0 { progress } else { &unwatched }, ..context };
        joins.push(LocalJoin {
            plan,
            left,
            right,
            main,
            unmatched: &run.targets.unmatched[index],
            rejects,
            context,
        });
    }
    let last = joins.pop().expect("there is a right input");
    std::thread::scope(|scope| {
        let earlier: Vec<_> = joins.into_iter().map(|join| scope.spawn(|| join.run())).collect();
        let last = last.run();
        let earlier = earlier
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        first_cause(earlier.chain([last]).collect())
    })
}

/// The left side of a join.
enum LeftSide<'a> {
    Input(&'a mut OpenInput),
    /// The join owns the relay from the join before, so that it closes the relay when it stops.
    Joined(Box<OpenInput>),
}

struct LocalJoin<'a> {
    plan: &'a JoinPlan<'a>,
    left: LeftSide<'a>,
    right: &'a mut OpenInput,
    main: Target,
    unmatched: &'a [Option<Target>; 2],
    rejects: Option<&'a Rejects>,
    context: Context<'a>,
}

impl LocalJoin<'_> {
    fn run(mut self) -> Result<JoinSummary> {
        let Self { plan, rejects, ref context, .. } = self;
        let open = |file: &Option<OutputPlan>, target: &Option<Target>| {
            file.as_ref()
                .zip(target.as_ref())
                .map(|(file, target)| file.sink.open(target, context))
                .transpose()
        };
        let main = plan.main.sink.open(&self.main, context)?;
        let (of_left, of_right) = (
            open(&plan.unmatched_left, &self.unmatched[0])?,
            open(&plan.unmatched_right, &self.unmatched[1])?,
        );
        let left = match &mut self.left {
            LeftSide::Input(input) => &mut **input,
            LeftSide::Joined(input) => &mut **input,
        };
        let outputs = JoinOutputs {
            main: &*main,
            unmatched_left: of_left.as_deref(),
            unmatched_right: of_right.as_deref(),
            rejects,
        };
        let stats = join::run(plan, [left, self.right], outputs, context)?;
        let outputs = [Some(main), of_left, of_right].into_iter().flatten().map(|sink| sink.finish());
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        // Parquet output reads the left input again while it is finished.
        left.check_unchanged()?;
        JoinSummary::new(FinishedJoin { plan, left, right: self.right, stats: &stats }, outputs, rejects)
    }
}

/// Returns the error that has stopped a chain. A join that fails closes the output of the join before it, and
/// breaks the input of the join after it, so the cause is the first error that is not a closed output.
fn first_cause<T>(mut results: Vec<Result<T>>) -> Result<Vec<T>> {
    match results
        .iter()
        .position(|result| !matches!(result, Ok(_) | Err(StepError::Failed(Error::OutputClosed))))
    {
        Some(cause) => results.swap_remove(cause).map(|_| Vec::new()),
        None => results.into_iter().collect(),
    }
}
