//! Cuts an input's parts into chunks of a fixed size, wherever that falls.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::Encoding;
use keyjoin_kernel::scan::Scanner;
use keyjoin_kernel::{Buffer, Origin};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::parallel::locked;
use keyjoin_storage::read::{Part, Ranged};

use super::decode::{TextBody, fill};
use super::format::PartRecords;
use super::reader::TextReader;
use super::split_start::guess_start;
use crate::input::range::{ByteRange, RangeEnds, ScanRange};
use crate::input::source::OpenInput;

/// What the chunks of one part share.
pub(crate) struct TextPart<'a> {
    pub part: &'a Part,
    pub scanner: Arc<dyn Scanner>,
    pub origins: Vec<Origin>,
    pub encoding: &'static Encoding,
    /// Where in its text the records start, and on which line.
    pub start: u64,
    pub first_line: u64,
    pub skipped: u64,
    /// How much of its records' text belongs to earlier stretches, and whether any is left for later ones.
    pub passed: u64,
    pub is_cut_short: bool,
}

/// Some text of one part. It starts with the end of the chunk before, from which a record's start is guessed.
pub(crate) struct TextChunk<'a> {
    pub of: Arc<TextPart<'a>>,
    /// Whether it is the first, and the last, of its part or byte_range.
    pub opens: bool,
    pub closes: bool,
    /// How many bytes it shares with the chunk before.
    pub overlap: usize,
    /// What is still to be read, which threads do side by side.
    unread: Option<(Ranged, u64)>,
}

impl TextChunk<'_> {
    /// Whether the part's records end with it.
    pub fn is_last(&self) -> bool {
        self.closes && !self.of.is_cut_short
    }

    /// Completes the text that [`TextChunks::next`] began.
    pub fn read(&mut self, text: &mut Buffer) -> Result<()> {
        if let Some((ranged, offset)) = self.unread.take() {
            let len = text.len();
            text.clear();
            ranged.read_at(offset, text.append(len)).map_err(|error| self.of.part.read_error(error))?;
        }
        Ok(())
    }
}

enum UnreadText {
    Ranged { ranged: Ranged, next: u64 },
    Stream { stream: Box<dyn Read + Send>, tail: Vec<u8>, started: bool },
}

pub(crate) struct TextChunks<'a> {
    input: &'a OpenInput,
    text: &'a TextReader,
    range: &'a ScanRange,
    context: &'a Context<'a>,
    size: usize,
    overlap: usize,
    parts: std::slice::Iter<'a, Part>,
    current: Option<(Arc<TextPart<'a>>, UnreadText)>,
}

impl<'a> TextChunks<'a> {
    pub fn new(
        input: &'a OpenInput,
        text: &'a TextReader,
        range: &'a ScanRange,
        context: &'a Context,
        size: usize,
        overlap: usize,
    ) -> Self {
        Self {
            input,
            text,
            range,
            context,
            size,
            overlap,
            parts: input.listing.parts[range.parts.clone()].iter(),
            current: None,
        }
    }

    fn open(&self, part: &'a Part) -> Result<Option<(Arc<TextPart<'a>>, UnreadText)>> {
        let (input, context) = (self.input, self.context);
        let text = self.text.text(part, part.open(&context.progress.bytes)?, context)?;
        let Some(PartRecords { text, start, line, skipped, scanner, order }) =
            self.text.format.open(part, text, context)?
        else {
            return Ok(None);
        };
        let origins = input.origins(part, order.as_deref())?;
        let mut open = TextPart {
            part,
            scanner,
            origins,
            encoding: text.encoding,
            start: start as u64,
            first_line: line,
            skipped,
            passed: 0,
            is_cut_short: false,
        };
        let source = match text.body {
            TextBody::Ranged(ranged, offset) => {
                let first = (offset + start as u64).min(ranged.size());
                let own = match &self.range.byte_range {
                    Some(byte_range) => self.narrow(&mut open, &ranged, first, byte_range)?,
                    None => first..ranged.size(),
                };
                UnreadText::Ranged { ranged: ranged.slice(own), next: 0 }
            }
            // A stream cannot be cut, so its first byte_range has it all.
            TextBody::Stream(_)
                if self.range.byte_range.as_ref().is_some_and(|byte_range| byte_range.bytes.start > 0) =>
            {
                return Ok(None);
            }
            TextBody::Stream(rest) => {
                let stream = Box::new(std::io::Cursor::new(text.head[start..].to_vec()).chain(rest));
                UnreadText::Stream { stream, tail: Vec::new(), started: false }
            }
        };
        Ok(Some((Arc::new(open), source)))
    }

    /// The bytes to scan for a byte_range of a part whose records start at `first`.
    fn narrow(
        &self,
        open: &mut TextPart,
        text: &Ranged,
        first: u64,
        byte_range: &ByteRange,
    ) -> Result<Range<u64>> {
        let longest_look = self.context.overrides.chunk_bytes.unwrap_or(self.context.budget.step());
        let start = guess_start(text, &*open.scanner, (first, byte_range.bytes.start), longest_look)
            .map_err(|error| open.part.read_error(error))?;
        locked(&self.range.ends).start =
            (byte_range.bytes.start > 0).then_some(start.map_or(RangeEnds::NO_START, |start| start - first));
        let Some(start) = start else {
            return bad_data(format!(
                "{}: no record starts near byte {}",
                open.part.name(),
                byte_range.bytes.start
            ));
        };
        open.passed = start - first;
        open.is_cut_short = byte_range.bytes.end < text.size();
        open.first_line += byte_range.lines_before;
        open.skipped *= u64::from(byte_range.bytes.start == 0);
        Ok(start..byte_range.bytes.end.max(start))
    }

    /// The next chunk. A stream's text is read into `text` here; a file's is only sized.
    pub fn next(&mut self, text: &mut Buffer) -> Result<Option<TextChunk<'a>>> {
        let (of, source) = loop {
            if let Some(current) = &mut self.current {
                break current;
            }
            let Some(part) = self.parts.next() else { return Ok(None) };
            self.current = self.open(part)?;
        };
        let chunk = match source {
            UnreadText::Ranged { ranged, next } => {
                // The last two chunks share what is left, or a thread could get only the small ends of many parts.
                let (from, left, size) = (*next, ranged.size() - *next, self.size as u64);
                let to = from + if left > size { size.min(left.div_ceil(2)) } else { left };
                let overlap = from.min(self.overlap as u64) as usize;
                text.set_len(overlap + (to - from) as usize);
                *next = to;
                let unread = Some((ranged.clone(), from - overlap as u64));
                TextChunk { of: of.clone(), opens: from == 0, closes: to == ranged.size(), overlap, unread }
            }
            UnreadText::Stream { stream, tail, started } => {
                text.clear();
                text.extend(tail);
                let (overlap, opens) = (tail.len(), !std::mem::replace(started, true));
                let more = fill(stream, text, self.size).map_err(|error| of.part.read_error(error))?;
                *tail = text[text.len().saturating_sub(self.overlap)..].to_vec();
                TextChunk { of: of.clone(), opens, closes: !more, overlap, unread: None }
            }
        };
        if chunk.closes {
            self.current = None;
        }
        Ok(Some(chunk))
    }
}
