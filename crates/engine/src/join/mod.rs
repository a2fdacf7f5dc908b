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
mod entries;
mod filter;
mod left_rows;
mod load;
mod map_side;
mod mapper;
mod outcome;
mod reduce;
mod right_rows;
mod sample;
mod strategy;
mod table;
pub(crate) mod validate;

use std::sync::atomic::Ordering::Relaxed;

use keyjoin_kernel::table::Table;

pub(crate) use self::census::Census;
pub(crate) use self::entries::{EntryMaker, in_order};
pub(crate) use self::filter::of_left_keys as left_filter;
use self::load::{Loading, Stored};
use self::outcome::{LEFT_SAMPLE, RIGHT_SAMPLE};
pub(crate) use self::outcome::{LeftCounts, Outcome};
pub(crate) use self::sample::KeySample;
use self::sample::Sampler;
pub(crate) use self::strategy::{Forecast, estimated_table, filter_bytes, too_large};
use crate::context::Context;
use crate::custom::{Custom, Logic};
use crate::error::{Result, bad_data};
use crate::input::{Input, Pass, Scanned};
use crate::plan::{Plan, Step};
use crate::rejects::Rejects;
use crate::sink::Sink;
use crate::{Strategy, Validate, words};

/// Texts that often stand for null, and so should seldom match.
pub(crate) const NULL_LIKE: [&str; 2] = ["\\N", "NULL"];

pub(crate) struct Join<'a> {
    pub step: &'a Step<'a>,
    pub plan: &'a Plan,
    pub sink: &'a dyn Sink,
    pub unmatched_left: Option<&'a dyn Sink>,
    pub unmatched_right: Option<&'a dyn Sink>,
    pub rejects: Option<&'a Rejects>,
}

/// How much of a join one process makes.
pub(crate) enum Scope<'a> {
    Whole,
    /// Some of the keys, with all their rows. Whoever adds the shares up makes the checks.
    Keys,
    /// Some left rows against the whole right side. The table's marks are left here for the owner of the right.
    LeftRows(&'a mut Vec<u8>),
    /// The right side alone, whose table this has others probe.
    RightRows(&'a mut dyn FnMut(&Table) -> Result<()>),
}

impl Scope<'_> {
    fn checks_right(&self) -> bool {
        matches!(self, Self::Whole | Self::RightRows(_))
    }
}

/// What a strategy is given beside the right's rows, and adds to.
struct Work<'a> {
    left: &'a Input,
    right: &'a Input,
    sizes: load::Sizes,
    unmatched: &'a Sampler,
    context: &'a Context<'a>,
    outcome: &'a mut Outcome,
}

