//! What a text format must provide, and what it is told.

use std::sync::Arc;

use keyjoin_kernel::scan::Scanner;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::Part;

use super::decode::PartText;
use crate::input::description::InputKind;
use crate::options::read::{Format, ReadOptions};

/// What the user has said about an input.
#[derive(Clone)]
pub(crate) struct TextSettings {
    pub side: Side,
    pub options: ReadOptions,
    /// The format that the option or the file's name gives.
    pub format: Option<Format>,
    /// The names of the key's columns, except those that come from the names of folders.
    pub key_names: Vec<String>,
    /// Whether the user has given a key that consists only of positions.
    pub by_position: bool,
}

/// What a text format has found out from the first part of an input.
pub(crate) struct DetectedFormat {
    pub kind: InputKind,
    pub format: Box<dyn TextFormat>,
    pub names: Vec<String>,
    pub named: bool,
    pub may_have_header: bool,
    pub warnings: Vec<String>,
    pub description: String,
}

/// Opens the parts of one input. Each text format implements this.
pub(crate) trait TextFormat: Send + Sync {
    /// Opens a part at its first record. Returns `None` if the part is empty.
    fn open(&self, part: &Part, text: PartText, context: &Context) -> Result<Option<PartRecords>>;

    /// Replaces the files' own columns. Only a format that takes its names from a sample needs this.
    fn learn(&mut self, _names: &[String]) {}
}

/// A part that is ready to scan.
pub(crate) struct PartRecords {
    pub text: PartText,
    /// The offset in the text's head at which the records start. `line` is the number of that line.
    pub start: usize,
    pub line: u64,
    /// The number of blank lines and title rows before the records.
    pub skipped: u64,
    pub scanner: Arc<dyn Scanner>,
    /// The part's own index of each of the input's columns, if their order differs.
    pub order: Option<Vec<usize>>,
}

/// Examines the first part of an input, and finds its dialect and its columns.
pub(crate) type DetectFormat = fn(&Part, &mut PartText, &TextSettings, &Context) -> Result<DetectedFormat>;
