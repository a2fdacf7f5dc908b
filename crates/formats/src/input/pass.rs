//! What a scan of an input is told, what it gives its visitor, and what it counts.

use keyjoin_kernel::Batch;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::Ticket;
use serde::{Deserialize, Serialize};

use super::range::ScanRange;
use crate::rejects::Rejects;

/// One scan of an input.
#[derive(Clone, Copy)]
pub struct ScanPass<'a> {
    pub context: &'a Context<'a>,
    /// What it is for, as a progress display says it before the input's name.
    pub purpose: &'a str,
    /// Where malformed rows go. Only one of an input's scans has it.
    pub rejects: Option<&'a Rejects>,
    /// About how many bytes the visitor makes of each that it is given.
    pub growth: f64,
    /// A look at the first rows of this range, in place of a scan of the input's own.
    pub sample_of: Option<&'a ScanRange>,
}

impl<'a> ScanPass<'a> {
    pub fn new(context: &'a Context, purpose: &'a str) -> Self {
        Self { context, purpose, rejects: None, growth: 1.0, sample_of: None }
    }
}

/// A batch of valid records.
pub struct ScannedBatch<'a> {
    pub batch: &'a mut Batch,
    /// How many records come before it.
    pub first_row: u64,
    /// Its place among the batches.
    pub ticket: Ticket<'a>,
    /// The file and line of one of the batch's rows.
    pub place_of: &'a dyn Fn(&Batch, usize) -> String,
}

/// What a scan has passed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanCounts {
    /// Valid records.
    pub rows: u64,
    pub rejected: u64,
    pub skipped: u64,
    /// The file and line of the first record in which stray quotes seem to have swallowed rows.
    pub swallowed_rows: Option<(String, u64)>,
}

/// Adds the scan of the rows that come next.
impl std::ops::AddAssign for ScanCounts {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.rejected += other.rejected;
        self.skipped += other.skipped;
        self.swallowed_rows = self.swallowed_rows.take().or(other.swallowed_rows);
    }
}

/// Takes the batches that one thread scans. It owns that thread's scratch space.
pub(crate) type BatchVisitor<'a> = Box<dyn FnMut(ScannedBatch) -> Result<()> + Send + 'a>;

/// Makes a visitor for each thread of a scan. The caller's types are erased, so each scan is compiled only once.
pub(crate) type VisitorFactory<'a> = &'a (dyn Fn() -> BatchVisitor<'a> + Sync);

/// What one thread keeps from batch to batch. Replacing it with the default frees the memory of a long record.
#[derive(Default)]
pub(crate) struct ScanWorker<'a> {
    pub batch: Batch,
    pub visitor: ThreadVisitor<'a>,
}

/// One thread's visitor, which is made when the thread gets its first batch.
#[derive(Default)]
pub(crate) struct ThreadVisitor<'a>(Option<BatchVisitor<'a>>);

impl<'a> ThreadVisitor<'a> {
    pub fn visit(&mut self, visitors: VisitorFactory<'a>, batch: ScannedBatch) -> Result<()> {
        self.0.get_or_insert_with(visitors)(batch)
    }
}
