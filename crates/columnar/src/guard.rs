//! Turns a decoding library's panic on a corrupt file into an error.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Result;

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will be reported as an error, so that a panic hook need not print it.
pub fn panic_is_handled() -> bool {
    GUARDED.get()
}

/// Runs `decode`, and reports a panic in it as a corrupt file. Use it only around the decoding of an input. A
/// panic anywhere else is a bug in keyjoin, and must not be blamed on the user's file.
pub fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = GUARDED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(decode));
    GUARDED.set(outer);
    result.unwrap_or_else(|panic| {
        let said =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(format!("the file is corrupt ({})", said.unwrap_or("its decoder gave up")).into())
    })
}
