//! Sizes the row groups and pages of a Parquet output, so that encoding them stays inside the memory limit.

use std::sync::Arc;

use keyjoin_columnar::write::OutputField;
use keyjoin_runtime::budget::Budget;

use crate::input::ParquetFiles;

/// A share is the memory for one row group. Fewer groups are encoded at once if they would be smaller than
/// `SMALL_SHARE`, because small groups compress badly and make the footer large.
const LEAST_SHARE: usize = 256 << 10;
const SMALL_SHARE: usize = 1 << 20;

/// What encoding one leaf column takes, beside its data.
const LEAF_WRITER: usize = 64 << 10;

#[derive(Clone)]
pub struct ParquetPlan {
    pub fields: Vec<OutputField>,
    pub fill: Option<String>,
    /// The files that the left's columns are fetched from.
    pub left: Option<Arc<ParquetFiles>>,
    /// The most packed bytes in a row group, and the size of a page.
    pub group_bytes: usize,
    pub page_bytes: usize,
    /// The memory for one row group, and the most groups that may be encoded at once.
    pub share: usize,
    pub encoders: usize,
}

impl ParquetPlan {
    /// Plans the output, and takes the memory for encoding it from the budget. A field that asks to be fetched from
    /// the `left_files` is carried in the rows after all if their row groups are too large.
    pub fn new(
        mut fields: Vec<OutputField>,
        fill: Option<&str>,
        left_files: Option<&Arc<ParquetFiles>>,
        budget: &mut Budget,
    ) -> Self {
        // Each encoder holds a group's rows, the group encoded, and its pages. One more group is pending. The
        // first encoder's writers have been required already.
        let leaves: usize = fields.iter().map(|field| field.column_type.leaves()).sum();
        let (memory, writers) = (budget.table / 2, leaves * LEAF_WRITER);
        let encoders = ((memory + writers) / (3 * SMALL_SHARE + writers)).clamp(1, budget.threads);
        let (shares, other_writers) = (3 * encoders + 2, (encoders - 1) * writers);
        let share = ((memory - other_writers) / shares).clamp(LEAST_SHARE, 512 << 20);
        budget.take(shares * share + other_writers);

        // Fetching reads a left row group from its start, so it is for groups that fit whole.
        let fetched: Vec<usize> = fields.iter().filter_map(|field| field.fetched).collect();
        let files = left_files.filter(|_| !fetched.is_empty());
        let (left, group_bytes) = match files.map(|files| (files, files.group_size(&fetched))) {
            Some((files, (rows, size))) if size <= share as u64 => {
                let least_packed = rows.saturating_mul(16 + 4 * (fields.len() - fetched.len()));
                (
                    Some(files.clone()),
                    (share as f64 / (size as f64 / least_packed.max(1) as f64).max(1.0)) as usize,
                )
            }
            _ => {
                fields.iter_mut().for_each(|field| field.fetched = None);
                (None, share)
            }
        };
        let page_bytes = (share / 4 / leaves.max(1)).clamp(16 << 10, 1 << 20);
        Self { fields, fill: fill.map(str::to_owned), left, group_bytes, page_bytes, share, encoders }
    }

    /// The least memory in which this many leaf columns can be encoded.
    pub fn least_memory(leaves: usize) -> u64 {
        (2 * leaves * LEAF_WRITER + 8 * LEAST_SHARE) as u64
    }
}
