//! What a join did.

use serde::Serialize;

use crate::options::Strategy;

/// What a join did. Its counts of rows and keys are exact.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The strategy that finished the join.
    pub strategy: Strategy,
    /// Why that one.
    pub reason: String,
    /// The rows written.
    pub rows_out: u64,
    /// The bytes written to temporary files.
    pub spilled_bytes: u64,
    /// The time taken.
    pub seconds: f64,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// The left input's rows, in its join with the first right input.
    pub left: Counts,
    /// Each right input's rows.
    pub right: Vec<Counts>,
    /// What a cluster did, if the join ran on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterReport>,
}

/// What a cluster did for a join.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ClusterReport {
    /// The time that it took to start, and to stop.
    pub startup_seconds: f64,
    /// The tasks that were finished, each counted once however often it was tried.
    pub tasks: u64,
    /// The time that keyjoin ran in them.
    pub task_seconds: f64,
    /// The bytes that map tasks sent to reduce tasks.
    pub shuffled_bytes: u64,
    /// The keys whose rows were spread over several tasks.
    pub hot_keys: u64,
}

/// What became of one input's rows: `rows` = `matched` + `unmatched` + `rejected`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// The input.
    pub name: String,
    /// Its rows, without headers and blank rows.
    pub rows: u64,
    /// Rows that found a partner.
    pub matched: u64,
    /// Rows that did not.
    pub unmatched: u64,
    /// Unmatched rows whose key is empty or null.
    pub empty_keys: u64,
    /// Malformed rows that were set aside.
    pub rejected: u64,
    /// Blank rows and title rows.
    pub skipped: u64,
    /// For a right input, keys that repeat. None if rows that could not match were not looked at, which
    /// never happens when a report file is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicate_keys: Option<u64>,
    /// For a left input, the keys that went unmatched most often.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commonest_unmatched: Vec<UnmatchedKey>,
    /// For one of several right inputs, the rows that were looked up in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probed: Option<Box<Counts>>,
}

/// A key that found no match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnmatchedKey {
    /// Its parts, as they were compared.
    pub key: Vec<String>,
    /// How many rows have it, unless a sample holds too few to tell.
    pub rows: Option<u64>,
    /// The number was counted, not estimated from a sample.
    pub exact: bool,
}
