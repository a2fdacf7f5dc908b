//! Bytes that can be read at any offset.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::spill::TempSpace;
use crate::{Result, os};

pub(super) trait ReadAt: Send + Sync {
    /// Fills `into` from `offset`. The caller will never read past `end`, so nothing beyond it should be
    /// prefetched.
    fn read_at(&self, offset: u64, into: &mut [u8], end: u64) -> io::Result<()>;
}

impl ReadAt for File {
    fn read_at(&self, offset: u64, into: &mut [u8], _end: u64) -> io::Result<()> {
        os::read_at(self, offset, into)
    }
}

impl ReadAt for Vec<u8> {
    fn read_at(&self, offset: u64, into: &mut [u8], _end: u64) -> io::Result<()> {
        self.get(offset as usize..).unwrap_or_default().read_exact(into)
    }
}

/// Bytes of a known length that can be read at any offset, and also as a stream with a position of its own.
#[derive(Clone)]
pub struct Ranged {
    source: Arc<dyn ReadAt>,
    start: u64,
    len: u64,
    position: u64,
    counter: Arc<AtomicU64>,
}

impl Ranged {
    pub(super) fn new(source: Arc<dyn ReadAt>, len: u64) -> Self {
        Self { source, start: 0, len, position: 0, counter: Arc::default() }
    }

    /// A view of a range of the bytes.
    pub fn slice(&self, range: std::ops::Range<u64>) -> Self {
        Self { start: self.start + range.start, len: range.end - range.start, position: 0, ..self.clone() }
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    pub(super) fn counted_in(self, counter: Arc<AtomicU64>) -> Self {
        Self { counter, ..self }
    }

    /// A view whose reads do not count as progress.
    pub fn uncounted(&self) -> Self {
        self.clone().counted_in(Arc::default())
    }

    /// Fills `into` from `offset`.
    pub fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.counter.fetch_add(into.len() as u64, Relaxed);
        self.source.read_at(self.start + offset, into, self.start + self.len)
    }
}

impl Read for Ranged {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.len.saturating_sub(self.position).min(into.len() as u64) as usize;
        self.read_at(self.position, &mut into[..len])?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for Ranged {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(offset) => Some(offset),
            io::SeekFrom::End(offset) => self.len.checked_add_signed(offset),
            io::SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Stores bytes for reading later. They stay in memory while they are few, and then go to a temporary file.
pub struct Spool {
    space: Arc<TempSpace>,
    file: Option<File>,
    written: u64,
    pending: Vec<u8>,
}

impl Spool {
    const BLOCK: usize = 256 << 10;

    /// An empty spool.
    pub fn new(space: &Arc<TempSpace>) -> Self {
        Self { space: space.clone(), file: None, written: 0, pending: Vec::new() }
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.pending.len() + bytes.len() < Self::BLOCK {
            self.pending.extend_from_slice(bytes);
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.space.file()?),
        };
        for bytes in [&self.pending, bytes] {
            self.space.write(file, self.written, bytes)?;
            self.written += bytes.len() as u64;
        }
        self.pending.clear();
        Ok(())
    }

    /// The number of bytes so far.
    pub fn size(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    /// Ends writing, and returns everything that was written.
    pub fn finish(self) -> Result<Ranged> {
        let len = self.size();
        let Some(file) = self.file else { return Ok(Ranged::new(Arc::new(self.pending), len)) };
        self.space.write(&file, self.written, &self.pending)?;
        Ok(Ranged::new(Arc::new(file), len))
    }
}
