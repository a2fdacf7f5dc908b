//! The interface between a join and the output formats, and the order in which threads use it.
//!
//! Only one thing happens in order: a sink gives each run of rows its position in the output. It then passes the
//! turn on, and encodes, compresses and writes the rows while other threads take their own positions.

use std::sync::{Mutex, MutexGuard};

use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::{Sequencer, Ticket, Turn, locked};
use keyjoin_runtime::progress::Progress;
use keyjoin_storage::write::Output;

/// Writes rows in one output format.
pub trait Sink: Send + Sync {
    /// Writes some rows, which are already in the format's syntax. They come as slices, of which none is empty and
    /// the last holds all of the last row's end.
    ///
    /// The sink must pass the `turn` on as soon as it has fixed the rows' position, and before any slow work.
    fn write(&self, rows: &[&[u8]], turn: SinkTurn) -> Result<()>;

    /// Writes text that ends inside a row. The next call brings more of that row.
    fn write_unfinished(&self, text: &[u8], turn: SinkTurn) -> Result<()> {
        self.write(&[text], turn)
    }

    /// Writes whatever ends the output, and returns the output uncommitted.
    fn finish(self: Box<Self>) -> Result<Output>;

    /// Whether rows must come in the left's order even if the user does not ask for that.
    fn needs_order(&self) -> bool {
        false
    }
}

/// One thread's right to take the next position in a sink.
#[derive(Default)]
pub struct SinkTurn<'a>(Option<HeldTurn<'a>>);

enum HeldTurn<'a> {
    InOrder(Turn<'a, ()>),
    Unordered(MutexGuard<'a, ()>),
}

impl SinkTurn<'_> {
    /// Lets the next thread take its position. It does nothing if the writer has more to write first.
    pub fn pass(self) {
        match self.0 {
            Some(HeldTurn::InOrder(turn)) => turn.pass(),
            Some(HeldTurn::Unordered(lock)) => drop(lock),
            None => {}
        }
    }
}

/// The queue in which the threads of one scan wait for a sink.
pub struct SinkQueue<'a> {
    sink: &'a dyn Sink,
    /// Keeps the batches in order. It is `None` if they may be written in any order.
    order: Option<Sequencer<()>>,
    lock: Mutex<()>,
    progress: &'a Progress,
}

impl<'a> SinkQueue<'a> {
    /// Creates a queue. Unless it is `unordered`, batches are written in the order of their tickets.
    pub fn new(sink: &'a dyn Sink, unordered: bool, progress: &'a Progress) -> Self {
        let order = (!unordered || sink.needs_order()).then(Sequencer::default);
        Self { sink, order, lock: Mutex::default(), progress }
    }

    /// Starts on the output of one batch. Every ticket must end with [`TextEnd::Batch`], even if it has no rows.
    pub fn writer<'w>(&'w self, ticket: Ticket<'w>) -> SinkWriter<'w> {
        SinkWriter { queue: self, ticket, held: None }
    }
}

/// Where some text that is handed to a sink ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextEnd {
    /// Inside a row, so no other thread may write until the row has ended.
    MidRow,
    /// After a row.
    Row,
    /// After the batch's last row.
    Batch,
}

/// Hands the output of one batch to a sink.
pub struct SinkWriter<'a> {
    queue: &'a SinkQueue<'a>,
    ticket: Ticket<'a>,
    held: Option<HeldTurn<'a>>,
}

impl SinkWriter<'_> {
    /// Waits for this batch's turn, unless it has that already, and writes some slices of text.
    #[cold]
    pub fn write(&mut self, slices: &[&[u8]], end: TextEnd) -> Result<()> {
        let SinkQueue { sink, order, lock, progress } = self.queue;
        // One batch of a many-to-many join can take long, so the scan's own check is not enough.
        progress.check_cancelled()?;
        if self.held.is_none() {
            self.held = Some(match order {
                Some(order) => HeldTurn::InOrder(order.wait(self.ticket)?),
                None => HeldTurn::Unordered(locked(lock)),
            });
        }
        let is_done = end == TextEnd::Batch || (end == TextEnd::Row && order.is_none());
        let turn = SinkTurn(self.held.take_if(|_| is_done));
        match slices {
            [] | [[]] => {
                turn.pass();
                Ok(())
            }
            [text] if end == TextEnd::MidRow => sink.write_unfinished(text, turn),
            rows => sink.write(rows, turn),
        }
    }
}
