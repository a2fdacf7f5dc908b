//! Threads that work side by side on numbered jobs, and fail as one thread would.

mod semaphore;
mod turnstile;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub(crate) use self::semaphore::{Permit, Semaphore};
pub(crate) use self::turnstile::{Ticket, Turn, Turnstile};
use crate::error::{Result, Stop};

/// A panic ends the run anyway, so a poisoned lock needs no handling of its own.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn unlocked<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Tries for a moment, since most waits end sooner than a sleeping thread would wake.
fn patiently<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    const PATIENCE: Duration = Duration::from_micros(400);
    let since = Instant::now();
    loop {
        match attempt() {
            None if since.elapsed() < PATIENCE => std::thread::yield_now(),
            result => return result,
        }
    }
}

/// The earliest job that has failed. Jobs before it run to their end, so the error reported is always the
/// first in the input, and all the output before it is written.
pub(crate) struct Halt {
    at: AtomicU64,
    stop: Mutex<Option<(u64, Stop)>>,
}

impl Halt {
    /// Fails if a job before this one has.
    pub fn check(&self, job: u64) -> Result<()> {
        if self.at.load(Relaxed) <= job { Err(Stop::Overtaken) } else { Ok(()) }
    }

    fn fail(&self, job: u64, stop: Stop) {
        let mut earliest = locked(&self.stop);
        self.at.fetch_min(job, Relaxed);
        if !matches!(stop, Stop::Overtaken) && earliest.as_ref().is_none_or(|(earliest, _)| job < *earliest) {
            *earliest = Some((job, stop));
        }
    }
}

/// Stops the other threads if its own panics.
struct HaltOnPanic<'a>(&'a Halt);

impl Drop for HaltOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.at.store(0, Relaxed);
        }
    }
}

/// Has up to `threads` threads take jobs until there are none, and returns each thread's state.
///
/// `next` runs on one thread at a time. `work` gets the job's number, counted from 0 in the order of `next`.
pub(crate) fn share<State: Default + Send, Job>(
    threads: usize,
    next: impl FnMut(&mut State) -> Result<Option<Job>> + Send,
    work: impl Fn(&mut State, Job, Ticket) -> Result<()> + Sync,
) -> Result<Vec<State>> {
    let halt = Halt { at: AtomicU64::new(u64::MAX), stop: Mutex::new(None) };
    let queue = Mutex::new((0, next));
    let worker = || {
        let _guard = HaltOnPanic(&halt);
        let mut state = State::default();
        loop {
            // Taking a job can mean decompressing it, and the next thread should start on its own at once.
            let mut queue = patiently(|| queue.try_lock().ok()).unwrap_or_else(|| locked(&queue));
            let number = queue.0;
            queue.0 += 1;
            let stop = match halt.check(number).and_then(|()| queue.1(&mut state)) {
                Ok(None) => return state,
                Ok(Some(job)) => {
                    drop(queue);
                    let Err(stop) = work(&mut state, job, Ticket::new(number, &halt)) else { continue };
                    stop
                }
                Err(stop) => stop,
            };
            halt.fail(number, stop);
            return state;
        }
    };
    let states = std::thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
        let others: Vec<_> = (1..threads).map_while(spawn).collect();
        let own = worker();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect()
    });
    unlocked(halt.stop).map_or(Ok(states), |(_, stop)| Err(stop))
}

/// [`share`] for jobs that are known beforehand and take no turns.
pub(crate) fn for_each<State: Default + Send, Job>(
    threads: usize,
    mut jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(&mut State, Job) -> Result<()> + Sync,
) -> Result<Vec<State>> {
    share(threads, |_| Ok(jobs.next()), |state, job, _| work(state, job))
}
