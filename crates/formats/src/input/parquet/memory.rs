//! The memory for reading Parquet, and the error when it is too little.
//!
//! Memory is planned from an input's largest file, because opening every file first would take too long. The
//! reader then checks each row group against its limits before it decodes that group. Only if one does not fit are
//! all files of all inputs measured, so that the error can name a limit that is enough for every one of them.

use std::sync::Arc;

use keyjoin_columnar::read::{ParquetFile, ROW_COPIES, ReadLimits};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::locked;
use keyjoin_storage::read::Part;

use super::{ParquetFiles, failure, ranged};

/// What a plan has decided for one input.
pub(super) struct ReadPlan {
    pub columns: Vec<usize>,
    /// The memory that was taken from the budget for pages.
    pub pages: u64,
}

impl ParquetFiles {
    /// The memory for one page of each of some columns. Where a whole row group takes little of the budget, this
    /// is not worth working out, and counts as nothing.
    pub fn page_memory(&self, columns: &[usize], budget: &Budget) -> Result<u64> {
        let (part, (file, _)) = (&self.parts[self.largest.0], &self.largest.1);
        match self.largest_group(columns) {
            Some((group, own, _)) if file.whole_memory(group, &own) > budget.table as u64 / 16 => {
                file.page_memory(group, &own).map_err(|error| self.failure(part, error, budget))
            }
            _ => Ok(0),
        }
    }

    /// The limits for one reader whose slices are usually `usual_slice` bytes large.
    pub fn limits(&self, usual_slice: usize, budget: &Budget) -> ReadLimits {
        let spare = budget.for_unplanned();
        ReadLimits {
            usual_slice: usual_slice as u64,
            // A worker holds a slice as arrays, as cells and as output, and text can be larger than its values.
            slice: budget.worker as u64 / 10,
            row: spare / ROW_COPIES,
            total: spare + locked(&self.plan).pages,
        }
    }

    /// The error for a part that does not fit its reader's limits.
    pub(super) fn too_large(&self, part: &Part, budget: &Budget) -> StepError {
        let limit = Budget::memory_for_unplanned(self.enough_memory(budget.for_unplanned()));
        let reason =
            format!("{}: its Parquet pages, its longest row or its footer do not fit in memory", part.name());
        budget.shortage(&reason, limit.saturating_mul(budget.joins as u64)).into()
    }

    /// The memory that is enough for reading any row group of any part. Finding it out takes at most `spare`.
    pub fn enough_memory(&self, spare: u64) -> u64 {
        // A part that cannot be read is left out here. The scan reports it when it gets there.
        let of_parts = (0..self.parts.len()).filter_map(|index| self.enough_for_part(index, spare).ok());
        *self.enough.get_or_init(|| of_parts.max().unwrap_or(0))
    }

    fn enough_for_part(&self, index: usize, spare: u64) -> Result<u64> {
        let part = &self.parts[index];
        let footer = ParquetFile::memory_to_open(&ranged(part, &Arc::default())?);
        let footer = footer.map_err(|error| failure(part, error))?;
        if footer > spare && self.already_open(index).is_none() {
            return Ok(footer);
        }
        let (file, order) = self.open_part(index, &Arc::default())?;
        let columns: Vec<usize> = locked(&self.plan).columns.iter().map(|&column| order[column]).collect();
        (0..file.groups().len()).try_fold(footer, |most, group| {
            Ok(most.max(file.enough_memory(group, &columns, spare).map_err(|error| failure(part, error))?))
        })
    }
}
