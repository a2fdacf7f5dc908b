//! Tells the user what a join did, why rows did not match, and what to try.

mod estimate;
mod finished;
mod near_miss;
mod row_sample;
mod suggest;
mod warnings;

pub(crate) use self::estimate::expected_rows;
pub use self::finished::FinishedJoin;
pub(crate) use self::finished::check_share;
pub(crate) use self::suggest::suggest_keys;
pub(crate) use self::warnings::warnings;
