//! The join itself: plans it, matches rows, and emits them.
//!
//! ```text
//! Options ──▶ run ──▶ plan ──▶ join ─────────────────────────────────────────────────▶ insight ──▶ Report
//!                              input ─▶ batch ─▶ keys ─▶ matcher ─▶ emitter ─▶ sink
//! ```
//!
//! [`run_locally`] is the way in for one machine. The cluster's crate calls the same steps from its tasks.

pub mod custom;
mod emit;
pub mod insight;
pub mod join;
mod least;
pub mod options;
pub mod plan;
pub mod report;
pub mod run;

use keyjoin_runtime::error::{Error, StepError};
use keyjoin_runtime::progress::Progress;

use self::custom::{Custom, Logic};
use self::options::Options;
use self::report::Report;
use self::run::Run;

/// Runs a join on this machine, keeping `progress` up to date.
pub fn run_locally(options: &Options, progress: &Progress) -> Result<Report, Error> {
    Run::open(options, progress).and_then(run::run_locally).map_err(StepError::into_error)
}

/// Runs a join whose rows the user's `logic` writes, under a `header` unless that is empty.
pub fn run_custom(
    options: &Options,
    progress: &Progress,
    logic: Logic,
    header: &[String],
) -> Result<Report, Error> {
    let run = |options: Options| {
        let mut run = Run::open(&options, progress)?;
        run.chain.custom = Some(Custom { logic, header });
        run::run_locally(run)
    };
    logic.options(options).and_then(run).map_err(StepError::into_error)
}

/// Says what a join on this machine would do: the formats found, the keys, the strategy and the output's columns.
pub fn explain(options: &Options, progress: &Progress) -> Result<String, Error> {
    Run::open(options, progress).and_then(|mut run| run::explain(&mut run)).map_err(StepError::into_error)
}
