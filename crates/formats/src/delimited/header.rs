//! Finds where a file's records start, and whether there is a header before them.

use keyjoin_kernel::cell::{Delimiter, Dialect};
use keyjoin_kernel::scan::count_lines;
use keyjoin_kernel::scan::delimited::{SampleRow, sample};
use keyjoin_kernel::{Fault, Problem};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError, usage};
use keyjoin_runtime::words::{counted, listed, quoted};
use keyjoin_storage::read::Part;

use super::dialect::{DialectSample, HeaderClue, choose, declared, holds};
use crate::input::names::alike;
use crate::options::read::Format;
use crate::text::decode::PartText;
use crate::text::faults::FaultContext;
use crate::text::format::TextSettings;

/// The title rows and the header before a file's records.
pub(crate) struct Preamble {
    pub dialect: Dialect,
    pub width: usize,
    pub header: Option<Vec<String>>,
    /// Where the records start.
    pub end: usize,
    pub warnings: Vec<String>,
    /// The number of title rows and blank lines.
    pub skipped: u64,
    pub may_have_header: bool,
}

/// Reads the preamble of a part. `given` has the names from `--columns`. Returns `None` if the part has no rows.
pub(crate) fn preamble(
    part: &Part,
    text: &mut PartText,
    settings: &TextSettings,
    given: Option<&[String]>,
    context: &Context,
) -> Result<Option<Preamble>> {
    let options = &settings.options;
    let has_header = options
        .header
        .unwrap_or(given.is_none() && !settings.by_position && settings.format != Some(Format::Hive));
    let clue = match given {
        Some(names) => HeaderClue::Width(names.len()),
        None if has_header && options.columns.is_none() && !settings.key_names.is_empty() => {
            HeaderClue::Names { names: &settings.key_names, first_row_only: options.skip.is_some() }
        }
        None => HeaderClue::Nothing,
    };
    let declared = declared(&text.head);
    let start =
        text.skip_lines(part, options.skip.unwrap_or(0), context)?.max(declared.map_or(0, |(_, next)| next));
    let delimiter = options.delimiter.map(Delimiter::try_from).transpose();
    let delimiter =
        delimiter.or_else(|why| usage(format!("{}: {why}", settings.side.option("delimiter"))))?;
    let delimiter = delimiter.or(declared.map(|(delimiter, _)| delimiter));
    let sampled = loop {
        let sampled = choose(part, text, start, delimiter, settings, clue, has_header)?;
        let enough = if text.head.len() < 1 << 20 { 3 } else { 1 };
        if text.complete || sampled.rows.len() >= enough || sampled.fault.is_some() {
            break sampled;
        } else if text.head.len() - start > context.budget.record {
            let place = FaultContext {
                part,
                side: settings.side,
                encoding: text.encoding,
                line: 1,
                text: &text.head,
            };
            return Err(place.too_long(start, &context.budget));
        }
        text.grow(part, (2 * text.head.len() + 1).min(start + context.budget.record + 2))?;
    };
    let place =
        FaultContext { part, side: settings.side, encoding: text.encoding, line: 1, text: &text.head };
    let found = FirstRows { place, text, settings, sampled, start };
    match (found.sampled.rows.first(), given) {
        (None, _) if let Some(fault) = &found.sampled.fault => Err(found.place.error(fault)),
        (None, Some(names)) if !has_header => Ok(Some(found.without_header(names.len(), false))),
        (None, _) => Ok(None),
        _ if has_header => found.with_header(clue).map(Some),
        _ => found.headerless(given).map(Some),
    }
}

struct FirstRows<'a> {
    place: FaultContext<'a>,
    text: &'a PartText,
    settings: &'a TextSettings,
    sampled: DialectSample,
    start: usize,
}

