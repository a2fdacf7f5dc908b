//! One join on a cluster: what its rounds are given, and what they leave.

use keyjoin_engine::join::JoinStats;
use keyjoin_engine::options::Strategy;
use keyjoin_engine::plan::JoinPlan;
use keyjoin_engine::run::part_name;
use keyjoin_formats::input::OpenInput;
use keyjoin_formats::output::OutputFormat;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::read::PinnedPart;

use crate::protocol::{Done, PartName, Written};

#[derive(Clone, Copy)]
pub(super) struct ClusterJoin<'a> {
    pub plan: &'a JoinPlan<'a>,
    pub left: &'a OpenInput,
    pub right: &'a OpenInput,
    /// The format of the run's output, if this join writes that.
    pub format: Option<&'a OutputFormat>,
    pub context: &'a Context<'a>,
}

impl ClusterJoin<'_> {
    /// Returns a function that names the part with some number.
    pub fn part_names(&self, strategy: Strategy) -> impl Fn(usize) -> PartName {
        move |number| self.format.map(|format| part_name(strategy, number, format))
    }
}

/// The results of a join's tasks, added up.
#[derive(Default)]
pub(super) struct TaskTotals {
    pub stats: JoinStats,
    pub parts: Vec<Written>,
    pub unmatched: [Vec<PinnedPart>; 2],
    /// Each file of malformed rows, with the number to add to the line numbers in it.
    pub rejects: Vec<(PinnedPart, u64)>,
}

impl TaskTotals {
    /// Adds a task whose split comes after `lines_before` lines of its file.
    pub fn add(&mut self, mut done: Done, lines_before: u64) -> Result<()> {
        for scanned in [&mut done.stats.left.scanned, &mut done.stats.right] {
            scanned.swallowed_rows.iter_mut().for_each(|(_, line)| *line += lines_before);
        }
        self.stats.add(done.stats);
        self.parts.extend(done.part);
        self.unmatched.iter_mut().zip(done.unmatched).for_each(|(files, file)| files.extend(file));
        self.rejects.extend(done.rejects.map(|file| (file, lines_before)));
        Ok(())
    }
}
