//! A pool of threads that take jobs from one queue.

use std::sync::Mutex;

use super::halt::{Halt, Ticket};
use super::lock::{locked, spin};
use crate::error::{Result, StepError};

/// A guard that stops the pool's other threads if the thread that holds it panics.
struct HaltOnPanic<'a>(&'a Halt);

impl Drop for HaltOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stop_at(0, Err(StepError::Overtaken));
        }
    }
}

/// Runs jobs on up to `threads` threads until there are none left, and returns the state of each thread.
///
/// `next` gives the next job, and runs on one thread at a time. `work` gets the job with a ticket, whose number
/// counts the jobs from 0. If jobs fail, the error of the earliest is returned.
pub fn share<State: Default + Send, Job>(
    threads: usize,
    next: impl FnMut(&mut State) -> Result<Option<Job>> + Send,
    work: impl Fn(&mut State, Job, Ticket) -> Result<()> + Sync,
) -> Result<Vec<State>> {
    let (halt, queue) = (Halt::new(), Mutex::new((0, next)));
    let worker = || {
        let _guard = HaltOnPanic(&halt);
        let mut state = State::default();
        loop {
            // Taking a job can include decompressing it, which only one thread does at a time. Spinning lets the
            // next thread start as soon as the lock is free.
            let mut queue = spin(|| queue.try_lock().ok()).unwrap_or_else(|| locked(&queue));
            let number = queue.0;
            queue.0 += 1;
            let error = match halt.check(number).and_then(|()| queue.1(&mut state)) {
                Ok(None) => return state,
                Ok(Some(job)) => {
                    drop(queue);
                    let Err(error) = work(&mut state, job, Ticket::new(number, &halt)) else { continue };
                    error
                }
                Err(error) => error,
            };
            halt.stop_at(number, Err(error));
            return state;
        }
    };
    let states = std::thread::scope(|scope| {
        // If the system refuses to start a thread, the other threads do its work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
        let others: Vec<_> = (1..threads).map_while(spawn).collect();
        let own = worker();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect()
    });
    halt.into_result().map(|()| states)
}

/// Works like [`share`], for jobs that come from an iterator and need no tickets.
pub fn for_each<State: Default + Send, Job>(
    threads: usize,
    mut jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(&mut State, Job) -> Result<()> + Sync,
) -> Result<Vec<State>> {
    share(threads, |_| Ok(jobs.next()), |state, job, _| work(state, job))
}

#[cfg(test)]
mod tests {
    use super::super::Sequencer;
    use super::*;
    use crate::error::usage;

    /// Runs 200 jobs. Each calls `before` and, if that succeeds, appends its number to a list in its turn.
    fn in_order(before: impl Fn(u64, Ticket) -> Result<()> + Sync) -> (Result<()>, Vec<u64>) {
        let (done, mut jobs) = (Sequencer::new(Vec::new()), 0..200);
        let work = |(): &mut (), job, ticket: Ticket| {
            before(job, ticket)?;
            let mut turn = done.wait(ticket)?;
            turn.push(job);
            turn.pass();
            Ok(())
        };
        (share(8, |_| Ok(jobs.next()), work).map(drop), done.into_inner())
    }

    #[test]
    fn the_earliest_error_is_reported_and_all_jobs_before_it_finish() {
        let (result, done) = in_order(|job, _| if job >= 50 { usage(format!("job {job}")) } else { Ok(()) });
        assert_eq!(result.unwrap_err().into_error().to_string(), "job 50");
        assert_eq!(done, Vec::from_iter(0..50));
    }

    #[test]
    fn a_job_can_end_the_pool_and_later_errors_are_then_ignored() {
        let (result, done) = in_order(|job, ticket| match job {
            ..50 => Ok(()),
            50 => ticket.end_pool(),
            _ => usage("too late to matter"),
        });
        assert!(result.is_ok());
        assert_eq!(done, Vec::from_iter(0..50));
    }
}
