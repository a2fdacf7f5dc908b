//! What the typed formats share. A format implements `TypedFiles` to be read, and `GroupEncoder` to be written.
//!
//! ```text
//! TypedFiles ─▶ row groups ─▶ slices ─▶ batches ─▶ the join ─▶ packed rows ─▶ groups ─▶ GroupEncoder
//! ```

pub(crate) mod files;
pub(crate) mod plan;
pub(crate) mod record_batches;
mod scan;
pub(crate) mod sink;
pub(crate) mod source;
