//! Decodes a row group as slices, either all at once or one after another.

use std::ops::Range;
use std::sync::Arc;

use super::file::ParquetFile;
use crate::arrow::size::{ReadLimits, VALUE};
use crate::arrow::slice::{ROWS_OF_WIDE_SLICE, Slice, Slices, cut_into_slices};
use crate::error::{ReadError, Result};

/// What one column of a decoded batch takes beside its values.
const ARRAY: u64 = 256;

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
        cut_into_slices(self.batches(group, 0..rows, columns, batch_rows)?, columns, limits)
            .collect::<Result<_, _>>()
            .map(Some)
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
        Ok(cut_into_slices(self.batches(group, rows, columns, batch_rows)?, columns, limits))
    }
}
