//! A pipe within the process, through which one join's output is the next one's input.

use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use crate::read::Listing;
use crate::write::Target;

/// The size of a block, and how many blocks may wait in the channel.
const BLOCK: usize = 128 << 10;
const BLOCKS: usize = 8;

/// The memory that a relay takes.
pub const RELAY_BYTES: usize = (BLOCKS + 2) * BLOCK;

/// Returns the writing end and the reading end of a relay. Messages call both `name`. The reader sees the end of
/// its input when the output is sealed, and gets an error if the output is dropped before that.
pub fn relay(name: &str) -> (Target, Listing) {
    let (sender, receiver) = sync_channel(BLOCKS);
    let reader = RelayReader { receiver, block: io::Cursor::default(), ended: false };
    (
        Target::of_writer(name, Box::new(RelayWriter(sender))).into_main(),
        Listing::of_reader(name, Box::new(reader)),
    )
}

struct RelayWriter(SyncSender<Vec<u8>>);

impl Write for RelayWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(block) = bytes.chunks(BLOCK).next() else { return Ok(0) };
        self.0.send(block.to_vec()).map(|()| block.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// An output is flushed only when it is sealed, so this sends the empty block that marks the end. If the reader
    /// has already stopped, it reports its own error.
    fn flush(&mut self) -> io::Result<()> {
        let _ = self.0.send(Vec::new());
        Ok(())
    }
}

struct RelayReader {
    receiver: Receiver<Vec<u8>>,
    block: io::Cursor<Vec<u8>>,
    ended: bool,
}

impl Read for RelayReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if !self.ended && self.block.position() == self.block.get_ref().len() as u64 {
            self.block =
                io::Cursor::new(self.receiver.recv().map_err(|_| io::Error::other("its writer has failed"))?);
            self.ended = self.block.get_ref().is_empty();
        }
        self.block.read(into)
    }
}
