//! The code that the fuzz targets share. It reads a text with the kernel and checks the results.

use keyjoin_kernel::cell::{Delimiter, Dialect, Syntax};
use keyjoin_kernel::key::{Hasher, KeyColumn, KeyReader, KeyRules, Keys, PART_END, is_ignored_at_ends};
use keyjoin_kernel::render::{Item, Piece, Rendered};
use keyjoin_kernel::scan::{Scanner, Window, count_lines};
use keyjoin_kernel::splice::{RowFrame, Splicer};
use keyjoin_kernel::table::{Entry, EntryShape};
use keyjoin_kernel::{Batch, Buffer, Column, Fault, Problem};
use unicode_normalization::UnicodeNormalization;

const TARGETS: [Syntax; 4] = [
    Syntax::Delimited(Dialect::csv(Delimiter::COMMA)),
    Syntax::Delimited(Dialect::csv(Delimiter::TAB)),
    Syntax::Delimited(Dialect::hive(Delimiter::CONTROL_A)),
    Syntax::Json,
];

/// How to read a text.
pub struct Reader<'a> {
    pub scanner: &'a dyn Scanner,
    pub width: usize,
    pub key: Vec<Column>,
    pub exact: bool,
    pub lenient: bool,
}

/// The kernel's results for one record.
#[derive(Debug, PartialEq, Eq)]
pub struct Row {
    pub offset: usize,
    pub key: Vec<u8>,
    hash: u64,
    /// The record as an output line in each syntax of [`TARGETS`].
    pub lines: [Result<Vec<u8>, Problem>; 4],
}

/// The kernel's results for a whole text.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub rows: Vec<Row>,
    pub unknown_names: Vec<String>,
    skipped: u64,
    pub rejects: Vec<(Vec<u8>, Problem)>,
}

