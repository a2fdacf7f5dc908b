//! The reduce-side join, which keeps the left's order without sorting anything.
//!
//! 1. The right input is already in partitions on disk.
//! 2. A scan of the left spills each row's key and number, but none of its text, to partitions of the same kind.
//! 3. Each pair of partitions is joined in a table, by the same matcher as map-side (`pair_join`). That leaves a
//!    *run* for each pair, which lists the matches of its left rows in the order of those rows.
//! 4. A second scan of the left takes each batch's matches from the fronts of the runs, and emits the rows.
//!
//! `passes` has these steps. A pair that does not fit in memory is partitioned again (`subdivide`). A reducer needs
//! whole rows of both sides, so it takes another way through the same partitions (`cogroup`).

mod cogroup;
mod large_key;
mod match_runs;
mod memory;
mod pair_join;
mod partition;
mod passes;
mod runs;
mod stream;
mod subdivide;

pub(super) use self::cogroup::cogroup;
pub(super) use self::partition::{Partition, Partitioner};
pub(super) use self::passes::{count_keys, join_partitions};
