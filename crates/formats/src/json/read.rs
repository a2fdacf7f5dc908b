//! Detects how JSON records are separated and which names they have, and opens each part at its first record.

use std::collections::HashSet;
use std::sync::Arc;

use keyjoin_kernel::scan::json::{Framing, JsonScanner};
use keyjoin_kernel::scan::{Scanner, Window, line_end};
use keyjoin_kernel::{Batch, Buffer};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::read::Part;

use crate::input::description::InputKind;
use crate::input::watch::add_names;
use crate::options::read::Format;
use crate::text::decode::PartText;
use crate::text::format::{DetectedFormat, PartRecords, TextFormat, TextSettings};

/// Whether text starts like JSON records. A CSV header may start with `[` too, but not with `[{`.
pub(crate) fn looks_like_json(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']')))
}

struct JsonFormat {
    skip: u64,
    /// Whether an option or the first part's name says that the format is JSON Lines.
    named_lines: bool,
    /// One scanner for each of [`FRAMINGS`], since the parts of an input may differ.
    scanners: [Arc<JsonScanner>; 3],
}

const FRAMINGS: [Framing; 3] = [Framing::Lines, Framing::Array, Framing::Sequence];

fn scanners(names: &[String]) -> [Arc<JsonScanner>; 3] {
    FRAMINGS.map(|framing| Arc::new(JsonScanner::new(framing, names)))
}

/// Detects how a part's records are separated. If the first record is malformed in every framing, the name decides.
fn framing(
    part: &Part,
    text: &mut PartText,
    start: usize,
    named_lines: bool,
    context: &Context,
) -> Result<Framing> {
    while text.head[start..].trim_ascii().is_empty()
        && !text.complete
        && text.head.len() < context.budget.record
    {
        text.grow(part, 2 * text.head.len() + 1)?;
    }
    let rest = text.head[start..].trim_ascii_start();
    let mut batch = Batch::default();
    batch.text = Buffer::from(&rest[..rest.len().min(64 << 10)]);
    let first_record = Window {
        enough: 0,
        ..Window::whole(batch.text.len(), text.complete && batch.text.len() == rest.len())
    };
    let mut starts_as =
        |framing| JsonScanner::new(framing, &[]).find_records(&mut batch, first_record).is_ok();
    Ok(match rest[..line_end(rest, 0)].trim_ascii_end() {
        [b'[', ..] if !named_lines || starts_as(Framing::Array) => Framing::Array,
        [b'{'] if !named_lines => Framing::Sequence,
        [b'{', ..] if !starts_as(Framing::Lines) && starts_as(Framing::Sequence) => Framing::Sequence,
        _ => Framing::Lines,
    })
}

pub(crate) fn detect_json(
    part: &Part,
    text: &mut PartText,
    settings: &TextSettings,
    context: &Context,
) -> Result<DetectedFormat> {
    let skip = settings.options.skip.unwrap_or(0);
    let start = text.skip_lines(part, skip, context)?;
    let named_lines = settings.format == Some(Format::Jsonl);
    let framing = framing(part, text, start, named_lines, context)?;
    let mut batch = Batch::default();
    batch.text = text.head.clone();
    let window = Window { start, lenient: true, ..Window::whole(text.head.len(), text.complete) };
    // The real scan reports a fault, with its line.
    let _ = JsonScanner::new(framing, &[]).scan(&mut batch, window);
    let mut names = Vec::new();
    add_names(batch.unknown_names(), &mut HashSet::new(), &mut names);
    if batch.rows() == 0 && text.complete {
        // An input without records has no names. It gets those of the key, so that it can still be joined.
        names.clone_from(&settings.key_names);
    }
    let (kind, description) = match framing {
        Framing::Array => (InputKind::JsonArray, "JSON array"),
        Framing::Lines => (InputKind::JsonLines, "JSON Lines"),
        Framing::Sequence => (InputKind::JsonLines, "JSON objects"),
    };
    Ok(DetectedFormat {
        kind,
        format: Box::new(JsonFormat { skip, named_lines, scanners: scanners(&names) }),
        names,
        named: true,
        may_have_header: false,
        warnings: Vec::new(),
        description: description.to_owned(),
    })
}

impl TextFormat for JsonFormat {
    fn open(&self, part: &Part, mut text: PartText, context: &Context) -> Result<Option<PartRecords>> {
        text.grow(part, 256)?;
        let start = text.skip_lines(part, self.skip, context)?;
        let framing = framing(part, &mut text, start, self.named_lines, context)?;
        let scanner = self.scanners[FRAMINGS.iter().position(|&known| known == framing).unwrap_or(0)].clone();
        Ok(Some(PartRecords { text, start, line: self.skip + 1, skipped: 0, scanner, order: None }))
    }

    fn learn(&mut self, names: &[String]) {
        self.scanners = scanners(names);
    }
}
