//! A run on this machine. The joins of a chain run at once, each on the rows that the one before hands on.

use std::sync::atomic::Ordering::Relaxed;

use keyjoin_storage::relay;
use keyjoin_storage::write::commit_all;

use super::stage::{Left, Outlets, Stage};
use super::{Run, SideFiles, part_name};
use crate::context::Context;
use crate::error::{Result, Stop};
use crate::side::Side;
use crate::{Error, Report, Strategy};

impl Run<'_> {
    /// Makes the join on this machine.
    pub fn locally(mut self) -> Result<Report> {
        self.until_names_suffice(Self::attempt)
    }

    /// Repeats `attempt`, after learning all of a side's names, for as long as it finds its sample too small.
    pub(super) fn until_names_suffice<T>(&mut self, attempt: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        // Stages that run at once cannot start over, nor may a caller's logic see a row twice.
        let runs_once = self.rights.len() > 1 || self.steps[0].custom.is_some();
        for input in [&mut self.left]
            .into_iter()
            .chain(&mut self.rights)
            .filter(|input| runs_once && input.schema.sampled)
        {
            input.survey(&mut self.context)?;
        }
        loop {
            match attempt(self) {
                Err(Stop::NamesNeeded(Side::Left)) => self.left.survey(&mut self.context)?,
                Err(Stop::NamesNeeded(Side::Right)) => {
                    let mut sampled = self.rights.iter_mut().filter(|right| right.schema.sampled);
                    sampled.try_for_each(|right| right.survey(&mut self.context))?;
                }
                done => return done,
            }
        }
    }

    /// Plans each stage and has `act` on it, the last on this thread and each other on a thread of its own.
    pub(super) fn stages<T: Send>(
        &mut self,
        act: impl Fn(Stage, bool) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (format, between) = self.formats()?;
        let Self { context, steps, left, rights, targets, .. } = self;
        // The first stage's progress stands for all.
        let (unwatched, act) = (context.progress.unwatched(), &act);
        std::thread::scope(|scope| {
            let mut earlier = Vec::new();
            let (mut left, rights, mut context): (Left, _, _) =
                (Box::new(left), rights.iter_mut(), context.clone());
            let start_all = || {
                let for_later = Context { progress: &unwatched, ..context.clone() };
                let mut stages = steps.iter().zip(rights).zip(&targets.unmatched);
                let ((last_step, last_right), last_unmatched) =
                    stages.next_back().expect("there is a right input");
                for ((step, right), unmatched) in stages {
                    let (main, listing) = relay(&format!("the join with {}", right.name()));
                    let stage = Stage::plan(
                        step,
                        left,
                        right,
                        Outlets { main, format: between.clone(), unmatched },
                        context,
                    )?;
                    let handover = stage.handover();
                    earlier.push(scope.spawn(move || act(stage, false)));
                    context = for_later.clone();
                    left = Box::new(handover.into_input(listing, &mut context)?);
                }
                let outlets =
                    Outlets { main: targets.main.clone(), format: format.clone(), unmatched: last_unmatched };
                act(Stage::plan(last_step, left, last_right, outlets, context)?, true)
            };
            let last = start_all();
            let joined = earlier
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            blame_first(joined.chain([last]).collect())
        })
    }

    fn attempt(&mut self) -> Result<Report> {
        let (rejects_target, can_start_over) = (self.targets.rejects.clone(), self.targets.can_start_over());
        let (format, side_files) = (self.formats()?.0, SideFiles::create(&self.targets)?);
        // S3 needs a part's name before its upload starts, by when the strategy is settled.
        let reduced = self.context.reduced.clone();
        reduced.store(false, Relaxed);
        let name = move |number| {
            part_name(
                if reduced.load(Relaxed) { Strategy::ReduceSide } else { Strategy::MapSide },
                number,
                &format,
            )
        };
        self.targets.main.name_parts(name);
        let stages = self.stages(|stage, _| {
            stage.settle_names(can_start_over, rejects_target.as_ref())?;
            stage.run(side_files.rejects.as_ref())
        })?;

        let (report, outputs) = self.conclude(stages, side_files, |report| report)?;
        commit_all(outputs)?;
        Ok(report)
    }
}

/// A stage that stops closes the one before it, which is then not the one to blame, and fails the one after.
fn blame_first<T>(mut results: Vec<Result<T>>) -> Result<Vec<T>> {
    match results.iter().position(|result| !matches!(result, Ok(_) | Err(Stop::Failed(Error::OutputClosed))))
    {
        Some(cause) => results.swap_remove(cause).map(|_| Vec::new()),
        None => results.into_iter().collect(),
    }
}
