//! Removes staged files when their output is dropped, or when a signal is about to end the process.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::Duration;

use crate::locked;

type Undo = Arc<Mutex<Option<Box<dyn FnOnce() + Send>>>>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

/// Locked during every commit, so that a signal cannot end the process halfway through one.
static COMMIT: Mutex<()> = Mutex::new(());

/// How long a process that is about to end waits for a server.
const LAST_WAIT: Duration = Duration::from_secs(10);

pub(super) fn hold_off_signals() -> MutexGuard<'static, ()> {
    locked(&COMMIT)
}

/// Cleans up before the process ends. It waits for a commit that is under way, and removes every uncommitted
/// output. After it, any attempt to create or commit an output blocks forever.
pub fn abandon_outputs() {
    std::mem::forget(hold_off_signals());
    let pending = locked(&PENDING);
    let (running, all_done) = mpsc::channel::<()>();
    for undo in pending.values() {
        let (undo, running) = (undo.clone(), running.clone());
        let _ = std::thread::Builder::new().spawn(move || {
            run(&undo);
            drop(running);
        });
    }
    drop(running);
    let _ = all_done.recv_timeout(LAST_WAIT);
    std::mem::forget(pending);
}

/// Runs the action unless it has already run. If another thread is still creating or removing the same thing, this
/// waits for it.
fn run(undo: &Undo) {
    let mut undo = locked(undo);
    if let Some(undo) = undo.take() {
        undo();
    }
}

/// A guard that removes something staged when it is dropped, unless [`Self::keep`] is called.
pub(super) struct Cleanup {
    number: u64,
    undo: Undo,
}

impl Cleanup {
    /// Calls `make`, which returns what it has created and an action that removes it. The guard is registered
    /// first, so a signal cannot miss it.
    pub fn make<T, U>(make: impl FnOnce() -> io::Result<(T, U)>) -> io::Result<(T, Self)>
    where
        U: FnOnce() + Send + 'static,
    {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let cleanup = Self { number: MADE.fetch_add(1, Relaxed), undo: Undo::default() };
        let made = {
            let mut pending = locked(&PENDING);
            let mut slot = locked(&cleanup.undo);
            pending.insert(cleanup.number, cleanup.undo.clone());
            drop(pending);
            let (made, undo) = make()?;
            *slot = Some(Box::new(undo));
            made
        };
        Ok((made, cleanup))
    }

    pub fn keep(self) {
        locked(&self.undo).take();
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        run(&self.undo);
        locked(&PENDING).remove(&self.number);
    }
}
