//! How an input is read.

use std::path::Path;

use keyjoin_storage::read::Codec;
use serde::{Deserialize, Serialize};

/// How to read one input. Settings that are not given are detected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadOptions {
    /// Its format.
    pub format: Option<Format>,
    /// The ASCII character between cells.
    pub delimiter: Option<u8>,
    /// Whether it has a header.
    pub header: Option<bool>,
    /// Names for its columns, separated by commas.
    pub columns: Option<String>,
    /// The number of lines to skip at its start.
    pub skip: Option<u64>,
    /// Its encoding, by any name in the WHATWG Encoding Standard.
    pub encoding: Option<String>,
    /// Treat quotes as ordinary characters.
    pub no_quotes: bool,
    /// Fill short rows with empty cells.
    pub pad_rows: bool,
    /// A workbook's sheet.
    pub sheet: Option<String>,
    /// The strftime format of keys that are dates, or `iso` for ISO 8601.
    pub date_format: Option<String>,
    /// The time zone of times that have none, such as `UTC`, `Europe/Oslo` or `+08:00`.
    pub time_zone: Option<String>,
    /// More texts that count as a null key.
    pub nulls: Vec<String>,
}

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Delimited text, quoted as in RFC 4180.
    Csv,
    /// Like CSV, but with tabs between the cells.
    Tsv,
    /// JSON Lines.
    Jsonl,
    /// One JSON array of objects.
    Json,
    /// Hive's text format.
    Hive,
    /// Apache Parquet.
    Parquet,
    /// An Excel workbook, which can be read but not written.
    Xlsx,
}

impl Format {
    /// The format that a file name's extension stands for. An extension such as `.gz` is skipped.
    pub fn by_extension(path: &Path) -> Option<Self> {
        let path = if Codec::by_extension(path).is_some() { Path::new(path.file_stem()?) } else { path };
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "json" => Some(Self::Json),
            "hive" => Some(Self::Hive),
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "xlsx" | "xlsm" => Some(Self::Xlsx),
            _ => None,
        }
    }
}
