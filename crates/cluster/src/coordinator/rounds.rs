//! Runs rounds of tasks over a run's inputs.
//!
//! A task that starts in the middle of a file has to guess where its first record starts. A round is valid only if
//! each such guess agrees with where the task before has stopped. If one does not, the splits are corrected and the
//! round is run again, so no result of a wrong guess is ever used.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_formats::input::{OpenInput, RangeEnds};
use keyjoin_kernel::matcher::MatchIndex;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_storage::read::{Bundle, Part};

use super::session::Session;
use super::splits::{self, Cut, InputFiles, Measured};
use crate::protocol::{Deal, Done, Failure, Job, Manifest, Recipe, Split, Work, broken};

/// A local input up to this size is shipped to the nodes, so that they need not be able to reach it.
const WORTH_SHIPPING: u64 = 64 << 20;

pub(super) struct Rounds<'h> {
    pub session: Session<'h>,
    /// What the tasks of the next round are told.
    pub job: Job,
    /// The state of each input of the job.
    inputs: Vec<SplitInput>,
}

struct SplitInput {
    files: InputFiles,
    /// How many of its first files every task gets through the input's recipe.
    known: usize,
    /// Its splits, once it has been cut.
    cuts: Vec<Cut>,
}

/// The tasks of a round.
pub(super) struct Tasks<'a> {
    /// What is being done, for the progress display.
    pub phase: String,
    /// Each split of these inputs gets a map task.
    pub inputs: Vec<usize>,
    /// Gives the work of the map task with some index.
    pub map: &'a dyn Fn(usize) -> Work,
    pub reduces: Vec<Work>,
    /// The table that the tasks' marks are added to.
    pub index: Option<&'a dyn MatchIndex>,
}

impl<'a> Tasks<'a> {
    pub fn new(phase: String, inputs: Vec<usize>, map: &'a dyn Fn(usize) -> Work) -> Self {
        Self { phase, inputs, map, reduces: Vec::new(), index: None }
    }
}

/// Why a round was broken off.
enum Interruption {
    Failed(StepError),
    /// A task has guessed wrongly where its split of this input starts.
    WrongGuess(usize),
    /// A task has read the join's first ordinal. All tasks must now be held to its kind, or they could disagree.
    OrdinalKindFound,
    /// The map task with this index has failed, without knowing the number of its first line.
    FailedMidFile(usize, Failure),
}

impl<'h> Rounds<'h> {
    pub fn new(session: Session<'h>, job: Job) -> Self {
        Self { session, job, inputs: Vec::new() }
    }

    /// Forgets what was particular to the join before, among it the rows that were handed to that join.
    pub fn start_join(&mut self, join: usize) {
        let run_inputs = self.job.options.rights.len() + 1;
        self.inputs.truncate(run_inputs);
        self.job.inputs.truncate(run_inputs);
        (self.job.join, self.job.ordinal_kind, self.job.right_first_key) = (join, None, None);
    }

