//! One run from end to end: open, plan, join, report, commit.

use std::path::PathBuf;
use std::time::Instant;

use keyjoin_storage::read::{Listing, list};
use keyjoin_storage::write::{Output, Target};

use crate::context::Context;
use crate::error::{Result, Stop, usage};
use crate::input::names::{self, Name};
use crate::input::{Input, Scanned, Side};
use crate::join::{Forecast, Join, Outcome};
use crate::output::{self, Rejects};
use crate::plan::{OutputFormat, Plan};
use crate::words::{counted, listed, quoted};
use crate::{Counts, Error, Options, Progress, Report, RightSource, Strategy};

/// Runs a join, keeping `progress` up to date.
pub fn run(options: &Options, progress: &Progress) -> Result<Report, Error> {
    let started = Instant::now();
    Run::open(options, progress)
        .and_then(|mut run| run.until_names_suffice(|run| run.attempt(started)))
        .map_err(into_error)
}

/// Says what a join would do: the formats found, the keys, the output's columns and the strategy.
pub fn explain(options: &Options, progress: &Progress) -> Result<String, Error> {
    Run::open(options, progress).and_then(|mut run| run.until_names_suffice(Run::explain)).map_err(into_error)
}

fn into_error(stop: Stop) -> Error {
    match stop {
        Stop::Failed(error) => error,
        other => unreachable!("{other:?} is handled where it arises"),
    }
}

struct Targets {
    main: Target,
    rejects: Option<Target>,
    report: Option<Target>,
}

impl Targets {
    fn new(options: &Options, inputs: &[&Listing]) -> Result<Self> {
        let main = match &options.output.path {
            Some(path) => Target::new(path, options.output.overwrite)?,
            None => Target::standard_output()?,
        };
        let side_file = |path: &Option<PathBuf>| match path
            .as_deref()
            .map(|path| Target::new(path, false))
            .transpose()?
        {
            Some(target) if target.is_directory() => {
                usage(format!("{}: a file is needed here, not a directory", target.name()))
            }
            target => Ok(target),
        };
        let targets =
            Self { main, rejects: side_file(&options.rejects)?, report: side_file(&options.report)? };
        let all: Vec<&Target> =
            [&targets.main].into_iter().chain(&targets.rejects).chain(&targets.report).collect();
        for (index, target) in all.iter().enumerate() {
            target.check(inputs, &all[..index])?;
        }
        Ok(targets)
    }

    /// Whether all that a join writes as it goes can be thrown away.
    fn can_start_over(&self) -> bool {
        !self.main.is_stream() && !self.rejects.as_ref().is_some_and(Target::is_stream)
    }
}

struct Run<'a> {
    options: &'a Options,
    context: Context<'a>,
    keys: Vec<(Name, Name)>,
    left: Input,
    right: Input,
    targets: Targets,
}

impl<'a> Run<'a> {
    fn open(options: &'a Options, progress: &'a Progress) -> Result<Self> {
        let mut context = Context::new(options, progress)?;
        let Some(on) = &options.right.on else {
            return usage("--on is missing: name the key, as in --on id");
        };
        let keys = names::pairs(on, "--on")?;
        let mut left = list(&options.left)?;
        let right = match &options.right.source {
            RightSource::Path(path)
                if *path == options.left && (path.as_os_str() == "-" || left.parts[0].size().is_none()) =>
            {
                return usage(format!("{} can be only one side of a join", left.name));
            }
            RightSource::Path(path) => list(path)?,
            RightSource::LeftFilesNamed(glob) => left.split_off(glob)?,
        };
        let targets = Targets::new(options, &[&left, &right])?;
        let (left_key, right_key): (Vec<Name>, Vec<Name>) = keys.iter().cloned().unzip();
        let left = Input::open(Side::Left, left, &options.left_read, &left_key, &mut context)?;
        let right = Input::open(Side::Right, right, &options.right.read, &right_key, &mut context)?;
        Ok(Self { options, context, keys, left, right, targets })
    }

