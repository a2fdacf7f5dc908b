//! One attempt at one task, wherever the host runs it.

use std::path::Path;
use std::time::Instant;

use keyjoin_engine::join::{self, JoinStats, LeftStats, RunningJoin, map_side, validate};
use keyjoin_engine::plan::{EntryPlan, JoinPlan, JoinSpec};
use keyjoin_engine::run::{JoinChain, Planned};
use keyjoin_formats::input::{OpenInput, ScanPass, ScanRange};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_runtime::progress::Progress;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::{Listing, PinnedPart};

use super::blocks::{Emit, Inbox};
use super::deal::Dealer;
use super::shuffle_plan;
use crate::marks::Marks;
use crate::protocol::{Done, Job, Manifest, PartName, Task, VERSION, Work, broken, shuffle_hasher};
use crate::side_files::TaskRejects;
use crate::task_files::TaskFiles;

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
        self.inbox.add(block).map_err(StepError::into_error)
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
        let result =
            match (TaskAttempt { task: &task, job: &job, files }).run(&mut inputs, inbox, emit, &progress) {
                Ok(done) => Ok(done),
                Err(stop) => Err(stop.try_into()?),
            };
        let read = task.split.as_ref().and_then(|split| inputs.get(split.input));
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

#[derive(Clone, Copy)]
struct TaskAttempt<'a> {
    task: &'a Task,
    job: &'a Job,
    /// The folder of shipped files.
    files: &'a Path,
}

