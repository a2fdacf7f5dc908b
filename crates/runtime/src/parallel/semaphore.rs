//! Limits how many threads hold something large at once.

use std::sync::{Condvar, Mutex, PoisonError};

use super::lock::locked;

pub struct Semaphore {
    free: Mutex<usize>,
    released: Condvar,
}

/// Returns to its semaphore when it is dropped.
pub struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    pub fn new(permits: usize) -> Self {
        Self { free: Mutex::new(permits), released: Condvar::new() }
    }

    /// Waits until a permit is free.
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
