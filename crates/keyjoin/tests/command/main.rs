//! The `keyjoin` command, run as a user runs it.

mod cases;
#[cfg(unix)]
mod documents;
mod examples;
mod folder;
#[cfg(unix)]
mod folders;
mod help;
mod large;
#[cfg(unix)]
mod messages;
mod outputs;
#[cfg(unix)]
mod pipes;
#[cfg(unix)]
mod terminal;
