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

use super::decode::{Body, fill};
use super::stretch::guess_start;
use super::{Records, TextInput};
use crate::input::{ByteRange, OpenInput, RangeEnds, ScanRange};

/// What the chunks of one part share.
pub(super) struct OpenPart<'a> {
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
pub(super) struct Chunk<'a> {
    pub of: Arc<OpenPart<'a>>,
    /// Whether it is the first, and the last, of its part or stretch.
    pub opens: bool,
    pub closes: bool,
    /// How many bytes it shares with the chunk before.
    pub overlap: usize,
    /// What is still to be read, which threads do side by side.
    unread: Option<(Ranged, u64)>,
}

impl Chunk<'_> {
    /// Whether the part's records end with it.
    pub fn is_last(&self) -> bool {
        self.closes && !self.of.is_cut_short
    }

    /// Completes the text that [`Chunks::next`] began.
    pub fn read(&mut self, text: &mut Buffer) -> Result<()> {
        if let Some((ranged, offset)) = self.unread.take() {
            let len = text.len();
            text.clear();
            ranged.read_at(offset, text.append(len)).map_err(|error| self.of.part.read_error(error))?;
        }
        Ok(())
    }
}

enum Unread {
    Ranged { ranged: Ranged, next: u64 },
    Stream { stream: Box<dyn Read + Send>, tail: Vec<u8>, started: bool },
}

pub(super) struct Chunks<'a> {
    input: &'a OpenInput,
    text: &'a TextInput,
    portion: &'a ScanRange,
    context: &'a Context<'a>,
    size: usize,
    overlap: usize,
    parts: std::slice::Iter<'a, Part>,
    current: Option<(Arc<OpenPart<'a>>, Unread)>,
}

impl<'a> Chunks<'a> {
    pub fn new(
        input: &'a OpenInput,
        text: &'a TextInput,
        portion: &'a ScanRange,
        context: &'a Context,
        size: usize,
        overlap: usize,
    ) -> Self {
        Self {
            input,
            text,
            portion,
            context,
            size,
            overlap,
            parts: input.listing.parts[portion.parts.clone()].iter(),
            current: None,
        }
    }

    fn open(&self, part: &'a Part) -> Result<Option<(Arc<OpenPart<'a>>, Unread)>> {
        let (input, context) = (self.input, self.context);
        let text = self.text.text(part, part.open(&context.progress.bytes)?, context)?;
        let Some(Records { text, start, line, skipped, scanner, order }) =
            self.text.reader.open(part, text, context)?
        else {
            return Ok(None);
        };
        let origins = input.origins(part, order.as_deref())?;
        let mut open = OpenPart {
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
            Body::Ranged(ranged, offset) => {
                let first = (offset + start as u64).min(ranged.size());
                let own = match &self.portion.stretch {
                    Some(stretch) => self.narrow(&mut open, &ranged, first, stretch)?,
                    None => first..ranged.size(),
                };
                Unread::Ranged { ranged: ranged.slice(own), next: 0 }
            }
            // A stream cannot be cut, so its first stretch has it all.
            Body::Stream(_)
                if self.portion.stretch.as_ref().is_some_and(|stretch| stretch.bytes.start > 0) =>
            {
                return Ok(None);
            }
            Body::Stream(rest) => {
                let stream = Box::new(std::io::Cursor::new(text.head[start..].to_vec()).chain(rest));
                Unread::Stream { stream, tail: Vec::new(), started: false }
            }
        };
        Ok(Some((Arc::new(open), source)))
    }

    /// The bytes to scan for a stretch of a part whose records start at `first`.
    fn narrow(
        &self,
        open: &mut OpenPart,
        text: &Ranged,
        first: u64,
        stretch: &ByteRange,
    ) -> Result<Range<u64>> {
        let longest_look = self.context.overrides.chunk_bytes.unwrap_or(self.context.budget.step());
        let start = guess_start(text, &*open.scanner, (first, stretch.bytes.start), longest_look)
            .map_err(|error| open.part.read_error(error))?;
        locked(&self.portion.reach).start =
            (stretch.bytes.start > 0).then_some(start.map_or(RangeEnds::LOST, |start| start - first));
        let Some(start) = start else {
            return bad_data(format!(
                "{}: no record starts near byte {}",
                open.part.name(),
                stretch.bytes.start
            ));
        };
        open.passed = start - first;
        open.is_cut_short = stretch.bytes.end < text.size();
        open.first_line += stretch.lines_before;
        open.skipped *= u64::from(stretch.bytes.start == 0);
        Ok(start..stretch.bytes.end.max(start))
    }

    /// The next chunk. A stream's text is read into `text` here; a file's is only sized.
    pub fn next(&mut self, text: &mut Buffer) -> Result<Option<Chunk<'a>>> {
        let (of, source) = loop {
            if let Some(current) = &mut self.current {
                break current;
            }
            let Some(part) = self.parts.next() else { return Ok(None) };
            self.current = self.open(part)?;
        };
        let chunk = match source {
            Unread::Ranged { ranged, next } => {
                // The last two chunks share what is left, or a thread could get only the small ends of many parts.
                let (from, left, size) = (*next, ranged.size() - *next, self.size as u64);
                let to = from + if left > size { size.min(left.div_ceil(2)) } else { left };
                let overlap = from.min(self.overlap as u64) as usize;
                text.set_len(overlap + (to - from) as usize);
                *next = to;
                let unread = Some((ranged.clone(), from - overlap as u64));
                Chunk { of: of.clone(), opens: from == 0, closes: to == ranged.size(), overlap, unread }
            }
            Unread::Stream { stream, tail, started } => {
                text.clear();
                text.extend(tail);
                let (overlap, opens) = (tail.len(), !std::mem::replace(started, true));
                let more = fill(stream, text, self.size).map_err(|error| of.part.read_error(error))?;
                *tail = text[text.len().saturating_sub(self.overlap)..].to_vec();
                Chunk { of: of.clone(), opens, closes: !more, overlap, unread: None }
            }
        };
        if chunk.closes {
            self.current = None;
        }
        Ok(Some(chunk))
    }
}
