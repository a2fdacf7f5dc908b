//! What every step of one join is given.

use keyjoin_formats::input::{OpenInput, ScanPass};
use keyjoin_formats::output::Sink;
use keyjoin_formats::rejects::Rejects;
use keyjoin_runtime::context::Context;

use crate::plan::JoinPlan;

/// Where a join writes.
#[derive(Clone, Copy)]
pub struct JoinOutputs<'a> {
    /// The joined rows.
    pub main: &'a dyn Sink,
    /// The left rows that matched nothing.
    pub unmatched_left: Option<&'a dyn Sink>,
    /// The right rows that matched nothing.
    pub unmatched_right: Option<&'a dyn Sink>,
    /// The malformed rows.
    pub rejects: Option<&'a Rejects>,
}

/// A join that is under way.
#[derive(Clone, Copy)]
pub struct RunningJoin<'a> {
    /// Its plan.
    pub plan: &'a JoinPlan<'a>,
    /// The probe side.
    pub left: &'a OpenInput,
    /// The build side.
    pub right: &'a OpenInput,
    /// Where it writes.
    pub outputs: JoinOutputs<'a>,
    /// Its memory, temporary space and progress.
    pub context: &'a Context<'a>,
}

impl<'a> RunningJoin<'a> {
    /// The first scan of an input. Only that one writes malformed rows to the rejects file, so none is there twice.
    pub(super) fn first_pass(&self, purpose: &'a str) -> ScanPass<'a> {
        ScanPass { rejects: self.outputs.rejects, ..ScanPass::new(self.context, purpose) }
    }
}
