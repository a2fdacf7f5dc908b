//! Runs one attempt at one task, on whichever node the host has chosen.

use std::path::Path;
use std::time::Instant;

use keyjoin_engine::join;
use keyjoin_engine::join::{JoinStats, LeftStats, RunningJoin, map_side, validate};
use keyjoin_engine::plan::{EntryPlan, JoinPlan, JoinSpec};
use keyjoin_engine::run::{JoinChain, Planned};
use keyjoin_formats::input::{OpenInput, ScanPass, ScanRange};
use keyjoin_formats::open::reopen_input;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_runtime::progress::Progress;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::{Listing, PinnedPart};

use super::blocks::{BlockReceiver, SendBlock};
use super::shuffle_writer::ShuffleWriter;
use super::stages;
use crate::error::cluster_error;
use crate::marks::EncodedMarks;
use crate::protocol::{
    JobConfig, PartName, TaskDescription, TaskKind, TaskOutput, TaskReport, VERSION, shuffle_hasher,
};
use crate::side_files::TaskRejects;
use crate::task_files::TaskFiles;

/// A task that a host is about to run, with the shuffle blocks that it has received.
pub struct Assignment {
    task: TaskDescription,
    receiver: BlockReceiver,
    started: Instant,
}

impl Assignment {
    /// Parses one of the tasks of a [`Round`](crate::Round). Fails if another version of keyjoin made it.
    pub fn new(task: &[u8]) -> Result<Self, Error> {
        let other_version = |cause: &dyn std::fmt::Display| {
            cluster_error(&format!("run another version's task with keyjoin {VERSION}"), cause)
        };
        let task: TaskDescription = serde_json::from_slice(task).map_err(|error| other_version(&error))?;
        if task.version != VERSION {
            return Err(other_version(&task.version));
        }
        Ok(Self { task, receiver: BlockReceiver::new(), started: Instant::now() })
    }

    /// Adds a block that was sent to this reduce task.
    pub fn receive(&mut self, block: &[u8]) -> Result<(), Error> {
        self.receiver.add(block).map_err(StepError::into_error)
    }

    /// Runs the task and returns its report. `files` is the directory of shipped files. A map task calls
    /// `send_block` with each block and the index of the reduce task that should get it.
    ///
    /// If this returns an error, the host should try the task again.
    pub fn run(
        self,
        files: &Path,
        send_block: &mut (dyn FnMut(usize, &[u8]) -> std::io::Result<()> + Send),
    ) -> Result<String, Error> {
        let Self { task, receiver, started } = self;
        let job = std::fs::read(files.join(&task.job))
            .map_err(|error| cluster_error("read a task's job", error))?;
        let job: JobConfig =
            serde_json::from_slice(&job).map_err(|error| cluster_error("read a task's job", error))?;
        let (progress, mut inputs) = (Progress::default(), Vec::new());
        let result = match (TaskAttempt { task: &task, job: &job, files }).run(
            &mut inputs,
            receiver,
            send_block,
            &progress,
        ) {
            Ok(output) => Ok(output),
            Err(stop) => Err(stop.try_into()?),
        };
        let read = task.split.as_ref().and_then(|split| inputs.get(split.input));
        let range_ends = read.map(|input| input.range.ends()).unwrap_or_default();
        let report = TaskReport {
            job: task.job,
            index: task.index,
            seconds: started.elapsed().as_secs_f64(),
            range_ends,
            result,
        };
        serde_json::to_string(&report).map_err(|error| cluster_error("send a task's manifest", error))
    }
}

#[derive(Clone, Copy)]
struct TaskAttempt<'a> {
    task: &'a TaskDescription,
    job: &'a JobConfig,
    /// The folder of shipped files.
    files: &'a Path,
}

