//! Chooses the delimiter. It parses a file's first rows with each candidate, and keeps the one with the best score.

use std::collections::HashMap;

use keyjoin_kernel::cell::{Delimiter, Dialect};
use keyjoin_kernel::scan::delimited::{SampleRow, sample};
use keyjoin_kernel::scan::{line_end, next_line};
use keyjoin_kernel::{Fault, Problem};
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::words;
use keyjoin_storage::read::Part;

use crate::input::names::alike;
use crate::options::read::Format;
use crate::text::decode::PartText;
use crate::text::format::TextSettings;

const DELIMITERS: [Delimiter; 5] =
    [Delimiter::COMMA, Delimiter::TAB, Delimiter::SEMICOLON, Delimiter::PIPE, Delimiter::CONTROL_A];
const ROWS: usize = 100;

/// Cells are cut to this length, which is enough to recognise a name or a number.
const CELL_BYTES: usize = 4096;

/// What is known about the header, and so shows whether a delimiter is the right one.
#[derive(Clone, Copy)]
pub(crate) enum HeaderClue<'a> {
    /// The header has these names. It may be below title rows, unless the user has said where it is.
    Names {
        names: &'a [String],
        first_row_only: bool,
    },
    /// The number of names that the user gave.
    Width(usize),
    Nothing,
}

/// A file's first rows, parsed with one dialect.
pub(crate) struct DialectSample {
    pub dialect: Dialect,
    /// The rows. A line with misplaced quotes appears as a row without cells.
    pub rows: Vec<SampleRow>,
    /// The first fault in the rows.
    pub fault: Option<Fault>,
    /// The row that holds the key's names.
    pub header: Option<usize>,
}

impl DialectSample {
    fn new(text: &PartText, mut start: usize, dialect: Dialect, clue: HeaderClue) -> Self {
        let mut sampled = Self { dialect, rows: Vec::new(), fault: None, header: None };
        while sampled.rows.len() < ROWS {
            let (rows, fault) =
                sample(&text.head, start, text.complete, dialect, ROWS - sampled.rows.len(), CELL_BYTES);
            start = rows.last().map_or(start, |row| row.end);
            sampled.rows.extend(rows);
            let Some(fault) = fault else { break };
            let resume = next_line(&text.head, fault.at).filter(|_| fault.problem == Problem::TextAfterQuote);
            sampled.fault.get_or_insert(fault);
            let Some(end) = resume else { break };
            sampled.rows.push(SampleRow { start, end, cells: Vec::new() });
            start = end;
        }
        if let HeaderClue::Names { names, first_row_only } = clue {
            let searched = if first_row_only { sampled.rows.len().min(1) } else { sampled.rows.len() };
            let mut holders = (0..searched).filter(|&row| holds(&sampled.rows[row], names));
            sampled.header =
                holders.clone().find(|&row| sampled.has_table_width(row)).or_else(|| holders.next());
        }
        sampled
    }

    /// Returns the most common number of cells in the rows from `from` on, and how many rows have it. In a tie, the
    /// width that occurs first wins.
    pub fn usual_width(&self, from: usize) -> (usize, usize) {
        let widths = || self.rows[from..].iter().map(|row| row.cells.len()).filter(|&width| width > 0);
        let mut counts = HashMap::new();
        widths().for_each(|width| *counts.entry(width).or_insert(0) += 1);
        widths().rev().map(|width| (width, counts[&width])).max_by_key(|&(_, count)| count).unwrap_or((0, 0))
    }

    pub fn has_table_width(&self, row: usize) -> bool {
        self.usual_width(row).0 == self.rows[row].cells.len()
    }

    /// Scores the dialect: first by how well the rows agree with the clue, and then by how many rows in a thousand
    /// have the most common width. `usual` says whether the delimiter is the format's default.
    fn score(&self, clue: HeaderClue, usual: bool) -> (u8, usize) {
        let from = self.header.unwrap_or(0);
        let (width, count) = self.usual_width(from);
        let shown = match (self.header, clue) {
            (Some(row), _) if self.rows[row].cells.len() > 1 => 2 + u8::from(self.has_table_width(row)),
            // Any delimiter that does not occur gives a header with a single name, so that counts only for the
            // default one.
            (Some(row), _) => u8::from(usual && (row == 0 || self.has_table_width(row))),
            (None, HeaderClue::Width(given)) => u8::from(width == given && (given > 1 || usual)),
            (None, _) => 0,
        };
        let constancy = 1000 * count / (self.rows.len() - from).max(1);
        (shown, if width > 1 { constancy } else { 0 })
    }
}

