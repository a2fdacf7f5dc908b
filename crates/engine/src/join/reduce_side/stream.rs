//! Reads back what was spilled.

use std::borrow::Cow;
use std::sync::Arc;

use keyjoin_kernel::key::{Hasher, Keys};
use keyjoin_kernel::table::{Entry, EntryShape, entries, whole_entries};
use keyjoin_kernel::{Buffer, Span};
use keyjoin_runtime::error::Result;
use keyjoin_storage::spill::{Extent, SpillFile};

/// Some bytes in a spill file. The file is deleted when the last stream in it is dropped.
#[derive(Clone)]
pub(crate) struct SpillStream {
    pub file: Arc<SpillFile>,
    /// The extents that hold the bytes, in reverse order.
    pub extents: Vec<Extent>,
}

impl SpillStream {
    pub fn new(file: &Arc<SpillFile>, extent: Extent) -> Self {
        Self { file: file.clone(), extents: vec![extent] }
    }

    pub fn len(&self) -> u64 {
        self.extents.iter().map(|extent| extent.len).sum()
    }

    /// Reads up to a block into `into`, and returns how much that was.
    fn read(&mut self, into: &mut [u8]) -> Result<usize> {
        while self.extents.pop_if(|extent| extent.len == 0).is_some() {}
        Ok(self.extents.last_mut().map_or(Ok(0), |extent| self.file.read(extent, into))?)
    }

    /// Reads the whole stream into a slice of the same length.
    pub fn read_all(mut self, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let len = self.read(into)?;
            into = &mut into[len..];
        }
        Ok(())
    }
}

/// Reads a stream through a buffer of about one block.
pub(super) struct SpillReader {
    stream: SpillStream,
    buffer: Buffer,
    at: usize,
}

impl SpillReader {
    pub fn new(stream: SpillStream) -> Self {
        Self { stream, buffer: Buffer::default(), at: 0 }
    }

    /// The bytes that have been read and not consumed, as a padded slice.
    #[inline(always)]
    pub fn front(&self) -> &[u8] {
        &self.buffer.padded()[self.at..]
    }

    #[inline(always)]
    pub fn consume(&mut self, len: usize) {
        self.at += len;
    }

    /// Makes sure that the front has `len` bytes. Returns false if the stream ends first.
    #[inline(always)]
    pub fn want(&mut self, len: usize) -> Result<bool> {
        if self.at + len <= self.buffer.len() { Ok(true) } else { self.refill(len) }
    }

    #[cold]
    fn refill(&mut self, len: usize) -> Result<bool> {
        self.buffer.remove_front(std::mem::take(&mut self.at));
        while self.buffer.len() < len && self.stream.len() > 0 {
            let block =
                self.stream.extents.iter().map(|extent| extent.block_size().min(extent.len as usize)).max();
            let have = self.buffer.len();
            let read = self.stream.read(self.buffer.append(block.unwrap_or(0)))?;
            self.buffer.set_len(have + read);
        }
        Ok(self.buffer.len() >= len)
    }

    /// Returns the next whole entries as a padded slice, with the length that they fill of it.
    pub fn next_entries(&mut self, shape: EntryShape) -> Result<Option<(&[u8], usize)>> {
        if self.next_size(shape)?.is_none() {
            return Ok(None);
        }
        let start = self.at;
        let (_, len) = whole_entries(self.front(), self.buffer.len() - start, shape);
        self.at += len;
        Ok(Some((&self.buffer.padded()[start..], len)))
    }

    /// Reads all of the next entry, and returns its size.
    fn next_size(&mut self, shape: EntryShape) -> Result<Option<usize>> {
        let whole = self.want(shape.header())? && self.want(Entry(self.front()).size(shape))?;
        Ok(whole.then(|| Entry(self.front()).size(shape)))
    }

    /// Returns a copy of each entry.
    pub fn into_entries<'a>(mut self, shape: EntryShape) -> impl Iterator<Item = Result<Cow<'a, [u8]>>> {
        std::iter::from_fn(move || {
            let size = self.next_size(shape).transpose()?;
            Some(size.map(|size| {
                self.at += size;
                self.buffer[self.at - size..self.at].to_vec().into()
            }))
        })
    }

    pub fn for_each_entry(
        mut self,
        shape: EntryShape,
        mut visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        while let Some((padded, len)) = self.next_entries(shape)? {
            entries(padded, len, shape).try_for_each(|(_, entry)| visit(entry))?;
        }
        Ok(())
    }
}

/// The keys of some entries that have been read back, with their row numbers if they are numbered.
#[derive(Default)]
pub(super) struct EntryKeys {
    pub keys: Keys,
    pub rows: Vec<u64>,
}

impl EntryKeys {
    /// Replaces the keys with those of some entries, each of which comes with its offset in their text.
    pub fn read<'e>(
        &mut self,
        entries: impl Iterator<Item = (usize, Entry<'e>)>,
        shape: EntryShape,
        hasher: &Hasher,
    ) {
        let Self { keys: Keys { spans, hashes, ordinals, .. }, rows } = self;
        spans.clear();
        hashes.clear();
        ordinals.clear();
        rows.clear();
        for (offset, entry) in entries {
            let key = entry.key(shape);
            spans.push(Span { start: key.start + offset as u32, ..key });
            hashes.push(hasher.hash(entry.0, key));
            if shape.numbered {
                rows.push(entry.number(shape));
            }
            for index in 0..shape.ordinals {
                ordinals.push(entry.ordinal(shape, index));
            }
        }
    }
}
