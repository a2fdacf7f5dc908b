//! The memory for reading Parquet, and the error when it is too little.
//!
//! Memory is planned from an input's largest file, because opening every file first would take too long. The
//! reader then checks each row group against its limits before it decodes that group. Only if one does not fit are
//! all files of all inputs measured, so that the error can name a limit that is enough for every one of them.

use std::sync::Arc;

use keyjoin_columnar::parquet::ParquetFile;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::locked;
use keyjoin_storage::read::Part;

use super::files::{ParquetFiles, failure, ranged};

impl ParquetFiles {
    /// The error for a part that does not fit its reader's limits.
    pub(crate) fn too_large(&self, part: &Part, budget: &Budget) -> StepError {
        let limit = Budget::memory_for_unplanned(self.measure_all_parts(budget.for_unplanned()));
        let reason =
            format!("{}: its Parquet pages, its longest row or its footer do not fit in memory", part.name());
        budget.shortage(&reason, limit.saturating_mul(budget.joins as u64)).into()
    }

    /// The memory that is enough for reading any row group of any part. Finding it out takes at most `spare`.
    pub fn measure_all_parts(&self, spare: u64) -> u64 {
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
