//! Sizes the row groups and pages of a typed output, so that encoding them stays inside the memory limit.

use keyjoin_columnar::arrow::OutputField;
use keyjoin_runtime::budget::Budget;

/// The least memory for one row group.
const LEAST_GROUP_MEMORY: usize = 256 << 10;
/// If each row group would get less memory than this, fewer groups are encoded at once. Small groups compress badly
/// and make the footer large.
const SMALL_GROUP_MEMORY: usize = 1 << 20;

/// The memory that the writer of one leaf column takes, not counting its data.
const LEAF_WRITER: usize = 64 << 10;

/// The columns of a typed output, and the sizes of its groups of rows.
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
    /// Plans the output, and takes the memory for encoding it from the budget.
    pub fn new(fields: Vec<OutputField>, fill: Option<&str>, budget: &mut Budget) -> Self {
        // Each encoder holds a group three times: as rows, as pages and encoded. One more group is being gathered.
        // The memory for the first encoder's column writers has been taken already.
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
