//! Runs a join on a cluster. A *host*, such as Spark, schedules tasks, retries them and shuffles their rows.
//! keyjoin does the rest.
//!
//! ```text
//! coordinator ──rounds of tasks──▶ host ──▶ task: read a split, then probe and write, or shuffle its rows
//!      ▲                            │  └──▶ task: join one partition's blocks, and write
//!      └─────── task reports ───────┘
//! ```
//!
//! A task writes hidden files, and lists them in its report. The coordinator accepts one report for each task and
//! commits only the files in those reports, so it does not matter how often a task is run.

mod coordinator;
mod error;
mod host;
mod marks;
mod private_folder;
mod protocol;
mod side_files;
mod spark;
mod task;
mod task_files;

use keyjoin_engine::options::{Cluster, Options};
use keyjoin_engine::report::Report;
use keyjoin_runtime::error::{Error, StepError};
use keyjoin_runtime::progress::Progress;

pub use self::coordinator::run_on;
pub use self::host::{Host, Round};
use self::spark::Spark;
pub use self::task::{Assignment, TASK_OPTION, serve_task};

/// Runs a join on a Spark cluster.
pub fn run(cluster: &Cluster, options: &Options, progress: &Progress) -> Result<Report, Error> {
    run_on(&mut Spark::find(cluster)?, options, progress)
}

/// Describes what a join on a cluster would do, without starting the cluster.
pub fn explain(cluster: &Cluster, options: &Options, progress: &Progress) -> Result<String, Error> {
    coordinator::explain(cluster, options, progress).map_err(StepError::into_error)
}
