//! Stops the later jobs of a pool once one has failed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::lock::{locked, unlocked};
use crate::error::{Result, StepError};

/// Records the earliest job at which a pool stops. The jobs before it run to their end. So the error that is
/// reported is always the first in the input, and all the output before it has been written.
pub(super) struct Halt {
    at: AtomicU64,
    /// The number of that job, and its result.
    earliest: Mutex<Option<(u64, Result<()>)>>,
}

impl Halt {
    pub fn new() -> Self {
        Self { at: AtomicU64::new(u64::MAX), earliest: Mutex::new(None) }
    }

    /// Fails if the pool has stopped at this job or an earlier one.
    pub fn check(&self, job: u64) -> Result<()> {
        if self.at.load(Relaxed) <= job { Err(StepError::Overtaken) } else { Ok(()) }
    }

    /// Stops the pool at `job`. If no earlier job stops it too, the pool returns `result`.
    pub fn stop_at(&self, job: u64, result: Result<()>) {
        let mut earliest = locked(&self.earliest);
        self.at.fetch_min(job, Relaxed);
        let is_cause = !matches!(result, Err(StepError::Overtaken));
        if is_cause && earliest.as_ref().is_none_or(|(earliest, _)| job < *earliest) {
            *earliest = Some((job, result));
        }
    }

    /// Returns the result of the earliest job that stopped the pool, or success if none did.
    pub fn into_result(self) -> Result<()> {
        unlocked(self.earliest).map_or(Ok(()), |(_, result)| result)
    }
}

/// A job's number in the queue of a [`Sequencer`](super::Sequencer). A thread waits only for lower numbers, so
/// sequencers cannot deadlock.
#[derive(Clone, Copy)]
pub struct Ticket<'a> {
    pub(super) number: u64,
    job: u64,
    halt: &'a Halt,
}

impl<'a> Ticket<'a> {
    pub(super) fn new(job: u64, halt: &'a Halt) -> Self {
        Self { number: job, job, halt }
    }

    /// Returns a ticket for the same job with another number, for use at another sequencer. For example, a job that
    /// yields several batches needs a number for each batch.
    pub fn renumbered(self, number: u64) -> Self {
        Self { number, ..self }
    }

    /// Stops the pool at this job, without an error. Later jobs are abandoned, and their errors are ignored. The
    /// job must return the result of this call.
    pub fn end_pool(self) -> Result<()> {
        self.halt.stop_at(self.job, Ok(()));
        self.check()
    }

    pub(super) fn check(self) -> Result<()> {
        self.halt.check(self.job)
    }
}
