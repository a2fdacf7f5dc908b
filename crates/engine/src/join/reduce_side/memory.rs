//! Divides the memory for joining partitions among the threads.

use keyjoin_runtime::budget::Budget;

/// How many threads join partitions, and what each of them may use.
#[derive(Clone, Copy)]
pub(super) struct PartitionBudget {
    pub threads: usize,
    pub table: usize,
    /// The memory for the buffers of all the streams that a thread writes or merges at once.
    pub buffers: usize,
}

impl PartitionBudget {
    pub fn new(budget: &Budget, largest_entry: usize) -> Self {
        let all = budget.for_partitions();
        let threads = budget.threads.min(all / (4 * largest_entry + (4 << 20))).max(1);
        let own = (all / threads).saturating_sub(3 * largest_entry).max(all / threads / 4);
        // The last quarter is for the hashes of a table that is being loaded, and the index of its stored lists.
        Self { threads, table: own / 8 * 5, buffers: own / 8 }
    }
}
