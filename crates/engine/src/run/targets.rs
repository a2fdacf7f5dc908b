//! The destinations of a run's outputs. Before anything is read, they are checked for conflicts with the inputs and
//! with each other.

use std::path::PathBuf;

use keyjoin_formats::options::Destination;
use keyjoin_formats::output::check_extension;
use keyjoin_runtime::error::{Result, usage};
use keyjoin_storage::Stores;
use keyjoin_storage::read::Listing;
use keyjoin_storage::write::Target;

use crate::options::Options;

/// Where a run writes.
pub struct Targets {
    /// The joined rows.
    pub main: Target,
    /// The malformed rows.
    pub rejects: Option<Target>,
    /// The report.
    pub report: Option<Target>,
    /// For each join, the files of unmatched left and right rows.
    pub unmatched: Vec<[Option<Target>; 2]>,
}

fn side_file(stores: &Stores, path: &Option<PathBuf>) -> Result<Option<Target>> {
    path.as_deref().map_or(Ok(()), check_extension)?;
    match path.as_deref().map(|path| Target::new(path, false, stores)).transpose()? {
        Some(target) if target.is_directory() => {
            usage(format!("{}: a file is needed here, not a directory", target.name()))
        }
        target => Ok(target),
    }
}

impl Targets {
    pub(super) fn new(options: &Options, stores: &Stores, inputs: &[&Listing]) -> Result<Self> {
        let main = match &options.output.destination {
            Destination::Path(path) => Target::new(path, options.output.overwrite, stores)?,
            Destination::Standard => Target::standard_output()?,
            Destination::Writer(writer) => Target::of_writer(writer.name(), writer.take()?),
            Destination::Batches(_) => Target::of_writer("record batches", Box::new(std::io::sink())),
        };
        let unmatched = options.rights.iter().map(|right| {
            Ok([side_file(stores, &right.unmatched_left)?, side_file(stores, &right.unmatched_right)?])
        });
        let (rejects, report) = (side_file(stores, &options.rejects)?, side_file(stores, &options.report)?);
        let targets =
            Self { main: main.into_main(), rejects, report, unmatched: unmatched.collect::<Result<_>>()? };
        let all = targets.all();
        for (index, target) in all.iter().enumerate() {
            target.check(inputs, &all[..index])?;
        }
        Ok(targets)
    }

    /// Returns every output of the run.
    pub fn all(&self) -> Vec<&Target> {
        self.written_as_it_goes().chain(&self.report).collect()
    }

    fn written_as_it_goes(&self) -> impl Iterator<Item = &Target> {
        [&self.main].into_iter().chain(&self.rejects).chain(self.unmatched.iter().flatten().flatten())
    }

    /// Whether the run can discard all that it has written and start again. It cannot if it writes to a stream.
    pub(crate) fn can_start_over(&self) -> bool {
        !self.written_as_it_goes().any(Target::is_stream)
    }
}
