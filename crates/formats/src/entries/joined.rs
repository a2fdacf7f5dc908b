//! The rows that an earlier join hands on, as the left input of the next join.
//!
//! They are stored as entries without a key, one after another. The pieces of each entry become the columns of a
//! batch, so nothing has to be detected or parsed.

use std::io::Read;

use keyjoin_kernel::table::{Entry, EntryShape, whole_entries};
use keyjoin_kernel::{Batch, Buffer};
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::share;
use keyjoin_runtime::problem;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::{Listing, Part};

use crate::input::description::{InputKind, InputNotes, SizeSample};
use crate::input::pass::{ScanCounts, ScanPass, ScanWorker, ScannedBatch, VisitorFactory};
use crate::input::source::{BatchSource, OpenInput, OpenedSource};

/// What is known about the rows that a join hands on, before any has been made.
pub struct JoinedRows {
    /// What messages call them.
    pub name: String,
    shape: EntryShape,
    sample: SizeSample,
}

impl JoinedRows {
    /// Describes rows that have this shape, and whose cells come from these inputs.
    pub fn new(shape: EntryShape, inputs: &[OpenInput]) -> Self {
        let bytes = inputs.iter().map(|input| input.sample.row_bytes()).sum::<f64>() as u64;
        let longest_row = inputs.iter().map(|input| input.sample.longest_row).sum();
        let name = format!("the join with {}", inputs[inputs.len() - 1].name());
        Self {
            name,
            shape,
            sample: SizeSample { rows: 1, bytes, longest_row, complete: false, expansion: 1.0 },
        }
    }

    /// Opens the pipe between the two joins, or the files that hold the rows.
    pub fn open(&self, listing: Listing) -> OpenInput {
        let (names, notes, source) = (Vec::new(), InputNotes::default(), JoinedSource(self.shape));
        OpenInput::new(
            Side::Left,
            listing,
            OpenedSource { kind: InputKind::Joined, names, named: true, sample: self.sample, notes, source },
        )
    }
}

/// Cuts the parts of an input into runs of whole entries.
struct EntryChunks<'a> {
    parts: std::slice::Iter<'a, Part>,
    open: Option<(&'a Part, Box<dyn Read + Send>)>,
    /// Bytes that have been read and are in no batch yet.
    rest: Buffer,
    shape: EntryShape,
    size: usize,
    rows: u64,
    pass: ScanPass<'a>,
}

impl EntryChunks<'_> {
    /// Fills a batch's text with the next entries, and returns the row number of the first one.
    fn next(&mut self, batch: &mut Batch) -> Result<Option<u64>> {
        loop {
            let (part, stream) = match &mut self.open {
                Some(open) => open,
                None => {
                    let Some(part) = self.parts.next() else { return Ok(None) };
                    self.open.insert((part, part.open(&self.pass.context.progress.bytes)?.into_stream()))
                }
            };
            // An entry that is longer than a chunk gets a batch to itself.
            let first =
                (self.rest.len() >= self.shape.header()).then(|| Entry(self.rest.padded()).size(self.shape));
            let (wanted, mut has_ended) = (self.size.max(first.unwrap_or(0)), false);
            batch.text.clear_and_shrink(4 * self.size);
            batch.start_columns(0);
            let start = batch.text.len();
            batch.text.extend(&self.rest);
            let mut len = self.rest.len();
            let room = batch.text.append(wanted.saturating_sub(len));
            while len < wanted && !has_ended {
                let read = stream
                    .read(&mut room[len - self.rest.len()..])
                    .map_err(|error| part.read_error(error))?;
                (len, has_ended) = (len + read, read == 0);
            }

            let (rows, end) = whole_entries(&batch.text.padded()[start..], len, self.shape);
            self.rest.clear();
            self.rest.extend(&batch.text[start + end..start + len]);
            batch.text.set_len(start + end);
            if has_ended && end < len {
                return Err(part.read_error(std::io::ErrorKind::UnexpectedEof.into()).into());
            } else if has_ended {
                self.open = None;
            }
            if rows > 0 {
                self.rows += rows;
                return Ok(Some(self.rows - rows));
            }
        }
    }
}

/// Reads entries of this shape.
struct JoinedSource(EntryShape);

impl BatchSource for JoinedSource {
    fn scan(&self, input: &OpenInput, pass: ScanPass, visitors: VisitorFactory) -> Result<ScanCounts> {
        let shape = self.0;
        let size = pass.context.budget.chunk(input.sample.longest_row, pass.growth).max(shape.header());
        let parts = input.listing.parts[pass.sample_of.unwrap_or(&input.range).parts.clone()].iter();
        let mut chunks =
            EntryChunks { parts, open: None, rest: Buffer::default(), shape, size, rows: 0, pass };
        let next = |worker: &mut ScanWorker| chunks.next(&mut worker.batch);
        share(
            input.threads_for(size, pass.context),
            next,
            |ScanWorker { batch, visitor }, first_row, ticket| {
                batch.find_entries(shape, false);
                let place = |row: usize| format!("{}:{}", input.name(), first_row + row as u64 + 1);
                match visitor.visit(
                    visitors,
                    ScannedBatch { batch, first_row, ticket, place_of: &|_, row| place(row) },
                ) {
                    Err(StepError::Fault(fault)) => Err(problem::error_at(&place(fault.at), &fault.problem)),
                    visited => visited,
                }
            },
        )?;
        Ok(ScanCounts { rows: chunks.rows, ..ScanCounts::default() })
    }
}