impl TaskAttempt<'_> {
    /// The job's inputs are left in `inputs` even on a failure, since they tell where the split was taken to start.
    fn run(self, inputs: &mut Vec<OpenInput>, inbox: Inbox, emit: Emit, progress: &Progress) -> Result<Done> {
        let (Self { task, job, .. }, specs) = (self, JoinSpec::all(&self.job.options)?);
        let (resources, lenient) = (job.options.resources(), job.options.rejects.is_some());
        let mut context = Context::new(&resources, job.seed, job.stores.clone(), lenient, progress)?;
        context.budget.require(job.remote_bytes, || "reaching HDFS or S3".to_owned())?;
        if let Work::Deal | Work::DealKeys = task.work {
            context.hasher = shuffle_hasher(&context);
        }
        for index in 0..=specs.len() {
            let ((side, key), listing) =
                (JoinSpec::side_and_key(&specs, index), self.listing(index, &context)?);
            let read = (job.options.read_options(index), &key[..]);
            inputs.push(OpenInput::reopen(side, listing, read, &job.inputs[index].findings, &mut context)?);
        }
        let mut done = match (&task.work, &task.split) {
            (Work::Measure, Some(split)) => {
                self.narrow_to_split(inputs);
                inputs[split.input].scan(ScanPass::new(&context, "measuring"), |(): &mut (), _| Ok(()))?;
                Done::default()
            }
            (Work::Survey, Some(split)) => {
                self.narrow_to_split(inputs);
                Done { names: inputs[split.input].all_names(&context)?, ..Done::default() }
            }
            _ => {
                let mut chain = JoinChain {
                    specs,
                    inputs: std::mem::take(inputs),
                    custom: None,
                    context: context.clone(),
                };
                let Planned::Ready(mut plans) = chain.plan(&job.formats)? else {
                    return Err(broken("plan a task", "it lacks names that the coordinator has").into());
                };
                let plan = plans.swap_remove(job.join);
                let context = chain.context_for(&plan);
                *inputs = chain.inputs;
                if let Some(rows) = &plan.joined_left {
                    inputs.push(rows.open(self.listing(inputs.len(), &context)?));
                }
                self.narrow_to_split(inputs);
                let sides = inputs.get_disjoint_mut(Side::BOTH.map(|side| job.input_of(side)));
                self.run_planned(plan, sides.expect("the job has both sides"), inbox, emit, context)?
            }
        };
        done.stats.thin_samples(task.of);
        done.spilled_bytes += context.temp.written();
        Ok(done)
    }

    /// Lists the files of one of the job's inputs that this task needs.
    fn listing(self, input: usize, context: &Context) -> Result<Listing> {
        let (recipe, split) =
            (&self.job.inputs[input], self.task.split.as_ref().filter(|split| split.input == input));
        let parts = match &recipe.shipped {
            Some((bundle, name)) => bundle.parts(&self.files.join(name))?,
            None => {
                let pinned = [&recipe.telling[..], split.map_or(&[], |split| &split.more)].concat();
                PinnedPart::parts(&pinned, &context.stores)?
            }
        };
        Ok(Listing { name: recipe.name.clone(), parts, ..Listing::default() })
    }

    fn narrow_to_split(self, inputs: &mut [OpenInput]) {
        if let Some(split) = &self.task.split {
            inputs[split.input].portion = ScanRange::new(split.parts.clone(), split.stretch.clone());
        }
    }

    fn run_planned(
        self,
        mut plan: JoinPlan,
        sides: [&mut OpenInput; 2],
        inbox: Inbox,
        emit: Emit,
        context: Context,
    ) -> Result<Done> {
        plan.expect_ordinals(self.job.ordinal_kind);
        let side = match (&self.task.work, &self.task.split) {
            (Work::CountRepeats(side), _) => *side,
            (_, Some(split)) if split.input == self.job.input_of(Side::Right) => Side::Right,
            _ => Side::Left,
        };
        let keys_alone = EntryPlan::of_equal_keys([&plan.left_keys, &plan.build.keys][side as usize]);
        let done = match &self.task.work {
            Work::Measure | Work::Survey => unreachable!("these need no plan"),
            Work::Probe(part) => self.probe(&plan, sides, part, context)?,
            Work::Deal => {
                let keeps_all_rows = shuffle_plan::writes_unmatched(&plan, side);
                let entries = &shuffle_plan::divide(&mut plan)[side as usize];
                self.send((sides[side as usize], entries), keeps_all_rows, emit, &context)?
            }
            Work::Reduce(partition, part) => {
                self.reduce(&mut plan, sides, inbox, *partition, part, &context)?
            }
            Work::DealKeys => self.send((sides[side as usize], &keys_alone), false, emit, &context)?,
            Work::CountRepeats(_) => {
                let done = inbox.deliver([(sides[side as usize], keys_alone.shape())])?;
                let keys = validate::count_repeats(sides[side as usize], &keys_alone.keys, &context)?;
                Done { stats: JoinStats { keys, ..JoinStats::default() }, ..done }
            }
            Work::Locate(keys) => {
                let places = validate::locate(keys, sides[side as usize], &keys_alone.keys, &context)?;
                Done { places, ..Done::default() }
            }
        };
        Ok(Done { ordinal_kind: plan.ordinal_kind(), ..done })
    }

    /// Joins a split of the left with the whole right. The coordinator counts the right's rows, from the marks.
    fn probe(
        self,
        plan: &JoinPlan,
        [left, right]: [&mut OpenInput; 2],
        part: &PartName,
        mut context: Context,
    ) -> Result<Done> {
        let files = TaskFiles::create(plan, part, &self.job.workspace, &context)?;
        let (mut table, _) = join::load_table(plan, right, None, &mut context)?;
        let (sizes, index, mut stats) =
            (table.sizes, table.index(&plan.build, &context.budget), JoinStats::default());
        let join = RunningJoin { plan, left, right, outputs: files.outputs(), context: &context };
        map_side::probe_left(join, &*index, sizes, &mut stats)?;
        let done = files.finish(stats)?;
        // Parquet output reads the left input again while it is finished.
        left.check_unchanged()?;
        Ok(Done { marks: Marks::pack(&index.export_marks())?, ..done })
    }

    /// Sends the entries of a split to the reduce tasks.
    fn send(
        self,
        (input, entries): (&OpenInput, &EntryPlan),
        keeps_all_rows: bool,
        emit: Emit,
        context: &Context,
    ) -> Result<Done> {
        let rejects = TaskRejects::create(&self.job.workspace, context)?;
        let dealer = Dealer::new(self.task.index, &self.job.deal, input.side, emit, context);
        let done = dealer.send_all((input, entries), keeps_all_rows, self.files, rejects.get(), context)?;
        Ok(Done { rejects: rejects.keep(&done.stats)?, ..done })
    }

    /// Joins the rows that have been sent to one reduce task.
    ///
    /// The tasks of a hot key all get the same rows of one side. Only the first of them counts those rows and writes
    /// them if they are unmatched. That is right, because it has a row of the other side if any task has.
    fn reduce(
        self,
        plan: &mut JoinPlan,
        [left, right]: [&mut OpenInput; 2],
        inbox: Inbox,
        partition: usize,
        part: &PartName,
        context: &Context,
    ) -> Result<Done> {
        let [left_shape, right_shape] = shuffle_plan::divide(plan).map(|entries| entries.shape());
        let Done { shuffled_rows, spilled_bytes, .. } =
            inbox.deliver([(&mut *left, left_shape), (&mut *right, right_shape)])?;
        right.traits.first_key.clone_from(&self.job.right_first_key);
        let hot = self.job.deal.hot.iter().find(|hot| hot.tasks.contains(&partition));
        let copied = hot.filter(|hot| hot.tasks.start != partition).map(|hot| hot.spread.other());
        copied.inspect(|&side| shuffle_plan::leave_unmatched(plan, side));

        let files = TaskFiles::create(plan, part, &self.job.workspace, context)?;
        let all = join::run_partition(plan, [left, right], files.outputs(), context)?;
        // The map tasks have counted the rows that were read, and the coordinator counts a hot key's right rows.
        let mut stats = JoinStats { rows_out: all.rows_out, ..JoinStats::default() };
        if copied != Some(Side::Left) {
            stats.left = LeftStats { matched: all.left.matched, ..LeftStats::default() };
            stats.unmatched_sample = all.unmatched_sample;
        }
        if hot.is_none() {
            (stats.keys, stats.right_sample) = (all.keys, all.right_sample);
        }
        Ok(Done { shuffled_rows, spilled_bytes, ..files.finish(stats)? })
    }
}
