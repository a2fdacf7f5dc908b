//! Small helpers for locks.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Locks a mutex, even if it is poisoned. The panic that poisoned it ends the run anyway.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the value out of a mutex.
pub fn unlocked<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Repeats `attempt` until it gives a value, for at most 400 microseconds. Callers try this before they block,
/// because most waits are shorter than the time that a sleeping thread needs to wake up.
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
