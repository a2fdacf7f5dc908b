//! Scans CSV and similar formats. The `index` module finds the separators, and this module groups them into rows.

mod index;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod twin;

use fearless_simd::Level;

use self::index::{SeparatorCounts, StopReason, index};
use super::{Reject, Scanned, Scanner, Window, count_lines, is_line_end, line_end, next_line, past_line_end};
use crate::batch::CellLayout;
use crate::cell::{Dialect, Syntax, Value};
use crate::{Batch, Buffer, Fault, MAX_COLUMNS, Problem, Span, Text};

/// Scans delimited text in which all rows have the same number of cells.
#[derive(Clone, Debug)]
pub struct DelimitedScanner {
    dialect: Dialect,
    width: usize,
    pad_rows: bool,
    level: Level,
}

impl DelimitedScanner {
    /// A scanner for rows of `width` cells. With `pad_rows`, a shorter row gets empty cells.
    pub fn new(dialect: Dialect, width: usize, pad_rows: bool) -> Self {
        Self { dialect, width, pad_rows, level: Level::new() }
    }

    /// Checks whether `starts` can be used as the batch's grid unchanged, and if so returns the stride and the number
    /// of rows. That holds for most chunks: every row has the right width, and none is blank.
    fn as_grid(&self, text: &[u8], starts: &[u32], line_ends: usize) -> Option<(usize, usize)> {
        let separator = |start: u32| text[start as usize - 1];
        let crlf = separator(*starts.get(self.width)?) == b'\r'
            && text.get(starts[self.width] as usize) == Some(&b'\n');
        let stride = self.width + usize::from(crlf);
        let rows = (starts.len() - 1) / stride;
        if line_ends != rows * (1 + usize::from(crlf)) {
            return None;
        }
        let mut start = starts[0] as usize;
        for row in starts[1..].chunks_exact(stride) {
            let (end, next) = (row[self.width - 1] as usize - 1, row[stride - 1] as usize);
            let ends_here = if crlf { text[end..].starts_with(b"\r\n") } else { is_line_end(text[end]) };
            let may_be_blank = text[start] <= b'"' || text[start] == self.dialect.delimiter.byte();
            if !ends_here || (may_be_blank && is_blank(&text[start..end], self.dialect)) {
                return None;
            }
            start = next;
        }
        // If the last row seems to end in a lone CR but an LF follows, the grid would end in the middle of a CRLF.
        let splits_crlf = text[start - 1..].starts_with(b"\r\n");
        (!splits_crlf).then_some((stride, rows))
    }

    /// The slow path: copies rows one by one from `starts` to the batch's grid, and skips blank and rejected rows.
    fn take_rows(
        &self,
        batch: &mut Batch,
        starts: &[u32],
        window: Window,
        scanned: &mut Scanned,
    ) -> Result<(), Fault> {
        let text = &batch.text[..window.end];
        for (row, next) in rows(text, starts) {
            let (cells, line) = (row.len() - 1, row[0] as usize..row[row.len() - 1] as usize - 1);
            if is_blank(&text[line.clone()], self.dialect) {
                scanned.skipped += 1;
            } else if cells == self.width || (cells < self.width && self.pad_rows) {
                let grid = &mut batch.grid;
                grid.starts.truncate(batch.rows * grid.stride);
                grid.starts.extend_from_slice(row);
                batch.rows += 1;
                grid.starts.resize(batch.rows * grid.stride, row[cells]);
                grid.padded |= cells < self.width;
            } else {
                let problem = Problem::Ragged { cells, width: self.width };
                if !window.lenient {
                    return Err(problem.at(line.start));
                }
                scanned.rejects.push(Reject { text: line, problem });
            }
            scanned.end = next;
            // Padded rows and rejects can take far more memory than their text, so they count towards the limit.
            if batch.rows * self.width + 16 * scanned.rejects.len() > window.enough.saturating_mul(2) {
                scanned.stopped_early = true;
                break;
            }
        }
        Ok(())
    }

