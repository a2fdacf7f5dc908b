//! What keyjoin asks of an engine that runs its tasks.

use std::ops::ControlFlow;
use std::path::PathBuf;

use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;

/// Some tasks to run, each any number of times. To the host, tasks, blocks and manifests are opaque.
#[derive(Debug, Default, serde::Serialize)]
pub struct Round {
    /// Files that the tasks of this and later rounds must find in one directory, under the same names.
    pub files: Vec<PathBuf>,
    /// Tasks that may emit blocks, each for one of `reduces`. Without any of those, blocks are dropped.
    pub maps: Vec<String>,
    /// Tasks that each get all the blocks for their index, from one attempt at each map task, in any order.
    pub reduces: Vec<String>,
}

/// An engine that schedules tasks, retries them and shuffles their blocks. It runs each as an
/// [`Assignment`](super::Assignment), or through [`serve_task`](super::serve_task).
pub trait Host {
    /// Starts, and returns how many tasks it can run at once. Each needs `memory` bytes, `threads` cores and
    /// the variables of `environment`, which may be secret.
    fn start(
        &mut self,
        memory: u64,
        threads: usize,
        environment: &[(String, String)],
        progress: &Progress,
    ) -> Result<usize, Error>;

    /// Runs a round, and tells `listen` of at least one manifest of each task, until that breaks off.
    fn run(
        &mut self,
        round: &Round,
        listen: &mut dyn FnMut(&str) -> ControlFlow<()>,
        progress: &Progress,
    ) -> Result<(), Error>;

    /// Ends whatever still runs.
    fn stop(&mut self);
}
