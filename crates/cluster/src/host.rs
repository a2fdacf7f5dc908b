//! The interface to a host, which is a system such as Spark that runs keyjoin's tasks.

use std::ops::ControlFlow;
use std::path::PathBuf;

use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;

/// A set of tasks that the host runs together. It may run each task any number of times. The host only passes
/// tasks, blocks and reports on, and does not need to understand them.
#[derive(Debug, Default, serde::Serialize)]
pub struct Round {
    /// Files that the tasks of this and later rounds must find in one directory, under the same names.
    pub files: Vec<PathBuf>,
    /// The map tasks. Each may send blocks of rows to the tasks in `reduces`. If there are no reduce tasks, the
    /// host drops the blocks.
    pub maps: Vec<String>,
    /// The reduce tasks. Each gets all the blocks that were sent to its index, in any order. The blocks from one
    /// map task must all come from the same attempt at it.
    pub reduces: Vec<String>,
}

/// A system that schedules tasks, retries them and shuffles their blocks. It runs each task either in its own
/// process through [`serve_task`](crate::serve_task), or directly as an [`Assignment`](crate::Assignment).
pub trait Host {
    /// Starts the host, and returns how many tasks it can run at once. Each task needs `memory` bytes, `threads`
    /// cores and the variables in `environment`, which may hold secrets.
    fn start(
        &mut self,
        memory: u64,
        threads: usize,
        environment: &[(String, String)],
        progress: &Progress,
    ) -> Result<usize, Error>;

    /// Runs a round, and calls `listen` with at least one report for each task. Stops early if `listen` returns
    /// `Break`.
    fn run(
        &mut self,
        round: &Round,
        listen: &mut dyn FnMut(&str) -> ControlFlow<()>,
        progress: &Progress,
    ) -> Result<(), Error>;

    /// Stops the host and any tasks that are still running.
    fn stop(&mut self);
}
