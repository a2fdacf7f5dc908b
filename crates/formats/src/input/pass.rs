//! The settings of a scan, the batches that it gives to its visitor, and the rows that it counts.

use keyjoin_kernel::Batch;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::Ticket;
use serde::{Deserialize, Serialize};

use super::range::ScanRange;
use crate::rejects::Rejects;

/// The settings of one scan of an input.
#[derive(Clone, Copy)]
pub struct ScanPass<'a> {
    /// The resources of the run.
    pub context: &'a Context<'a>,
    /// The word that the progress display puts before the input's name, such as "searching".
    pub purpose: &'a str,
    /// Where malformed rows go. If an input is scanned several times, only one scan writes them.
    pub rejects: Option<&'a Rejects>,
    /// About how many bytes of memory the visitor needs for each byte of a batch. More growth means smaller
    /// batches.
    pub growth: f64,
    /// If this is set, the scan only takes a sample from this range, and does not count as progress.
    pub sample_of: Option<&'a ScanRange>,
}

impl<'a> ScanPass<'a> {
    /// Settings for a plain scan of the input's own range.
    pub fn new(context: &'a Context, purpose: &'a str) -> Self {
        Self { context, purpose, rejects: None, growth: 1.0, sample_of: None }
    }
}

/// A batch of valid records.
pub struct ScannedBatch<'a> {
    /// The records.
    pub batch: &'a mut Batch,
    /// The number of records in earlier batches.
    pub first_row: u64,
    /// The batch's position in the order of the scan.
    pub ticket: Ticket<'a>,
    /// Returns the file and the line of one of the batch's rows, for a message.
    pub place_of: &'a dyn Fn(&Batch, usize) -> String,
}

/// What a scan has counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanCounts {
    /// The number of valid records.
    pub rows: u64,
    /// The number of malformed records that were set aside.
    pub rejected: u64,
    /// The number of blank lines and title rows.
    pub skipped: u64,
    /// The file and the line of the first record that seems to contain other rows because of a stray quote.
    pub swallowed_rows: Option<(String, u64)>,
}

/// Adds the counts of a scan of later rows.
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
