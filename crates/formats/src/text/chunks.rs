//! Cuts an input's parts into chunks of about the same size, without regard to where records end.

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
    /// The offset in the part's text at which the records start. `first_line` is the number of that line.
    pub start: u64,
    pub first_line: u64,
    pub skipped: u64,
    /// The number of bytes of records that belong to earlier byte ranges.
    pub passed: u64,
    /// Whether a later byte range has more of the part.
    pub is_cut_short: bool,
}

/// A chunk of one part's text. It starts with a copy of the previous chunk's end, from which the start of its first
/// record is guessed.
pub(crate) struct TextChunk<'a> {
    pub of: Arc<TextPart<'a>>,
    /// Whether it is the first chunk of its part or byte range.
    pub opens: bool,
    /// Whether it is the last chunk of its part or byte range.
    pub closes: bool,
    /// How many bytes it shares with the chunk before.
    pub overlap: usize,
    /// The file and the offset of the text, if it has not been read yet. Threads read their chunks in parallel.
    unread: Option<(Ranged, u64)>,
}

impl TextChunk<'_> {
    /// Whether this chunk has the end of the whole part.
    pub fn is_last(&self) -> bool {
        self.closes && !self.of.is_cut_short
    }

    /// Reads the chunk's text, unless [`TextChunks::next`] has done so.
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
            // A stream cannot be split, so the first byte range reads all of it.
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

    /// Returns the bytes to scan for a byte range. The part's first record starts at `first`.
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

    /// Returns the next chunk. From a stream, this reads the chunk into `text`. From a file, it only sets the
    /// length of `text`.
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
                // The last two chunks are made equally long. Otherwise one thread could get only the short ends of
                // many parts.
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
