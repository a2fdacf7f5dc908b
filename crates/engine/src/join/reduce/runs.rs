//! A run is what one partition has to say about some rows, in the order of those rows.
//!
//! ```text
//! row << 8 | tag (u64) | length (u32) | that many bytes
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use keyjoin_kernel::Buffer;
use keyjoin_storage::spill::SpillWriter;

use super::stream::{Reader, Stream};
use crate::error::Result;

pub(super) const HEADER: usize = 12;

/// What a record says of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    /// A left row matches the one entry that follows.
    One,
    /// It matches the entries that follow.
    Many,
    /// It matches the entries whose extent follows.
    Stored,
    /// A right row was matched.
    Matched,
    /// Another right row was kept for its key.
    SetAside,
}

const TAGS: [Tag; 5] = [Tag::One, Tag::Many, Tag::Stored, Tag::Matched, Tag::SetAside];

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub row: u64,
    pub tag: Tag,
    /// Its size with its header.
    pub size: usize,
    /// A padded slice that starts with it.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn at(bytes: &'a [u8]) -> Self {
        let (word, rest) = bytes.split_first_chunk().expect("padded");
        let (word, len) =
            (u64::from_le_bytes(*word), u32::from_le_bytes(*rest.first_chunk().expect("padded")));
        Self { row: word >> 8, tag: TAGS[word as u8 as usize], size: HEADER + len as usize, bytes }
    }
}

/// Appends a record whose bytes `fill` appends.
#[inline(always)]
pub(super) fn append(out: &mut Buffer, row: u64, tag: Tag, fill: impl FnOnce(&mut Buffer)) {
    let start = out.len();
    out.extend(&(row << 8 | tag as u64).to_le_bytes());
    out.extend(&[0; 4]);
    fill(out);
    out.overwrite(start + 8, &((out.len() - start - HEADER) as u32).to_le_bytes());
}

/// Writes a record straight to a run.
#[inline(always)]
pub(super) fn write(run: &mut SpillWriter, row: u64, tag: Tag, bytes: &[u8]) -> Result<()> {
    let header = u128::from(row << 8 | tag as u64) | (bytes.len() as u128) << 64;
    run.write(&header.to_le_bytes()[..HEADER])?;
    Ok(run.write(bytes)?)
}

/// The next record of a run, which stays at its front.
#[inline(always)]
pub(super) fn peek(reader: &mut Reader) -> Result<Option<Record<'_>>> {
    let whole = reader.want(HEADER)? && reader.want(Record::at(reader.front()).size)?;
    Ok(whole.then(|| Record::at(reader.front())))
}

/// Runs that are read side by side. No row is in two of them.
pub(super) struct Runs {
    readers: Vec<Reader>,
}

impl Runs {
    pub fn new(streams: Vec<Stream>) -> Self {
        Self { readers: streams.into_iter().filter(|stream| stream.len() > 0).map(Reader::new).collect() }
    }

    /// Takes the records of all rows before `end`, in no particular order.
    #[inline(always)]
    pub fn take_before(&mut self, end: u64, mut visit: impl FnMut(Record)) -> Result<()> {
        for reader in &mut self.readers {
            while let Some(record) = peek(reader)?.filter(|record| record.row < end) {
                let size = record.size;
                visit(record);
                reader.consume(size);
            }
        }
        Ok(())
    }

    /// Writes them as one run.
    pub fn merge_into(self, out: &mut SpillWriter) -> Result<()> {
        self.merge_by(|record| record.row, out)
    }

    /// The same for runs that are in another order than that of their rows.
    pub fn merge_by<K: Ord>(mut self, key: impl Fn(Record) -> K, out: &mut SpillWriter) -> Result<()> {
        let mut fronts = BinaryHeap::new();
        for (index, reader) in self.readers.iter_mut().enumerate() {
            fronts.extend(peek(reader)?.map(|record| Reverse((key(record), index))));
        }
        while let Some(mut front) = fronts.peek_mut() {
            let reader = &mut self.readers[front.0.1];
            let Record { size, bytes, .. } = Record::at(reader.front());
            out.write_first(size, bytes)?;
            reader.consume(size);
            match peek(reader)? {
                Some(record) => front.0.0 = key(record),
                None => drop(std::collections::binary_heap::PeekMut::pop(front)),
            }
        }
        Ok(())
    }
}
