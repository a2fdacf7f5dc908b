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
mod protocol;
mod side_files;
mod spark;
mod task;
mod task_files;

use std::path::Path;

use tempfile::TempDir;

pub(crate) use self::coordinator::explain;
pub use self::coordinator::run_on;
pub use self::host::{Host, Round};
use self::protocol::broken;
pub(crate) use self::spark::Spark;
pub use self::task::{Assignment, TASK_OPTION, serve_task};
use crate::Error;

/// A temporary directory that only the user can enter, since it may hold their data.
fn private_folder(within: &Path) -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
        .prefix("keyjoin-")
        .tempdir_in(within)
        .map_err(|error| broken(&format!("write in {}", within.display()), error))
}