pub(crate) fn holds(row: &SampleRow, names: &[String]) -> bool {
    names.iter().all(|name| row.cells.iter().any(|cell| alike(cell, name)))
}

/// The delimiter that Excel's `sep=;` line gives, and where the next line starts.
pub(crate) fn declared(head: &[u8]) -> Option<(Delimiter, usize)> {
    let line = &head[..line_end(head, 0)];
    let line = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(line);
    match line.split_at_checked(4)? {
        (sep, [delimiter, rest @ ..])
            if sep.eq_ignore_ascii_case(b"sep=") && rest.iter().all(|byte| byte == delimiter) =>
        {
            Some((Delimiter::try_from(*delimiter).ok()?, next_line(head, 0)?))
        }
        _ => None,
    }
}

/// Whether a row has delimiters outside quotes, and a space follows each of them.
fn is_spaced(row: &[u8], dialect: Dialect) -> bool {
    let mut inside = false;
    let mut delimiters = (0..row.len()).filter(|&at| {
        inside ^= dialect.quoting && row[at] == b'"';
        !inside && row[at] == dialect.delimiter.byte()
    });
    let spaced = |at: usize| row.get(at + 1) == Some(&b' ');
    delimiters.next().is_some_and(spaced) && delimiters.all(spaced)
}

/// Parses the head from `start` with the best delimiter. `known` is the delimiter that the user or the file gives.
pub(crate) fn choose(
    part: &Part,
    text: &PartText,
    start: usize,
    known: Option<Delimiter>,
    settings: &TextSettings,
    clue: HeaderClue,
    has_header: bool,
) -> Result<DialectSample> {
    let head = &text.head[start..];
    let usual = match settings.format {
        Some(Format::Tsv) => Delimiter::TAB,
        // Hadoop's tab-separated text is given the extension `.hive` too.
        Some(Format::Hive)
            if settings.options.format.is_none()
                && !head.contains(&1)
                && head[..line_end(head, 0)].contains(&b'\t') =>
        {
            Delimiter::TAB
        }
        Some(Format::Hive) => Delimiter::CONTROL_A,
        _ => Delimiter::COMMA,
    };
    let settled = usual == Delimiter::CONTROL_A
        || (usual == Delimiter::TAB && (settings.options.format.is_some() || head.contains(&usual.byte())));
    let known = known.or(settled.then_some(usual));
    let read = |delimiter: Delimiter| {
        // Hive's files have no extension. But only Hive writes files with this delimiter and no header.
        let is_hive = settings.format == Some(Format::Hive)
            || (settings.format.is_none() && delimiter == Delimiter::CONTROL_A && !has_header);
        let plain = match is_hive {
            true => Dialect::hive(delimiter),
            false => Dialect { quoting: !settings.options.no_quotes, ..Dialect::csv(delimiter) },
        };
        let may_be_spaced = has_header
            && delimiter.byte() != b' '
            && memchr::memmem::find(head, &[delimiter.byte(), b' ']).is_some();
        let spaced =
            may_be_spaced.then(|| DialectSample::new(text, start, Dialect { spaced: true, ..plain }, clue));
        let header_is_spaced = |sampled: &DialectSample| {
            let header = sampled.rows.get(sampled.header.unwrap_or(0));
            header.is_some_and(|row| is_spaced(&text.head[row.start..row.end], plain))
        };
        spaced.filter(header_is_spaced).unwrap_or_else(|| DialectSample::new(text, start, plain, clue))
    };
    let mut best = read(known.unwrap_or(usual));
    let (mut best_score, mut rival) = (best.score(clue, true), None);
    for delimiter in DELIMITERS
        .into_iter()
        .filter(|&other| known.is_none() && other != usual && head.contains(&other.byte()))
    {
        let sampled = read(delimiter);
        let score = sampled.score(clue, false);
        if score > best_score {
            (best, best_score, rival) = (sampled, score, None);
        } else if score == best_score && score.1 > 0 {
            rival = Some(delimiter);
        }
    }
    // If no delimiter gives a header with the key's names, the error about the unknown name is more useful.
    match rival.filter(|_| best.header.is_some() || !matches!(clue, HeaderClue::Names { .. })) {
        None => Ok(best),
        Some(rival) => usage(format!(
            "{}: its cells may be separated by {} or by {}; say which with {}",
            part.name(),
            words::delimiter(best.dialect.delimiter.byte()),
            words::delimiter(rival.byte()),
            settings.side.option("delimiter")
        )),
    }
}
