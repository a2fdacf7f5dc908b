//! Lets threads that work in parallel do one step in a fixed order.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::halt::Ticket;
use super::lock::{locked, spin, unlocked};
use crate::error::{Result, StepError};

/// How often a sleeping thread checks whether a failure means that its turn will never come.
const FAILURE_POLL: Duration = Duration::from_millis(20);

/// Gives threads access to a value one at a time, in the order of their numbers: 0, 1, 2 and so on. Every number
/// must take its turn, even if it has nothing to do, or the later numbers wait for ever.
#[derive(Default)]
pub struct Sequencer<T> {
    value: Mutex<T>,
    serving: AtomicU64,
    /// Whether a step has failed, so that its number will never pass the turn on.
    abandoned: AtomicBool,
    sleepers: Mutex<usize>,
    moved: Condvar,
}

/// Access to a sequencer's value. If it is dropped without [`Turn::pass`], as on an error, no later number gets
/// a turn.
pub struct Turn<'a, T> {
    sequencer: &'a Sequencer<T>,
    value: MutexGuard<'a, T>,
}

/// Releases the waiting threads if a step fails or panics before it has passed its turn on.
struct AbandonOnDrop<'a>(&'a AtomicBool);

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<T> Sequencer<T> {
    /// Creates a sequencer whose first turn is number 0.
    pub fn new(value: T) -> Self {
        let (serving, abandoned, sleepers, moved) = Default::default();
        Self { value: Mutex::new(value), serving, abandoned, sleepers, moved }
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        unlocked(self.value)
    }

    /// Waits for the turn of the ticket's number. Fails if an earlier job of the same pool has failed.
    pub fn wait(&self, ticket: Ticket) -> Result<Turn<'_, T>> {
        self.wait_for(ticket.number, || ticket.check())
    }

    /// Runs `prepare` immediately, and then runs `finish` in the turn of `number`. Use this when the numbers do not
    /// belong to a pool's jobs, for example when they count the blocks of an output.
    pub fn run<Prepared>(
        &self,
        number: u64,
        prepare: impl FnOnce() -> Result<Prepared>,
        finish: impl FnOnce(&mut T, Prepared) -> Result<()>,
    ) -> Result<()> {
        let guard = AbandonOnDrop(&self.abandoned);
        // If `prepare` fails, its error also waits for the turn, so that all earlier steps finish first.
        let prepared = prepare();
        let check =
            || if self.abandoned.load(Ordering::Relaxed) { Err(StepError::Overtaken) } else { Ok(()) };
        let mut turn = self.wait_for(number, check)?;
        finish(&mut turn, prepared?)?;
        turn.pass();
        std::mem::forget(guard);
        Ok(())
    }

    fn wait_for(&self, number: u64, check: impl Fn() -> Result<()>) -> Result<Turn<'_, T>> {
        let is_waiting = || self.serving.load(Ordering::Acquire) != number;
        spin(|| (!is_waiting()).then_some(()));
        while is_waiting() {
            check()?;
            let mut sleepers = locked(&self.sleepers);
            *sleepers += 1;
            let woken = self.moved.wait_timeout_while(sleepers, FAILURE_POLL, |_| is_waiting());
            *woken.unwrap_or_else(PoisonError::into_inner).0 -= 1;
        }
        Ok(Turn { sequencer: self, value: locked(&self.value) })
    }
}

impl<T> Turn<'_, T> {
    /// Ends this turn, and starts the turn of the next number.
    pub fn pass(self) {
        let Self { sequencer, value } = self;
        drop(value);
        sequencer.serving.fetch_add(1, Ordering::Release);
        if *locked(&sequencer.sleepers) > 0 {
            sequencer.moved.notify_all();
        }
    }
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::usage;

    #[test]
    fn steps_finish_in_order_until_one_fails() {
        let sequencer = Sequencer::new(Vec::new());
        let step = |number: u64| {
            let prepare = || if number == 5 { usage("failed") } else { Ok(number) };
            sequencer.run(number, prepare, |done, number| {
                done.push(number);
                Ok(())
            })
        };
        let results: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..8).rev().map(|number| scope.spawn(move || step(number))).collect();
            threads.into_iter().rev().map(|thread| thread.join().unwrap()).collect()
        });
        assert!(matches!(
            results[5..],
            [Err(StepError::Failed(_)), Err(StepError::Overtaken), Err(StepError::Overtaken)]
        ));
        assert_eq!(sequencer.into_inner(), [0, 1, 2, 3, 4]);
    }
}
