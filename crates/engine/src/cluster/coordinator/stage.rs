//! One join on a cluster: tries it until all its guesses hold, and gathers what its tasks have left.

use std::collections::HashSet;

use keyjoin_kernel::Problem;
use keyjoin_storage::read::PinnedPart;
use keyjoin_storage::write::{Output, Target};

use super::hot_keys;
use super::rounds::{Rounds, Splittable, Tasks};
use super::session::Session;
use crate::cluster::protocol::{Deal, Done, Job, PartName, Recipe, Work, Written};
use crate::cluster::side_files;
use crate::context::Context;
use crate::error::{Result, Stop, bad_data};
use crate::input::{Input, add_names};
use crate::insight::Joined;
use crate::join::{self, Forecast, Outcome};
use crate::plan::{OutputFormat, Plan, Step};
use crate::problem::describe;
use crate::rejects::Rejects;
use crate::run::{Finished, Handover, formats, part_name};
use crate::side::Side;
use crate::{Error, Options, Strategy, output};

pub(super) struct Stage<'a> {
    pub index: usize,
    pub step: &'a Step<'a>,
    pub inputs: [&'a mut Input; 2],
    pub format: OutputFormat,
    pub is_last: bool,
    pub unmatched: &'a [Option<Target>; 2],
    pub rejects: Option<&'a Rejects>,
    pub remote_bytes: u64,
    pub context: Context<'a>,
}

/// The results of a join's tasks, added up.
#[derive(Default)]
pub(super) struct Sum {
    pub outcome: Outcome,
    pub parts: Vec<Written>,
    pub unmatched: [Vec<PinnedPart>; 2],
    /// Each with the number to add to its lines.
    pub rejects: Vec<(PinnedPart, u64)>,
}

impl Sum {
    pub fn add(&mut self, mut done: Done, lines_before: u64) {
        for scanned in [&mut done.outcome.left.scanned, &mut done.outcome.right] {
            scanned.swallowed_rows.iter_mut().for_each(|(_, line)| *line += lines_before);
        }
        self.outcome.add(done.outcome);
        self.parts.extend(done.part);
        self.unmatched.iter_mut().zip(done.unmatched).for_each(|(files, file)| files.extend(file));
        self.rejects.extend(done.rejects.map(|file| (file, lines_before)));
    }
}

