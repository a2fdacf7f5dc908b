//! What a typed format must provide to be read.

use std::sync::Arc;

use keyjoin_columnar::ReadError;
use keyjoin_columnar::arrow::{ColumnType, ReadLimits, Slice, Slices};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};

/// A part's reader, and the file's own index of each of the input's columns.
pub(crate) type ScannedPart = (Arc<dyn RowGroupReader>, Arc<[usize]>);

/// The files of one input. Columns are numbered as in the input's schema.
pub(crate) trait TypedFiles: Send + Sync + 'static {
    /// Opens a part for a scan.
    fn open_for_scan(&self, part: usize, limits: &ReadLimits, context: &Context) -> Result<ScannedPart>;

    /// The first part that is not empty, and the later part that opening has read too.
    fn parts_read_to_open(&self) -> (usize, Option<usize>);

    fn column_type(&self, column: usize) -> ColumnType;

    /// The memory for one page of each of some columns.
    fn page_memory(&self, columns: &[usize], budget: &Budget) -> Result<u64>;

    /// The memory for decoding some columns of the largest row group at once.
    fn whole_group_memory(&self, columns: &[usize]) -> u64;

    /// The memory that is enough for reading any row group of any part. Finding it out takes at most `spare`.
    fn enough_memory(&self, spare: u64) -> u64;

    /// Notes which columns will be decoded, and how much memory the budget has set aside for their pages.
    fn set_planned(&self, columns: Vec<usize>, page_bytes: u64);

    /// The limits for one reader whose slices are usually `usual_slice` bytes large.
    fn limits(&self, usual_slice: usize, budget: &Budget) -> ReadLimits;

    /// The error for a part that could not be read.
    fn error(&self, part: usize, error: ReadError, budget: &Budget) -> StepError;
}

/// One open file, whose row groups can be decoded independently. Columns are numbered and sorted as in the file.
pub(crate) trait RowGroupReader: Send + Sync {
    /// The number of rows in each row group. None is more than `u32::MAX`.
    fn group_rows(&self) -> Vec<usize>;

    /// The memory that the file takes while it is open.
    fn footer_bytes(&self) -> usize;

    /// Decodes a whole row group at once. Returns `None` if that would take more than `memory`.
    fn decode_whole(
        &self,
        group: usize,
        columns: &Arc<[usize]>,
        limits: &ReadLimits,
        memory: u64,
    ) -> Result<Option<Vec<Slice>>, ReadError>;

    /// Decodes a row group one slice after another.
    fn decode_streamed(
        &self,
        group: usize,
        columns: &Arc<[usize]>,
        limits: &ReadLimits,
    ) -> Result<Slices, ReadError>;
}