impl Join<'_> {
    pub fn run(
        &self,
        left: &mut Input,
        right: &mut Input,
        scope: Scope,
        context: &Context,
    ) -> Result<Outcome> {
        let (options, plan, is_whole) = (self.step.options, self.plan, matches!(scope, Scope::Whole));
        if let (Some(Custom { logic: Logic::Reduce(reducer), .. }), Some(custom)) =
            (self.step.custom, &plan.custom)
        {
            context.reduced.store(true, Relaxed);
            return self.cogroup(reducer, custom, [left, right], context);
        }
        if plan.rescans_right() || self.right_rule().is_some() {
            right.allow_rescans(context)?;
        }
        if let Some(rule) = options.validate.filter(|rule| is_whole && rule.covers_left()) {
            left.allow_rescans(context)?;
            validate::check_unique(left, &plan.left_keys, rule, context)?;
        }
        let (mut context, unmatched) = (context.clone(), Sampler::new(LEFT_SAMPLE));
        let (stored, sizes, mut outcome) = self.load_right([left, right], &scope, &mut context)?;
        let room = match &stored {
            Stored::Table(region, blocks) => region.size() - blocks.size(),
            Stored::Partitions(_) => {
                context.reduced.store(true, Relaxed);
                left.allow_rescans(&context)?;
                context.budget.table
            }
        };
        context.budget = context.budget.for_entries_of(sizes.largest, room);
        let work =
            Work { left, right, sizes, unmatched: &unmatched, context: &context, outcome: &mut outcome };
        match stored {
            Stored::Table(mut region, blocks) => self.map_side(
                &table::build(&mut region, &blocks, &plan.build, context.budget.threads, &context.budget)?,
                scope,
                work,
            )?,
            Stored::Partitions(partitions) => self.reduce_side(partitions, &scope, work)?,
        }
        Ok(Outcome { unmatched_keys: unmatched.finish(), ..outcome })
    }

    /// Loads the right side, which settles the strategy. The outcome has all that is known so far.
    fn load_right(
        &self,
        [left, right]: [&Input; 2],
        scope: &Scope,
        context: &mut Context,
    ) -> Result<(Stored, load::Sizes, Outcome)> {
        let (options, plan, is_whole) = (self.step.options, self.plan, matches!(scope, Scope::Whole));
        let forced = match scope {
            Scope::Whole => options.strategy,
            Scope::Keys => None,
            Scope::LeftRows(_) | Scope::RightRows(_) => Some(Strategy::MapSide),
        };
        let filter_bytes = filter_bytes(options, plan, left, right, &context.budget).filter(|_| is_whole);
        let forecast = Forecast::new(forced, filter_bytes.is_some(), plan, [left, right], &context.budget);
        let filter =
            filter_bytes.map(|bytes| filter::of_left_keys(plan, left, bytes, context)).transpose()?;
        context.budget.table -= filter_bytes.unwrap_or(0);
        let right_keys = Sampler::new(RIGHT_SAMPLE);
        let loading = Loading {
            build: &plan.build,
            pass: Pass {
                rejects: self.rejects.filter(|_| scope.checks_right()),
                ..Pass::new(context, "loading")
            },
            strategy: forecast.strategy,
            forced: forced.is_some(),
            filter: filter.as_ref(),
            sampler: Some(&right_keys),
        };
        let loaded = loading.run(right)?;
        self.step.check_tolerance(plan.time_kind())?;
        let first_key = loaded.first_key.or_else(|| right.traits.first_key.clone());
        let (strategy, reason) = match &loaded.stored {
            Stored::Table(_, blocks) => {
                let held = if filter.is_some() { "the rows that can match take" } else { "it takes" };
                (
                    Strategy::MapSide,
                    format!("{} fits in memory: {held} {}", right.name(), words::size(blocks.size() as u64)),
                )
            }
            Stored::Partitions(_) => (Strategy::ReduceSide, too_large(right, &context.budget)),
        };
        let outcome = Outcome {
            strategy,
            reason: if options.strategy.is_some() { forecast.reason } else { reason },
            right: loaded.scanned,
            right_empty_keys: loaded.empty_keys,
            filtered: filter.is_some(),
            census: Census::of_join(self.step, plan, first_key.clone()),
            right_first_key: first_key,
            right_keys: right_keys.finish(),
            ..Outcome::default()
        };
        Ok((loaded.stored, loaded.sizes, outcome))
    }

    /// The first scan of an input, which is the one that sets malformed rows aside.
    fn first_pass<'p>(&'p self, context: &'p Context, purpose: &'p str) -> Pass<'p> {
        Pass { rejects: self.rejects, ..Pass::new(context, purpose) }
    }

    /// The rule under which the right's keys must not repeat.
    fn right_rule(&self) -> Option<Validate> {
        self.step.options.validate.filter(|rule| rule.covers_right())
    }

    /// Fails if the right's keys repeat and must not.
    fn validate_right(&self, census: &Census, right: &Input, context: &Context) -> Result<()> {
        self.right_rule().map_or(Ok(()), |rule| {
            validate::check_census(census, right, &self.plan.build.keys, rule, context)
        })
    }
}

/// Fails unless a second scan has seen what the first did.
fn check_rescan(input: &Input, first: &Scanned, second: &Scanned) -> Result<()> {
    if first == second {
        Ok(())
    } else {
        bad_data(format!("{}: the input changed during the run", input.name()))
    }
}
