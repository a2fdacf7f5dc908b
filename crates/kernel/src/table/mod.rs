//! The hash table of build rows. It lives entirely in one [`TableMemory`], so it cannot outgrow its budget.
//!
//! ```text
//! | block | block | …            | buckets of each shard  | groups of each shard      | the matcher's room |
//!   entries, and their hashes      one slot for each        for each key that repeats,
//!   sorted by shard                distinct key             the list of its entries
//! ```
//!
//! A table is made in two steps. Threads first fill blocks with entries (`load`). They then build the shards
//! (`build`): each holds 1/256 of the keys, fits in the processor's cache, and needs no lock.
//!
//! The table only finds the rows that have an equal key. A [matcher](crate::matcher) decides which of those match.

mod bucket;
mod build;
mod entry;
mod entry_batch;
mod find;
mod hash_table;
mod load;
mod memory;

pub(crate) use self::bucket::{GROUP, MATCHED, OFFSET_BITS, Slot, offset};
pub use self::build::{IndexJob, TableBuilder};
pub use self::entry::{Entry, EntryShape, NewEntries, entries, whole_entries};
pub use self::hash_table::HashTable;
pub use self::load::{LoadedBlocks, ReservedBlock, TableLoader, table_size};
pub use self::memory::TableMemory;
