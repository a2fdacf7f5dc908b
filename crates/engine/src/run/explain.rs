//! `--explain`: says in words what a run would do.

use keyjoin_formats::input::OpenInput;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::words::listed;

use super::open::Run;
use crate::insight;
use crate::join::{StrategyChoice, key_filter_bytes};

/// Plans the joins without running them, and describes the inputs, the strategies and the output.
pub fn explain(run: &mut Run) -> Result<String> {
    let formats = run.formats()?;
    let plans = run.chain.plan_locally(&formats)?;
    let inputs = &run.chain.inputs;
    let mut lines = describe(&inputs[0]);
    for (plan, right) in plans.iter().zip(&inputs[1..]) {
        let left = plan.joined_left.is_none().then_some(&inputs[0]);
        let small_left = left.filter(|left| key_filter_bytes(plan, left, right, &plan.budget).is_some());
        let StrategyChoice { strategy, reason } = match run.options.cluster {
            Some(_) => StrategyChoice::on_cluster(plan, right, &plan.budget),
            None => StrategyChoice::local(plan, small_left, right, &plan.budget),
        };
        let rows = match left {
            Some(left) => insight::expected_rows(plan, left, right, &run.chain.context_for(plan))?,
            None => "not estimated, because they depend on the rows of the join before".to_owned(),
        };
        lines += &describe(right);
        lines += &format!(
            "join      {}{}\nstrategy  {strategy}: {reason}\nrows      {rows}\n",
            plan.how, plan.condition
        );
    }
    let columns = listed(&plans[plans.len() - 1].main.sink.column_names());
    let (name, format) = (run.targets.main.name(), formats.main.describe());
    Ok(format!("{lines}output    {name}: {format}\n          columns {columns}\n"))
}

fn describe(input: &OpenInput) -> String {
    let more = if input.schema.sampled { " (in its first records)" } else { "" };
    let (side, name, columns) = (input.side.name(), input.name(), listed(&input.schema.names));
    format!("{side:<10}{name}: {}\n          columns {columns}{more}\n", input.notes.description)
}
