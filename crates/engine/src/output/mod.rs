//! Where spliced rows go: a sink for each output format, and the side files.

mod blocks;
mod rejects;
mod text;

use keyjoin_storage::write::{Output, Target};

pub(crate) use self::rejects::Rejects;
use self::text::TextSink;
use crate::context::Context;
use crate::error::Result;
use crate::plan::OutputFormat;

/// Work on rows that a sink has taken, which need not hold up the rows behind them.
pub(crate) type Deferred<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// Takes whole rows, in the syntax and order that they are to have.
pub(crate) trait Sink: Send + Sync {
    /// Takes some rows. The caller must run what it returns before it gives more.
    fn accept(&self, rows: &[u8]) -> Result<Option<Deferred<'_>>>;

    /// Writes whatever ends the output, and returns it uncommitted.
    fn finish(self: Box<Self>) -> Result<Output>;
}

/// Starts an output with these columns. It has a header if they are `named` and its format has one.
pub(crate) fn open(
    target: &Target,
    format: &OutputFormat,
    names: &[String],
    named: bool,
    context: &Context,
) -> Result<Box<dyn Sink>> {
    Ok(Box::new(TextSink::new(target, format, Some(names).filter(|_| named && format.header), context)?))
}

/// The size at which a directory's part is closed, after `written` bytes in all. Parts stay open until the
/// commit, so they grow with the output and stay few.
fn part_size(written: u64, strain: &crate::Strain) -> u64 {
    strain.part_bytes.unwrap_or((written / 8).max(256 << 20))
}
