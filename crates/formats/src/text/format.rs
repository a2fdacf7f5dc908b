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
    /// The names of its key, but for those that folders give.
    pub key_names: Vec<String>,
    /// Its key is given, and by positions alone.
    pub by_position: bool,
}

/// What a format makes of an input's first part.
pub(crate) struct DetectedFormat {
    pub kind: InputKind,
    pub format: Box<dyn TextFormat>,
    pub names: Vec<String>,
    pub named: bool,
    pub may_have_header: bool,
    pub warnings: Vec<String>,
    pub description: String,
}

/// How the parts of one input are read. A text format implements this.
pub(crate) trait TextFormat: Send + Sync {
    /// Opens a part at its first record; none if it has nothing.
    fn open(&self, part: &Part, text: PartText, context: &Context) -> Result<Option<PartRecords>>;

    /// Replaces the files' own columns, which only a format with a sampled schema allows.
    fn learn(&mut self, _names: &[String]) {}
}

/// A part that is ready to scan.
pub(crate) struct PartRecords {
    pub text: PartText,
    /// Where in the text's head the records start, and on which line.
    pub start: usize,
    pub line: u64,
    /// Blank and title rows before them.
    pub skipped: u64,
    pub scanner: Arc<dyn Scanner>,
    /// The part's own index of each of the table's columns, if they differ.
    pub order: Option<Vec<usize>>,
}

/// Examines the first part of an input, and finds its dialect and its columns.
pub(crate) type DetectFormat = fn(&Part, &mut PartText, &TextSettings, &Context) -> Result<DetectedFormat>;
