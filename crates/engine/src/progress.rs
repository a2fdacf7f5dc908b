//! How far a running join is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::parallel::locked;

/// Shared with a running join, and read from another thread.
#[derive(Debug, Default)]
pub struct Progress {
    phase: Mutex<Phase>,
    pub(crate) bytes: Arc<AtomicU64>,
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

    pub(crate) fn begin(&self, name: String, total: Option<u64>) {
        *locked(&self.phase) = Phase { name, done: 0, total };
        self.bytes.store(0, Relaxed);
    }
}
