//! A file on HDFS or S3, as a source of bytes.

use std::io;
use std::sync::Arc;

use super::ranged::ReadAt;
use crate::remote::read_ahead::{ReadAhead, RemoteFile};
use crate::remote::{RemoteEntry, RemoteStore};

/// A remote file and its place in a queue of files. Reading its end prefetches the start of the next ones.
#[derive(Clone)]
pub(super) struct QueuedFile {
    queue: Arc<[Arc<RemoteFile>]>,
    index: usize,
    ahead: Arc<ReadAhead>,
}

impl QueuedFile {
    pub fn new(store: Arc<dyn RemoteStore>, entry: RemoteEntry, ahead: &Arc<ReadAhead>) -> Self {
        Self { queue: [Arc::new(ahead.register(store, entry))].into(), index: 0, ahead: ahead.clone() }
    }

    pub fn file(&self) -> &Arc<RemoteFile> {
        &self.queue[self.index]
    }

    /// The same file in a queue of its own, so that reading it prefetches no other file.
    pub fn alone(&self) -> Self {
        Self { queue: [self.file().clone()].into(), index: 0, ahead: self.ahead.clone() }
    }

    /// Puts the files in one queue, in this order.
    pub fn line_up(files: Vec<&mut Self>) {
        let queue: Arc<[_]> = files.iter().map(|file| file.file().clone()).collect();
        for (index, file) in files.into_iter().enumerate() {
            (file.queue, file.index) = (queue.clone(), index);
        }
    }
}

impl ReadAt for QueuedFile {
    fn read_at(&self, offset: u64, into: &mut [u8], end: u64) -> io::Result<()> {
        let (file, last) = (self.file(), offset.saturating_add(into.len() as u64));
        if last > file.entry.len && !into.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let end = end.max(last).min(file.entry.len);
        let read = self.ahead.read(file, &self.queue[self.index + 1..], offset, into, end);
        read.map_err(|failure| io::Error::new(failure.kind(), failure))
    }
}
