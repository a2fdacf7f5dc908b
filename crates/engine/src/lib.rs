//! Joins data files on a key, at any size.
//!
//! [`Options`] as the user gave them are resolved against the inputs into a plan, which runs map-side or
//! reduce-side and ends in a [`Report`].

mod budget;
pub mod cluster;
mod context;
pub mod custom;
mod emit;
mod error;
mod input;
mod insight;
mod join;
mod least;
mod machine;
mod options;
mod output;
mod parallel;
mod plan;
mod problem;
mod progress;
mod rejects;
mod report;
mod run;
mod side;
pub mod words;

pub use self::budget::default_memory;
pub use self::cluster::{TASK_OPTION, serve_task};
pub use self::error::Error;
pub use self::machine::memory_under_ulimit;
pub use self::options::*;
pub use self::progress::{Phase, Progress};
pub use self::report::{ClusterReport, Counts, Report, UnmatchedKey};
use keyjoin_columnar::guard;
pub use keyjoin_columnar::guard::panic_is_handled;
pub use keyjoin_kernel::matcher::Direction;
pub use keyjoin_storage::write::{Compression, abandon_outputs};

use self::error::Stop;
use self::run::Run;

/// Runs a join, keeping `progress` up to date.
pub fn run(options: &Options, progress: &Progress) -> Result<Report, Error> {
    match &options.cluster {
        Some(spark) => cluster::run_on(&mut cluster::Spark::find(spark)?, options, progress),
        None => Run::open(options, progress).and_then(run::run_locally).map_err(Stop::into_error),
    }
}

/// Runs a join whose rows a caller's `logic` writes, under a `header` unless that is empty.
pub fn run_custom(
    options: &Options,
    progress: &Progress,
    logic: custom::Logic,
    header: &[String],
) -> Result<Report, Error> {
    let run = |options: Options| {
        let mut run = Run::open(&options, progress)?;
        run.chain.custom = Some(custom::Custom { logic, header });
        run::run_locally(run)
    };
    logic.options(options).and_then(run).map_err(Stop::into_error)
}

/// Says what a join would do: the formats found, the keys, the strategy and the output's columns.
pub fn explain(options: &Options, progress: &Progress) -> Result<String, Error> {
    match &options.cluster {
        Some(spark) => cluster::explain(spark, options, progress),
        None => Run::open(options, progress).and_then(|mut run| run::explain(&mut run)),
    }
    .map_err(Stop::into_error)
}
