//! The sink for rows that one join hands on to the next. They are entries, and are written as they are.

use std::sync::Mutex;

use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::{locked, unlocked};
use keyjoin_storage::write::{Output, Target};

use crate::output::sink::{Sink, SinkTurn};
use crate::output::write::write;

pub(crate) struct EntrySink(Mutex<Output>);

impl EntrySink {
    pub fn new(target: &Target) -> Result<Self> {
        Ok(Self(Mutex::new(Output::create(target)?)))
    }
}

impl Sink for EntrySink {
    fn write(&self, rows: &[&[u8]], turn: SinkTurn) -> Result<()> {
        // Holding the lock fixes the rows' position.
        let mut output = locked(&self.0);
        turn.pass();
        rows.iter().try_for_each(|slice| write(&mut output, slice))
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        Ok(unlocked(self.0))
    }
}
