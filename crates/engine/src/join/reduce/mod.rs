//! The reduce-side join, which keeps the left's order without sorting anything.
//!
//! 1. The right side is already in partitions on disk.
//! 2. A scan of the left spills only each row's key and number, to partitions alike.
//! 3. Each pair of partitions is joined by the same build and probe as map-side (`pair`). That leaves a *run*
//!    of answers, in the order of the left's rows.
//! 4. A second scan of the left gathers each batch's answers from the fronts of the runs, and splices.

mod answers;
mod cogroup;
mod lone_key;
mod pair;
mod partition;
mod runs;
mod shares;
mod sort;
mod stream;

use keyjoin_kernel::table::{Fate, Shape};

use self::answers::{Gathered, inline_limit};
use self::pair::{Pair, PairJoin, PairResults};
pub(super) use self::partition::{Partition, Partitioner};
use self::runs::{Runs, Tag};
use super::entries::{EntryMaker, in_order};
use super::left_rows::{self, LeftRows};
use super::load::Sizes;
use super::{Census, Join, Scope, Work, check_rescan};
use crate::context::Context;
use crate::error::Result;
use crate::input::{Input, Pass, Scanned};
use crate::parallel::Turnstile;
use crate::plan::Build;

/// The shape of a spilled left row: its key, its number, and its time if the right's rows have one.
fn left_shape(right: Shape) -> Shape {
    Shape { pieces: 0, numbered: true, ..right }
}

/// Adds partitions that no left row is joined with to a census.
pub(super) fn take_census(
    partitions: Vec<Partition>,
    build: &Build,
    sizes: Sizes,
    census: &mut Census,
    context: &Context,
) -> Result<()> {
    let pairs = partitions.into_iter().map(|right| Pair { left: right.emptied(), right }).collect();
    PairJoin { build, sizes, inline: 0, judges: false, unmatched: None, context }.run(pairs, census).map(drop)
}

#[derive(Default)]
struct AnswerScratch {
    gathered: Gathered,
    rows: left_rows::Scratch,
}

impl Join<'_> {
    pub(super) fn reduce_side(
        &self,
        right_partitions: Vec<Partition>,
        scope: &Scope,
        work: Work,
    ) -> Result<()> {
        let Work { left, right, sizes, unmatched, context, .. } = work;
        let left_keys = Build {
            keys: self.plan.left_keys.clone(),
            shape: left_shape(self.plan.build.shape),
            ..Build::of_keys(&self.plan.left_keys)
        };
        let partitioner = Partitioner::new(
            right_partitions.len(),
            left_keys.shape,
            context.hasher,
            context.budget.spill_buffers,
            context,
        )?;
        let (left_partitions, first_scan, empty_keys) = self.spill(left, &left_keys, partitioner, context)?;
        let inline = inline_limit(sizes, right_partitions.len(), &context.budget);
        let pairs =
            right_partitions.into_iter().zip(left_partitions).map(|(right, left)| Pair { right, left });
        let (build, judges, census) = (&self.plan.build, self.plan.rescans_right(), &mut work.outcome.census);
        let join = PairJoin { build, sizes, inline, judges, unmatched: Some(unmatched), context };
        let PairResults { answers, fates, groups, keys } = join.run(pairs.collect(), census)?;
        if scope.checks_right() {
            self.validate_right(census, right, context)?;
        }

        let left_rows = LeftRows::new(self, context);
        let answers = Turnstile::new(Runs::new(answers));
        let rows_at_once = (2 * context.budget.step() / (inline + runs::HEADER)).max(1);
        // A batch that is gathered in several steps holds up the next, so chunks are kept below that.
        let least_growth =
            context.budget.growth_for_chunk(0.8 * rows_at_once as f64 * left.sample.row_bytes());
        let pass = Pass {
            growth: self.growth(left, sizes, keys).max(least_growth),
            ..Pass::new(context, "joining")
        };
        let second_scan =
            left.scan(pass, |AnswerScratch { gathered, rows }: &mut AnswerScratch, visit| {
                let mut rows = left_rows.begin(&visit, rows);
                let (mut turn, mut first) = (Some(answers.wait(visit.ticket)?), 0);
                while let Some(mut runs) = turn.take() {
                    let end = visit.batch.rows().min(first + rows_at_once);
                    gathered
                        .gather(&mut runs, visit.first_row + first as u64..visit.first_row + end as u64)?;
                    if end < visit.batch.rows() {
                        turn = Some(runs);
                    } else {
                        runs.pass();
                    }
                    rows.take(
                        visit.batch,
                        first,
                        &gathered.found,
                        &gathered.matches(&groups, self.plan.build.shape),
                    )?;
                    first = end;
                }
                rows.finish()
            })?;
        check_rescan(left, &first_scan, &second_scan)?;
        left_rows.finish(first_scan, empty_keys, work.outcome);
        drop((answers, groups));

        let runs = Turnstile::new(Runs::new(fates));
        self.write_unmatched_right(work, |(): &mut (), visit, fates| {
            let mut runs = runs.wait(visit.ticket)?;
            runs.take_before(visit.first_row + fates.len() as u64, |record| {
                let fate = if record.tag == Tag::SetAside { Fate::SetAside } else { Fate::Matched };
                fates[(record.row - visit.first_row) as usize] = fate;
            })?;
            runs.pass();
            Ok(())
        })
    }

    /// Spills the entries that `build` makes of an input's rows. Those without a key go too if the partitioner has
    /// a place for them. Returns the partitions, the scan's counts and the number of empty keys.
    fn spill(
        &self,
        input: &Input,
        build: &Build,
        partitioner: Partitioner,
        context: &Context,
    ) -> Result<(Vec<Partition>, Scanned, u64)> {
        let takes_keyless = partitioner.takes_keyless();
        let (partitioner, pass) = (Turnstile::new(partitioner), self.first_pass(context, "partitioning"));
        let choose = |maker: &mut EntryMaker| maker.choose(takes_keyless, |_| true);
        let (scanned, empty_keys) =
            in_order(input, build, pass, choose, &partitioner, |partitioner, made, _| {
                partitioner.add(made.padded(), made.len())
            })?;
        Ok((partitioner.into_inner().finish()?, scanned, empty_keys))
    }
}