impl Stage<'_> {
    /// Returns what the run reports, the parts written, and what a next join must know of those.
    pub fn run(
        mut self,
        session: &mut Session,
        from_earlier: Option<Handover>,
    ) -> Result<(Finished, Vec<Written>, Handover)> {
        self.inputs.iter_mut().try_for_each(|input| input.allow_rescans(&self.context))?;
        let mut formats = formats(self.step, self.format.clone(), self.unmatched, self.inputs())?;
        [&mut formats.unmatched_left, &mut formats.unmatched_right]
            .into_iter()
            .flatten()
            .for_each(|format| format.self_contained = true);
        let job = Job {
            options: Options { temp_dir: None, ..self.step.options.clone() },
            step: self.index,
            seed: self.context.seed,
            stores: self.context.stores.options_for_tasks(),
            remote_bytes: self.remote_bytes,
            workspace: session.workspace.clone(),
            formats,
            inputs: [Recipe { handover: from_earlier, ..Recipe::default() }, Recipe::default()],
            time_kind: None,
            right_first_key: None,
            deal: Deal::default(),
        };
        let mut rounds = Rounds { session, job, sources: self.inputs().map(Splittable::of) };
        let (mut strategy, mut nameless) = (self.step.options.strategy.unwrap_or_default(), None);
        loop {
            // The next join is planned by this one's names, so those must be complete.
            let is_chain = self.step.options.rights.len() > 1;
            let needs_names = |&side: &Side| {
                self.inputs[side as usize].schema.sampled && (is_chain || nameless == Some(side))
            };
            let attempt = match Side::BOTH.into_iter().find(needs_names) {
                Some(side) => self.survey(&mut rounds, side).and(Err(Stop::StartOver)),
                None => self.attempt(&mut rounds, strategy),
            };
            match attempt {
                Err(Stop::StartOver) => {}
                Err(Stop::NamesNeeded(side)) => nameless = Some(side),
                Err(Stop::Failed(Error::Memory(_)))
                    if strategy == Strategy::MapSide && self.step.options.strategy.is_none() =>
                {
                    strategy = Strategy::ReduceSide;
                }
                done => return done,
            }
        }
    }

    pub fn inputs(&self) -> [&Input; 2] {
        self.inputs.each_ref().map(|input| &**input)
    }

    fn survey(&mut self, rounds: &mut Rounds, side: Side) -> Result<()> {
        self.inputs().into_iter().try_for_each(|input| rounds.prepare(input))?;
        let input = &mut *self.inputs[side as usize];
        let (mut seen, mut names) = (HashSet::new(), Vec::new());
        let phase = format!("learning the names in {}", input.name());
        rounds.run(Tasks::new(phase, &[side], &|_| Work::Survey), &self.context, |done, _| {
            if add_names(done.names.into_iter(), &mut seen, &mut names) {
                return Ok(());
            }
            bad_data(format!("{}: {}", input.name(), describe(&Problem::TooManyColumns, "UTF-8")))
        })?;
        input.learn(names, &mut self.context)
    }

    fn attempt(
        &mut self,
        rounds: &mut Rounds,
        strategy: Strategy,
    ) -> Result<(Finished, Vec<Written>, Handover)> {
        rounds.job.formats.main.self_contained = strategy == Strategy::ReduceSide;
        let (mut context, [left, right]) = (self.context.clone(), &mut self.inputs);
        let plan = Plan::new(self.step, rounds.job.formats.clone(), left, right, &mut context)?;
        plan.expect_times(rounds.job.time_kind);
        self.inputs().into_iter().try_for_each(|input| rounds.prepare(input))?;
        let [left, right] = self.inputs();
        let forced = self.step.options.strategy;
        if strategy == Strategy::MapSide
            && Forecast::on_cluster(forced, &plan, right, &context.budget).strategy != strategy
        {
            return Err(Error::Memory(join::too_large(right, &context.budget)).into());
        }
        // A map-side join's right keys are checked in the coordinator's table.
        let rule = self.step.options.validate;
        let is_checked = [
            rule.filter(|rule| rule.covers_left()),
            rule.filter(|rule| rule.covers_right() && strategy == Strategy::ReduceSide),
        ];
        for (side, rule) in Side::BOTH.into_iter().zip(is_checked) {
            rule.map_or(Ok(()), |rule| self.check_keys(rounds, &plan, side, rule))?;
        }
        let first_key = |input: &Input, keys| {
            let keys =
                input.traits.may_have_header.then(|| hot_keys::glance(input, keys, &input.portion, &context));
            Ok::<_, Stop>(keys.transpose()?.and_then(|keys| keys.into_iter().next()))
        };
        let left_first_key = first_key(left, &plan.left_keys)?;
        let mut sum = match strategy {
            Strategy::MapSide => self.map_side(rounds, &plan, &context)?,
            Strategy::ReduceSide => {
                rounds.job.right_first_key = first_key(right, &plan.build.keys)?;
                self.reduce_side(rounds, &plan, &context)?
            }
        };
        // This matters only where one row is unmatched, and then the sample has its key.
        let is_unmatched = |key: Vec<u8>| {
            key.is_empty() || sum.outcome.unmatched_keys.keys().any(|unmatched| *unmatched == key)
        };
        sum.outcome.left.first_row_matched = !left_first_key.is_some_and(is_unmatched);
        let (outputs, [left, right]) = (self.gather_side_files(&sum, &plan, &context)?, self.inputs());
        let finished =
            Finished::new(Joined { plan: &plan, left, right, outcome: &sum.outcome }, outputs, self.rejects)?;
        Ok((finished, sum.parts, Handover::new(&plan, left, right)))
    }

    pub fn part_names(&self, strategy: Strategy) -> impl Fn(usize) -> PartName + use<> {
        let format = self.is_last.then(|| self.format.clone());
        move |number| format.as_ref().map(|format| part_name(strategy, number, format))
    }

    /// A side file is one file, so the coordinator writes it from what the tasks have left.
    fn gather_side_files(&self, sum: &Sum, plan: &Plan, context: &Context) -> Result<Vec<Output>> {
        context.progress.begin("gathering the side files".to_owned(), None);
        for (rejects, (file, lines_before)) in self.rejects.into_iter().cycle().zip(&sum.rejects) {
            rejects.add_all(&file.part(&context.stores)?, *lines_before)?;
        }
        let mut outputs = Vec::new();
        for ((plan, target), files) in
            [&plan.unmatched_left, &plan.unmatched_right].into_iter().zip(self.unmatched).zip(&sum.unmatched)
        {
            let (Some(plan), Some(target)) = (plan, target) else { continue };
            let sink = output::open(target, plan, context)?;
            PinnedPart::parts(files, &context.stores)?
                .iter()
                .try_for_each(|part| side_files::replay(part, &*sink, context))?;
            outputs.push(sink.finish()?);
        }
        Ok(outputs)
    }
}