impl Reader<'_> {
    /// Reads `text` in one chunk. It also checks that the result is the same when the text arrives `step` bytes at a
    /// time, and a batch may end after `enough` bytes.
    pub fn read(&self, text: &[u8], step: usize, enough: usize) -> Result<Table, Problem> {
        let whole = self.read_in_steps(text, text.len(), text.len());
        let cut = self.read_in_steps(text, step, enough);
        // If one batch has two faults, an encoding or syntax error is reported before an error in a key. So the error
        // may depend on where the text is cut.
        let is_blamed_by_batch = |result: &Result<Table, Problem>| {
            matches!(result, Err(Problem::NotUtf8 | Problem::RepeatedMember(_)))
        };
        if !(whole.is_err() && cut.is_err() && (is_blamed_by_batch(&whole) || is_blamed_by_batch(&cut))) {
            assert_eq!(whole, cut);
        }
        // A guess may be wrong, but must lie in the text.
        let mut batch = Batch::default();
        batch.text.extend(text);
        let end = step.min(text.len());
        assert!(self.scanner.guess_start(&mut batch, end).is_none_or(|start| start <= end));
        whole
    }

    fn read_in_steps(&self, text: &[u8], step: usize, enough: usize) -> Result<Table, Problem> {
        let (mut table, mut batch) = (Table::default(), Batch::default());
        let (mut from, mut to) = (0, step.min(text.len()));
        loop {
            batch.text.clear();
            batch.text.extend(&text[from..to]);
            let (first, last) = (from == 0, to == text.len());
            let window = Window { start: 0, end: to - from, enough, first, last, lenient: self.lenient };
            let scanned = self.scanner.scan(&mut batch, window).map_err(|fault| fault.problem)?;
            // The line count matters only if a record follows. At the end of the text, the scanner may add a line end.
            if from + scanned.end < text.len() {
                assert_eq!(scanned.lines, count_lines(&text[from..from + scanned.end]));
            }
            table.skipped += scanned.skipped;
            let rejects = scanned.rejects.into_iter();
            table.rejects.extend(rejects.map(|reject| (batch.text[reject.text].to_vec(), reject.problem)));
            table.unknown_names.extend(batch.unknown_names());
            table.rows.extend(self.rows(&mut batch, from).map_err(|fault| fault.problem)?);
            from += scanned.end;
            if scanned.stopped_early && scanned.end > 0 {
                continue;
            } else if last {
                assert_eq!(from, text.len(), "the end of the text was not reached");
                return Ok(table);
            }
            to = (to + step).min(text.len());
        }
    }

    fn rows(&self, batch: &mut Batch, offset: usize) -> Result<Vec<Row>, Fault> {
        let (mut keys, rules) = (Keys::default(), KeyRules { exact: self.exact, ..KeyRules::default() });
        let columns =
            self.key.iter().map(|column| KeyColumn { column: column.clone(), rules: rules.clone() });
        KeyReader::new(columns.collect(), Hasher::new(1)).read(batch, &mut keys)?;
        let row = |row: usize| Row {
            offset: offset + batch.offset(row),
            key: batch.text[keys.spans[row].range()].to_vec(),
            hash: keys.hashes[row],
            lines: TARGETS.map(|target| self.line(batch, row, target).map_err(|fault| fault.problem)),
        };
        Ok((0..batch.rows()).map(row).collect())
    }

    fn line(&self, batch: &Batch, row: usize, target: Syntax) -> Result<Vec<u8>, Fault> {
        let labelled = |column: usize| Item::Cell(format!(",\"{column}\":").as_bytes().into(), column.into());
        let (items, end): (_, &[u8]) = match target {
            Syntax::Json => ((0..self.width).map(labelled).collect(), b"}\n"),
            _ => (vec![Item::Columns(0..self.width)], b"\n"),
        };
        let mut rendered = [Rendered::default()];
        rendered[0].render(
            batch,
            &[row as u32],
            &Piece { items, syntax: target, ..Piece::default() },
            usize::MAX,
        )?;
        let (frame, entry) = (RowFrame::new(target, end), EntryShape::constant_entry(&[end.into()]));
        let mut line = Buffer::default();
        Splicer::new(batch, &rendered, &frame).push(0, Entry(entry.padded()), &mut line, usize::MAX);
        Ok(line.to_vec())
    }

    /// The canonical key for these values of its columns.
    pub fn key_of(&self, values: &[Option<&str>]) -> Vec<u8> {
        let canonical = |value: &str| {
            if self.exact { value.to_owned() } else { value.trim_matches(is_ignored_at_ends).nfc().collect() }
        };
        let parts: Vec<String> = values.iter().map(|value| canonical(value.unwrap_or_default())).collect();
        match &parts[..] {
            [only] => only.clone().into_bytes(),
            _ if parts.iter().any(String::is_empty) => Vec::new(),
            _ => parts.iter().flat_map(|part| part.bytes().chain([PART_END])).collect(),
        }
    }
}

/// The records in `text`, as the `csv` crate reads them.
pub fn read_csv(text: &[u8], dialect: Dialect) -> Vec<Vec<String>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(dialect.delimiter.byte()).quoting(dialect.quoting);
    // The leading blank line keeps the `csv` crate from dropping a byte-order mark.
    let text = [b"\n", text].concat();
    let records = builder.from_reader(&text[..]).into_records();
    records.map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

impl Row {
    /// Checks that the row's lines in the delimited formats hold these values. `None` stands for null.
    pub fn assert_delimited(&self, values: &[Option<String>]) {
        for (target, line) in TARGETS.iter().zip(&self.lines) {
            let Syntax::Delimited(dialect) = *target else { continue };
            let null = if dialect.nulls { "\\N" } else { "" };
            let cells: Vec<&str> = values.iter().map(|value| value.as_deref().unwrap_or(null)).collect();
            if dialect.quoting {
                assert_eq!(read_csv(line.as_ref().unwrap(), dialect), [cells]);
            } else if values
                .iter()
                .flatten()
                .any(|value| value == null || value.contains(['\n', '\r', '\x01']))
            {
                assert!(matches!(line, Err(Problem::Unwritable(_))), "{line:?}");
            } else {
                assert_eq!(*line, Ok((cells.join("\x01") + "\n").into_bytes()));
            }
        }
    }

    /// The row's line in JSON. Each member is named by the index of its column.
    pub fn json(&self) -> &str {
        let line = str::from_utf8(self.lines[3].as_ref().unwrap()).unwrap();
        assert_eq!(line.find(['\n', '\r']), Some(line.len() - 1), "{line:?}");
        line
    }
}
