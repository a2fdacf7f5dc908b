//! One join on a cluster: its plan and inputs, and the totals of its tasks.

use keyjoin_engine::join::JoinStats;
use keyjoin_engine::options::Strategy;
use keyjoin_engine::plan::JoinPlan;
use keyjoin_engine::run::part_name;
use keyjoin_formats::input::OpenInput;
use keyjoin_formats::output::OutputFormat;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::read::PinnedPart;

use crate::protocol::{PartName, TaskOutput, WrittenPart};

#[derive(Clone, Copy)]
pub(super) struct ClusterJoin<'a> {
    pub plan: &'a JoinPlan<'a>,
    pub left: &'a OpenInput,
    pub right: &'a OpenInput,
    /// The format of the run's output. It is `None` if this join's rows go to a later join of a chain.
    pub format: Option<&'a OutputFormat>,
    pub context: &'a Context<'a>,
}

impl ClusterJoin<'_> {
    /// Returns a function that gives the file name of an output part from its number.
    pub fn part_names(&self, strategy: Strategy) -> impl Fn(usize) -> PartName {
        move |number| self.format.map(|format| part_name(strategy, number, format))
    }
}

/// The results of a join's tasks, added up.
#[derive(Default)]
pub(super) struct TaskTotals {
    pub stats: JoinStats,
    pub parts: Vec<WrittenPart>,
    pub unmatched: [Vec<PinnedPart>; 2],
    /// Each file of malformed rows, with the number to add to the line numbers in it.
    pub rejects: Vec<(PinnedPart, u64)>,
}

impl TaskTotals {
    /// Adds the output of a task whose split starts after `lines_before` lines of its file.
    pub fn add(&mut self, mut output: TaskOutput, lines_before: u64) -> Result<()> {
        for scanned in [&mut output.stats.left.scanned, &mut output.stats.right] {
            scanned.swallowed_rows.iter_mut().for_each(|(_, line)| *line += lines_before);
        }
        self.stats.add(output.stats);
        self.parts.extend(output.part);
        self.unmatched.iter_mut().zip(output.unmatched).for_each(|(files, file)| files.extend(file));
        self.rejects.extend(output.rejects.map(|file| (file, lines_before)));
        Ok(())
    }
}
