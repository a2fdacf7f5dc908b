//! Foresees, from the inputs' sizes, how a join will run. Only the right side's real size settles it.

use keyjoin_kernel::table::table_size;

use crate::budget::Budget;
use crate::input::Input;
use crate::plan::{Build, Plan};
use crate::{Options, Strategy, words};

/// A right side smaller than this loads sooner than a filter could help.
const WORTH_FILTERING: u64 = 4 << 20;

/// The reason for a strategy that the user has chosen.
const FORCED: &str = "--strategy says so";

pub(crate) struct Forecast {
    /// The strategy to start with.
    pub strategy: Strategy,
    pub reason: String,
}

impl Forecast {
    /// How a join on this machine starts.
    pub fn new(
        forced: Option<Strategy>,
        is_filtered: bool,
        plan: &Plan,
        [left, right]: [&Input; 2],
        budget: &Budget,
    ) -> Self {
        let (name, room) = (right.name(), words::size(budget.table as u64));
        let (strategy, reason) = match (forced, estimated_table(&plan.build, right)) {
            (Some(strategy), _) => (strategy, FORCED.to_owned()),
            _ if is_filtered => (
                Strategy::MapSide,
                format!("{} is small, so only rows of {name} with its keys are held", left.name()),
            ),
            _ if is_hopeless(&plan.build, right, budget) => (Strategy::ReduceSide, too_large(right, budget)),
            (None, Some(bytes)) => {
                let size = words::size(bytes as u64);
                (
                    Strategy::MapSide,
                    format!("{name} should take about {size}; past {room} the join goes on reduce-side"),
                )
            }
            (None, None) => (
                Strategy::MapSide,
                format!("the size of {name} is not known; past {room} the join goes on reduce-side"),
            ),
        };
        Self { strategy, reason }
    }

    /// The same on a cluster, where each task reads all of a map-side join's right input and none can switch.
    pub fn on_cluster(forced: Option<Strategy>, plan: &Plan, right: &Input, budget: &Budget) -> Self {
        let (name, table) = (right.name(), estimated_table(&plan.build, right).unwrap_or(0));
        let (strategy, reason) = match forced {
            Some(strategy) => (strategy, FORCED.to_owned()),
            None if table > budget.table => (Strategy::ReduceSide, too_large(right, budget)),
            None if right.text_bytes() > Some(4 * budget.table as u64) => {
                (Strategy::ReduceSide, format!("{name} is too large for every task to read"))
            }
            None => (
                Strategy::MapSide,
                format!("{name} should take about {} in each task", words::size(table as u64)),
            ),
        };
        Self { strategy, reason }
    }
}

/// About how large an input's table would be; none for a pipe.
pub(crate) fn estimated_table(build: &Build, input: &Input) -> Option<usize> {
    let (bytes, rows) = (input.text_bytes()? as f64, input.estimated_rows()? as usize);
    Some(table_size((bytes * build.share) as usize + rows * build.shape.header(), rows, build.shape))
}

/// Whether an input is so far from fitting that it is not worth trying.
pub(super) fn is_hopeless(build: &Build, input: &Input, budget: &Budget) -> bool {
    estimated_table(build, input).is_some_and(|bytes| bytes / 2 > budget.table)
}

pub(crate) fn too_large(input: &Input, budget: &Budget) -> String {
    let (room, memory) = (words::size(budget.table as u64), words::size(budget.memory as u64));
    format!("{} needs more than the {room} that a limit of {memory} leaves for it", input.name())
}

/// The size of the filter of left keys, if one pays.
pub(crate) fn filter_bytes(
    options: &Options,
    plan: &Plan,
    left: &Input,
    right: &Input,
    budget: &Budget,
) -> Option<usize> {
    // These need to know of keys that repeat among rows that match nothing.
    let needs_every_key = options.report.is_some()
        || options.validate.is_some()
        || (plan.build.keep.sets_aside() && plan.rescans_right());
    let left_bytes = left.stored_bytes().and(left.text_bytes())?;
    // An entry has a cell for every column, also for each member that its JSON record lacks. If the records share
    // few names, the entries are far larger than the text.
    let cell_bytes: u64 = plan.build.pieces.iter().map(|piece| piece.overhead() as u64).sum();
    let entry_bytes = right.estimated_rows().filter(|_| right.is_json()).map(|rows| rows * cell_bytes);
    let right_bytes = right.text_bytes().max(entry_bytes).unwrap_or(8 * WORTH_FILTERING);
    let is_lopsided = right_bytes >= 8 * left_bytes
        && (right_bytes > WORTH_FILTERING || options.strain.table_bytes.is_some());
    let wanted = 2 * left.estimated_rows()? as usize;
    (is_lopsided && !needs_every_key && wanted <= budget.table / 4)
        .then(|| wanted.max(64 << 10).min(budget.table / 4))
}
