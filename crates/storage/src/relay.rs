//! A pipe within the process, through which one join's output is the next one's input.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use crate::read::{Listing, Part};
use crate::write::Target;

/// The size of a block, and how many may be under way.
const BLOCK: usize = 128 << 10;
const BLOCKS: usize = 8;

/// The memory that a relay takes.
pub const RELAY_BYTES: usize = (BLOCKS + 2) * BLOCK;

/// The two ends of a relay, both known by `name`. The input ends when the target and its outputs are dropped.
pub fn relay(name: &str) -> (Target, Listing) {
    let (sender, receiver) = sync_channel(BLOCKS);
    let part = Part::from_stream(name, Box::new(RelayReader { receiver, block: io::Cursor::default() }));
    (
        Target::relay(name, RelayWriter(sender)),
        Listing { name: part.name(), parts: vec![part], directories: Vec::new() },
    )
}

#[derive(Clone, Debug)]
pub(crate) struct RelayWriter(SyncSender<Vec<u8>>);

impl RelayWriter {
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        bytes
            .chunks(BLOCK)
            .try_for_each(|block| self.0.send(block.to_vec()))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

struct RelayReader {
    receiver: Receiver<Vec<u8>>,
    block: io::Cursor<Vec<u8>>,
}

impl Read for RelayReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            self.block = io::Cursor::new(self.receiver.recv().unwrap_or_default());
        }
        self.block.read(into)
    }
}
