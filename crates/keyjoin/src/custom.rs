//! Runs the caller's own mapper or reducer, as in a Hadoop job, instead of writing the joined rows.

use keyjoin_engine::custom::{CallResult, Key, Logic, Out, Row, Rows};
use keyjoin_engine::report::Report;
use keyjoin_engine::run_custom;
use keyjoin_runtime::error::Error;

use crate::join::Join;

impl Join<'_> {
    /// Sets the header for the delimited output of [`map`](Self::map) or [`reduce`](Self::reduce). By default there
    /// is none.
    pub fn header(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.header = names.into_iter().map(Into::into).collect();
        self
    }

    /// Loads the right input once, and calls `mapper` for each left row with its matches, of which there may be
    /// none.
    ///
    /// Several threads call it at once, but what it writes comes out in the order of the left input. If the right
    /// input does not fit in memory, the join uses the reduce-side strategy, and makes the same calls.
    pub fn map(mut self, mapper: impl Fn(Row, Rows, &mut Out) -> CallResult + Sync) -> Result<Report, Error> {
        let header = std::mem::take(&mut self.header);
        self.drive(|options, progress| run_custom(options, progress, Logic::Map(&mapper), &header))
    }

    /// Calls `reducer` once for each key of either input, with that key's left rows and right rows.
    ///
    /// Several threads call it at once, and the keys come in no particular order. Each side's rows come in the
    /// order of their input, and need not fit in memory. Each row whose key is empty or null gets a call of its
    /// own.
    pub fn reduce(
        mut self,
        reducer: impl Fn(Key, Rows, Rows, &mut Out) -> CallResult + Sync,
    ) -> Result<Report, Error> {
        let header = std::mem::take(&mut self.header);
        self.drive(|options, progress| run_custom(options, progress, Logic::Reduce(&reducer), &header))
    }
}
