//! The `keyjoin` command, run as a user runs it.

mod cases;
mod examples;
mod folder;
mod large;
mod outputs;
#[cfg(unix)]
mod pipes;
