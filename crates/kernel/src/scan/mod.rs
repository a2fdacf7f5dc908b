//! Finding and validating the records in a chunk of text.

pub mod delimited;
pub mod json;
#[cfg(test)]
mod testing;

use std::ops::Range;

use crate::{Batch, Fault, Problem};

/// The part of a batch's text to scan.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// Where a record, or the space before one, starts.
    pub start: usize,
    /// Where the text ends.
    pub end: usize,
    /// The scanner may stop once it has passed a record and this many bytes, which bounds a batch's size.
    pub enough: usize,
    /// `start` is the start of the data.
    pub first: bool,
    /// `end` is the end of the data, and of the batch's text.
    pub last: bool,
    /// Set malformed records aside rather than fail.
    pub lenient: bool,
}

impl Window {
    /// All of a text of `len` bytes that starts the data, and ends it if `last`.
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

/// What a scan passed over, besides the records that it left in the batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scanned {
    /// Where the next record starts.
    pub end: usize,
    /// Whole records may remain before the window's end.
    pub stopped_early: bool,
    /// Physical lines passed.
    pub lines: u64,
    /// Blank rows passed.
    pub skipped: u64,
    /// Records set aside.
    pub rejects: Vec<Reject>,
}

/// A text format.
pub trait Scanner: Send + Sync {
    /// Fills `batch` with the whole records in `window`, without looking at their encoding.
    fn find_records(&self, batch: &mut Batch, window: Window) -> Result<Scanned, Fault>;

    /// The first offset after `from` that looks like a place between records.
    fn next_boundary(&self, text: &[u8], from: usize) -> Option<usize>;

    /// Where the quoted text that `inside` lies in ends, in a format whose quotes may hold line ends.
    fn past_quotes(&self, _text: &[u8], _inside: usize) -> Option<usize> {
        None
    }

    /// Where the first record of a scanned batch starts whose lines each look like a whole row. That suggests that
    /// two stray quotes have made one cell of several rows.
    fn find_swallowed_rows(&self, _batch: &Batch) -> Option<usize> {
        None
    }

    /// Fills `batch` with the whole records in `window`, all of them valid.
    fn scan(&self, batch: &mut Batch, mut window: Window) -> Result<Scanned, Fault> {
        let len = window.end;
        if window.last && len > window.start && !is_line_end(batch.text[len - 1]) {
            batch.text.push(b'\n');
            window.end += 1;
        } else if !window.last && batch.text[window.start..len].ends_with(b"\r") {
            // It may be half of a CRLF.
            window.end -= 1;
        }
        let found = self.find_records(batch, window);
        // Text in another encoding can look malformed, so the encoding is blamed first.
        let checked = match &found {
            Ok(scanned) => scanned.end,
            Err(fault) => line_end(&batch.text[..window.end], fault.at),
        };
        let text = &batch.text[window.start..checked];
        // The quicker check does not say where it failed.
        match simdutf8::basic::from_utf8(text).or_else(|_| simdutf8::compat::from_utf8(text)) {
            Err(error) if found.is_ok() || error.error_len().is_some() => {
                Err(Problem::NotUtf8.at(window.start + error.valid_up_to()))
            }
            _ => found.map(|scanned| Scanned { end: scanned.end.min(len), ..scanned }),
        }
    }

    /// Guesses where the record that is unfinished at `end` starts, from the text before `end` alone.
    ///
    /// A line end may lie inside quotes. Read from there, the text is soon malformed, so the first place
    /// from which it reads well is nearly always right. The caller must still confirm it.
    fn guess_start(&self, batch: &mut Batch, end: usize) -> Option<usize> {
        const TRIES: usize = 16;
        let end = end - usize::from(batch.text[..end].ends_with(b"\r"));
        let mut from = 0;
        for attempt in 0..TRIES {
            let start = self.next_boundary(&batch.text[..end], from)?;
            if let Some(unfinished) = self.read_from(batch, start, end) {
                return Some(unfinished);
            }
            // A cell of many lines would use up the tries, so every other one takes `start` to be inside one.
            let closed = (attempt % 2 == 1).then(|| self.past_quotes(&batch.text[..end], start)).flatten();
            from = closed.unwrap_or(start);
        }
        None
    }

    /// Where the record that is unfinished at `end` starts, if the text from `start` reads well.
    fn read_from(&self, batch: &mut Batch, mut start: usize, end: usize) -> Option<usize> {
        loop {
            // A little at a time, so that a wrong start fails soon.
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

/// Where the line that holds `at` ends, before its line break.
pub fn line_end(text: &[u8], at: usize) -> usize {
    let at = at.min(text.len());
    memchr::memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |found| at + found)
}

/// Where the line after the one that holds `at` starts, if that one ends.
#[inline]
pub fn next_line(text: &[u8], at: usize) -> Option<usize> {
    let end = line_end(text, at);
    (end < text.len()).then(|| past_line_end(text, end))
}

/// Where the line break at `end` stops.
#[inline(always)]
pub(crate) fn past_line_end(text: &[u8], end: usize) -> usize {
    end + 1 + usize::from(text[end..].starts_with(b"\r\n"))
}

/// The number of line breaks in `text`: LF, CRLF or CR.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}
