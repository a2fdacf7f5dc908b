//! Finds and validates the records in a chunk of text.

pub mod delimited;
pub mod json;
#[cfg(test)]
mod testing;

use std::ops::Range;

use crate::{Batch, Fault, Problem};

/// The part of a batch's text to scan.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The offset at which a record starts, or the white space before a record.
    pub start: usize,
    /// Where the text ends.
    pub end: usize,
    /// The scanner may stop once it has read this many bytes and at least one record. This bounds a batch's size.
    pub enough: usize,
    /// Whether `start` is the start of the data.
    pub first: bool,
    /// Whether `end` is the end of the data. It must then be the end of the batch's text too.
    pub last: bool,
    /// Whether malformed records are set aside as rejects. Otherwise the scan fails at the first one.
    pub lenient: bool,
}

impl Window {
    /// A window over a whole text of `len` bytes at the start of the data. `last` says whether the data ends there too.
    pub fn whole(len: usize, last: bool) -> Self {
        Self { start: 0, end: len, enough: len, first: true, last, lenient: false }
    }
}

/// A malformed record that was set aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    /// Its text, without the line end.
    pub text: Range<usize>,
    /// What is wrong with it.
    pub problem: Problem,
}

/// The result of a scan, apart from the records that it stored in the batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scanned {
    /// Where the next record starts.
    pub end: usize,
    /// The scan stopped because of [`Window::enough`], so the window may still hold complete records.
    pub stopped_early: bool,
    /// The number of physical lines that were read.
    pub lines: u64,
    /// The number of blank rows that were skipped.
    pub skipped: u64,
    /// The malformed records that were set aside.
    pub rejects: Vec<Reject>,
}

/// Finds the records of one text format.
pub trait Scanner: Send + Sync {
    /// Fills `batch` with the complete records in `window`. It does not check that they are UTF-8.
    fn find_records(&self, batch: &mut Batch, window: Window) -> Result<Scanned, Fault>;

    /// The first offset after `from` that looks like a boundary between two records.
    fn next_boundary(&self, text: &[u8], from: usize) -> Option<usize>;

    /// Assumes that the offset `inside` is within quotes, and returns the offset after the closing quote. Only formats
    /// that allow line ends within quotes implement this.
    fn past_quotes(&self, _text: &[u8], _inside: usize) -> Option<usize> {
        None
    }

    /// Returns the offset of the first record in a scanned batch that has several lines, each of which looks like a
    /// complete row. Such a record suggests that two stray quotes have merged several rows into one cell.
    fn find_swallowed_rows(&self, _batch: &Batch) -> Option<usize> {
        None
    }

    /// Fills `batch` with the complete records in `window`, and checks that they are UTF-8.
    fn scan(&self, batch: &mut Batch, mut window: Window) -> Result<Scanned, Fault> {
        let len = window.end;
        if window.last && len > window.start && !is_line_end(batch.text[len - 1]) {
            batch.text.push(b'\n');
            window.end += 1;
        } else if !window.last && batch.text[window.start..len].ends_with(b"\r") {
            // This CR may be the first half of a CRLF, so it is left for the next scan.
            window.end -= 1;
        }
        let found = self.find_records(batch, window);
        // Text in another encoding can look malformed, so an encoding error is reported before a syntax error.
        let checked = match &found {
            Ok(scanned) => scanned.end,
            Err(fault) => line_end(&batch.text[..window.end], fault.at),
        };
        let text = &batch.text[window.start..checked];
        // The faster check does not say where the error is, so the slower one runs if it fails.
        match simdutf8::basic::from_utf8(text).or_else(|_| simdutf8::compat::from_utf8(text)) {
            Err(error) if found.is_ok() || error.error_len().is_some() => {
                Err(Problem::NotUtf8.at(window.start + error.valid_up_to()))
            }
            _ => found.map(|scanned| Scanned { end: scanned.end.min(len), ..scanned }),
        }
    }

    /// Guesses the start of the record that is unfinished at `end`, using only the text before `end`.
    ///
    /// A line end is not always a record boundary, because it may be inside quotes. But a scan that starts inside
    /// quotes soon finds malformed text. So the first boundary from which the text scans without an error is nearly
    /// always a real one. The caller must still confirm the guess.
    fn guess_start(&self, batch: &mut Batch, end: usize) -> Option<usize> {
        const TRIES: usize = 16;
        let end = end - usize::from(batch.text[..end].ends_with(b"\r"));
        let mut from = 0;
        for attempt in 0..TRIES {
            let start = self.next_boundary(&batch.text[..end], from)?;
            if let Some(unfinished) = self.read_from(batch, start, end) {
                return Some(unfinished);
            }
            // A quoted cell with many lines would use up all the tries. So every second try assumes that `start` is
            // inside such a cell, and skips to the end of that cell.
            let closed = (attempt % 2 == 1).then(|| self.past_quotes(&batch.text[..end], start)).flatten();
            from = closed.unwrap_or(start);
        }
        None
    }

    /// Scans from `start`, and returns the start of the record that is unfinished at `end`. Returns `None` if the text
    /// is malformed.
    fn read_from(&self, batch: &mut Batch, mut start: usize, end: usize) -> Option<usize> {
        loop {
            // The text is scanned in small steps, so that a wrong start fails early.
            let window = Window { start, end, enough: 4096, first: false, last: false, lenient: false };
            let scanned = self.find_records(batch, window).ok()?;
            if !scanned.stopped_early || scanned.end == start {
                return Some(scanned.end);
            }
            start = scanned.end;
        }
    }
}

#[inline(always)]
pub(crate) fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The end of the line that contains `at`, before its line break.
pub fn line_end(text: &[u8], at: usize) -> usize {
    let at = at.min(text.len());
    memchr::memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |found| at + found)
}

/// The start of the line after the one that contains `at`, or `None` if no line break follows `at`.
#[inline]
pub fn next_line(text: &[u8], at: usize) -> Option<usize> {
    let end = line_end(text, at);
    (end < text.len()).then(|| past_line_end(text, end))
}

/// The offset after the line break that starts at `end`. A CRLF is one line break.
#[inline(always)]
pub(crate) fn past_line_end(text: &[u8], end: usize) -> usize {
    end + 1 + usize::from(text[end..].starts_with(b"\r\n"))
}

/// The number of line breaks in `text`: LF, CRLF or CR.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}
