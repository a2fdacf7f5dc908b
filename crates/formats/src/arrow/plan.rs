//! Sizes the row groups and pages of a typed output, so that encoding them stays inside the memory limit.

use keyjoin_columnar::arrow::OutputField;
use keyjoin_runtime::budget::Budget;

/// A group_memory is the memory for one row group. Fewer groups are encoded at once if they would be smaller than
/// `SMALL_GROUP_MEMORY`, because small groups compress badly and make the footer large.
const LEAST_GROUP_MEMORY: usize = 256 << 10;
const SMALL_GROUP_MEMORY: usize = 1 << 20;

/// What encoding one leaf column takes, beside its data.
const LEAF_WRITER: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct GroupPlan {
    pub fields: Vec<OutputField>,
    pub fill: Option<String>,

    /// The most packed bytes in a row group, and the size of a page.
    pub group_bytes: usize,
    pub page_bytes: usize,
    /// The memory for one row group, and the most groups that may be encoded at once.
    pub group_memory: usize,
    pub encoders: usize,
}

impl GroupPlan {
    /// Plans the output, and takes the memory for encoding it from the budget. A field that asks to be fetched from
    /// the `left_files` is carried in the rows after all if their row groups are too large.
    pub fn new(fields: Vec<OutputField>, fill: Option<&str>, budget: &mut Budget) -> Self {
        // Each encoder holds a group's rows, the group encoded, and its pages. One more group is pending. The
        // first encoder's writers have been required already.
        let leaves: usize = fields.iter().map(|field| field.column_type.leaves()).sum();
        let (memory, writers) = (budget.table / 2, leaves * LEAF_WRITER);
        let encoders = ((memory + writers) / (3 * SMALL_GROUP_MEMORY + writers)).clamp(1, budget.threads);
        let (groups_held, other_writers) = (3 * encoders + 2, (encoders - 1) * writers);
        let group_memory = ((memory - other_writers) / groups_held).clamp(LEAST_GROUP_MEMORY, 512 << 20);
        budget.take(groups_held * group_memory + other_writers);

        let page_bytes = (group_memory / 4 / leaves.max(1)).clamp(16 << 10, 1 << 20);
        Self {
            fields,
            fill: fill.map(str::to_owned),
            group_bytes: group_memory,
            page_bytes,
            group_memory,
            encoders,
        }
    }

    /// The least memory in which this many leaf columns can be encoded.
    pub fn least_memory(leaves: usize) -> u64 {
        (2 * leaves * LEAF_WRITER + 8 * LEAST_GROUP_MEMORY) as u64
    }
}
