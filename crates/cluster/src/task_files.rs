//! The files that one process writes for a join. They stay hidden unless the coordinator commits them.

use keyjoin_engine::join::{JoinOutputs, JoinStats};
use keyjoin_engine::plan::JoinPlan;
use keyjoin_formats::output::Sink;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::write::Workspace;

use super::protocol::{PartName, TaskOutput, WrittenPart};
use super::side_files::{TaskRejects, UnmatchedRowsFile};

pub(super) struct TaskFiles {
    main: Box<dyn Sink>,
    /// Whether `main` is a part of the run's output. If not, it is input for the next join of a chain.
    is_final: bool,
    unmatched: [Option<UnmatchedRowsFile>; 2],
    pub rejects: TaskRejects,
}

impl TaskFiles {
    pub fn create(
        plan: &JoinPlan,
        part: &PartName,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Self> {
        let target = match part {
            Some(name) => workspace.part(&context.stores, name)?,
            None => workspace.scratch(&context.stores, "rows")?,
        };
        let side_file =
            |is_wanted: bool| is_wanted.then(|| UnmatchedRowsFile::create(workspace, context)).transpose();
        Ok(Self {
            main: plan.main.sink.open(&target, context)?,
            is_final: part.is_some(),
            unmatched: [
                side_file(plan.unmatched_left.is_some())?,
                side_file(plan.unmatched_right.is_some())?,
            ],
            rejects: TaskRejects::create(workspace, context)?,
        })
    }

    pub fn outputs(&self) -> JoinOutputs<'_> {
        let [unmatched_left, unmatched_right] =
            self.unmatched.each_ref().map(|rows| rows.as_ref().map(|rows| rows as &dyn Sink));
        JoinOutputs { main: &*self.main, unmatched_left, unmatched_right, rejects: self.rejects.get() }
    }

    /// Finishes the files, and lists them for the coordinator with the join's statistics.
    pub fn finish(self, stats: JoinStats) -> Result<TaskOutput> {
        let main = self.main.finish()?;
        let part = if self.is_final {
            WrittenPart::Final(main.hand_over()?)
        } else {
            WrittenPart::ForNextJoin(main.keep()?)
        };
        let [left, right] = self.unmatched.map(|rows| rows.map_or(Ok(None), UnmatchedRowsFile::keep));
        let rejects = self.rejects.keep(&stats)?;
        Ok(TaskOutput {
            stats,
            part: Some(part),
            unmatched: [left?, right?],
            rejects,
            ..TaskOutput::default()
        })
    }
}
