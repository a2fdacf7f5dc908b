//! Cuts record batches into slices of a bounded size, and turns a slice into the cells of a batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::{Batch, Span};

use super::location::RowLocation;
use super::size::{ReadLimits, VALUE, written_size};
use super::{native, text};
use crate::error::{ReadError, Result};
use crate::guard::guarded;

/// What one column of a batch holds. The numbers are the indices of a typed input's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnForm {
    /// This column's values as text.
    Text(usize),
    /// This column's values as native bytes, for typed output.
    Native(usize),
    /// Each row's [`RowLocation`], by which Parquet output can fetch its values later.
    Location,
}

impl ColumnForm {
    /// The column that must be decoded for it.
    pub fn column(self) -> Option<usize> {
        match self {
            Self::Text(column) | Self::Native(column) => Some(column),
            Self::Location => None,
        }
    }
}

/// Each slice costs time for each column. With this many rows, that cost is small beside the cost of the cells.
pub(crate) const ROWS_OF_WIDE_SLICE: u64 = 64;

/// Some decoded rows of some columns.
pub struct Slice {
    batch: RecordBatch,
    /// The file's columns that it holds, in order.
    columns: Arc<[usize]>,
    size: u64,
}

/// The slices of a row group, in order.
pub type Slices = Box<dyn Iterator<Item = Result<Slice, ReadError>> + Send>;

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

    /// Fills the columns of a batch. Each of `forms` has the index of a column and what it is to hold. `first` is
    /// the location of the slice's first row.
    pub fn fill(
        &self,
        batch: &mut Batch,
        forms: &[(usize, ColumnForm)],
        first: RowLocation,
    ) -> Result<(), ReadError> {
        batch.start_columns(self.rows());
        // The library does not validate all that it decodes, so damage can first show when a value is used.
        guarded(|| forms.iter().try_for_each(|&(index, form)| self.fill_column(batch, index, form, first)))
            .map_err(ReadError::Invalid)
    }

    fn fill_column(
        &self,
        batch: &mut Batch,
        index: usize,
        form: ColumnForm,
        first: RowLocation,
    ) -> Result<()> {
        match form {
            ColumnForm::Text(column) => {
                let field = self.batch.schema_ref().field(self.position(column));
                let (bytes, cells) = batch.column_mut(index, text::syntax_of(field.data_type()));
                text::cells(field, self.column(column), bytes, cells)
            }
            ColumnForm::Native(column) => {
                let (bytes, cells) = batch.column_mut(index, Syntax::Native);
                native::cells(self.column(column), bytes, cells)
            }
            ColumnForm::Location => {
                let (bytes, cells) = batch.column_mut(index, Syntax::Packed);
                let (start, rows) = (bytes.len(), self.rows());
                for (row, location) in (first.row..).zip(bytes.append(16 * rows).as_chunks_mut().0) {
                    *location = RowLocation { row, ..first }.to_packed();
                }
                cells.clear();
                cells.extend((0..rows).map(|row| Span::new(start + 16 * row, start + 16 * (row + 1))));
                Ok(())
            }
        }
    }
}

/// Halves each record batch until its pieces are small enough. The batches hold these `columns` of their file.
pub(crate) fn cut_into_slices(
    mut batches: impl Iterator<Item = Result<RecordBatch, ReadError>> + Send + 'static,
    columns: &Arc<[usize]>,
    limits: &ReadLimits,
) -> Slices {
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
    Box::new(std::iter::from_fn(move || next().transpose()))
}
