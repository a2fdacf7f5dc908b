//! Opens a Parquet input, and lets the Arrow source read its files.

use std::sync::{Arc, Mutex, OnceLock};

use keyjoin_columnar::ReadError;
use keyjoin_columnar::arrow::{ColumnType, ROW_COPIES, ReadLimits, Slice, Slices};
use keyjoin_columnar::parquet::ParquetFile;
use keyjoin_kernel::MAX_COLUMNS;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError, bad_data};
use keyjoin_runtime::parallel::locked;
use keyjoin_runtime::words::{counted, grouped};
use keyjoin_storage::read::{Listing, Part};

use super::files::{ParquetFiles, ReadPlan, failure, open_file, ranged};
use crate::arrow::files::{RowGroupReader, TypedFiles};
use crate::arrow::source::ArrowSource;
use crate::input::description::{InputKind, InputNotes, SizeSample};
use crate::input::source::OpenedSource;

/// Reads the footers of the first and of the largest file.
pub(crate) fn open_parquet(
    listing: &Listing,
    context: &mut Context,
) -> Result<OpenedSource<ArrowSource<ParquetFiles>>> {
    let Some(first_part) = listing.parts.iter().position(|part| part.size() != Some(0)) else {
        return bad_data(format!("{}: the input is empty", listing.name));
    };
    let part = &listing.parts[first_part];
    check_footer(part, &context.budget)?;
    let first = open_file(part, &Arc::default())?;
    let names = first.names();
    if names.len() > MAX_COLUMNS {
        return bad_data(format!(
            "{}: more than {} columns, which is the limit",
            part.name(),
            grouped(MAX_COLUMNS as u64)
        ));
    }
    let all: Vec<usize> = (0..names.len()).collect();
    let largest = (first_part, (first.clone(), all.clone().into()));
    let mut files = ParquetFiles {
        parts: listing.parts.clone(),
        first_part,
        first,
        largest,
        latest: Mutex::default(),
        plan: Mutex::new(ReadPlan { columns: all.clone(), pages: 0 }),
        enough: OnceLock::new(),
    };
    let sizes = listing.parts.iter().map(Part::size).enumerate();
    if let Some((largest, _)) = sizes.max_by_key(|&(_, size)| size).filter(|&(index, _)| index != first_part)
    {
        check_footer(&listing.parts[largest], &context.budget)?;
        files.largest = (largest, files.open_part(largest, &Arc::default())?);
    }
    let (part, (file, _)) = (&listing.parts[files.largest.0], &files.largest.1);
    context.budget.reserve(2 * file.footer_size() as u64, || format!("{}: its footer", part.name()));
    let rows = file.groups().fold(0, usize::saturating_add) as u64;
    let bytes =
        (0..file.groups().len()).map(|group| file.decoded_size(group, &all) / 2).fold(0, u64::saturating_add);
    let expansion = (bytes as f64 / part.size().unwrap_or(1) as f64).max(1.0);
    let description = format!(
        "Parquet, {} in {}",
        counted(file.groups().len() as u64, "row group"),
        if listing.parts.len() > 1 { "the largest file" } else { "all" }
    );

    Ok(OpenedSource {
        kind: InputKind::Parquet,
        names,
        named: true,
        sample: SizeSample { rows, bytes, longest_row: 0, complete: listing.parts.len() == 1, expansion },
        notes: InputNotes { description, ..InputNotes::default() },
        source: ArrowSource::new(files),
    })
}

/// Checks that a part's footer fits in memory, before it is read.
fn check_footer(part: &Part, budget: &Budget) -> Result<()> {
    let size =
        ParquetFile::memory_to_open(&ranged(part, &Arc::default())?).map_err(|error| failure(part, error))?;
    budget.clone().require(size, || format!("{}: its footer", part.name()))
}

impl TypedFiles for ParquetFiles {
    fn open_for_scan(
        &self,
        index: usize,
        limits: &ReadLimits,
        context: &Context,
    ) -> Result<(Arc<dyn RowGroupReader>, Arc<[usize]>)> {
        let part = &self.parts[index];
        // The footer of a small file fits in any case.
        if self.already_open(index).is_none() && part.size().is_some_and(|size| size > limits.total / 16) {
            let footer = ParquetFile::memory_to_open(&ranged(part, &Arc::default())?);
            if footer.map_err(|error| failure(part, error))? > limits.total {
                return Err(self.too_large(part, &context.budget));
            }
        }
        let (file, order) = self.open_part(index, &context.progress.bytes)?;
        if file.groups().any(|rows| rows > u32::MAX as usize) {
            return Err(failure(
                part,
                ReadError::Invalid("a row group claims more than four billion rows".into()),
            ));
        }
        Ok((file, order))
    }

    fn parts_read_to_open(&self) -> (usize, Option<usize>) {
        (self.first_part, Some(self.largest.0))
    }

    fn column_type(&self, column: usize) -> ColumnType {
        self.first.column_type(column)
    }

    /// If a whole row group takes only a small share of the budget, the pages are not measured and count as 0.
    fn page_memory(&self, columns: &[usize], budget: &Budget) -> Result<u64> {
        let (file, _) = &self.largest.1;
        match self.largest_group(columns) {
            Some((group, own, _)) if file.whole_memory(group, &own) > budget.table as u64 / 16 => {
                file.page_memory(group, &own).map_err(|error| self.error(self.largest.0, error, budget))
            }
            _ => Ok(0),
        }
    }

    fn limits(&self, usual_slice: usize, budget: &Budget) -> ReadLimits {
        let spare = budget.for_unplanned();
        ReadLimits {
            usual_slice: usual_slice as u64,
            // A worker holds a slice as arrays, as cells and as output, and text can be larger than its values.
            slice: budget.worker as u64 / 10,
            row: spare / ROW_COPIES,
            total: spare + locked(&self.plan).pages,
        }
    }

    fn whole_group_memory(&self, columns: &[usize]) -> u64 {
        self.largest_group(columns).map_or(0, |(group, own, _)| self.largest.1.0.whole_memory(group, &own))
    }

    fn enough_memory(&self, spare: u64) -> u64 {
        self.measure_all_parts(spare)
    }

    fn set_planned(&self, columns: Vec<usize>, page_bytes: u64) {
        *locked(&self.plan) = ReadPlan { columns, pages: page_bytes };
    }

    fn error(&self, part: usize, error: ReadError, budget: &Budget) -> StepError {
        match error {
            ReadError::TooLarge => self.too_large(&self.parts[part], budget),
            other => failure(&self.parts[part], other),
        }
    }
}

impl RowGroupReader for ParquetFile {
    fn group_rows(&self) -> Vec<usize> {
        self.groups().collect()
    }

    fn footer_bytes(&self) -> usize {
        self.footer_size()
    }

    fn decode_whole(
        &self,
        group: usize,
        columns: &Arc<[usize]>,
        limits: &ReadLimits,
        memory: u64,
    ) -> Result<Option<Vec<Slice>>, ReadError> {
        self.whole_group(group, columns, limits, memory)
    }

    fn decode_streamed(
        &self,
        group: usize,
        columns: &Arc<[usize]>,
        limits: &ReadLimits,
    ) -> Result<Slices, ReadError> {
        self.slices(group, 0..self.rows_in(group), columns, limits)
    }
}
