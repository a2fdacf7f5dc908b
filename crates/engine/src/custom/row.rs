//! Rows as a mapper or a reducer sees them.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use keyjoin_kernel::cell::{Syntax, unpack};
use keyjoin_kernel::key::KeyReader;
use keyjoin_kernel::table::Entry;
use keyjoin_runtime::error::{Result, StepError};

/// What the rows of one side have in common.
pub(crate) struct RowSchema {
    pub names: Vec<String>,
    pub syntax: Syntax,
}

/// One row of an input. A cell is its text, unquoted and unescaped; a JSON number or object is as it was written.
///
/// It displays as a line of the output's format, without the line's end. JSON keeps its types that way.
#[derive(Clone)]
pub struct Row<'a> {
    schema: &'a RowSchema,
    cells: Cow<'a, [u8]>,
    line: Cow<'a, [u8]>,
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).expect("scanners accept only UTF-8")
}

impl<'a> Row<'a> {
    pub(crate) fn new(schema: &'a RowSchema, [cells, line]: [&'a [u8]; 2]) -> Self {
        Self { schema, cells: cells.into(), line: line.into() }
    }

    fn of_entry(schema: &'a RowSchema, entry: EntryBytes<'a>) -> Self {
        let piece = |index| {
            let range = Entry(&entry).piece(index).range();
            match &entry {
                Cow::Borrowed(bytes) => Cow::Borrowed(&bytes[range]),
                Cow::Owned(bytes) => Cow::Owned(bytes[range].to_vec()),
            }
        };
        Self { schema, cells: piece(0), line: piece(1) }
    }

    /// The names of its input's columns.
    pub fn names(&self) -> &'a [String] {
        &self.schema.names
    }

    /// Its cells, in the order of the [`names`](Self::names). A null, or a member that is not there, is none.
    pub fn cells(&self) -> impl Iterator<Item = Option<&str>> {
        let mut at = 0;
        self.names()
            .iter()
            .map(move |_| unpack(&self.cells, at, &mut at).map(|(cell, _)| text(&self.cells[cell.range()])))
    }

    /// The cell of the column with this name; none if it is null, or there is no such column.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.cells().nth(self.names().iter().position(|own| own == name)?)?
    }
}

/// The cell at an index, counted from 0. A null is empty. It panics past the last column.
impl std::ops::Index<usize> for Row<'_> {
    type Output = str;

    fn index(&self, index: usize) -> &str {
        let cell = self.cells().nth(index);
        cell.unwrap_or_else(|| panic!("there is no cell {index} in a row of {}", self.names().len()))
            .unwrap_or_default()
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.schema.syntax {
            // Its first byte is a brace, or the comma that stands for one.
            Syntax::Json => write!(formatter, "{{{}}}", text(self.line.get(1..).unwrap_or_default())),
            _ => formatter.write_str(text(&self.line)),
        }
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.names().iter().zip(self.cells())).finish()
    }
}

/// Bytes that start with an entry: in a table, or read back from disk.
type EntryBytes<'a> = Cow<'a, [u8]>;

/// Some rows of one input, in its order. If there are too many for memory, they are read from disk as they are taken.
pub struct Rows<'a> {
    schema: &'a RowSchema,
    first: Option<&'a [u8]>,
    rest: Option<Box<dyn Iterator<Item = Result<EntryBytes<'a>>> + 'a>>,
    /// A failed read ends the rows, and then the join.
    failure: &'a Cell<Option<StepError>>,
}

impl RowSchema {
    pub fn lone_row<'a>(&'a self, entry: Option<&'a [u8]>, failure: &'a Cell<Option<StepError>>) -> Rows<'a> {
        Rows { schema: self, first: entry, rest: None, failure }
    }

    pub fn rows<'a, 'e: 'a>(
        &'a self,
        entries: impl Iterator<Item = Result<EntryBytes<'e>>> + 'a,
        failure: &'a Cell<Option<StepError>>,
    ) -> Rows<'a> {
        let shortened = entries.map(|entry| -> Result<EntryBytes<'a>> { entry });
        Rows { schema: self, first: None, rest: Some(Box::new(shortened)), failure }
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Row<'a>;

    fn next(&mut self) -> Option<Row<'a>> {
        match self.first.take().map(|entry| Ok(entry.into())).or_else(|| self.rest.as_mut()?.next())? {
            Ok(entry) => Some(Row::of_entry(self.schema, entry)),
            Err(stop) => {
                self.failure.set(Some(stop));
                self.rest = None;
                None
            }
        }
    }
}

/// A key as it was compared: trimmed, normalised, and relaxed as the options say.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub(crate) canonical: &'a [u8],
    pub(crate) reader: &'a KeyReader,
}

impl Key<'_> {
    /// One text for each of its columns; none at all for a row whose key is empty or null.
    pub fn parts(&self) -> Vec<String> {
        if self.canonical.is_empty() { Vec::new() } else { self.reader.spell(self.canonical) }
    }
}
