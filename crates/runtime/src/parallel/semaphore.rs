//! Limits how many threads hold something large at once.

use std::sync::{Condvar, Mutex, PoisonError};

use super::lock::locked;

/// A counting semaphore. It hands out a fixed number of permits, and makes further threads wait for one.
pub struct Semaphore {
    free: Mutex<usize>,
    released: Condvar,
}

/// One of a semaphore's permits. Dropping it gives it back.
pub struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    /// Creates a semaphore with this many free permits.
    pub fn new(permits: usize) -> Self {
        Self { free: Mutex::new(permits), released: Condvar::new() }
    }

    /// Waits until a permit is free, and takes it.
    pub fn acquire(&self) -> Permit<'_> {
        let free = self.released.wait_while(locked(&self.free), |free| *free == 0);
        *free.unwrap_or_else(PoisonError::into_inner) -= 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *locked(&self.0.free) += 1;
        self.0.released.notify_one();
    }
}
