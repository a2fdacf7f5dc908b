//! The joins of a run with their open inputs, from which plans are made.

use keyjoin_formats::input::OpenInput;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;

use crate::custom::Custom;
use crate::plan::{JoinPlan, JoinSpec, MissingFact, OutputFormats, Planner};

/// One join, or a chain of several, whose inputs are open.
pub struct JoinChain<'a> {
    /// The joins, in order.
    pub specs: Vec<JoinSpec<'a>>,
    /// The left input, and then the right input of each join.
    pub inputs: Vec<OpenInput>,
    /// The user's own logic, if that writes the rows.
    pub custom: Option<Custom<'a>>,
    /// What all the joins share.
    pub context: Context<'a>,
}

/// The result of planning.
pub enum Planned<'a> {
    /// There is a plan for each join, and the inputs are ready for their scans.
    Ready(Vec<JoinPlan<'a>>),
    /// All the member names of the JSON input with this index must be learnt first.
    NeedsNames(usize),
}

impl<'a> JoinChain<'a> {
    /// Plans the joins. Learning all the names of an input takes a whole pass over it, which a cluster does in its
    /// own way, so that is left to the caller.
    pub fn plan(&mut self, formats: &OutputFormats) -> Result<Planned<'a>> {
        // A name that turns up late makes a join start over. A chain cannot, and the user's logic must not see a
        // row twice.
        let runs_once = self.specs.len() > 1 || self.custom.is_some();
        if let Some(input) = self.inputs.iter().position(|input| runs_once && input.schema.sampled) {
            return Ok(Planned::NeedsNames(input));
        }
        let plans = loop {
            let Self { specs, inputs, custom, context } = &*self;
            let (hasher, budget) = (context.hasher, &context.budget);
            match (Planner { specs, inputs, formats, custom: *custom, hasher, budget }).plan() {
                Ok(Ok(plans)) => break plans,
                Ok(Err(MissingFact::AllNames(input))) => return Ok(Planned::NeedsNames(input)),
                Ok(Err(MissingFact::HasPath(input, path))) => {
                    self.inputs[input].search_for_path(path, &self.context)?
                }
                // A column may be missing only because corrupt compression has garbled the header.
                Err(error) => {
                    return inputs.iter().try_for_each(|input| input.check_intact(context)).and(Err(error));
                }
            }
        };
        let scans =
            plans.iter().take(1).map(|plan| &plan.scans[0]).chain(plans.iter().map(|plan| &plan.scans[1]));
        for (input, scan) in self.inputs.iter_mut().zip(scans) {
            input.prepare_scans(scan, &self.context)?;
        }
        Ok(Planned::Ready(plans))
    }

    /// Plans the joins, and reads on this machine whatever that needs.
    pub fn plan_locally(&mut self, formats: &OutputFormats) -> Result<Vec<JoinPlan<'a>>> {
        loop {
            match self.plan(formats)? {
                Planned::Ready(plans) => return Ok(plans),
                Planned::NeedsNames(input) => self.inputs[input].survey(&mut self.context)?,
            }
        }
    }

    /// The context of one join, which has that join's own budget.
    pub fn context_for(&self, plan: &JoinPlan) -> Context<'a> {
        Context { budget: plan.budget.clone(), ..self.context.clone() }
    }
}
