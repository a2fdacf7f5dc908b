//! Runs requests to a server, and decides how long to keep trying.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use crate::locked;

/// The threads that run requests.
pub(crate) struct Runtime {
    handle: Handle,
    owned: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    pub fn start(memory: u64) -> io::Result<Arc<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min((memory >> 26).clamp(2, 8) as usize);
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
        Ok(Arc::new(Self { handle: runtime.handle().clone(), owned: Some(runtime) }))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // The last reference may be dropped on one of the runtime's own threads, which must not wait for itself.
        if let Some(runtime) = self.owned.take() {
            runtime.shutdown_background();
        }
    }
}

/// Why an attempt failed.
pub(super) enum RequestFailure {
    /// The server did not answer, or broke off.
    Away(io::Error),
    /// It answered that it cannot serve the request now.
    Busy(io::Error),
    /// Trying again would not help.
    Final(io::Error),
}

#[derive(Clone, Copy, PartialEq)]
enum Server {
    /// The server has never answered, so its address may be wrong.
    Unknown,
    Answering,
    /// A request has given up on the server. Later requests, which only clean up, fail quickly instead of waiting
    /// as long again.
    Lost,
}

const BRIEFLY: Duration = Duration::from_secs(2);

/// Runs the requests to one store, and tracks whether its server is answering.
pub(crate) struct Link {
    runtime: Arc<Runtime>,
    /// How long to keep retrying while the server does not answer.
    pub(super) patience: Duration,
    server: Mutex<Server>,
}

impl Link {
    pub fn new(runtime: Arc<Runtime>, patience: Duration, is_known: bool) -> Self {
        Self {
            runtime,
            patience,
            server: Mutex::new(if is_known { Server::Answering } else { Server::Unknown }),
        }
    }

    pub fn handle(&self) -> &Handle {
        &self.runtime.handle
    }

    /// Whether the last request has given up on the server.
    pub fn is_lost(&self) -> bool {
        *locked(&self.server) == Server::Lost
    }

    pub fn wait<T>(&self, request: impl Future<Output = T>) -> T {
        self.handle().block_on(request)
    }

    /// Repeats `attempt` until it succeeds or has kept failing for `patience`. One attempt may take up to `limit`.
    pub(super) async fn retry<T, F>(&self, limit: Duration, attempt: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, RequestFailure>>,
    {
        let (started, mut first_failure, mut pause) = (Instant::now(), None, Duration::from_millis(50));
        loop {
            let limit = if self.is_lost() { BRIEFLY } else { limit };
            let outcome = within(limit, attempt()).await.and_then(|outcome| outcome);
            if !matches!(outcome, Err(RequestFailure::Away(_))) {
                *locked(&self.server) = Server::Answering;
            }
            let error = match outcome {
                Ok(done) => return Ok(done),
                Err(RequestFailure::Final(error)) => return Err(error),
                Err(RequestFailure::Away(error) | RequestFailure::Busy(error)) => error,
            };
            let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
            let gives_up = match *locked(&self.server) {
                Server::Unknown => started.elapsed() >= BRIEFLY,
                Server::Answering => failing_for >= self.patience,
                Server::Lost => true,
            };
            if gives_up {
                *locked(&self.server) = Server::Lost;
                return Err(error);
            }
            // The pause is random, so that a cluster's tasks do not all retry at the same moment.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = (2 * pause).min(self.patience / 10);
        }
    }
}

/// Waits up to `limit` for a server's answer.
pub(super) async fn within<T>(limit: Duration, answer: impl Future<Output = T>) -> Result<T, RequestFailure> {
    tokio::time::timeout(limit, answer).await.map_err(|_| {
        let silence = format!("the server has not answered for {} s", limit.as_secs());
        RequestFailure::Away(io::Error::new(io::ErrorKind::TimedOut, silence))
    })
}

impl From<RequestFailure> for io::Error {
    fn from(
        (RequestFailure::Away(error) | RequestFailure::Busy(error) | RequestFailure::Final(error)): RequestFailure,
    ) -> Self {
        error
    }
}
