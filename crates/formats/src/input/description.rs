//! What opening an input finds out about it.

use keyjoin_kernel::cell::Dialect;
use serde::{Deserialize, Serialize};

/// The kind of data that an input holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// CSV or one of its relatives.
    Delimited(Dialect),
    /// JSON objects that follow one another, usually one on each line.
    JsonLines,
    /// One JSON array of objects.
    JsonArray,
    /// Apache Parquet.
    Parquet,
    /// The rows that an earlier join hands on.
    Joined,
}

/// An input's columns.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// The files' own columns, then those of the `key=value` folders above them.
    pub names: Vec<String>,
    /// How many of the names are the files' own.
    pub own: usize,
    /// Whether the names come from the data or from the user. Otherwise they are `column1`, `column2` and so on.
    pub named: bool,
    /// Whether the names come from a sample of JSON records, so that later records may have other names.
    pub sampled: bool,
}

/// The sizes of an input's first rows, from which the size of the whole input is estimated.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SizeSample {
    /// The number of rows in the sample.
    pub rows: u64,
    /// The number of bytes that those rows take as text.
    pub bytes: u64,
    /// The length of the longest of those rows, in bytes.
    pub longest_row: usize,
    /// Whether the sample is the whole input.
    pub complete: bool,
    /// About how many bytes of text one stored byte gives.
    pub expansion: f64,
}

impl SizeSample {
    /// The average length of a row, in bytes.
    pub fn row_bytes(&self) -> f64 {
        self.bytes.max(1) as f64 / self.rows.max(1) as f64
    }
}

/// Facts about an input that messages and the output's format depend on.
#[derive(Clone, Debug, Default)]
pub struct InputNotes {
    /// A description for the user, such as "CSV, delimiter comma, header".
    pub description: String,
    /// Whether the text starts with a byte-order mark.
    pub byte_order_mark: bool,
    /// Whether the first row may be a header. It was read as data, because nothing showed which it is.
    pub may_have_header: bool,
    /// The key of the first row. It is set only for a cluster's task, whose scan may not include that row.
    pub first_key: Option<Vec<u8>>,
    /// Warnings about how the input was read.
    pub warnings: Vec<String>,
    /// A hint to add to the error for an unknown column, such as the names of the other sheets.
    pub advice: Option<String>,
}
