//! Reserves a table's memory, and makes it ready for probing on several threads.

use keyjoin_kernel::matcher::{MatchIndex, Matcher};
use keyjoin_kernel::table::{IndexJob, LoadedBlocks, TableBuilder, TableMemory, table_size};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::parallel;

/// Reserves room for a table with `bytes` of rows and index, beyond what an empty table takes. If the process's
/// address space is limited, the table gets less, and most is left for everything else.
pub(super) fn reserve_table(bytes: usize) -> Result<TableMemory> {
    let reserve = |bytes: usize| TableMemory::new(bytes + table_size(0, 0, 0));
    let is_possible = |&bytes: &usize| reserve(bytes).is_ok();
    let smaller =
        || reserve((1..usize::BITS).map(|halvings| bytes >> halvings).find(is_possible).unwrap_or(0) / 4);
    reserve(bytes)
        .or_else(|_| smaller())
        .map_err(|error| Error::Memory(format!("cannot reserve memory for a table: {error}")).into())
}

/// Builds the hash table of the entries that have been loaded, and the matcher's index on top of it. No input is
/// being scanned meanwhile, so the threads may use the workers' memory.
pub(super) fn build_index<'m>(
    memory: &'m mut TableMemory,
    blocks: &'m LoadedBlocks,
    matcher: &dyn Matcher,
    threads: usize,
    budget: &Budget,
) -> Box<dyn MatchIndex + 'm> {
    let run = |jobs: Vec<IndexJob>| {
        let done =
            parallel::for_each(threads_for(blocks.size(), threads), jobs.into_iter(), |(): &mut (), job| {
                job();
                Ok(())
            });
        done.expect("these jobs cannot fail");
    };
    let (table, room) = TableBuilder::new(memory, blocks).build(budget.worker / 2, &run);
    matcher.index(table, room, &run)
}

/// A small table is not worth starting threads for.
pub(super) fn threads_for(table_bytes: usize, threads: usize) -> usize {
    threads.min(1 + (table_bytes >> 20))
}
