//! Cuts a row group into slices by the bytes that its rows decode to, and turns a slice into cells.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::{Batch, Span};

use super::size::{VALUE, written_size};
use super::{Form, Location, ParquetFile, ReadError, ReadLimits};
use crate::guard::guarded;
use crate::{native, text};

/// Each slice costs time for each column. With this many rows, that cost is small beside the cost of the cells.
const ROWS_OF_WIDE_SLICE: u64 = 64;

/// What one column of a decoded batch takes beside its values.
const ARRAY: u64 = 256;

/// Some decoded rows of some columns.
pub struct Slice {
    batch: RecordBatch,
    /// The file's columns that it holds, in order.
    columns: Arc<[usize]>,
    size: u64,
}

/// The slices of a row group, in order.
pub type Slices = Box<dyn Iterator<Item = Result<Slice, ReadError>> + Send>;

impl ParquetFile {
    /// The number of rows that makes a slice of the usual size, going by the footer.
    fn usual_rows(&self, group: usize, columns: &[usize], limits: &ReadLimits) -> usize {
        let row = VALUE + self.decoded_size(group, columns) / self.rows_in(group).max(1) as u64;
        let for_width = ROWS_OF_WIDE_SLICE.min(columns.len() as u64 / 8).min(limits.slice / row);
        (limits.usual_slice / row).max(for_width).max(1) as usize
    }

    /// Decodes some columns of a whole row group at once, unless that would take more than `memory`.
    pub fn whole_group(
        &self,
        group: usize,
        columns: &Arc<[usize]>,
        limits: &ReadLimits,
        memory: u64,
    ) -> Result<Option<Vec<Slice>>, ReadError> {
        let (rows, batch_rows) = (self.rows_in(group), self.usual_rows(group, columns, limits));
        let arrays = (ARRAY * columns.len() as u64).saturating_mul(rows.div_ceil(batch_rows) as u64);
        if arrays >= memory || !self.fits_whole(group, columns, memory - arrays)? {
            return Ok(None);
        }
        self.cut(group, 0..rows, columns, batch_rows, limits)?.collect::<Result<_, _>>().map(Some)
    }

    /// Decodes some rows of some columns, one slice after another. `columns` are in the file's order.
    pub fn slices(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: &Arc<[usize]>,
        limits: &ReadLimits,
    ) -> Result<Slices, ReadError> {
        let batch_rows =
            self.usual_rows(group, columns, limits).min(self.most_batch_rows(group, columns, limits)?);
        self.cut(group, rows, columns, batch_rows, limits)
    }

    /// Decodes batches of `batch_rows` rows, and halves each batch until its pieces are small enough.
    fn cut(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: &Arc<[usize]>,
        batch_rows: usize,
        limits: &ReadLimits,
    ) -> Result<Slices, ReadError> {
        let mut batches = self.batches(group, rows, columns, batch_rows)?;
        let for_width = 4 * VALUE * ROWS_OF_WIDE_SLICE * columns.len() as u64;
        let most = (4 * limits.usual_slice).max(for_width).min(limits.slice);
        let (columns, longest_row, mut pieces) = (columns.clone(), limits.row, Vec::<RecordBatch>::new());
        let mut next = move || loop {
            let Some(batch) = pieces.pop().map(Ok).or_else(|| batches.next()).transpose()? else {
                return Ok(None);
            };
            let rows = batch.num_rows();
            let size = guarded(|| Ok(batch.columns().iter().map(|array| written_size(array, 0..rows)).sum()));
            match size.map_err(ReadError::Invalid)? {
                size if size > most && rows > 1 => {
                    pieces.extend([batch.slice(rows / 2, rows - rows / 2), batch.slice(0, rows / 2)]);
                }
                size if size > longest_row.max(most) => return Err(ReadError::TooLarge),
                size => return Ok(Some(Slice { batch, columns: columns.clone(), size })),
            }
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

impl Slice {
    /// The number of its rows.
    pub fn rows(&self) -> usize {
        self.batch.num_rows()
    }

    /// About how many bytes its cells take. Only a single row can take more than [`ReadLimits::slice`].
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The values of one of the file's columns.
    pub(crate) fn column(&self, column: usize) -> &ArrayRef {
        self.batch.column(self.position(column))
    }

    fn position(&self, column: usize) -> usize {
        self.columns.partition_point(|&held| held < column)
    }

    /// Fills a batch with each form, as the column of the index paired with it. The first row is at `first`.
    pub fn fill(&self, batch: &mut Batch, forms: &[(usize, Form)], first: Location) -> Result<(), ReadError> {
        batch.start_columns(self.rows());
        // The library does not validate all that it decodes, so damage can first show when a value is used.
        guarded(|| forms.iter().try_for_each(|&(index, form)| self.fill_column(batch, index, form, first)))
            .map_err(ReadError::Invalid)
    }

    fn fill_column(&self, batch: &mut Batch, index: usize, form: Form, first: Location) -> crate::Result<()> {
        match form {
            Form::Text(column) => {
                let field = self.batch.schema_ref().field(self.position(column));
                let (bytes, cells) = batch.column_mut(index, text::syntax_of(field.data_type()));
                text::cells(field, self.column(column), bytes, cells)
            }
            Form::Native(column) => {
                let (bytes, cells) = batch.column_mut(index, Syntax::Native);
                native::cells(self.column(column), bytes, cells)
            }
            Form::Location => {
                let (bytes, cells) = batch.column_mut(index, Syntax::Packed);
                let (start, rows) = (bytes.len(), self.rows());
                for (row, location) in (first.row..).zip(bytes.append(16 * rows).as_chunks_mut().0) {
                    *location = Location { row, ..first }.to_packed();
                }
                cells.clear();
                cells.extend((0..rows).map(|row| Span::new(start + 16 * row, start + 16 * (row + 1))));
                Ok(())
            }
        }
    }
}