    fn scan_with(&self, batch: &mut Batch, starts: &mut Vec<u32>, window: Window) -> Result<Scanned, Fault> {
        let mut scanned = Scanned { end: window.start, ..Scanned::default() };
        batch.grid.stride = self.width + 1;
        // A record with a quoting fault was inside quotes at every line end before the fault. If a later record is
        // inside quotes at one of those line ends, it would be read in the same way from there, and reach the same
        // fault. So each record that starts before a known fault is judged by its first line alone. Reading each of
        // them up to the fault would take quadratic time.
        let mut known_fault: Option<Fault> = None;
        let mut rejected_bytes = 0;
        // The loop repeats only after a line that was rejected for its quotes, or that was judged alone.
        loop {
            let lone_line_end = known_fault.as_ref().and_then(|fault| {
                next_line(&batch.text[..window.end], scanned.end).filter(|&next| next <= fault.at)
            });
            let rest = Window { start: scanned.end, end: lone_line_end.unwrap_or(window.end), ..window };
            let found = index(self.level, batch.text.padded(), rest, self.dialect, starts);
            batch.grid.stray_quotes |= found.stray_quotes;
            let text = &batch.text[..window.end];
            let whole = whole_rows(text, &starts[..=found.separators]);
            let fault = match (lone_line_end, found.stop) {
                (Some(_), StopReason::InQuotes) => known_fault.clone(),
                _ => quoting_fault(found, starts[found.separators] as usize, window.last),
            };
            if fault.is_none()
                && rest.start == window.start
                && let Some((stride, rows)) = self.as_grid(text, whole, found.line_ends)
                && rows * stride + 1 == whole.len()
            {
                scanned.end = whole[rows * stride] as usize;
                scanned.stopped_early = found.stop == StopReason::Enough;
                scanned.lines = if found.quoted_line_ends {
                    count_lines(&text[window.start..scanned.end])
                } else {
                    rows as u64
                };
                (batch.rows, batch.grid.stride) = (rows, stride);
                std::mem::swap(&mut batch.grid.starts, starts);
                return Ok(scanned);
            }
            self.take_rows(batch, whole, window, &mut scanned)?;
            scanned.stopped_early |= found.stop == StopReason::Enough;
            if scanned.stopped_early || (fault.is_none() && lone_line_end.is_none()) {
                break;
            }
            if let Some(Fault { at, problem }) = fault {
                if !window.lenient || problem == Problem::TooManyColumns {
                    return Err(problem.at(at));
                }
                let text = &batch.text[..window.end];
                let Some(next) = next_line(text, scanned.end) else { break };
                let line = scanned.end..line_end(text, scanned.end);
                scanned.rejects.push(Reject { text: line, problem: problem.clone() });
                if lone_line_end.is_some() {
                    // The next scan would have to find the fault again, so these lines do not count towards `enough`.
                    rejected_bytes += next - scanned.end;
                } else {
                    known_fault =
                        Some(problem.at(if found.stop == StopReason::InQuotes { window.end } else { at }));
                }
                scanned.end = next;
            }
            if scanned.end - window.start - rejected_bytes + 64 * scanned.rejects.len() > window.enough {
                scanned.stopped_early = true;
                break;
            }
        }
        scanned.lines = count_lines(&batch.text[window.start..scanned.end]);
        Ok(scanned)
    }
}

impl Scanner for DelimitedScanner {
    fn find_records(&self, batch: &mut Batch, window: Window) -> Result<Scanned, Fault> {
        batch.reset(Syntax::Delimited(self.dialect), CellLayout::Grid);
        let mut starts = std::mem::take(&mut batch.spare);
        let scanned = self.scan_with(batch, &mut starts, window);
        batch.spare = starts;
        scanned
    }

    fn next_boundary(&self, text: &[u8], from: usize) -> Option<usize> {
        next_line(text, from)
    }

    fn find_swallowed_rows(&self, batch: &Batch) -> Option<usize> {
        let row = (0..batch.rows).find(|&row| {
            let text = &batch.text[batch.grid.run(row, 0, self.width - 1).range()];
            if line_end(text, 0) == text.len() {
                return false;
            }
            // The cells that pad a short row all start at the row's end, so they are not counted here.
            let starts = &batch.grid.starts[row * batch.grid.stride..][..=self.width];
            let cells = starts.array_windows().filter(|[start, next]| start < next).count();
            let mut lines = text.split(|&byte| is_line_end(byte)).filter(|line| !line.is_empty());
            let delimiter = self.dialect.delimiter.byte();
            cells > 1 && lines.all(|line| memchr::memchr_iter(delimiter, line).count() + 1 == cells)
        })?;
        Some(batch.offset(row))
    }

    fn past_quotes(&self, text: &[u8], inside: usize) -> Option<usize> {
        let mut at = self.dialect.quoting.then_some(inside)?;
        loop {
            at += memchr::memchr(b'"', &text[at..])? + 1;
            if *text.get(at)? != b'"' {
                return Some(at);
            }
            at += 1;
        }
    }
}

