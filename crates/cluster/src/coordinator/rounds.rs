//! Runs rounds of tasks over a run's inputs. A round has one map task for each split, and may have reduce tasks.
//!
//! A task whose split starts in the middle of a file has to guess where its first record starts, because a line
//! break may be inside a quoted cell. A round is valid only if each guess is the place where the previous task
//! stopped. Otherwise the splits are corrected and the round runs again, so the result of a wrong guess is never
//! used.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_formats::input::{OpenInput, RangeEnds};
use keyjoin_kernel::matcher::MatchIndex;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_storage::read::{Bundle, Part};

use super::session::HostSession;
use super::splits::{self, InputFiles, InputSplit, SplitBoundaries};
use crate::error::cluster_error;
use crate::protocol::{
    InputDescription, JobConfig, ShufflePlan, TaskFailure, TaskKind, TaskOutput, TaskReport, TaskSplit,
};

/// A local input up to this size is shipped to the nodes, so that they need not be able to reach it.
const WORTH_SHIPPING: u64 = 64 << 20;

pub(super) struct RoundRunner<'h> {
    pub session: HostSession<'h>,
    /// The configuration for the tasks of the next round.
    pub job: JobConfig,
    /// The state of each input, in the order of `job.inputs`.
    inputs: Vec<InputState>,
}

struct InputState {
    files: InputFiles,
    /// How many of the input's first files every task learns of from the [`InputDescription`]. Later files are
    /// listed only in the splits that read them.
    described_parts: usize,
    /// The input's splits. The list is empty until a round needs them.
    splits: Vec<InputSplit>,
}

/// The tasks of a round.
pub(super) struct RoundTasks<'a> {
    /// The name of the phase, for the progress display.
    pub phase: String,
    /// Each split of these inputs gets a map task.
    pub inputs: Vec<usize>,
    /// Returns the kind of the map task with a given index.
    pub map: &'a dyn Fn(usize) -> TaskKind,
    pub reduces: Vec<TaskKind>,
    /// The coordinator's hash table, into which the tasks' match marks are merged.
    pub index: Option<&'a dyn MatchIndex>,
}

impl<'a> RoundTasks<'a> {
    pub fn new(phase: String, inputs: Vec<usize>, map: &'a dyn Fn(usize) -> TaskKind) -> Self {
        Self { phase, inputs, map, reduces: Vec::new(), index: None }
    }
}

/// Why a round was stopped before its end.
enum RoundInterruption {
    Failed(StepError),
    /// A task has guessed wrongly where its split of this input starts.
    WrongGuess(usize),
    /// A task has read the join's first ordinal (the value of an as-of column), which shows whether ordinals are
    /// numbers or times. The round must run again with that kind fixed, or the tasks could disagree on it.
    OrdinalKindFound,
    /// The map task with this index has failed. Its message has a wrong line number, because the task did not know
    /// how many lines come before its split.
    FailedMidFile(usize, TaskFailure),
}

impl<'h> RoundRunner<'h> {
    pub fn new(session: HostSession<'h>, job: JobConfig) -> Self {
        Self { session, job, inputs: Vec::new() }
    }

    /// Prepares for the next join of a chain. It drops the state of the previous join, including the intermediate
    /// rows that were that join's left input.
    pub fn start_join(&mut self, join: usize) {
        let run_inputs = self.job.options.rights.len() + 1;
        self.inputs.truncate(run_inputs);
        self.job.inputs.truncate(run_inputs);
        (self.job.join, self.job.ordinal_kind, self.job.right_first_key) = (join, None, None);
    }

