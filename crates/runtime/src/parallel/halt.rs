//! Stops the later jobs of a pool once one has failed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::lock::{locked, unlocked};
use crate::error::{Result, StepError};

/// Records the earliest job at which a pool stops. The jobs before it run to their end. So the error that is
/// reported is always the first in the input, and all the output before it has been written.
pub(super) struct Halt {
    at: AtomicU64,
    /// That job's number, and its result.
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

    /// Stops the pool at a job, with the result that the pool is to have.
    pub fn stop_at(&self, job: u64, result: Result<()>) {
        let mut earliest = locked(&self.earliest);
        self.at.fetch_min(job, Relaxed);
        let is_cause = !matches!(result, Err(StepError::Overtaken));
        if is_cause && earliest.as_ref().is_none_or(|(earliest, _)| job < *earliest) {
            *earliest = Some((job, result));
        }
    }

    pub fn into_result(self) -> Result<()> {
        unlocked(self.earliest).map_or(Ok(()), |(_, result)| result)
    }
}

/// A job's place in line at a [`Sequencer`](super::Sequencer). A thread only ever waits for lower numbers, so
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

    /// Returns the same job's place in another line. A job that yields several batches needs a number for each.
    pub fn renumbered(self, number: u64) -> Self {
        Self { number, ..self }
    }

    /// Ends the pool's work at this job, without an error. Later jobs are abandoned, and their errors ignored.
    /// The job must return what this returns.
    pub fn end_pool(self) -> Result<()> {
        self.halt.stop_at(self.job, Ok(()));
        self.check()
    }

    pub(super) fn check(self) -> Result<()> {
        self.halt.check(self.job)
    }
}
