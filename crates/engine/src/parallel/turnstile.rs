//! Lets threads that work in parallel do one step in the input's order.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::{Halt, locked, patiently, unlocked};
use crate::error::Result;

/// How often a sleeping thread looks whether its turn will never come.
const HALT_POLL: Duration = Duration::from_millis(20);

/// A place in line. A thread only ever waits for lower numbers, so turnstiles cannot deadlock.
#[derive(Clone, Copy)]
pub(crate) struct Ticket<'a> {
    number: u64,
    job: u64,
    halt: &'a Halt,
}

impl<'a> Ticket<'a> {
    pub(super) fn new(job: u64, halt: &'a Halt) -> Self {
        Self { number: job, job, halt }
    }

    /// The same job's place in another line.
    pub fn renumbered(self, number: u64) -> Self {
        Self { number, ..self }
    }
}

/// A value that the holders of tickets 0, 1, 2… get one after another. Every ticket must pass.
#[derive(Default)]
pub(crate) struct Turnstile<T> {
    value: Mutex<T>,
    serving: AtomicU64,
    sleepers: Mutex<usize>,
    moved: Condvar,
}

/// One ticket's turn. If it is dropped without [`Turn::pass`], as on an error, no later ticket gets one.
pub(crate) struct Turn<'a, T> {
    turnstile: &'a Turnstile<T>,
    value: MutexGuard<'a, T>,
}

impl<T> Turnstile<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Mutex::new(value),
            serving: AtomicU64::new(0),
            sleepers: Mutex::new(0),
            moved: Condvar::new(),
        }
    }

    pub fn into_inner(self) -> T {
        unlocked(self.value)
    }

    pub fn wait(&self, ticket: Ticket) -> Result<Turn<'_, T>> {
        let waiting = || self.serving.load(Ordering::Acquire) != ticket.number;
        patiently(|| (!waiting()).then_some(()));
        while waiting() {
            ticket.halt.check(ticket.job)?;
            let mut sleepers = locked(&self.sleepers);
            *sleepers += 1;
            let woken = self.moved.wait_timeout_while(sleepers, HALT_POLL, |_| waiting());
            *woken.unwrap_or_else(std::sync::PoisonError::into_inner).0 -= 1;
        }
        Ok(Turn { turnstile: self, value: locked(&self.value) })
    }
}

impl<T> Turn<'_, T> {
    /// Lets the next ticket through.
    pub fn pass(self) {
        let Self { turnstile, value } = self;
        drop(value);
        turnstile.serving.fetch_add(1, Ordering::Release);
        if *locked(&turnstile.sleepers) > 0 {
            turnstile.moved.notify_all();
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
