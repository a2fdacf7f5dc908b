//! One run from end to end. It is opened here, joined by `local` or by a cluster, and ended by `conclude`.

mod conclude;
mod explain;
mod handover;
mod local;
mod memory;
mod stage;
mod targets;

use std::path::Path;
use std::time::Instant;

use keyjoin_storage::Stores;
use keyjoin_storage::read::Listing;

pub(crate) use self::conclude::{Finished, SideFiles};
pub(crate) use self::handover::Handover;
pub(crate) use self::stage::formats;
use self::targets::Targets;
use crate::context::Context;
use crate::error::{Result, usage};
use crate::input::Input;
use crate::plan::{OutputFormat, Step};
use crate::{Format, Options, OutputOptions, Progress, Source, Strategy, insight};

pub(crate) struct Run<'a> {
    pub options: &'a Options,
    pub context: Context<'a>,
    pub steps: Vec<Step<'a>>,
    pub left: Input,
    pub rights: Vec<Input>,
    pub targets: Targets,
    started: Instant,
}

fn list_inputs(options: &Options, stores: &Stores) -> Result<(Listing, Vec<Listing>)> {
    let (mut listings, mut paths) = (Vec::<Listing>::new(), Vec::new());
    for source in [&options.left].into_iter().chain(options.rights.iter().map(|right| &right.source)) {
        let listing = match (source, listings.first_mut()) {
            (Source::LeftFilesNamed(glob), Some(left)) => left.split_off(glob)?,
            (Source::LeftFilesNamed(_), None) => {
                return usage("only a right input can be among the left's files");
            }
            (Source::Reader(reader), _) => Listing::of_reader(reader.name(), reader.take()?),
            (Source::Path(path), _) => {
                let is_pipe = path == Path::new("-")
                    || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
                if is_pipe && paths.contains(&path) {
                    return usage("a pipe, or standard input, can be only one of the inputs");
                }
                paths.push(path);
                Listing::new(path, stores)?
            }
        };
        listings.push(listing);
    }
    Ok((listings.remove(0), listings))
}

/// Several inputs with the same columns and one key are most likely a glob that the shell has expanded.
fn check_for_glob(options: &Options, left: &mut Input, rights: &[Input]) -> Result<()> {
    let advice = |a: &Input, b: &Input| {
        format!(
            "{} and {} have the same columns, as if the shell had expanded a glob; to read them as one table put the \
             glob in quotes, or to join them one after another give --on once for each right input",
            a.name(),
            b.name()
        )
    };
    let alike = |a: &Input, b: &Input| options.one_key_for_all && a.schema.names == b.schema.names;
    let mut pairs =
        rights.iter().enumerate().flat_map(|(index, b)| rights[..index].iter().map(move |a| (a, b)));
    if let Some((a, b)) = pairs.find(|(a, b)| alike(a, b)) {
        return usage(advice(a, b));
    } else if alike(left, &rights[0]) {
        left.traits.warnings.push(advice(left, &rights[0]));
    }
    Ok(())
}

impl<'a> Run<'a> {
    pub fn open(options: &'a Options, progress: &'a Progress) -> Result<Self> {
        let started = Instant::now();
        let (steps, mut context) = (Step::all(options)?, Context::new(options, progress)?);
        let (left, rights) = list_inputs(options, &context.stores)?;
        let targets =
            Targets::new(options, &context.stores, &[&left].into_iter().chain(&rights).collect::<Vec<_>>())?;
        let (mut left, mut rights) =
            memory::open_inputs(options, &steps, left, rights, &targets, &mut context)?;
        if let Some(keyless) = steps.iter().position(|step| step.keys.is_empty() && step.time.is_none()) {
            return usage(insight::suggest_keys(&mut left, &mut rights[keyless], &context)?);
        }
        if rights.len() > 1 {
            check_for_glob(options, &mut left, &rights)?;
        }
        Ok(Self { options, context, steps, left, rights, targets, started })
    }

    /// The format of the output, and that in which one join hands its rows to the next.
    pub fn formats(&self) -> Result<(OutputFormat, OutputFormat)> {
        let format = OutputFormat::new(&self.options.output, &self.targets.main, &self.left)?;
        let format = match format.format {
            Format::Json | Format::Parquet if self.steps[0].custom.is_some() => {
                self.lines_in_place_of(&format)?
            }
            _ => format,
        };
        let may_nest = [&self.left].into_iter().chain(&self.rights).any(Input::may_nest);
        let typed = [&self.left].into_iter().chain(&self.rights).any(|input| input.as_parquet().is_some());
        let between =
            format.between_stages(may_nest && self.steps[1..].iter().any(Step::may_name_a_path), typed);
        Ok((format, between))
    }

    /// A mapper or a reducer writes lines. It gets JSON Lines where it would have inherited a format that has none.
    fn lines_in_place_of(&self, format: &OutputFormat) -> Result<OutputFormat> {
        let output = &self.options.output;
        if output.format.or_else(|| Format::by_extension(output.destination.path()?)) == Some(format.format) {
            return usage("a mapper or a reducer writes lines: choose CSV, TSV, Hive's text or JSON Lines");
        }
        OutputFormat::new(
            &OutputOptions { format: Some(Format::Jsonl), ..output.clone() },
            &self.targets.main,
            &self.left,
        )
    }
}

/// The name of a directory's part, as Hadoop has it.
pub(crate) fn part_name(strategy: Strategy, number: usize, format: &OutputFormat) -> String {
    format!(
        "part-{}-{number:05}.{}",
        if strategy == Strategy::MapSide { 'm' } else { 'r' },
        format.extension()
    )
}
