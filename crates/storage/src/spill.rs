//! Temporary files. They have no name and are private, so nothing is left of them however a run ends.
//!
//! One file holds many streams, each a chain of blocks that end with the offset of the next. So neither open
//! files nor memory grow with the number or the length of the streams.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::IoContext;
use crate::{Result, os};

const LINK: usize = 8;
const WRITE: &str = "write a temporary file here (--temp-dir chooses another place)";

/// Where a run keeps its temporary files, and how much it has written to them.
#[derive(Debug)]
pub struct TempSpace {
    directory: PathBuf,
    written: AtomicU64,
}

impl TempSpace {
    /// Temporary files will be made in `directory`.
    pub fn new(directory: PathBuf) -> Arc<Self> {
        Arc::new(Self { directory, written: AtomicU64::new(0) })
    }

    /// The bytes written so far.
    pub fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    pub(crate) fn file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.directory).context(WRITE, &self.directory)
    }

    pub(crate) fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> Result<()> {
        self.written.fetch_add(bytes.len() as u64, Relaxed);
        os::write_at(file, offset, bytes).context(WRITE, &self.directory)
    }
}

/// A temporary file that any number of threads write streams to.
#[derive(Debug)]
pub struct SpillFile {
    space: Arc<TempSpace>,
    file: File,
    end: AtomicU64,
}

/// A range of bytes in one stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The offset of the first byte in the file.
    offset: u64,
    /// How many bytes of data the first block holds from `offset` on.
    in_block: u32,
    block_size: u32,
    /// The number of bytes.
    pub len: u64,
}

impl Extent {
    /// The size of [`Self::to_bytes`].
    pub const SIZE: usize = 24;

    /// The extent as bytes, to be kept in a stream.
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let words = [self.offset, u64::from(self.in_block) << 32 | u64::from(self.block_size), self.len];
        std::array::from_fn(|byte| words[byte / 8].to_le_bytes()[byte % 8])
    }

    /// The reverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let [offset, sizes, len] = std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        Self { offset, in_block: (sizes >> 32) as u32, block_size: sizes as u32, len }
    }

    /// The block size of the stream, which is the most that one read returns.
    pub fn block_size(self) -> usize {
        self.block_size as usize
    }
}

impl SpillFile {
    /// A new, empty file.
    pub fn new(space: &Arc<TempSpace>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { space: space.clone(), file: space.file()?, end: AtomicU64::new(0) }))
    }

    /// A new stream, which holds up to `block_size` bytes in memory.
    pub fn writer(self: &Arc<Self>, block_size: usize) -> SpillWriter {
        let block_size = block_size.max(2 * LINK);
        let offset = self.end.fetch_add(block_size as u64, Relaxed);
        SpillWriter { file: self.clone(), block: Vec::new(), block_size, first: offset, offset, len: 0 }
    }

    /// Reads the next bytes of a finished stream into `into`, advances `extent` past them, and returns their
    /// number. The rest of `into` may be overwritten.
    pub fn read(&self, extent: &mut Extent, into: &mut [u8]) -> Result<usize> {
        let read = |offset: u64, into: &mut [u8]| {
            os::read_at(&self.file, offset, into).context("read a temporary file", &self.space.directory)
        };
        let len = (extent.in_block as usize).min(into.len()).min(extent.len.try_into().unwrap_or(usize::MAX));
        extent.len -= len as u64;
        if len < extent.in_block as usize || extent.len == 0 {
            read(extent.offset, &mut into[..len])?;
            extent.offset += len as u64;
            extent.in_block -= len as u32;
            return Ok(len);
        }
        let mut link = [0; LINK];
        if let Some(with_link) = into.get_mut(..len + LINK) {
            read(extent.offset, with_link)?;
            link.copy_from_slice(&with_link[len..]);
        } else {
            read(extent.offset, &mut into[..len])?;
            read(extent.offset + len as u64, &mut link)?;
        }
        extent.offset = u64::from_le_bytes(link);
        extent.in_block = extent.block_size - LINK as u32;
        Ok(len)
    }
}

/// A place in a stream that is being written.
#[derive(Clone, Copy, Debug)]
pub struct Position(Extent);

/// The writing end of a stream.
#[derive(Debug)]
pub struct SpillWriter {
    file: Arc<SpillFile>,
    block: Vec<u8>,
    block_size: usize,
    first: u64,
    offset: u64,
    len: u64,
}

impl SpillWriter {
    fn room(&self) -> usize {
        self.block_size - LINK - self.block.len()
    }

    /// Appends bytes to the stream.
    #[inline]
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.len += bytes.len() as u64;
        self.block.reserve_exact(self.block_size - self.block.len());
        while let Some((filling, rest)) = bytes.split_at_checked(self.room()) {
            self.finish_block(filling)?;
            bytes = rest;
        }
        self.block.extend_from_slice(bytes);
        Ok(())
    }

    /// Appends `bytes[..len]`. If `len` is small and the slice is long enough, this copies a fixed 64 bytes and
    /// then truncates, which is faster than a copy of variable length.
    #[inline(always)]
    pub fn write_first(&mut self, len: usize, bytes: &[u8]) -> Result<()> {
        let (at, room) = (self.block.len(), self.block.capacity() - self.block.len());
        match bytes.first_chunk::<64>() {
            Some(block) if len <= block.len() && block.len() + LINK < room.min(self.block_size - at) => {
                self.block.extend_from_slice(block);
                self.block.truncate(at + len);
                self.len += len as u64;
                Ok(())
            }
            _ => self.write(&bytes[..len]),
        }
    }

    #[cold]
    fn finish_block(&mut self, filling: &[u8]) -> Result<()> {
        let next = self.file.end.fetch_add(self.block_size as u64, Relaxed);
        self.block.extend_from_slice(filling);
        self.block.extend_from_slice(&next.to_le_bytes());
        self.file.space.write(&self.file.file, std::mem::replace(&mut self.offset, next), &self.block)?;
        self.block.clear();
        Ok(())
    }

    /// Where the next byte will go, for [`Self::since`].
    pub fn position(&self) -> Position {
        let (offset, block_size) = (self.offset + self.block.len() as u64, self.block_size as u32);
        Position(Extent { offset, in_block: self.room() as u32, block_size, len: self.len })
    }

    /// The range from a position to the current end. It can be read once the stream is finished.
    pub fn since(&self, Position(start): Position) -> Extent {
        Extent { len: self.len - start.len, ..start }
    }

    /// Writes what is still in memory, and returns the whole stream.
    pub fn finish(self) -> Result<Extent> {
        self.file.space.write(&self.file.file, self.offset, &self.block)?;
        let block_size = self.block_size as u32;
        Ok(Extent { offset: self.first, in_block: block_size - LINK as u32, block_size, len: self.len })
    }
}
