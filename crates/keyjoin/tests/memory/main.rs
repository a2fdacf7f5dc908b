//! `--memory` bounds the memory that the command allocates, and does not change a byte of the output.
//!
//! `--show-output` prints each peak.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod advice;
mod features;
mod formats;
mod hot_keys;
mod job;
mod shapes;
mod sizes;
mod surroundings;
mod switching;
mod ulimit;
