//! The report of a finished join.

use serde::Serialize;

use crate::options::Strategy;

/// What a join did. Its counts of rows and keys are exact.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The strategy that finished the join.
    pub strategy: Strategy,
    /// Why that strategy was used.
    pub reason: String,
    /// The rows written.
    pub rows_out: u64,
    /// The bytes written to temporary files.
    pub spilled_bytes: u64,
    /// The time taken.
    pub seconds: f64,
    /// Warnings for the user, such as that nothing matched.
    pub warnings: Vec<String>,
    /// The counts of the left input's rows, in its join with the first right input.
    pub left: Counts,
    /// The counts of each right input's rows.
    pub right: Vec<Counts>,
    /// What a cluster did, if the join ran on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterReport>,
}

/// What a cluster did for a join.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ClusterReport {
    /// The time that the cluster took to start and to stop.
    pub startup_seconds: f64,
    /// The number of finished tasks. A task that was tried several times counts once.
    pub tasks: u64,
    /// The time that keyjoin ran in those tasks, added up.
    pub task_seconds: f64,
    /// The bytes that map tasks sent to reduce tasks.
    pub shuffled_bytes: u64,
    /// The number of keys whose rows were spread over several tasks.
    pub hot_keys: u64,
}

/// The counts of one input's rows. `rows` = `matched` + `unmatched` + `rejected`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// The name of the input.
    pub name: String,
    /// The input's rows, not counting headers and blank rows.
    pub rows: u64,
    /// Rows that have a match.
    pub matched: u64,
    /// Rows that have no match.
    pub unmatched: u64,
    /// Unmatched rows whose key is empty or null.
    pub empty_keys: u64,
    /// Malformed rows that were set aside.
    pub rejected: u64,
    /// Blank rows and title rows.
    pub skipped: u64,
    /// For a right input, the number of keys that repeat. It is `None` if the join skipped right rows that could
    /// not match, which it never does when a report file is requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicate_keys: Option<u64>,
    /// For a left input, the keys that went unmatched most often.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commonest_unmatched: Vec<UnmatchedKey>,
    /// For a right input in a chain of joins, the counts of the left rows that were looked up in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probed: Option<Box<Counts>>,
}

/// A key that found no match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnmatchedKey {
    /// The value of each key column, in the form in which it was compared.
    pub key: Vec<String>,
    /// How many rows have this key. It is `None` if a sample has too few of them for an estimate.
    pub rows: Option<u64>,
    /// Whether `rows` was counted. If not, it was estimated from a sample.
    pub exact: bool,
}