impl TaskAttempt<'_> {
    /// Runs the task. The opened inputs stay in `inputs` even if it fails, because the report must say where the
    /// task guessed that its first record starts.
    fn run(
        self,
        inputs: &mut Vec<OpenInput>,
        receiver: BlockReceiver,
        send_block: SendBlock,
        progress: &Progress,
    ) -> Result<TaskOutput> {
        let (Self { task, job, .. }, specs) = (self, JoinSpec::all(&self.job.options)?);
        let (resources, lenient) = (job.options.resources(), job.options.rejects.is_some());
        let mut context = Context::new(&resources, job.seed, job.stores.clone(), lenient, progress)?;
        context.budget.require(job.remote_bytes, || "reaching HDFS or S3".to_owned())?;
        if let TaskKind::ShuffleRows | TaskKind::ShuffleKeys = task.kind {
            context.hasher = shuffle_hasher(&context);
        }
        for index in 0..=specs.len() {
            let ((side, key), listing) =
                (JoinSpec::side_and_key(&specs, index), self.listing(index, &context)?);
            let read = (job.options.read_options(index), &key[..]);
            inputs.push(reopen_input(side, listing, read, &job.inputs[index].findings, &mut context)?);
        }
        let mut output = match (&task.kind, &task.split) {
            (TaskKind::FindBoundaries, Some(split)) => {
                self.narrow_to_split(inputs);
                inputs[split.input].scan(ScanPass::new(&context, "measuring"), |(): &mut (), _| Ok(()))?;
                TaskOutput::default()
            }
            (TaskKind::ListNames, Some(split)) => {
                self.narrow_to_split(inputs);
                TaskOutput { names: inputs[split.input].all_names(&context)?, ..TaskOutput::default() }
            }
            _ => {
                let mut chain = JoinChain {
                    specs,
                    inputs: std::mem::take(inputs),
                    custom: None,
                    context: context.clone(),
                };
                let Planned::Ready(mut plans) = chain.plan(&job.formats)? else {
                    return Err(
                        cluster_error("plan a task", "it lacks names that the coordinator has").into()
                    );
                };
                let plan = plans.swap_remove(job.join);
                let context = chain.context_for(&plan);
                *inputs = chain.inputs;
                if let Some(rows) = &plan.joined_left {
                    inputs.push(rows.open(self.listing(inputs.len(), &context)?));
                }
                self.narrow_to_split(inputs);
                let sides = inputs.get_disjoint_mut(Side::BOTH.map(|side| job.input_of(side)));
                self.run_planned(plan, sides.expect("the job has both sides"), receiver, send_block, context)?
            }
        };
        output.stats.thin_samples(task.task_count);
        output.spilled_bytes += context.temp.written();
        Ok(output)
    }

    /// Lists the files of one of the job's inputs that this task needs.
    fn listing(self, input: usize, context: &Context) -> Result<Listing> {
        let (description, split) =
            (&self.job.inputs[input], self.task.split.as_ref().filter(|split| split.input == input));
        let parts = match &description.shipped {
            Some((bundle, name)) => bundle.parts(&self.files.join(name))?,
            None => {
                let pinned =
                    [&description.sampled_parts[..], split.map_or(&[], |split| &split.extra_parts)].concat();
                PinnedPart::parts(&pinned, &context.stores)?
            }
        };
        Ok(Listing { name: description.name.clone(), parts, ..Listing::default() })
    }

    fn narrow_to_split(self, inputs: &mut [OpenInput]) {
        if let Some(split) = &self.task.split {
            inputs[split.input].range = ScanRange::new(split.parts.clone(), split.byte_range.clone());
        }
    }

    fn run_planned(
        self,
        mut plan: JoinPlan,
        sides: [&mut OpenInput; 2],
        receiver: BlockReceiver,
        send_block: SendBlock,
        context: Context,
    ) -> Result<TaskOutput> {
        plan.expect_ordinals(self.job.ordinal_kind);
        let side = match (&self.task.kind, &self.task.split) {
            (TaskKind::CountRepeats(side), _) => *side,
            (_, Some(split)) if split.input == self.job.input_of(Side::Right) => Side::Right,
            _ => Side::Left,
        };
        let keys_alone = EntryPlan::of_equal_keys([&plan.left_keys, &plan.build.keys][side as usize]);
        let output = match &self.task.kind {
            TaskKind::FindBoundaries | TaskKind::ListNames => unreachable!("these need no plan"),
            TaskKind::Probe(part) => self.probe(&plan, sides, part, context)?,
            TaskKind::ShuffleRows => {
                let keeps_all_rows = stages::writes_unmatched(&plan, side);
                let entries = &stages::divide(&mut plan)[side as usize];
                self.send((sides[side as usize], entries), keeps_all_rows, send_block, &context)?
            }
            TaskKind::Reduce(partition, part) => {
                self.reduce(&mut plan, sides, receiver, *partition, part, &context)?
            }
            TaskKind::ShuffleKeys => {
                self.send((sides[side as usize], &keys_alone), false, send_block, &context)?
            }
            TaskKind::CountRepeats(_) => {
                let output = receiver.deliver([(sides[side as usize], keys_alone.shape())])?;
                let keys = validate::count_repeats(sides[side as usize], &keys_alone.keys, &context)?;
                TaskOutput { stats: JoinStats { keys, ..JoinStats::default() }, ..output }
            }
            TaskKind::LocateKeys(keys) => {
                let places = validate::locate(keys, sides[side as usize], &keys_alone.keys, &context)?;
                TaskOutput { places, ..TaskOutput::default() }
            }
        };
        Ok(TaskOutput { ordinal_kind: plan.ordinal_kind(), ..output })
    }

    /// Joins a split of the left input with the whole right input. The task does not count the matched right rows:
    /// the coordinator does that from the marks of all tasks.
    fn probe(
        self,
        plan: &JoinPlan,
        [left, right]: [&mut OpenInput; 2],
        part: &PartName,
        mut context: Context,
    ) -> Result<TaskOutput> {
        let files = TaskFiles::create(plan, part, &self.job.workspace, &context)?;
        let (mut table, _) = join::load_table(plan, right, None, &mut context)?;
        let (sizes, index, mut stats) =
            (table.sizes, table.index(&plan.build, &context.budget), JoinStats::default());
        let join = RunningJoin { plan, left, right, outputs: files.outputs(), context: &context };
        map_side::probe_left(join, &*index, sizes, &mut stats)?;
        let output = files.finish(stats)?;
        // Parquet output reads the left input again while it is finished.
        left.check_unchanged()?;
        Ok(TaskOutput { marks: EncodedMarks::pack(&index.export_marks())?, ..output })
    }

    /// Sends the entries of a split to the reduce tasks.
    fn send(
        self,
        (input, entries): (&OpenInput, &EntryPlan),
        keeps_all_rows: bool,
        send_block: SendBlock,
        context: &Context,
    ) -> Result<TaskOutput> {
        let rejects = TaskRejects::create(&self.job.workspace, context)?;
        let writer = ShuffleWriter::new(self.task.index, &self.job.shuffle, input.side, send_block, context);
        let output = writer.send_all((input, entries), keeps_all_rows, self.files, rejects.get(), context)?;
        Ok(TaskOutput { rejects: rejects.keep(&output.stats)?, ..output })
    }

    /// Joins the rows that have been sent to one reduce task.
    ///
    /// The tasks of a hot key all get copies of the same rows of one side. Only the first of these tasks counts
    /// those rows, and writes them if they are unmatched. That is correct because the rows of the other side are
    /// handed out starting with the first task, so it has such a row if any task has one.
    fn reduce(
        self,
        plan: &mut JoinPlan,
        [left, right]: [&mut OpenInput; 2],
        receiver: BlockReceiver,
        partition: usize,
        part: &PartName,
        context: &Context,
    ) -> Result<TaskOutput> {
        let [left_shape, right_shape] = stages::divide(plan).map(|entries| entries.shape());
        let TaskOutput { shuffled_rows, spilled_bytes, .. } =
            receiver.deliver([(&mut *left, left_shape), (&mut *right, right_shape)])?;
        right.notes.first_key.clone_from(&self.job.right_first_key);
        let hot = self.job.shuffle.hot.iter().find(|hot| hot.tasks.contains(&partition));
        let copied = hot.filter(|hot| hot.tasks.start != partition).map(|hot| hot.spread.other());
        copied.inspect(|&side| stages::leave_unmatched(plan, side));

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
        Ok(TaskOutput { shuffled_rows, spilled_bytes, ..files.finish(stats)? })
    }
}
