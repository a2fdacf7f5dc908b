//! Runs a join on background threads. Python waits for it without holding the GIL, and still responds to Ctrl-C.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use keyjoin::{Error, Join, Options, Progress};
use pyo3::panic::PanicException;
use pyo3::prelude::*;

use crate::failure;

/// How often a wait stops to let Python run its signal handlers.
const TICK: Duration = Duration::from_millis(50);

/// How long to wait for a cancelled join to stop. A join that is blocked on a pipe for longer is left running, and
/// commits nothing.
const PATIENCE: Duration = Duration::from_secs(1);

pub enum JoinEvent {
    Schema(SchemaRef),
    Batch(RecordBatch),
    Ended(Result<String, Error>),
}

/// What the background thread does with the join: run it, or explain it.
pub type JoinAction = fn(Join<'static>) -> Result<String, Error>;

/// Runs a join, and returns its report as JSON.
pub fn run_to_json(join: Join) -> Result<String, Error> {
    join.run().map(|report| serde_json::to_string(&report).expect("a report is plain data"))
}

/// A join that is running on another thread. Dropping it cancels the join.
pub struct BackgroundJoin {
    events: Receiver<JoinEvent>,
    progress: Arc<Progress>,
    is_on_cluster: bool,
    last_turn: Instant,
    process: u32,
}

impl BackgroundJoin {
    pub fn start(options: Options, action: JoinAction) -> PyResult<Self> {
        Self::start_with(|_| options, action)
    }

    /// Starts a join. `options` gets the sender of events, so that the join's output can send events too.
    pub fn start_with(
        options: impl FnOnce(SyncSender<JoinEvent>) -> Options,
        action: JoinAction,
    ) -> PyResult<Self> {
        let (sender, events) = sync_channel(2);
        let options = options(sender.clone());
        let (is_on_cluster, join) = (options.cluster.is_some(), Join::from(options));
        let progress = join.progress();
        std::thread::Builder::new().spawn(move || sender.send(JoinEvent::Ended(action(join))).is_ok())?;
        Ok(Self { events, progress, is_on_cluster, last_turn: Instant::now(), process: std::process::id() })
    }

    /// Whether the join's threads are in this process. After a fork, they exist only in the parent.
    pub fn is_here(&self) -> bool {
        self.process == std::process::id()
    }

    /// Waits for the next event. Fails if a Python signal handler raises an exception, as it does on Ctrl-C.
    pub fn wait(&mut self, py: Python) -> PyResult<JoinEvent> {
        loop {
            py.check_signals()?;
            self.last_turn = Instant::now();
            let events = &mut self.events;
            match py.detach(move || events.recv_timeout(TICK)) {
                Ok(event) => return Ok(event),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PanicException::new_err("keyjoin has panicked"));
                }
            }
        }
    }

    /// Waits for the next event without the GIL, but only until it is time to check for signals. This avoids taking
    /// the GIL for every batch, which would be slow.
    pub fn prompt_event(&self) -> Option<JoinEvent> {
        self.events.recv_timeout(TICK.checked_sub(self.last_turn.elapsed())?).ok()
    }

    /// Waits for the end of a join that has no other events.
    pub fn finish(mut self, py: Python) -> PyResult<String> {
        let ended = self.wait(py);
        if ended.is_err() && self.is_on_cluster {
            // Wait until Spark's job is stopped and its files are removed. A second Ctrl-C ends this wait.
            self.progress.cancel();
            let _ = self.wait(py);
        }
        py.detach(|| drop(self));
        match ended? {
            JoinEvent::Ended(outcome) => outcome.map_err(failure::raised),
            JoinEvent::Schema(_) | JoinEvent::Batch(_) => unreachable!("only a scan has these"),
        }
    }
}

impl Drop for BackgroundJoin {
    fn drop(&mut self) {
        self.progress.cancel();
        let deadline = Instant::now() + PATIENCE;
        // The channel of events closes when the join's thread ends.
        while self.is_here()
            && self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok()
        {}
    }
}
