//! A join on a cluster. A *host*, such as Spark, schedules, retries and shuffles; keyjoin does the rest.
//!
//! ```text
//! coordinator ──rounds of tasks──▶ host ──▶ task: read a split, then probe and write, or deal out blocks
//!      ▲                            │  └──▶ task: join one partition's blocks, and write
//!      └───────── manifests ────────┘
//! ```
//!
//! A task writes files that nobody sees, and names them in its manifest. The coordinator takes one manifest for
//! each task and commits just those files, so it does not matter how often a task is run.

mod coordinator;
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

/// Says what a join on a cluster would do, without starting the cluster.
pub fn explain(cluster: &Cluster, options: &Options, progress: &Progress) -> Result<String, Error> {
    coordinator::explain(cluster, options, progress).map_err(StepError::into_error)
}