    /// Tells later tasks how to open each input as it is now, and ships those that they could not reach.
    pub fn describe<'i>(&mut self, inputs: impl Iterator<Item = &'i OpenInput>) -> Result<()> {
        for (index, input) in inputs.enumerate() {
            if index == self.inputs.len() {
                self.add_input(input)?;
            }
            self.job.inputs[index].findings = input.findings.clone();
        }
        Ok(())
    }

    fn add_input(&mut self, input: &OpenInput) -> Result<()> {
        let (parts, (first, largest)) = (&input.listing.parts, input.telling_parts());
        let is_small =
            input.stored_bytes() <= Some(WORTH_SHIPPING.min(self.split_bytes().unwrap_or(u64::MAX)));
        let is_reachable =
            parts.iter().all(|part| part.pin().is_some()) && !(is_small && parts[0].is_local());
        let telling = (0..first).chain(largest.filter(|&largest| largest >= first));
        let telling = telling.filter(|_| is_reachable).filter_map(|index| parts[index].pin()).collect();
        self.job.inputs.push(Recipe { name: input.name().to_owned(), telling, ..Recipe::default() });
        self.inputs.push(SplitInput { files: input.into(), known: first, cuts: Vec::new() });
        if is_reachable { Ok(()) } else { self.ship(self.inputs.len() - 1) }
    }

    /// Gives each node a copy of an input, unless it has one.
    pub fn ship(&mut self, input: usize) -> Result<()> {
        let (shipped, SplitInput { files, known, .. }) =
            (&mut self.job.inputs[input].shipped, &mut self.inputs[input]);
        if shipped.is_none() {
            let (name, path) = self.session.new_file("input");
            (*shipped, *known) = (Some((Bundle::write(&files.parts, &path)?, name)), files.parts.len());
        }
        Ok(())
    }

    fn split_bytes(&self) -> Option<u64> {
        self.job.options.cluster.as_ref().and_then(|cluster| cluster.split_bytes)
    }

    /// About how much text an input holds.
    pub fn text_bytes(&self, input: usize) -> u64 {
        self.inputs[input].files.text_bytes
    }

    /// How many reduce tasks share so many `bytes` of text.
    pub fn reduce_tasks(&mut self, bytes: u64, context: &Context) -> Result<usize> {
        let size = splits::size(self.split_bytes(), bytes, 0, self.session.slots(context)?);
        Ok(bytes.div_ceil(size).max(1) as usize)
    }

    /// Cuts an input into splits, unless it is cut already. A task is worth starting for at `least` so much text.
    pub fn cut(&mut self, input: usize, least: u64, context: &Context) -> Result<()> {
        let (slots, given) = (self.session.slots(context)?, self.split_bytes());
        let SplitInput { files, cuts, .. } = &mut self.inputs[input];
        if cuts.is_empty() {
            *cuts = splits::cut(files, splits::size(given, files.text_bytes, least, slots));
        }
        Ok(())
    }

    fn split(&self, input: usize, cut: &Cut, lines_before: u64) -> Split {
        let (SplitInput { files, known, .. }, stretch) = (&self.inputs[input], cut.stretch(lines_before));
        if cut.parts.end <= *known {
            return Split { input, parts: cut.parts.clone(), more: Vec::new(), stretch };
        }
        let more: Vec<_> = files.parts[cut.parts.clone()].iter().filter_map(Part::pin).collect();
        let first = self.job.inputs[input].telling.len();
        Split { input, parts: first..first + more.len(), more, stretch }
    }

    /// Runs a round until it is valid, and returns what [`Self::try_round`] does.
    pub fn round<Total: Default>(
        &mut self,
        tasks: &Tasks,
        context: &Context,
        mut add: impl FnMut(&mut Total, Done, u64) -> Result<()>,
    ) -> Result<Total> {
        loop {
            if let Some(total) = self.try_round(tasks, context, &mut add)? {
                return Ok(total);
            }
        }
    }

    /// Runs a round with a shuffle, and fails unless every row that was sent has arrived once.
    pub fn shuffle<Total: Default>(
        &mut self,
        deal: Deal,
        tasks: &Tasks,
        context: &Context,
        mut add: impl FnMut(&mut Total, Done, u64) -> Result<()>,
    ) -> Result<Total> {
        self.job.deal = deal;
        let count = |(total, sent, received): &mut (Total, [u64; 2], [u64; 2]), done: Done, lines_before| {
            let rows = if done.sent_bytes > 0 { sent } else { received };
            *rows = [rows[0] + done.shuffled_rows[0], rows[1] + done.shuffled_rows[1]];
            add(total, done, lines_before)
        };
        let (total, sent, received) = self.round(tasks, context, count)?;
        if sent != received {
            let cause = format!("{sent:?} left and right rows were sent, but {received:?} arrived");
            return Err(broken("trust the shuffle", cause).into());
        }
        Ok(total)
    }

    /// Runs a round once, and adds the tasks' results up in their order. `add` also gets the number of lines that
    /// come before each task's split in its file. Returns `None` if the round proved invalid and must be run again.
    pub fn try_round<Total: Default>(
        &mut self,
        tasks: &Tasks,
        context: &Context,
        mut add: impl FnMut(&mut Total, Done, u64) -> Result<()>,
    ) -> Result<Option<Total>> {
        tasks.inputs.iter().try_for_each(|&input| self.cut(input, 0, context))?;
        let cuts_of = |&input: &usize| (0..self.inputs[input].cuts.len()).map(move |cut| (input, cut));
        let maps: Vec<(usize, usize)> = tasks.inputs.iter().flat_map(cuts_of).collect();
        let map_task = |rounds: &Self, index: usize, knows_lines: bool| {
            let ((input, cut), work) = (maps[index], (tasks.map)(index));
            let cut = &rounds.inputs[input].cuts[cut];
            let lines_before =
                if knows_lines || matches!(work, Work::Locate(_)) { cut.lines_before } else { 0 };
            (work, Some(rounds.split(input, cut, lines_before)))
        };
        let reduces = tasks.reduces.iter().map(|work| (work.clone(), None));
        let all = (0..maps.len()).map(|index| map_task(self, index, false)).chain(reduces).collect();
        let bytes = maps.iter().map(|&(input, cut)| self.inputs[input].cuts[cut].size).sum();
        context.progress.begin(tasks.phase.clone(), Some(bytes));

        let Self { session, job, inputs } = &mut *self;
        let (mut total, mut before, mut lines_before) = (Total::default(), RangeEnds::default(), 0);
        let mut ordinal_kind = job.ordinal_kind;
        let mut check = |Manifest { index, reach, result, .. }| {
            let mut advance = bytes / tasks.reduces.len().max(1) as u64;
            if index == maps.len() {
                context.progress.begin("joining partitions".to_owned(), Some(bytes));
            }
            if let Some(&(input, cut)) = maps.get(index) {
                let cut = &mut inputs[input].cuts[cut];
                if cut.continues() && !reach.meets(&before) {
                    return Err(Interruption::WrongGuess(input));
                }
                lines_before = if cut.continues() { lines_before + before.lines } else { 0 };
                (cut.lines_before, before, advance) = (lines_before, reach, cut.size);
            }
            let done = result.map_err(|failure| match failure {
                Failure::Data(_) | Failure::Usage(_) if index < maps.len() && lines_before > 0 => {
                    Interruption::FailedMidFile(index, failure)
                }
                _ => Interruption::Failed(failure.into()),
            })?;
            if ordinal_kind.is_none() && done.ordinal_kind.is_some() {
                ordinal_kind = done.ordinal_kind;
                return Err(Interruption::OrdinalKindFound);
            }
            context.progress.bytes.fetch_add(advance, Relaxed);
            add(&mut total, done, lines_before).map_err(Interruption::Failed)
        };
        let mut interruption = None;
        session.run(job, all, tasks.index, |manifest| {
            interruption = check(manifest).err();
            if interruption.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        self.job.ordinal_kind = ordinal_kind;
        match interruption {
            None => Ok(Some(total)),
            Some(Interruption::Failed(error)) => Err(error),
            Some(Interruption::OrdinalKindFound) => Ok(None),
            Some(Interruption::WrongGuess(input)) => self.correct_splits(input, context).map(|()| None),
            // The task is run again with its line number, only so that its message has the right line.
            Some(Interruption::FailedMidFile(index, mut failure)) => {
                let again = vec![map_task(self, index, true)];
                self.session.run(&self.job, again, None, |manifest| {
                    manifest.result.err().into_iter().for_each(|with_line| failure = with_line);
                    ControlFlow::Continue(())
                })?;
                Err(failure.into())
            }
        }
    }

    /// Measures an input's stretches, and joins those that do not meet, until all do. Each time it joins twice as
    /// many, so a file that misleads every guess is still read only a few times over.
    fn correct_splits(&mut self, input: usize, context: &Context) -> Result<()> {
        context
            .progress
            .begin(format!("finding where records start in {}", self.job.inputs[input].name), None);
        let cuts = std::mem::take(&mut self.inputs[input].cuts);
        let whole = |cut: &Cut| cut.bytes.is_none().then_some((RangeEnds::default(), true));
        let mut measured: Vec<(Cut, Option<Measured>)> =
            cuts.into_iter().map(|cut| (cut.clone(), whole(&cut))).collect();
        let mut more = 0;
        while measured.iter().any(|(_, found)| found.is_none()) {
            let mut unmeasured: Vec<_> = measured.iter_mut().filter(|(_, found)| found.is_none()).collect();
            let tasks =
                unmeasured.iter().map(|(cut, _)| (Work::Measure, Some(self.split(input, cut, 0)))).collect();
            self.session.run(&self.job, tasks, None, |manifest| {
                unmeasured[manifest.index].1 = Some((manifest.reach, manifest.result.is_ok()));
                ControlFlow::Continue(())
            })?;
            measured = splits::mend(measured, more);
            more = 2 * more + 1;
        }
        self.inputs[input].cuts = measured.into_iter().map(|(cut, _)| cut).collect();
        Ok(())
    }
}
