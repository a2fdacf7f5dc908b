//! One attempt at one task, wherever the host runs it.

mod blocks;
mod deal;
mod process;

use std::path::Path;
use std::time::Instant;

use keyjoin_storage::read::{Listing, PinnedPart};

use self::blocks::{Emit, Inbox};
use self::deal::Dealer;
pub use self::process::{TASK_OPTION, serve_task};
use super::marks::Marks;
use super::protocol::{Done, Job, Manifest, PartName, Split, Task, VERSION, Work, broken};
use super::share::Share;
use super::side_files::noting_rejects;
use crate::context::Context;
use crate::error::{Result, Stop};
use crate::input::{Input, Pass, Portion};
use crate::join::{LeftCounts, Outcome, Scope, validate};
use crate::plan::{Build, Plan, Step};
use crate::side::Side;
use crate::{Error, Progress};

/// A task that a host has been given, and the blocks for it.
pub struct Assignment {
    task: Task,
    inbox: Inbox,
    started: Instant,
}

impl Assignment {
    /// Takes one of a [`Round`](super::Round)'s tasks.
    pub fn new(task: &[u8]) -> Result<Self, Error> {
        let other_version = |cause: &dyn std::fmt::Display| {
            broken(&format!("run another version's task with keyjoin {VERSION}"), cause)
        };
        let task: Task = serde_json::from_slice(task).map_err(|error| other_version(&error))?;
        if task.version != VERSION {
            return Err(other_version(&task.version));
        }
        Ok(Self { task, inbox: Inbox::new(), started: Instant::now() })
    }

    /// Takes one of a reduce task's blocks.
    pub fn receive(&mut self, block: &[u8]) -> Result<(), Error> {
        self.inbox.add(block).map_err(Stop::into_error)
    }

    /// Runs it, with the shipped `files` in that directory, and returns its manifest. Each block goes to `emit`
    /// with the index of its reduce task. An error is worth another attempt.
    pub fn run(
        self,
        files: &Path,
        emit: &mut (dyn FnMut(usize, &[u8]) -> std::io::Result<()> + Send),
    ) -> Result<String, Error> {
        let Self { task, inbox, started } = self;
        let job = std::fs::read(files.join(&task.job)).map_err(|error| broken("read a task's job", error))?;
        let job: Job = serde_json::from_slice(&job).map_err(|error| broken("read a task's job", error))?;
        let (progress, mut inputs) = (Progress::default(), Vec::new());
        let attempt = || {
            let context = Context::shared(&job.options, &progress, job.seed, job.stores.clone())?;
            let steps = Step::all(&job.options)?;
            Attempt { task: &task, job: &job, step: &steps[job.step], files, context }.run(
                &mut inputs,
                inbox,
                emit,
            )
        };
        let result = match attempt() {
            Ok(done) => Ok(done),
            Err(stop) => Err(stop.try_into()?),
        };
        let read = task.split.as_ref().and_then(|split| inputs.get(split.side as usize));
        let reach = read.map(|input| input.portion.reach()).unwrap_or_default();
        let manifest = Manifest {
            job: task.job,
            index: task.index,
            seconds: started.elapsed().as_secs_f64(),
            reach,
            result,
        };
        serde_json::to_string(&manifest).map_err(|error| broken("send a task's manifest", error))
    }
}

struct Attempt<'a> {
    task: &'a Task,
    job: &'a Job,
    step: &'a Step<'a>,
    files: &'a Path,
    context: Context<'a>,
}