    /// Updates the description of each input, from which later tasks open it. Ships the inputs that the tasks could
    /// not reach otherwise.
    pub fn describe<'i>(&mut self, inputs: impl Iterator<Item = &'i OpenInput>) -> Result<()> {
        for (index, input) in inputs.enumerate() {
            if index == self.inputs.len() {
                self.add_input(input)?;
            }
            self.job.inputs[index].findings = input.learnt_facts.clone();
        }
        Ok(())
    }

    fn add_input(&mut self, input: &OpenInput) -> Result<()> {
        let (parts, (first, largest)) = (&input.listing.parts, input.parts_needed_to_open());
        let is_small =
            input.stored_bytes() <= Some(WORTH_SHIPPING.min(self.split_bytes().unwrap_or(u64::MAX)));
        let is_reachable =
            parts.iter().all(|part| part.pin().is_some()) && !(is_small && parts[0].is_local());
        let sampled_parts = (0..first).chain(largest.filter(|&largest| largest >= first));
        let sampled_parts =
            sampled_parts.filter(|_| is_reachable).filter_map(|index| parts[index].pin()).collect();
        self.job.inputs.push(InputDescription {
            name: input.name().to_owned(),
            sampled_parts,
            ..InputDescription::default()
        });
        self.inputs.push(InputState { files: input.into(), described_parts: first, splits: Vec::new() });
        if is_reachable { Ok(()) } else { self.ship(self.inputs.len() - 1) }
    }

    /// Ships a copy of an input to every node, unless that has been done already.
    pub fn ship(&mut self, input: usize) -> Result<()> {
        let (shipped, InputState { files, described_parts, .. }) =
            (&mut self.job.inputs[input].shipped, &mut self.inputs[input]);
        if shipped.is_none() {
            let (name, path) = self.session.new_file("input");
            (*shipped, *described_parts) =
                (Some((Bundle::write(&files.parts, &path)?, name)), files.parts.len());
        }
        Ok(())
    }

    fn split_bytes(&self) -> Option<u64> {
        self.job.options.cluster.as_ref().and_then(|cluster| cluster.split_bytes)
    }

    /// Returns the estimated size of an input as uncompressed text.
    pub fn text_bytes(&self, input: usize) -> u64 {
        self.inputs[input].files.text_bytes
    }

    /// Returns the number of reduce tasks for a shuffle of this many `bytes` of text.
    pub fn reduce_tasks(&mut self, bytes: u64, context: &Context) -> Result<usize> {
        let size = splits::size(self.split_bytes(), bytes, 0, self.session.slots(context)?);
        Ok(bytes.div_ceil(size).max(1) as usize)
    }

    /// Divides an input into splits, unless it has them already. `least` is the amount of text for which a task is
    /// worth starting.
    pub fn ensure_splits(&mut self, input: usize, least: u64, context: &Context) -> Result<()> {
        let (slots, given) = (self.session.slots(context)?, self.split_bytes());
        let InputState { files, splits, .. } = &mut self.inputs[input];
        if splits.is_empty() {
            *splits = splits::divide(files, splits::size(given, files.text_bytes, least, slots));
        }
        Ok(())
    }

    fn task_split(&self, input: usize, split: &InputSplit, lines_before: u64) -> TaskSplit {
        let (InputState { files, described_parts, .. }, byte_range) =
            (&self.inputs[input], split.byte_range(lines_before));
        if split.parts.end <= *described_parts {
            return TaskSplit { input, parts: split.parts.clone(), extra_parts: Vec::new(), byte_range };
        }
        let extra_parts: Vec<_> = files.parts[split.parts.clone()].iter().filter_map(Part::pin).collect();
        let first = self.job.inputs[input].sampled_parts.len();
        TaskSplit { input, parts: first..first + extra_parts.len(), extra_parts, byte_range }
    }

    /// Repeats [`Self::try_round`] until the round is valid, and returns its total.
    pub fn round<Total: Default>(
        &mut self,
        tasks: &RoundTasks,
        context: &Context,
        mut add: impl FnMut(&mut Total, TaskOutput, u64) -> Result<()>,
    ) -> Result<Total> {
        loop {
            if let Some(total) = self.try_round(tasks, context, &mut add)? {
                return Ok(total);
            }
        }
    }

    /// Runs a round with a shuffle. Fails unless the reduce tasks received as many rows as the map tasks sent.
    pub fn shuffle<Total: Default>(
        &mut self,
        shuffle: ShufflePlan,
        tasks: &RoundTasks,
        context: &Context,
        mut add: impl FnMut(&mut Total, TaskOutput, u64) -> Result<()>,
    ) -> Result<Total> {
        self.job.shuffle = shuffle;
        let count =
            |(total, sent, received): &mut (Total, [u64; 2], [u64; 2]), output: TaskOutput, lines_before| {
                let rows = if output.sent_bytes > 0 { sent } else { received };
                *rows = [rows[0] + output.shuffled_rows[0], rows[1] + output.shuffled_rows[1]];
                add(total, output, lines_before)
            };
        let (total, sent, received) = self.round(tasks, context, count)?;
        if sent != received {
            let cause = format!("{sent:?} left and right rows were sent, but {received:?} arrived");
            return Err(cluster_error("trust the shuffle", cause).into());
        }
        Ok(total)
    }

    /// Runs a round once, and calls `add` with the output of each task, in the order of the tasks. `add` also gets
    /// the number of lines before the task's split in its file. Returns `None` if the round was invalid and must
    /// run again.
    pub fn try_round<Total: Default>(
        &mut self,
        tasks: &RoundTasks,
        context: &Context,
        mut add: impl FnMut(&mut Total, TaskOutput, u64) -> Result<()>,
    ) -> Result<Option<Total>> {
        tasks.inputs.iter().try_for_each(|&input| self.ensure_splits(input, 0, context))?;
        let splits_of =
            |&input: &usize| (0..self.inputs[input].splits.len()).map(move |split| (input, split));
        let maps: Vec<(usize, usize)> = tasks.inputs.iter().flat_map(splits_of).collect();
        let map_task = |rounds: &Self, index: usize, knows_lines: bool| {
            let ((input, split), kind) = (maps[index], (tasks.map)(index));
            let split = &rounds.inputs[input].splits[split];
            let lines_before =
                if knows_lines || matches!(kind, TaskKind::LocateKeys(_)) { split.lines_before } else { 0 };
            (kind, Some(rounds.task_split(input, split, lines_before)))
        };
        let reduces = tasks.reduces.iter().map(|kind| (kind.clone(), None));
        let all = (0..maps.len()).map(|index| map_task(self, index, false)).chain(reduces).collect();
        let bytes = maps.iter().map(|&(input, split)| self.inputs[input].splits[split].size).sum();
        context.progress.begin(tasks.phase.clone(), Some(bytes));

        let Self { session, job, inputs } = &mut *self;
        let (mut total, mut before, mut lines_before) = (Total::default(), RangeEnds::default(), 0);
        let mut ordinal_kind = job.ordinal_kind;
        let mut check = |TaskReport { index, range_ends, result, .. }| {
            let mut advance = bytes / tasks.reduces.len().max(1) as u64;
            if index == maps.len() {
                context.progress.begin("joining partitions".to_owned(), Some(bytes));
            }
            if let Some(&(input, split)) = maps.get(index) {
                let split = &mut inputs[input].splits[split];
                if split.continues() && !range_ends.meets(&before) {
                    return Err(RoundInterruption::WrongGuess(input));
                }
                lines_before = if split.continues() { lines_before + before.lines } else { 0 };
                (split.lines_before, before, advance) = (lines_before, range_ends, split.size);
            }
            let output = result.map_err(|failure| match failure {
                TaskFailure::Data(_) | TaskFailure::Usage(_) if index < maps.len() && lines_before > 0 => {
                    RoundInterruption::FailedMidFile(index, failure)
                }
                _ => RoundInterruption::Failed(failure.into()),
            })?;
            if ordinal_kind.is_none() && output.ordinal_kind.is_some() {
                ordinal_kind = output.ordinal_kind;
                return Err(RoundInterruption::OrdinalKindFound);
            }
            context.progress.bytes.fetch_add(advance, Relaxed);
            add(&mut total, output, lines_before).map_err(RoundInterruption::Failed)
        };
        let mut interruption = None;
        session.run(job, all, tasks.index, |report| {
            interruption = check(report).err();
            if interruption.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        self.job.ordinal_kind = ordinal_kind;
        match interruption {
            None => Ok(Some(total)),
            Some(RoundInterruption::Failed(error)) => Err(error),
            Some(RoundInterruption::OrdinalKindFound) => Ok(None),
            Some(RoundInterruption::WrongGuess(input)) => self.correct_splits(input, context).map(|()| None),
            // Run the task again with the number of its first line, only to get a message with the right line.
            Some(RoundInterruption::FailedMidFile(index, mut failure)) => {
                let again = vec![map_task(self, index, true)];
                self.session.run(&self.job, again, None, |report| {
                    report.result.err().into_iter().for_each(|with_line| failure = with_line);
                    ControlFlow::Continue(())
                })?;
                Err(failure.into())
            }
        }
    }

    /// Finds where the records of each split start and end, and merges neighbouring splits that disagree, until all
    /// agree. Each pass merges twice as many splits as the one before. So even a file that misleads every guess is
    /// read only a few times.
    fn correct_splits(&mut self, input: usize, context: &Context) -> Result<()> {
        context
            .progress
            .begin(format!("finding where records start in {}", self.job.inputs[input].name), None);
        let splits = std::mem::take(&mut self.inputs[input].splits);
        let whole = |split: &InputSplit| split.bytes.is_none().then_some((RangeEnds::default(), true));
        let mut measured: Vec<(InputSplit, Option<SplitBoundaries>)> =
            splits.into_iter().map(|split| (split.clone(), whole(&split))).collect();
        let mut more = 0;
        while measured.iter().any(|(_, found)| found.is_none()) {
            let mut unmeasured: Vec<_> = measured.iter_mut().filter(|(_, found)| found.is_none()).collect();
            let tasks = unmeasured
                .iter()
                .map(|(split, _)| (TaskKind::FindBoundaries, Some(self.task_split(input, split, 0))))
                .collect();
            self.session.run(&self.job, tasks, None, |report| {
                unmeasured[report.index].1 = Some((report.range_ends, report.result.is_ok()));
                ControlFlow::Continue(())
            })?;
            measured = splits::merge_misaligned(measured, more);
            more = 2 * more + 1;
        }
        self.inputs[input].splits = measured.into_iter().map(|(split, _)| split).collect();
        Ok(())
    }
}
