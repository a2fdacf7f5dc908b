//! What opening an input finds out about it.

use keyjoin_kernel::cell::Dialect;
use serde::{Deserialize, Serialize};

/// What an input turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    Delimited(Dialect),
    JsonLines,
    JsonArray,
    Parquet,
    /// The rows that an earlier join hands on.
    Joined,
}

/// An input's columns.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// The files' own columns, then those of the `key=value` folders above them.
    pub names: Vec<String>,
    /// How many are the files' own.
    pub own: usize,
    /// The names are the data's or the user's, not made up.
    pub named: bool,
    /// JSON whose later records may have other members.
    pub sampled: bool,
}

/// What the start of an input shows of its size.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SizeSample {
    pub rows: u64,
    /// The bytes of text that they take.
    pub bytes: u64,
    pub longest_row: usize,
    /// They are all the rows there are.
    pub complete: bool,
    /// About how many bytes of text one stored byte gives.
    pub expansion: f64,
}

impl SizeSample {
    pub fn row_bytes(&self) -> f64 {
        self.bytes.max(1) as f64 / self.rows.max(1) as f64
    }
}

/// What was noticed of an input when it was opened.
#[derive(Clone, Debug, Default)]
pub struct InputNotes {
    /// How it is read, in words.
    pub description: String,
    pub byte_order_mark: bool,
    /// Its first row was taken for data for want of any clue.
    pub may_have_header: bool,
    /// The key of that row, where a scan does not start with it.
    pub first_key: Option<Vec<u8>>,
    /// What the user should know of how it was read.
    pub warnings: Vec<String>,
    /// What else could be why a column is not there.
    pub advice: Option<String>,
}