impl FirstRows<'_> {
    fn with_header(self, clue: HeaderClue) -> Result<Preamble> {
        let DialectSample { dialect, rows, header, .. } = &self.sampled;
        let searched = matches!(clue, HeaderClue::Names { first_row_only: false, .. });
        // If no row has the key's names, the most likely header is used, so that the error can list the columns.
        let likeliest = || {
            let mut below_titles = (0..rows.len()).filter(|&row| !self.is_merged_title(&rows[row]));
            below_titles
                .find(|&row| !searched || self.sampled.has_table_width(row))
                .filter(|_| self.settings.options.skip.is_none())
        };
        let index = header.or_else(likeliest).unwrap_or(0);
        let row = &rows[index];
        if let Err(error) = std::str::from_utf8(&self.text.head[self.start..row.end]) {
            return Err(self
                .place
                .error(&Fault { at: self.start + error.valid_up_to(), problem: Problem::NotUtf8 }));
        }
        if header.is_some() && searched {
            self.check_titles(index)?;
        }
        let titles = (index > 0).then(|| {
            let rows = counted(index as u64, "title row");
            format!("{}: passed over {rows} above the header", self.place.part.name())
        });
        let warnings = titles.into_iter().collect();
        let (dialect, start, end) = (*dialect, row.start, row.end);
        // Very wide rows take megabytes each, and the lowest memory limit has no room for both them and the names.
        drop(self.sampled);
        let names = match sample(&self.text.head, start, self.text.complete, dialect, 1, usize::MAX) {
            (_, Some(fault)) => return Err(self.place.error(&fault)),
            (mut rows, None) => rows.pop().map(|row| row.cells).unwrap_or_default(),
        };
        Ok(Preamble {
            dialect,
            width: names.len(),
            header: Some(names),
            end,
            warnings,
            skipped: count_lines(&self.text.head[self.start..start]),
            may_have_header: false,
        })
    }

    /// Whether a sheet's row looks like a title in merged cells, where each value repeats in the next cell.
    fn is_merged_title(&self, row: &SampleRow) -> bool {
        self.settings.format == Some(Format::Xlsx)
            && row.cells.chunk_by(|a, b| a == b).all(|run| run.len() > 1 || run[0].is_empty())
    }

    /// Whether a sheet's row seems to have a value that is merged across columns, as a title or a group heading has.
    fn has_merged_cells(&self, row: &SampleRow) -> bool {
        self.settings.format == Some(Format::Xlsx) && row.cells.array_windows().any(|[a, b]| a == b)
    }

    /// Fails if a row above the header may be data, or if the row below it may be the real header.
    fn check_titles(&self, header: usize) -> Result<()> {
        let rows = &self.sampled.rows;
        let could_be_data = |row: &&SampleRow| {
            row.cells.len() == rows[header].cells.len()
                && row.cells.iter().all(|cell| !cell.trim().is_empty())
                && !self.has_merged_cells(row)
        };
        let below = rows.get(header + 1).filter(|row| holds(row, &self.settings.key_names));
        let (upper, lower) = match (rows[..header].iter().find(could_be_data), below) {
            (Some(above), _) => (above, &rows[header]),
            (None, Some(below)) => (&rows[header], below),
            (None, None) => return Ok(()),
        };
        let (upper_line, lower_line) = (self.place.line_of(upper.start), self.place.line_of(lower.start));
        let skip = self.settings.side.option("skip");
        usage(format!(
            "{}: the header may be line {upper_line} ({}) or line {lower_line} ({}); say which with {skip} {} or {skip} {}",
            self.place.part.name(),
            listed(&upper.cells),
            listed(&lower.cells),
            upper_line - 1,
            lower_line - 1,
        ))
    }

    fn headerless(&self, given: Option<&[String]>) -> Result<Preamble> {
        let options = &self.settings.options;
        let undecided = options.header.is_none() && !self.sampled.dialect.nulls;
        if undecided && let Some(clue) = self.sign_of_header(given) {
            let [header, no_header] = ["header", "no-header"].map(|name| self.settings.side.option(name));
            return usage(format!(
                "{}:{}: the first row looks like a header ({clue}); say --header or --no-header, or for this side \
                 alone {header} or {no_header}; a name that is all digits goes in double quotes",
                self.place.part.name(),
                self.place.line_of(self.sampled.rows[0].start)
            ));
        }
        let widths = self.sampled.rows.iter().map(|row| row.cells.len());
        let width = match (options.pad_rows, self.sampled.usual_width(0).0, given) {
            (_, 0, _) => return Err(self.first_fault()),
            (true, ..) => given.map_or_else(|| widths.max().unwrap_or(0), <[String]>::len),
            (false, _, Some(names)) if widths.into_iter().any(|width| width == names.len()) => names.len(),
            (false, usual, _) => usual,
        };
        Ok(self.without_header(width, undecided))
    }

    fn first_fault(&self) -> StepError {
        self.place.error(
            self.sampled
                .fault
                .as_ref()
                .unwrap_or(&Fault { at: self.start, problem: Problem::TextAfterQuote }),
        )
    }

    fn without_header(&self, width: usize, may_have_header: bool) -> Preamble {
        Preamble {
            dialect: self.sampled.dialect,
            width,
            header: None,
            end: self.start,
            warnings: Vec::new(),
            skipped: 0,
            may_have_header,
        }
    }

    fn sign_of_header(&self, given: Option<&[String]>) -> Option<String> {
        let (first, below) = self.sampled.rows.split_first()?;
        if given.is_some_and(|names| {
            names.len() == first.cells.len() && names.iter().zip(&first.cells).all(|(a, b)| alike(a, b))
        }) {
            return Some("it holds the very names given".to_owned());
        }
        let is_null = |cell: &&String| {
            ["", "\\n", "null", "na", "n/a", "none", "-"].iter().any(|null| alike(cell, null))
        };
        let is_number = |cell: &String| cell.trim().parse::<f64>().is_ok();
        let mut texts = first.cells.iter().enumerate().filter(|(_, cell)| !is_null(cell) && !is_number(cell));
        let (_, text) = texts.find(|(column, _)| {
            let mut values =
                below.iter().filter_map(|row| row.cells.get(*column)).filter(|cell| !is_null(cell));
            values.next().is_some_and(is_number) && values.all(is_number)
        })?;
        Some(format!("{} stands above numbers", quoted(text)))
    }
}
