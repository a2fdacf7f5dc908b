//! What an emitter is given, and what it must do.

use std::borrow::Cow;

use keyjoin_formats::output::SinkWriter;
use keyjoin_kernel::matcher::{Match, MatchLists, PairLister};
use keyjoin_kernel::render::Rendered;
use keyjoin_kernel::table::Entry;
use keyjoin_kernel::{Batch, Buffer};
use keyjoin_runtime::error::Result;

/// Turns left rows and their matches into output rows. All threads share one.
pub(crate) trait Emitter: Sync {
    /// Computes whatever it needs of a batch beyond its cells, before any of the batch's rows are emitted.
    fn prepare(&self, _batch: &mut Batch) -> Result<()> {
        Ok(())
    }

    /// Appends the output of some rows to `buffers.out`, and hands that to the `writer` whenever it is full.
    /// Returns the number of rows that it has output.
    fn emit(&self, rows: MatchedRows, buffers: &mut EmitBuffers, writer: &mut SinkWriter) -> Result<u64>;
}

/// Some consecutive rows of a batch, with what each of them matches.
#[derive(Clone, Copy)]
pub(crate) struct MatchedRows<'a> {
    pub batch: &'a Batch,
    /// The index in the batch of the first row.
    pub first: usize,
    pub matches: &'a [Match],
    pub store: &'a dyn MatchStore,
}

/// Entries that are taken one at a time. Those that are read back from disk are copies.
pub(crate) type EntryIter<'a> = Box<dyn Iterator<Item = Result<Cow<'a, [u8]>>> + 'a>;

/// Holds the right rows that some [`Match`]es refer to.
pub(crate) trait MatchStore {
    /// The padded slice that holds the entry of each [`Match::one`].
    fn entries(&self) -> &[u8];

    /// Its lists, if they are all in memory.
    fn lists_in_memory(&self) -> Option<MatchLists<'_>>;

    /// Visits each entry of a [`Match::list`], in order.
    fn visit_list(&self, list: usize, visit: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()>;

    /// The same as an iterator, which is slower but leaves the caller in control.
    fn iter_list(&self, list: usize) -> EntryIter<'_>;
}

impl MatchStore for MatchLists<'_> {
    fn entries(&self) -> &[u8] {
        self.entries
    }

    fn lists_in_memory(&self) -> Option<MatchLists<'_>> {
        Some(*self)
    }

    fn visit_list(&self, list: usize, visit: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()> {
        self.list(list).try_for_each(visit)
    }

    fn iter_list(&self, list: usize) -> EntryIter<'_> {
        Box::new(self.list(list).map(|entry| Ok(entry.0.into())))
    }
}

/// One thread's buffers for one output. They are reused from batch to batch.
#[derive(Default)]
pub(crate) struct EmitBuffers {
    /// Output that has not been handed to the sink yet.
    pub out: Buffer,
    /// The indexes in the batch of the rows that are being written, and their matches.
    pub rows: Vec<u32>,
    pub matches: Vec<Match>,
    pub rendered: Vec<Rendered>,
    pub pairs: PairLister,
}