/// The fault, if any, that made indexing stop. `cell` is the offset of the cell in which it stopped.
fn quoting_fault(found: SeparatorCounts, cell: usize, last: bool) -> Option<Fault> {
    match found.stop {
        StopReason::InQuotes if last => Some(Problem::UnclosedQuote.at(cell)),
        StopReason::TextAfterQuote => Some(Problem::TextAfterQuote.at(cell)),
        StopReason::TooWide => Some(Problem::TooManyColumns.at(cell)),
        StopReason::End | StopReason::InQuotes | StopReason::Enough => None,
    }
}

/// The part of `starts` that describes complete rows, which is everything up to the last line end.
fn whole_rows<'a>(text: &[u8], starts: &'a [u32]) -> &'a [u32] {
    let last = starts[1..].iter().rposition(|&start| is_line_end(text[start as usize - 1]));
    &starts[..last.map_or(1, |last| last + 2)]
}

/// Splits `starts` into rows. Each item has the starts of a row's cells, followed by the offset after the separator
/// that ends its last cell. It also has the offset at which the next row starts.
fn rows<'a>(text: &'a [u8], mut starts: &'a [u32]) -> impl Iterator<Item = (&'a [u32], usize)> {
    std::iter::from_fn(move || {
        let cells = 1 + starts.get(1..)?.iter().position(|&start| is_line_end(text[start as usize - 1]))?;
        let row = &starts[..=cells];
        let next = past_line_end(text, row[cells] as usize - 1);
        starts = &starts[cells + next - row[cells] as usize..];
        Some((row, next))
    })
}

/// Whether a row has only white space, or only empty cells.
#[inline]
fn is_blank(row: &[u8], dialect: Dialect) -> bool {
    let mut rest = row;
    loop {
        if dialect.quoting {
            rest = rest.strip_prefix(b"\"\"").unwrap_or(rest);
        }
        match rest {
            [] => return true,
            [delimiter, b' ', after @ ..] if *delimiter == dialect.delimiter.byte() && dialect.spaced => {
                rest = after
            }
            [delimiter, after @ ..] if *delimiter == dialect.delimiter.byte() => rest = after,
            _ => return row.iter().all(|byte| matches!(byte, b' ' | b'\t')),
        }
    }
}

/// A row of any width, from a sample of the start of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SampleRow {
    /// Where it starts.
    pub start: usize,
    /// Where the next row starts.
    pub end: usize,
    /// The values of its cells. Bytes that are not UTF-8 become U+FFFD.
    pub cells: Vec<String>,
}

/// Reads up to `most` rows of `text`, and skips blank ones. If a fault stops it earlier, that is returned too.
///
/// If `last` is true, `text` reaches the end of its file and must end with a line end. Values are cut off after
/// `longest` bytes.
pub fn sample(
    text: &Buffer,
    start: usize,
    last: bool,
    dialect: Dialect,
    most: usize,
    longest: usize,
) -> (Vec<SampleRow>, Option<Fault>) {
    let (mut sampled, mut starts, mut scratch) = (Vec::new(), Vec::new(), Buffer::default());
    let end = text.len() - usize::from(!last && text[start..].ends_with(b"\r"));
    let mut window = Window { start, end, enough: 1024, first: true, last, lenient: false };
    let mut cells_read = 0;
    loop {
        let found = index(Level::new(), text.padded(), window, dialect, &mut starts);
        for (row, next) in rows(text, &starts[..=found.separators]) {
            let start = std::mem::replace(&mut window.start, next);
            if row.len() - 1 > MAX_COLUMNS {
                return (sampled, Some(Problem::TooManyColumns.at(start)));
            }
            if is_blank(&text[start..row[row.len() - 1] as usize - 1], dialect) {
                continue;
            }
            let cells = row.windows(2).enumerate().map(|(index, pair)| {
                let cell = Span::new(pair[0] as usize, pair[1] as usize - 1);
                let cell = if index == 0 { cell } else { dialect.unspaced(text, cell) };
                match Syntax::Delimited(dialect).decode(Text::at(text.padded(), cell), &mut scratch) {
                    Value::Text(value) => {
                        String::from_utf8_lossy(&value[..value.len().min(longest)]).into_owned()
                    }
                    _ => String::new(),
                }
            });
            sampled.push(SampleRow { start, end: next, cells: cells.collect() });
            cells_read += row.len();
            if sampled.len() == most || (cells_read > MAX_COLUMNS / 4 && sampled.len() > 1) {
                return (sampled, None);
            }
        }
        if found.stop != StopReason::Enough {
            return (sampled, quoting_fault(found, starts[found.separators] as usize, last));
        }
    }
}
