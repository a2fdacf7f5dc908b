//! Rows as a mapper or a reducer sees them.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use keyjoin_kernel::cell::{Syntax, unpack};
use keyjoin_kernel::key::KeyReader;
use keyjoin_kernel::table::Entry;
use keyjoin_runtime::error::{Result, StepError};

/// The column names and the syntax that all rows of one side share.
pub(crate) struct RowSchema {
    pub names: Vec<String>,
    pub syntax: Syntax,
}

/// One row of an input. Each cell is its text without quotes or escapes. A JSON number or object is given as it was
/// written in the input.
///
/// `Display` writes the row as a line in the output's format, without the line break. JSON values then keep their
/// types.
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

    /// Returns the names of the input's columns.
    pub fn names(&self) -> &'a [String] {
        &self.schema.names
    }

    /// Returns the cells, in the order of the [`names`](Self::names). A null or a missing JSON member is `None`.
    pub fn cells(&self) -> impl Iterator<Item = Option<&str>> {
        let mut at = 0;
        self.names()
            .iter()
            .map(move |_| unpack(&self.cells, at, &mut at).map(|(cell, _)| text(&self.cells[cell.range()])))
    }

    /// Returns the cell of the column with this name. Returns `None` if it is null, or if there is no such column.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.cells().nth(self.names().iter().position(|own| own == name)?)?
    }
}

/// Gives the cell at an index that counts from 0. A null is an empty string. Panics if there is no such column.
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
            // The line starts with `{`, or with a comma in its place, and has no closing brace.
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

/// Bytes that start with an entry. They are borrowed from a hash table, or owned if they were read from disk.
type EntryBytes<'a> = Cow<'a, [u8]>;

/// An iterator over some rows of one input, in the input's order. If they are too many for memory, they are read
/// from disk as the iterator advances.
pub struct Rows<'a> {
    schema: &'a RowSchema,
    first: Option<&'a [u8]>,
    rest: Option<Box<dyn Iterator<Item = Result<EntryBytes<'a>>> + 'a>>,
    /// Where a failed read is recorded. The iterator then ends, and the join fails when the closure returns.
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
        #[expect(clippy::map_identity, reason = "It shortens the lifetime of each entry.")]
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

/// A key in the form in which it was compared: trimmed, normalised, and changed by options such as `ignore_case`.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub(crate) canonical: &'a [u8],
    pub(crate) reader: &'a KeyReader,
}

impl Key<'_> {
    /// Returns one string for each key column. The list is empty if the key is empty or null.
    pub fn parts(&self) -> Vec<String> {
        if self.canonical.is_empty() { Vec::new() } else { self.reader.spell(self.canonical) }
    }
}
