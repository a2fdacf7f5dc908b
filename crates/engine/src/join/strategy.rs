//! Chooses, from the inputs' sizes, the strategy that a join starts with. On one machine, a join that starts
//! map-side still switches to reduce-side if its table overflows.

use keyjoin_formats::input::OpenInput;
use keyjoin_kernel::table::table_size;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::words;

use crate::options::Strategy;
use crate::plan::{EntryPlan, JoinPlan};

/// A strategy, with the reason for it.
pub struct StrategyChoice {
    /// The strategy to start with.
    pub strategy: Strategy,
    /// The reason, in words.
    pub reason: String,
}

impl StrategyChoice {
    fn forced(plan: &JoinPlan) -> Option<Self> {
        Some(Self { strategy: plan.spec.options.strategy?, reason: "--strategy says so".to_owned() })
    }

    /// The choice for a join on this machine. `small_left` is the left input, if its keys filter the right.
    pub fn local(
        plan: &JoinPlan,
        small_left: Option<&OpenInput>,
        right: &OpenInput,
        budget: &Budget,
    ) -> Self {
        let (name, room) = (right.name(), words::size(budget.table as u64));
        let map_side = |reason| Self { strategy: Strategy::MapSide, reason };
        if let Some(forced) = Self::forced(plan) {
            forced
        } else if let Some(left) = small_left {
            map_side(format!("{} is small, so only rows of {name} with its keys are held", left.name()))
        } else if Self::worth_trying(&plan.build, right, budget) == Strategy::ReduceSide {
            Self { strategy: Strategy::ReduceSide, reason: too_large(right, budget) }
        } else if let Some(bytes) = estimated_table(&plan.build, right) {
            let size = words::size(bytes as u64);
            map_side(format!("{name} should take about {size}; past {room} the join goes on reduce-side"))
        } else {
            map_side(format!("the size of {name} is not known; past {room} the join goes on reduce-side"))
        }
    }

    /// The choice for a join on a cluster, where every task of a map-side join reads the whole right input.
    pub fn on_cluster(plan: &JoinPlan, right: &OpenInput, budget: &Budget) -> Self {
        let (name, table) = (right.name(), estimated_table(&plan.build, right).unwrap_or(0));
        let reduce_side = |reason| Self { strategy: Strategy::ReduceSide, reason };
        if let Some(forced) = Self::forced(plan) {
            forced
        } else if table > budget.table {
            reduce_side(too_large(right, budget))
        } else if right.text_bytes() > Some(4 * budget.table as u64) {
            reduce_side(format!("{name} is too large for every task to read"))
        } else {
            let reason = format!("{name} should take about {} in each task", words::size(table as u64));
            Self { strategy: Strategy::MapSide, reason }
        }
    }

    /// Map-side, unless the input's table is expected to be more than twice as large as there is room for.
    pub(super) fn worth_trying(entries: &EntryPlan, input: &OpenInput, budget: &Budget) -> Strategy {
        let is_hopeless = estimated_table(entries, input).is_some_and(|bytes| bytes / 2 > budget.table);
        if is_hopeless { Strategy::ReduceSide } else { Strategy::MapSide }
    }
}

/// About how large an input's table would be. Returns `None` for a pipe, whose size is not known.
pub(super) fn estimated_table(entries: &EntryPlan, input: &OpenInput) -> Option<usize> {
    let (bytes, rows) = (input.text_bytes()? as f64, input.estimated_rows()? as usize);
    let entry_bytes = (bytes * entries.size_ratio) as usize + rows * entries.shape().header();
    Some(table_size(entry_bytes, rows, entries.matcher.index_bytes_per_row()))
}

/// The reason for a reduce-side join of a right input that does not fit.
pub fn too_large(input: &OpenInput, budget: &Budget) -> String {
    let (room, memory) = (words::size(budget.table as u64), words::size(budget.memory as u64));
    format!("{} needs more than the {room} that a limit of {memory} leaves for it", input.name())
}
