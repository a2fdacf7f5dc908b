//! The progress of a running join.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::parallel::locked;

/// Lets another thread watch or cancel a running join.
#[derive(Debug, Default)]
pub struct Progress {
    phase: Mutex<Phase>,
    /// The bytes that the current phase has processed. Readers add to this counter directly.
    pub bytes: Arc<AtomicU64>,
    cancelled: Arc<AtomicBool>,
}

/// One phase of a join, such as one pass over an input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Phase {
    /// What the join is doing in this phase.
    pub name: String,
    /// The bytes that have been processed.
    pub done: u64,
    /// The bytes that the phase has to process. It is `None` if that is not known, as for a pipe.
    pub total: Option<u64>,
}

impl Progress {
    /// Returns the current phase.
    pub fn phase(&self) -> Phase {
        Phase { done: self.bytes.load(Relaxed), ..locked(&self.phase).clone() }
    }

    /// Asks the join to stop. It soon fails with [`Error::Cancelled`] and commits nothing. If it is blocked in a
    /// read or a write, it stops only after that call returns.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails with [`Error::Cancelled`] if [`Self::cancel`] has been called.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled.into()) } else { Ok(()) }
    }

    /// Returns a `Progress` for work that should not be shown to the user. Cancelling `self` cancels that work too.
    pub fn unwatched(&self) -> Self {
        Self { cancelled: self.cancelled.clone(), ..Self::default() }
    }

    /// Starts a new phase that has `total` bytes to process, and resets the count of bytes.
    pub fn begin(&self, name: String, total: Option<u64>) {
        *locked(&self.phase) = Phase { name, done: 0, total };
        self.bytes.store(0, Relaxed);
    }
}
