//! Lets the engine use a borrowed reader or writer, although it needs streams that it owns.
//!
//! The borrowed stream stays on a scoped thread. The engine gets a stand-in, which sends each call to that thread
//! and waits for the result.

use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;

/// The buffer of one call: the bytes to write, or the space to read into. For a writer, an empty buffer means
/// flush. The buffer comes back with the result, so that it can be reused.
type Payload = Vec<u8>;

struct StandIn {
    calls: Sender<Payload>,
    outcomes: Receiver<io::Result<Payload>>,
    bytes: Payload,
}

/// The most bytes that one call passes, which limits the size of the buffer.
const MOST: usize = 256 << 10;

impl StandIn {
    /// Starts a thread that runs `serve` for each call. The thread ends when the stand-in is dropped.
    fn new<'s>(
        scope: &'s Scope<'s, '_>,
        mut serve: impl FnMut(&mut Payload) -> io::Result<()> + Send + 's,
    ) -> Self {
        let ((calls, called), (answer, outcomes)) = (channel::<Payload>(), channel());
        scope.spawn(move || {
            for mut bytes in called {
                let _ = answer.send(serve(&mut bytes).map(|()| bytes));
            }
        });
        Self { calls, outcomes, bytes: Vec::new() }
    }

    fn call(&mut self) -> io::Result<()> {
        let _ = self.calls.send(std::mem::take(&mut self.bytes));
        self.bytes = self.outcomes.recv().map_err(|_| io::Error::other("it has panicked"))??;
        Ok(())
    }
}

impl Read for StandIn {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.bytes.resize(into.len().min(MOST), 0);
        self.call()?;
        self.bytes.as_slice().read(into)
    }
}

impl Write for StandIn {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let some = &bytes[..bytes.len().min(MOST)];
        some.clone_into(&mut self.bytes);
        self.call().map(|()| some.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write(&[]).map(drop)
    }
}

pub(crate) fn reader<'s>(
    scope: &'s Scope<'s, '_>,
    mut reader: impl Read + Send + 's,
) -> Box<dyn Read + Send> {
    Box::new(StandIn::new(scope, move |bytes| reader.read(bytes).map(|len| bytes.truncate(len))))
}

pub(crate) fn writer<'s>(
    scope: &'s Scope<'s, '_>,
    mut writer: impl Write + Send + 's,
) -> Box<dyn Write + Send> {
    let serve =
        move |bytes: &mut Payload| if bytes.is_empty() { writer.flush() } else { writer.write_all(bytes) };
    Box::new(StandIn::new(scope, serve))
}
