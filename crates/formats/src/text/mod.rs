//! What the text formats share. Each of them implements `TextFormat`, and `sink` writes them all.
//!
//! ```text
//! opening:   decode ─▶ the format detects its dialect and columns ─▶ sample
//! scanning:  decode ─▶ chunks ─▶ scan ─▶ batches
//! ```

mod chunks;
pub(crate) mod decode;
pub(crate) mod faults;
pub(crate) mod format;
pub(crate) mod open;
pub(crate) mod reader;
mod scan;
pub(crate) mod sink;
pub(crate) mod source;
mod split_start;
