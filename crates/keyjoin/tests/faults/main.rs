//! All or nothing: a run that fails or is killed says why, harms no earlier output and leaves nothing behind.
//!
//! The faults are real ones, made from outside the process. Tests that need `strace`, or `unshare` with user
//! namespaces, run with `--include-ignored`.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod changed_inputs;
mod closed_pipes;
mod failed_calls;
mod full_disk;
mod limits;
mod outputs;
mod races;
mod scene;
mod side_files;
mod signals;
mod strace;
