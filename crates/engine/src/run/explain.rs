//! `--explain`: what a run would do, in words.

use super::Run;
use super::stage::Stage;
use crate::error::Result;
use crate::input::Input;
use crate::join::{Forecast, filter_bytes};
use crate::words::{listed, quoted};
use crate::{insight, output};

impl Run<'_> {
    /// Says what the join would do.
    pub fn explain(&mut self) -> Result<String> {
        let lines = self.until_names_suffice(|run| run.stages(|stage, is_last| stage.explain(is_last)))?;
        Ok(describe(&self.left) + &lines.concat())
    }
}

impl Stage<'_> {
    /// The lines of `--explain` about this stage.
    fn explain(self, is_last: bool) -> Result<String> {
        let Self { step, plan, outlets, context, .. } = &self;
        let pair = |(left, right): &(String, String)| format!("{} = {}", quoted(left), quoted(right));
        let on = (!plan.key_names.is_empty())
            .then(|| format!(" on {}", plan.key_names.iter().map(pair).collect::<Vec<_>>().join(" and ")));
        let as_of = plan
            .time_names
            .as_ref()
            .map(|(left, right)| format!(", as of {} by {}", quoted(left), quoted(right)));
        let (options, inputs, budget) = (step.options, [self.left(), self.right], &context.budget);
        let is_filtered = filter_bytes(options, plan, inputs[0], inputs[1], budget).is_some();
        let Forecast { strategy, reason } = match options.cluster {
            Some(_) => Forecast::on_cluster(options.strategy, plan, self.right, budget),
            None => Forecast::new(options.strategy, is_filtered, plan, inputs, budget),
        };
        let (right, on, as_of) = (describe(self.right), on.unwrap_or_default(), as_of.unwrap_or_default());
        let mut lines = format!("{right}join      {}{on}{as_of}\nstrategy  {strategy}: {reason}\n", plan.how);
        lines += &format!("rows      {}\n", insight::expected_rows(plan, inputs[0], inputs[1], context)?);
        if is_last {
            let (name, format, columns) =
                (outlets.main.name(), plan.main.format.describe(), listed(&plan.main.names));
            lines += &format!("output    {name}: {format}\n          columns {columns}\n");
        } else {
            // The next stage may need a file to find its columns in.
            output::open(&outlets.main, &plan.main, context)?.finish()?.seal()?;
        }
        Ok(lines)
    }
}

/// The lines of `--explain` about an input.
fn describe(input: &Input) -> String {
    let more = if input.schema.sampled { " (in its first records)" } else { "" };
    let (side, name, columns) = (input.side.name(), input.name(), listed(&input.schema.names));
    format!("{side:<10}{name}: {}\n          columns {columns}{more}\n", input.traits.description)
}
