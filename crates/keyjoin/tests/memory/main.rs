//! `--memory` bounds the peak resident size, and does not change a byte of the output.
//!
//! A child's peak starts at its parent's size, so nothing here may hold an input or an output in memory.
//! `--show-output` prints each peak.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod features;
mod formats;
mod hot_keys;
mod job;
mod shapes;
mod sizes;
mod surroundings;
mod switching;
