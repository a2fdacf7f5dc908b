//! Where a mapper or a reducer writes.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard};

use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::{Syntax, Value};

use crate::context::Context;
use crate::error::{Result, Stop};
use crate::parallel::{Ticket, Turn, Turnstile, locked};
use crate::sink::Sink;
use crate::{Error, Progress};

/// What a mapper or a reducer returns. An error stops the join, as [`Error::Custom`](crate::Error::Custom).
pub type CallResult = std::result::Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// How one thread gets the sink to itself.
pub(crate) enum Door<'a> {
    /// After the batches before its own, and until its own has ended.
    InOrder(&'a Turnstile<()>, Ticket<'a>, Option<Turn<'a, ()>>),
    /// Whenever it is free, and until a row has ended.
    Any(&'a Mutex<()>, Option<MutexGuard<'a, ()>>),
}

/// The output of a mapper or a reducer. Write a row through [`Write`] and [`end_row`](Self::end_row), or with
/// [`row`](Self::row). A row may be larger than memory.
pub struct Out<'a> {
    buffer: Buffer,
    /// Some of a row has been written.
    in_row: bool,
    rows: u64,
    /// The buffer is handed on at this size if a row ends there, and at twice this size in any case.
    full: usize,
    syntax: Syntax,
    sink: &'a dyn Sink,
    door: Door<'a>,
    progress: &'a Progress,
    failure: Option<Stop>,
}

impl<'a> Out<'a> {
    pub(crate) fn new(
        buffer: Buffer,
        syntax: Syntax,
        sink: &'a dyn Sink,
        door: Door<'a>,
        context: &'a Context,
    ) -> Self {
        let (full, progress) = ((context.budget.step() / 2).min(4 << 20), context.progress);
        Self { buffer, in_row: false, rows: 0, full, syntax, sink, door, progress, failure: None }
    }

    /// Writes a row of cells, quoted as the output's format needs. In JSON it is an array of strings.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        let (separator, brackets) = match self.syntax {
            Syntax::Delimited(dialect) => (dialect.delimiter.byte(), None),
            _ => (b',', Some([b'[', b']'])),
        };
        let start = self.buffer.len();
        brackets.inspect(|[opening, _]| self.buffer.push(*opening));
        for (index, cell) in cells.into_iter().enumerate() {
            if index > 0 {
                self.buffer.push(separator);
            }
            if let Err(problem) = self.syntax.encode(Value::Text(cell.as_ref().into()), &mut self.buffer) {
                self.buffer.set_len(start);
                return Err(io::Error::other(crate::problem::describe(&problem, "UTF-8")));
            }
        }
        brackets.inspect(|[_, closing]| self.buffer.push(*closing));
        // A lone empty cell would be a blank line, which readers pass over.
        if self.buffer.len() == start && matches!(self.syntax, Syntax::Delimited(dialect) if dialect.quoting)
        {
            self.buffer.extend(b"\"\"");
        }
        self.end_row()
    }

    /// Ends a row with a line end. One that is unfinished when the closure returns is ended too.
    pub fn end_row(&mut self) -> io::Result<()> {
        self.buffer.push(b'\n');
        (self.in_row, self.rows) = (false, self.rows + 1);
        let holds_door = matches!(self.door, Door::Any(_, Some(_)));
        if self.buffer.len() >= self.full || holds_door { self.hand_on() } else { Ok(()) }
    }

    #[cold]
    fn hand_on(&mut self) -> io::Result<()> {
        self.failure = self.failure.take().or_else(|| self.give(false).err());
        self.buffer.clear();
        if self.failure.is_some() { Err(io::Error::other("the output has failed")) } else { Ok(()) }
    }

    fn give(&mut self, is_last: bool) -> Result<()> {
        self.progress.check_cancelled()?;
        match &mut self.door {
            Door::InOrder(order, ticket, turn @ None) => *turn = Some(order.wait(*ticket)?),
            Door::Any(lock, held @ None) => *held = Some(locked(lock)),
            _ => {}
        }
        let deferred = match (self.buffer.is_empty(), self.in_row) {
            (true, _) => None,
            (false, true) => self.sink.accept_unfinished(&self.buffer)?,
            (false, false) => self.sink.accept(&[&self.buffer])?,
        };
        match &mut self.door {
            Door::InOrder(.., turn) => turn.take_if(|_| is_last).map_or((), Turn::pass),
            Door::Any(_, held) => drop(held.take_if(|_| !self.in_row)),
        }
        deferred.map_or(Ok(()), |work| work())
    }

    /// Calls the closure once. The engine's own failure explains any error that it returns.
    pub(crate) fn call(
        &mut self,
        closure: impl FnOnce(&mut Self, &Cell<Option<Stop>>) -> CallResult,
    ) -> Result<()> {
        let failed_read = Cell::new(None);
        let outcome =
            closure(self, &failed_read).and_then(|()| if self.in_row { Ok(self.end_row()?) } else { Ok(()) });
        match failed_read.into_inner().or(self.failure.take()) {
            Some(stop) => Err(stop),
            None => outcome.map_err(|error| Error::Custom(error).into()),
        }
    }

    /// Returns the number of rows written, and the buffer.
    pub(crate) fn finish(mut self) -> Result<(u64, Buffer)> {
        self.give(true)?;
        self.buffer.clear_and_shrink(4 * self.full);
        Ok((self.rows, self.buffer))
    }
}

impl Write for Out<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend(bytes);
        self.in_row |= !bytes.is_empty();
        if self.buffer.len() >= 2 * self.full {
            self.hand_on()?;
        }
        Ok(bytes.len())
    }

    /// Rows are handed on in their turn, so this does nothing.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