    /// Repeats `attempt`, after learning all of a side's names, for as long as it finds its sample too small.
    fn until_names_suffice<T>(&mut self, attempt: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match attempt(self) {
                Err(Stop::NamesNeeded(Side::Left)) => self.left.survey(&self.context)?,
                Err(Stop::NamesNeeded(Side::Right)) => self.right.survey(&self.context)?,
                done => return done,
            }
        }
    }

    fn plan(&mut self) -> Result<Plan> {
        let format = OutputFormat::new(&self.options.output, &self.targets.main, &self.left)?;
        Plan::new(self.options, &self.keys, format, &mut self.left, &mut self.right, &self.context)
    }

    fn explain(&mut self) -> Result<String> {
        let plan = self.plan()?;
        let forecast = Forecast::new(self.options, &plan, &self.left, &self.right, &self.context.budget);
        let input = |input: &Input| {
            let more = if input.schema.sampled { " (in its first records)" } else { "" };
            format!(
                "{}: {}\n          columns {}{more}",
                input.name(),
                input.description,
                listed(&input.schema.names)
            )
        };
        let keys: Vec<String> = plan
            .key_names
            .iter()
            .map(|(left, right)| format!("{} = {}", quoted(left), quoted(right)))
            .collect();
        Ok(format!(
            "left      {}\nright     {}\njoin      {} on {}\noutput    {}: {}\n          columns {}\nstrategy  {}: {}\n",
            input(&self.left),
            input(&self.right),
            format!("{:?}", plan.how).to_lowercase(),
            keys.join(" and "),
            self.targets.main.name(),
            plan.format.describe(),
            listed(&plan.names),
            forecast.strategy,
            forecast.reason,
        ))
    }

    fn attempt(&mut self, started: Instant) -> Result<Report> {
        let plan = self.plan()?;
        let Self { options, context, left, right, targets, .. } = self;
        if !targets.can_start_over() || right.stored_bytes().is_none() {
            left.settle_names(context)?;
        }
        if targets.rejects.as_ref().is_some_and(Target::is_stream) {
            right.settle_names(context)?;
        }
        let sink = output::open(&targets.main, &plan.format, &plan.names, plan.named, context)?;
        let rejects = targets.rejects.as_ref().map(Rejects::new).transpose()?;
        let report_file = targets.report.as_ref().map(Output::create).transpose()?;
        let outcome = Join { options, plan: &plan, sink: &*sink, rejects: rejects.as_ref() }
            .run(left, right, context)?;

        context.progress.begin("committing".to_owned(), None);
        let mut outputs = vec![sink.finish()?];
        outputs.extend(rejects.map(Rejects::finish).transpose()?);
        outputs.iter_mut().try_for_each(Output::seal)?;
        let report = self.report(outcome, started);
        if let Some(mut file) = report_file {
            file.write(
                format!("{}\n", serde_json::to_string_pretty(&report).expect("a report is plain data"))
                    .as_bytes(),
            )?;
            file.seal()?;
            outputs.push(file);
        }
        let phase = if report.strategy == Strategy::MapSide { 'm' } else { 'r' };
        // The main output goes last, so that no failure follows its commit.
        for output in outputs.into_iter().rev() {
            output.commit(&|number| format!("part-{phase}-{number:05}.{}", plan.format.extension()))?;
        }
        Ok(report)
    }

    fn report(&self, outcome: Outcome, started: Instant) -> Report {
        let counts = |input: &Input, scanned: Scanned, matched: u64, empty_keys: u64| Counts {
            name: input.name().to_owned(),
            rows: scanned.rows + scanned.rejected,
            matched,
            unmatched: scanned.rows - matched,
            empty_keys,
            rejected: scanned.rejected,
            skipped: scanned.skipped,
            duplicate_keys: None,
        };
        let Outcome { left: found, census, .. } = &outcome;
        let left = counts(&self.left, found.scanned, found.matched, found.empty_keys);
        let mut right = counts(&self.right, outcome.right, census.tally.matched, outcome.right_empty_keys);
        right.duplicate_keys = (!outcome.filtered).then_some(census.tally.duplicate_keys);

        let mut warnings = Vec::new();
        let first_rows_unmatched = [!found.first_row_matched, census.unmatched_first_key.is_some()];
        for ((input, counts), first_unmatched) in
            [(&self.left, &left), (&self.right, &right)].into_iter().zip(first_rows_unmatched)
        {
            let name = input.name();
            if input.title_rows > 0 {
                warnings.push(format!(
                    "{name}: passed over {} above the header",
                    counted(input.title_rows, "title row")
                ));
            }
            if let Some(file) = self.targets.rejects.as_ref().filter(|_| counts.rejected > 0) {
                warnings.push(format!(
                    "{name}: set aside {} in {}",
                    counted(counts.rejected, "malformed row"),
                    file.name()
                ));
            }
            if input.may_have_header && first_unmatched && counts.unmatched == 1 && counts.matched > 0 {
                let option = input.side.option("header");
                warnings.push(format!("{name}: its first row alone found no match; if that is a header, say --header or {option}"));
            }
        }
        Report {
            strategy: outcome.strategy,
            reason: outcome.reason,
            rows_out: outcome.rows_out,
            spilled_bytes: self.context.temp.written(),
            seconds: started.elapsed().as_secs_f64(),
            warnings,
            left,
            right: vec![right],
        }
    }
}
