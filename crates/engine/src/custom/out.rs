//! Where a mapper or a reducer writes.

use std::cell::Cell;
use std::io::{self, Write};

use keyjoin_formats::output::TextEnd;
use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::{Syntax, Value};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::{Error, Result, StepError};

/// What a mapper or a reducer returns. An error stops the join, as [`Error::Custom`](keyjoin_runtime::error::Error::Custom).
pub type CallResult = std::result::Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// The output of a mapper or a reducer. Write a row through [`Write`] and [`end_row`](Self::end_row), or with
/// [`row`](Self::row). A row may be larger than memory.
pub struct Out<'a> {
    buffer: &'a mut Buffer,
    /// Whether a row has been started and not yet ended.
    in_row: bool,
    /// Whether the sink has been given part of the current row. Other threads must then wait for the rest of it.
    sink_is_mid_row: bool,
    rows: u64,
    /// The buffer is written to the sink when a row ends and it holds this many bytes. At twice this size, it is
    /// written even in the middle of a row.
    full: usize,
    syntax: Syntax,
    write_to_sink: &'a mut dyn FnMut(&[u8], TextEnd) -> Result<()>,
    failure: Option<StepError>,
}

impl<'a> Out<'a> {
    /// Creates an output that collects rows in `buffer`. Afterwards, the caller must write what is left in it.
    pub(crate) fn new(
        buffer: &'a mut Buffer,
        syntax: Syntax,
        write_to_sink: &'a mut dyn FnMut(&[u8], TextEnd) -> Result<()>,
        budget: &Budget,
    ) -> Self {
        let full = (budget.step() / 2).min(4 << 20);
        Self {
            buffer,
            in_row: false,
            sink_is_mid_row: false,
            rows: 0,
            full,
            syntax,
            write_to_sink,
            failure: None,
        }
    }

    /// Writes a row of cells, quoted as the output's format needs. In JSON it is an array of strings.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        let (separator, brackets) = match self.syntax {
            Syntax::Delimited(dialect) => (dialect.delimiter.byte(), None),
            _ => (b',', Some(*b"[]")),
        };
        let start = self.buffer.len();
        brackets.inspect(|[opening, _]| self.buffer.push(*opening));
        for (index, cell) in cells.into_iter().enumerate() {
            if index > 0 {
                self.buffer.push(separator);
            }
            if let Err(problem) = self.syntax.encode(Value::Text(cell.as_ref().into()), self.buffer) {
                self.buffer.set_len(start);
                return Err(io::Error::other(keyjoin_runtime::problem::describe(&problem, "UTF-8")));
            }
        }
        brackets.inspect(|[_, closing]| self.buffer.push(*closing));
        // A row of one empty cell would be a blank line, which readers skip. So that cell is quoted.
        if self.buffer.len() == start && matches!(self.syntax, Syntax::Delimited(dialect) if dialect.quoting)
        {
            self.buffer.extend(b"\"\"");
        }
        self.end_row()
    }

    /// Ends the current row with a line break. A row that is unfinished when the closure returns is ended
    /// automatically.
    pub fn end_row(&mut self) -> io::Result<()> {
        self.buffer.push(b'\n');
        (self.in_row, self.rows) = (false, self.rows + 1);
        if self.buffer.len() >= self.full || self.sink_is_mid_row { self.flush_to_sink() } else { Ok(()) }
    }

    #[cold]
    fn flush_to_sink(&mut self) -> io::Result<()> {
        let end = if self.in_row { TextEnd::MidRow } else { TextEnd::Row };
        self.failure = self.failure.take().or_else(|| (self.write_to_sink)(self.buffer, end).err());
        self.sink_is_mid_row = self.in_row;
        self.buffer.clear();
        if self.failure.is_some() { Err(io::Error::other("the output has failed")) } else { Ok(()) }
    }

    /// Calls the user's closure once. If a read or a write failed during the call, that failure is the real cause
    /// of any error from the closure, so it is returned instead.
    pub(crate) fn call(
        &mut self,
        closure: impl FnOnce(&mut Self, &Cell<Option<StepError>>) -> CallResult,
    ) -> Result<()> {
        let failed_read = Cell::new(None);
        let outcome =
            closure(self, &failed_read).and_then(|()| if self.in_row { Ok(self.end_row()?) } else { Ok(()) });
        match failed_read.into_inner().or(self.failure.take()) {
            Some(stop) => Err(stop),
            None => outcome.map_err(|error| Error::Custom(error).into()),
        }
    }

    /// The number of rows that have been written.
    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }
}

impl Write for Out<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend(bytes);
        self.in_row |= !bytes.is_empty();
        if self.buffer.len() >= 2 * self.full {
            self.flush_to_sink()?;
        }
        Ok(bytes.len())
    }

    /// Does nothing, because the engine decides when rows are written, to keep them in order.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
