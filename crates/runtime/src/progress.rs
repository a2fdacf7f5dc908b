//! How far a running join is.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::parallel::locked;

/// Shared with a running join, which another thread watches or cancels through it.
#[derive(Debug, Default)]
pub struct Progress {
    phase: Mutex<Phase>,
    pub bytes: Arc<AtomicU64>,
    cancelled: Arc<AtomicBool>,
}

/// One pass over some data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Phase {
    /// What is being done.
    pub name: String,
    /// The bytes done.
    pub done: u64,
    /// The bytes in all, unless they come from a pipe.
    pub total: Option<u64>,
}

impl Progress {
    /// The phase under way.
    pub fn phase(&self) -> Phase {
        Phase { done: self.bytes.load(Relaxed), ..locked(&self.phase).clone() }
    }

    /// Stops the join soon, with [`Error::Cancelled`] and nothing committed. A read or write that is blocked is waited for.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled.into()) } else { Ok(()) }
    }

    /// Progress that nobody reads, of work that is cancelled with this.
    pub fn unwatched(&self) -> Self {
        Self { cancelled: self.cancelled.clone(), ..Self::default() }
    }

    pub fn begin(&self, name: String, total: Option<u64>) {
        *locked(&self.phase) = Phase { name, done: 0, total };
        self.bytes.store(0, Relaxed);
    }
}
