//! A *run* is a stream of records about the rows of one partition, sorted by row number. A record is:
//!
//! ```text
//! row << 8 | tag (u64) | length (u32) | that many bytes
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use keyjoin_kernel::Buffer;
use keyjoin_runtime::error::Result;
use keyjoin_storage::spill::SpillWriter;

use super::stream::{SpillReader, SpillStream};

pub(super) const HEADER: usize = 12;

/// What a record says of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RunTag {
    /// A left row matches the one entry that follows.
    One,
    /// It matches the entries that follow.
    List,
    /// It matches the entries that are stored at the extent that follows.
    Stored,
    /// A right row was matched.
    Matched,
    /// A right row was discarded, because `--keep` chose another row of its key.
    Discarded,
}

const TAGS: [RunTag; 5] = [RunTag::One, RunTag::List, RunTag::Stored, RunTag::Matched, RunTag::Discarded];

#[derive(Clone, Copy)]
pub(super) struct RunRecord<'a> {
    pub row: u64,
    pub tag: RunTag,
    /// The size of the record, with its header.
    pub size: usize,
    /// A padded slice that starts with the record.
    pub bytes: &'a [u8],
}

impl<'a> RunRecord<'a> {
    #[inline(always)]
    pub fn at(bytes: &'a [u8]) -> Self {
        let (word, rest) = bytes.split_first_chunk().expect("padded");
        let (word, len) =
            (u64::from_le_bytes(*word), u32::from_le_bytes(*rest.first_chunk().expect("padded")));
        Self { row: word >> 8, tag: TAGS[word as u8 as usize], size: HEADER + len as usize, bytes }
    }
}

/// Appends a record to a buffer. `fill` appends the record's bytes.
#[inline(always)]
pub(super) fn append(out: &mut Buffer, row: u64, tag: RunTag, fill: impl FnOnce(&mut Buffer)) {
    let start = out.len();
    out.extend(&(row << 8 | tag as u64).to_le_bytes());
    out.extend(&[0; 4]);
    fill(out);
    out.overwrite(start + 8, &((out.len() - start - HEADER) as u32).to_le_bytes());
}

/// Writes a record straight to a run.
#[inline(always)]
pub(super) fn write(run: &mut SpillWriter, row: u64, tag: RunTag, bytes: &[u8]) -> Result<()> {
    let header = u128::from(row << 8 | tag as u64) | (bytes.len() as u128) << 64;
    run.write(&header.to_le_bytes()[..HEADER])?;
    Ok(run.write(bytes)?)
}

/// Returns the next record of a run, without consuming it.
#[inline(always)]
fn peek(reader: &mut SpillReader) -> Result<Option<RunRecord<'_>>> {
    let whole = reader.want(HEADER)? && reader.want(RunRecord::at(reader.front()).size)?;
    Ok(whole.then(|| RunRecord::at(reader.front())))
}

/// Several runs that are read together. No row is in more than one of them.
pub(super) struct Runs {
    readers: Vec<SpillReader>,
}

impl Runs {
    pub fn new(streams: Vec<SpillStream>) -> Self {
        Self {
            readers: streams.into_iter().filter(|stream| stream.len() > 0).map(SpillReader::new).collect(),
        }
    }

    /// Takes the records of all rows before `end`, in no particular order.
    #[inline(always)]
    pub fn take_before(&mut self, end: u64, mut visit: impl FnMut(RunRecord)) -> Result<()> {
        for reader in &mut self.readers {
            while let Some(record) = peek(reader)?.filter(|record| record.row < end) {
                let size = record.size;
                visit(record);
                reader.consume(size);
            }
        }
        Ok(())
    }

    /// Writes all their records to one run, in the order of their rows.
    pub fn merge_into(mut self, out: &mut SpillWriter) -> Result<()> {
        let mut fronts = BinaryHeap::new();
        for (index, reader) in self.readers.iter_mut().enumerate() {
            fronts.extend(peek(reader)?.map(|record| Reverse((record.row, index))));
        }
        while let Some(mut front) = fronts.peek_mut() {
            let reader = &mut self.readers[front.0.1];
            let RunRecord { size, bytes, .. } = RunRecord::at(reader.front());
            out.write_first(size, bytes)?;
            reader.consume(size);
            match peek(reader)? {
                Some(record) => front.0.0 = record.row,
                None => drop(std::collections::binary_heap::PeekMut::pop(front)),
            }
        }
        Ok(())
    }
}
