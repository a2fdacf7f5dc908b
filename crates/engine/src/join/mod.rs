//! Runs one join of two inputs, from the first scan to the last row. Start reading at `run`.
//!
//! ```text
//!                            fits      ┌─ map_side ────────────────────────────────────┐
//! key_filter ─▶ build_side ──────────▶ │ index the table ─▶ scan the left, probe ──────┼─▶ left_rows ─▶ emit
//! (if the left  (scan the   │          └───────────────────────────────────────────────┘       ▲
//! is small)     right)      │ does not ┌─ reduce_side ─────────────────────────────────┐       │
//!                           └────────▶ │ partition the left's keys ─▶ index and probe  │       │
//!                                      │ each partition ─▶ scan the left again ────────┼───────┘
//!                                      └───────────────────────────────────────────────┘
//! ```
//!
//! A join that writes unmatched right rows then scans the right input again (`right_rows`).

mod build_side;
mod entries;
mod key_filter;
mod key_stats;
mod left_rows;
pub mod map_side;
mod reduce_side;
mod right_rows;
mod run;
mod running_join;
mod sample;
mod stats;
mod strategy;
mod table;
pub mod validate;

pub use self::build_side::{LoadedTable, load_table};
pub use self::entries::{EntryCounts, EntryScan, EntrySizes, PendingEntries};
pub use self::key_filter::{key_filter_bytes, read_key_filter};
pub use self::key_stats::KeyStats;
pub(crate) use self::key_stats::NULL_LIKE;
pub use self::run::{run, run_partition};
pub use self::running_join::{JoinOutputs, RunningJoin};
pub use self::sample::KeySample;
pub use self::stats::{JoinStats, LeftStats};
pub use self::strategy::{StrategyChoice, too_large};
