//! One join of two inputs, from first scan to last row.
//!
//! ```text
//!                       fits     ┌─ map_side ─────────────────────────────────────┐
//!  filter ─▶ load right ───────▶ │ build ─▶ scan left, probe ─────────────────────┼─▶ left_rows ─▶ emit
//!  (if the        │              └────────────────────────────────────────────────┘        ▲
//!  left is        │ overflows    ┌─ reduce ───────────────────────────────────────┐        │
//!  small)         └────────────▶ │ spill left keys ─▶ build and probe each        │        │
//!                                │ partition ─▶ scan left, gather its answers ────┼────────┘
//!                                └────────────────────────────────────────────────┘
//! ```
//!
//! A join that writes unmatched right rows then scans the right again (`right_rows`).

mod census;
mod emit;
mod filter;
mod left_rows;
mod load;
mod map_side;
mod reduce;
mod right_rows;
mod strategy;

use keyjoin_kernel::table::{Builder, Loaded, Region, Shape, Table};

pub(crate) use self::census::Census;
pub(crate) use self::left_rows::LeftCounts;
use self::load::Right;
pub(crate) use self::strategy::Forecast;
use crate::context::Context;
use crate::error::Result;
use crate::input::{Input, Pass, Scanned};
use crate::output::{Rejects, Sink};
use crate::plan::Plan;
use crate::{Error, Options, Strategy, parallel, words};

pub(crate) struct Join<'a> {
    pub options: &'a Options,
    pub plan: &'a Plan,
    pub sink: &'a dyn Sink,
    pub rejects: Option<&'a Rejects>,
}

/// What a join found.
#[derive(Default)]
pub(crate) struct Outcome {
    pub strategy: Strategy,
    pub reason: String,
    pub rows_out: u64,
    pub left: LeftCounts,
    pub right: Scanned,
    pub right_empty_keys: u64,
    /// Right rows that could not match were dropped unseen.
    pub filtered: bool,
    pub census: Census,
}

impl Join<'_> {
    pub fn run(&self, left: &mut Input, right: &mut Input, context: &Context) -> Result<Outcome> {
        if self.plan.rescans_right() {
            right.allow_rescans(context)?;
        }
        let mut context = context.clone();
        let forecast = Forecast::new(self.options, self.plan, left, right, &context.budget);
        let filter = forecast
            .filter_bytes
            .map(|bytes| filter::of_left_keys(self.plan, left, bytes, &context))
            .transpose()?;
        context.budget.table -= forecast.filter_bytes.unwrap_or(0);
        let loaded = self.load(right, filter.as_ref(), &forecast, &context)?;
        let mut outcome = Outcome {
            right: loaded.scanned,
            right_empty_keys: loaded.empty_keys,
            filtered: filter.is_some(),
            census: Census::new(loaded.first_key),
            ..Outcome::default()
        };
        drop(filter);
        match loaded.right {
            Right::Table(mut region, blocks) => {
                outcome.reason =
                    format!("{} fits in memory ({})", right.name(), words::size(blocks.size() as u64));
                context.budget =
                    context.budget.for_entries_of(loaded.sizes.largest, region.size() - blocks.size());
                let table = build(&mut region, &blocks, self.plan, context.budget.threads)?;
                self.map_side(&table, loaded.sizes, left, right, &mut outcome, &context)?;
            }
            Right::Partitions(partitions) => {
                outcome.strategy = Strategy::ReduceSide;
                outcome.reason = Forecast::too_large(right, &context.budget);
                left.allow_rescans(&context)?;
                context.budget = context.budget.for_entries_of(loaded.sizes.largest, context.budget.table);
                self.reduce_side(partitions, loaded.sizes, left, right, &mut outcome, &context)?;
            }
        }
        if self.options.strategy.is_some() {
            outcome.reason = forecast.reason;
        }
        Ok(outcome)
    }

    /// The first scan of an input, which is the one that sets malformed rows aside.
    fn first_pass<'p>(&'p self, context: &'p Context, purpose: &'p str) -> Pass<'p> {
        Pass { rejects: self.rejects, ..Pass::new(context, purpose) }
    }
}

fn region(bytes: usize) -> Result<Region> {
    Region::new(bytes).map_err(|error| {
        let size = words::size(bytes as u64);
        Error::Memory(format!("cannot reserve {size} of address space ({error}); give a smaller --memory"))
            .into()
    })
}

/// Builds the table of what a region has been loaded with.
fn build<'r>(region: &'r mut Region, loaded: &'r Loaded, plan: &Plan, threads: usize) -> Result<Table<'r>> {
    let shape: Shape = plan.shape();
    let mut builder = Builder::new(region, loaded, shape);
    parallel::for_each(threads_for(loaded.size(), threads), builder.jobs(), |(): &mut (), job| {
        job.run();
        Ok(())
    })?;
    Ok(builder.finish(plan.keep))
}

/// A small table is not worth starting threads for.
fn threads_for(table_bytes: usize, threads: usize) -> usize {
    threads.min(1 + (table_bytes >> 20))
}

/// Fails unless a second scan has seen what the first did.
fn check_rescan(input: &Input, first: Scanned, second: Scanned) -> Result<()> {
    if first == second {
        Ok(())
    } else {
        crate::error::bad_data(format!("{}: the input changed during the run", input.name()))
    }
}
