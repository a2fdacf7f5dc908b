//! Small helpers for locks.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Locks a mutex. A panic ends the run anyway, so a poisoned lock needs no handling of its own.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the value out of a mutex.
pub fn unlocked<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Repeats an attempt for a moment before the caller goes to sleep. Most waits end sooner than a sleeping thread
/// would wake up.
pub(super) fn spin<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    const LONGEST: Duration = Duration::from_micros(400);
    let since = Instant::now();
    loop {
        match attempt() {
            None if since.elapsed() < LONGEST => std::thread::yield_now(),
            result => return result,
        }
    }
}
