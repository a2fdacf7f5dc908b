//! How the memory for joining partitions is divided among threads, and within each.

use crate::budget::Budget;

pub(super) struct Shares {
    pub threads: usize,
    pub table: usize,
    pub buffers: usize,
}

impl Shares {
    pub fn new(budget: &Budget, largest_entry: usize) -> Self {
        let all = budget.for_partitions();
        let threads = budget.threads.min(all / (4 * largest_entry + (4 << 20))).max(1);
        let own = (all / threads).saturating_sub(3 * largest_entry).max(all / threads / 4);
        // The rest is for the hashes of a table being built, and the list of its stored groups.
        Self { threads, table: own / 8 * 5, buffers: own / 8 }
    }
}