impl Attempt<'_> {
    /// The `inputs` outlast a failure, to tell where the task took its stretch to start.
    fn run(mut self, inputs: &mut Vec<Input>, inbox: Inbox, emit: Emit) -> Result<Done> {
        self.context.budget.require(self.job.remote_bytes, || "reaching HDFS or S3".to_owned())?;
        for side in Side::BOTH {
            inputs.push(self.open(side)?);
        }
        let side = self.task.split.as_ref().map_or(Side::Left, |split| split.side);
        let [left, right] = &mut inputs[..] else { unreachable!("there are two sides") };
        let mut done = match &self.task.work {
            Work::Measure => {
                [left, right][side as usize]
                    .scan(Pass::new(&self.context, "measuring"), |(): &mut (), _| Ok(()))?;
                Done::default()
            }
            Work::Survey => {
                Done { names: [left, right][side as usize].all_names(&self.context)?, ..Done::default() }
            }
            _ => self.with_plan([left, right], side, inbox, emit)?,
        };
        done.outcome.thin(self.task.of);
        done.spilled_bytes += self.context.temp.written();
        Ok(done)
    }

    fn open(&mut self, side: Side) -> Result<Input> {
        let (recipe, stores) = (&self.job.inputs[side as usize], &self.context.stores);
        let split = self.task.split.as_ref().filter(|split| split.side == side);
        let parts = match &recipe.shipped {
            Some((bundle, name)) => bundle.parts(&self.files.join(name))?,
            None => PinnedPart::parts(
                &[&recipe.telling[..], split.map_or(&[], |split| &split.more)].concat(),
                stores,
            )?,
        };
        let listing = Listing { name: recipe.name.clone(), parts, ..Listing::default() };
        let read = if side == Side::Left { &self.job.options.left_read } else { &self.step.right.read };
        let mut input = match recipe.handover.clone() {
            Some(handover) => handover.into_input(listing, &mut self.context)?,
            None => Input::reopen(
                side,
                listing,
                (read, &self.step.names(side)),
                &recipe.findings,
                &mut self.context,
            )?,
        };
        if let Some(Split { parts, stretch, .. }) = split {
            input.portion = Portion::new(parts.clone(), stretch.clone());
        }
        Ok(input)
    }

    fn with_plan(
        &mut self,
        [left, right]: [&mut Input; 2],
        side: Side,
        inbox: Inbox,
        emit: Emit,
    ) -> Result<Done> {
        if self.task.split.is_none() {
            // The keys of one partition all have much the same hash.
            self.context.hasher = self.context.hasher.next();
        }
        let mut plan = Plan::new(self.step, self.job.formats.clone(), left, right, &mut self.context)?;
        plan.expect_times(self.job.time_kind);
        let (context, keys_alone) =
            (&self.context, Build::of_keys([&plan.left_keys, &plan.build.keys][side as usize]));
        let mut deal = |build: &Build, input: &Input, needs_keyless: bool| {
            let dealer = Dealer::new(self.task.index, &self.job.deal, side, self.files, emit, context)?;
            noting_rejects(&self.job.workspace, context, |rejects| {
                dealer.deal(build, input, needs_keyless, rejects)
            })
        };
        let done = match &self.task.work {
            Work::Measure | Work::Survey => unreachable!("these need no plan"),
            Work::Locate(keys) => {
                let sightings =
                    validate::locate(keys, [left, right][side as usize], &keys_alone.keys, context)?;
                Done { sightings, ..Done::default() }
            }
            Work::Probe(part) => {
                let mut marks = Vec::new();
                let done = self.share(&plan, part).join([left, right], Scope::LeftRows(&mut marks))?;
                let Outcome { rows_out, left, unmatched_keys, .. } = done.outcome;
                let outcome = Outcome { rows_out, left, unmatched_keys, ..Outcome::default() };
                Done { outcome, marks: Marks::pack(&marks)?, ..done }
            }
            Work::Deal => {
                let needs_keyless = plan.writes_unmatched(side);
                deal(&plan.divide()[side as usize], [left, right][side as usize], needs_keyless)?
            }
            Work::DealKeys => deal(&keys_alone, [left, right][side as usize], false)?,
            Work::CountRepeats(side) => {
                let input = if *side == Side::Left { left } else { right };
                let done = inbox.deliver([(input, keys_alone.shape)])?;
                let census = validate::count_repeats(input, &keys_alone.keys, context)?;
                Done { outcome: Outcome { census, ..Outcome::default() }, ..done }
            }
            Work::Reduce(partition, part) => {
                self.reduce(&mut plan, [left, right], inbox, *partition, part)?
            }
        };
        Ok(Done { time_kind: plan.time_kind(), ..done })
    }

    fn share<'s>(&'s self, plan: &'s Plan, part: &'s PartName) -> Share<'s> {
        Share { step: self.step, plan, workspace: &self.job.workspace, part, context: &self.context }
    }

    /// A hot key's first task answers for the rows that all its tasks have: it has a row of the spread side if
    /// any has. The coordinator counts such a key's right rows itself.
    fn reduce(
        &self,
        plan: &mut Plan,
        [left, right]: [&mut Input; 2],
        inbox: Inbox,
        partition: usize,
        part: &PartName,
    ) -> Result<Done> {
        let [left_build, right_build] = plan.divide();
        let Done { shuffled_rows, spilled_bytes, .. } =
            inbox.deliver([(&mut *left, left_build.shape), (&mut *right, right_build.shape)])?;
        right.traits.first_key.clone_from(&self.job.right_first_key);
        let hot = self.job.deal.hot.iter().find(|hot| hot.tasks.contains(&partition));
        let copied = hot.filter(|hot| hot.tasks.start != partition).map(|hot| hot.spread.other());
        copied.inspect(|&side| plan.leave_unmatched(side));

        let done = self.share(plan, part).join([left, right], Scope::Keys)?;
        let mut outcome = Outcome { rows_out: done.outcome.rows_out, ..Outcome::default() };
        if copied != Some(Side::Left) {
            outcome.left = LeftCounts { matched: done.outcome.left.matched, ..LeftCounts::default() };
            outcome.unmatched_keys = done.outcome.unmatched_keys;
        }
        if hot.is_none() {
            (outcome.census, outcome.right_keys) = (done.outcome.census, done.outcome.right_keys);
        }
        Ok(Done { outcome, shuffled_rows, spilled_bytes, ..done })
    }
}
