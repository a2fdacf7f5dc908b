//! Opens a run: lists and opens its inputs, and checks the places of its outputs.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::time::Instant;

use keyjoin_formats::input::OpenInput;
use keyjoin_formats::options::{Destination, Format, OutputOptions, Source};
use keyjoin_formats::output::OutputFormat;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::progress::Progress;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::Listing;
use keyjoin_storage::write::Target;
use keyjoin_storage::{StoreOptions, Stores};

use super::joins::JoinChain;
use super::memory;
use super::targets::Targets;
use crate::insight;
use crate::options::{Options, Strategy};
use crate::plan::{JoinSpec, OutputFormats};

/// A run whose inputs are open, and which has not been planned yet.
pub struct Run<'a> {
    /// What the user has asked for.
    pub options: &'a Options,
    /// Its joins and their inputs.
    pub chain: JoinChain<'a>,
    /// Where its outputs go.
    pub targets: Targets,
    pub(super) started: Instant,
}

fn list_inputs(options: &Options, stores: &Stores) -> Result<Vec<Listing>> {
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
    Ok(listings)
}

/// Several inputs with the same columns and one key are most likely a glob that the shell has expanded.
fn check_for_glob(options: &Options, left: &mut OpenInput, rights: &[OpenInput]) -> Result<()> {
    let advice = |a: &OpenInput, b: &OpenInput| {
        format!(
            "{} and {} have the same columns, as if the shell had expanded a glob; to read them as one table put the \
             glob in quotes, or to join them one after another give --on once for each right input",
            a.name(),
            b.name()
        )
    };
    let alike = |a: &OpenInput, b: &OpenInput| options.one_key_for_all && a.schema.names == b.schema.names;
    let mut pairs =
        rights.iter().enumerate().flat_map(|(index, b)| rights[..index].iter().map(move |a| (a, b)));
    if let Some((a, b)) = pairs.find(|(a, b)| alike(a, b)) {
        return usage(advice(a, b));
    } else if alike(left, &rights[0]) {
        left.notes.warnings.push(advice(left, &rights[0]));
    }
    Ok(())
}

impl<'a> Run<'a> {
    /// Opens the inputs. If a join has no key, this fails with a message that suggests some.
    pub fn open(options: &'a Options, progress: &'a Progress) -> Result<Self> {
        let started = Instant::now();
        let specs = JoinSpec::all(options)?;
        // The standard library seeds this from the system, so no input can be made to collide in a table.
        let seed = std::hash::RandomState::new().hash_one(0);
        let stores = StoreOptions { s3_instance_role: options.s3_instance_role, ..StoreOptions::default() };
        let mut context =
            Context::new(&options.resources(), seed, stores, options.rejects.is_some(), progress)?;
        let listings = list_inputs(options, &context.stores)?;
        let targets = Targets::new(options, &context.stores, &listings.iter().collect::<Vec<_>>())?;
        let mut inputs = memory::open_inputs(&specs, listings, &targets, &mut context)?;
        let (left, rights) = inputs.split_first_mut().expect("there is a left input");
        if let Some(keyless) = specs.iter().position(|spec| spec.key_names(Side::Left).is_empty()) {
            return usage(insight::suggest_keys(&specs[keyless], left, &mut rights[keyless], &context)?);
        }
        if rights.len() > 1 {
            check_for_glob(options, left, rights)?;
        }
        Ok(Self { options, chain: JoinChain { specs, inputs, custom: None, context }, targets, started })
    }

    /// Chooses the format of each output. Unless its name or an option says otherwise, an output has the format of
    /// the input that its rows start from.
    pub fn formats(&self) -> Result<OutputFormats> {
        let inputs = &self.chain.inputs;
        let side_file = |target: &Option<Target>, path: &Option<PathBuf>, input: &OpenInput| {
            let destination = path.clone().map_or_else(Destination::default, Destination::Path);
            let options = OutputOptions { destination, ..OutputOptions::default() };
            target.as_ref().map(|target| OutputFormat::new(&options, target, input)).transpose()
        };
        let joins = self.options.rights.iter().zip(&self.targets.unmatched).zip(&inputs[1..]);
        let unmatched = joins.map(|((right, [of_left, of_right]), input)| {
            Ok([
                side_file(of_left, &right.unmatched_left, &inputs[0])?,
                side_file(of_right, &right.unmatched_right, input)?,
            ])
        });
        Ok(OutputFormats { main: self.main_format()?, unmatched: unmatched.collect::<Result<_>>()? })
    }

    fn main_format(&self) -> Result<OutputFormat> {
        let (output, target, left) = (&self.options.output, &self.targets.main, &self.chain.inputs[0]);
        let format = OutputFormat::new(output, target, left)?;
        if self.chain.custom.is_none() || !matches!(format.format, Format::Json | Format::Parquet) {
            return Ok(format);
        }
        // A mapper or a reducer writes lines, so it gets JSON Lines where it would inherit a format that has none.
        if output.format.or_else(|| Format::by_extension(output.destination.path()?)) == Some(format.format) {
            return usage("a mapper or a reducer writes lines: choose CSV, TSV, Hive's text or JSON Lines");
        }
        OutputFormat::new(&OutputOptions { format: Some(Format::Jsonl), ..output.clone() }, target, left)
    }
}

/// The name of a directory's part, as Hadoop has it.
pub fn part_name(strategy: Strategy, number: usize, format: &OutputFormat) -> String {
    format!(
        "part-{}-{number:05}.{}",
        if strategy == Strategy::MapSide { 'm' } else { 'r' },
        format.extension()
    )
}
