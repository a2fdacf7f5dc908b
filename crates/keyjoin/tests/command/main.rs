//! The `keyjoin` command, run as a user runs it.

mod cases;
#[cfg(unix)]
mod documents;
mod estimates;
mod examples;
mod folder;
#[cfg(unix)]
mod folders;
mod help;
mod hints;
mod large;
#[cfg(unix)]
mod messages;
mod odd_text;
mod outputs;
#[cfg(unix)]
mod pipes;
#[cfg(unix)]
mod terminal;
