//! Carries each left row's matches from its partition to its batch.
//!
//! Short matches are written into the run itself. A long list is stored once in a file of lists, and the run only
//! says where. So a hot key is not multiplied on disk, and the matches of a batch have a bounded size.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use keyjoin_kernel::matcher::{Match, MatchLists, RowStatus};
use keyjoin_kernel::table::{Entry, EntryShape, entries};
use keyjoin_kernel::{Buffer, Span};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::Result;
use keyjoin_storage::spill::{Extent, SpillFile, SpillWriter};

use super::partition::block_size;
use super::runs::{self, HEADER, RunRecord, RunTag, Runs};
use super::stream::{SpillReader, SpillStream};
use crate::emit::{EntryIter, MatchStore};
use crate::join::entries::EntrySizes;

/// The most bytes of one row's matches that are written into a run, if so many `runs` are read at once.
pub(super) fn inline_limit(sizes: EntrySizes, runs: usize, budget: &Budget) -> usize {
    (8 * sizes.mean())
        .max(256)
        .min(block_size(budget.spill_buffers, runs) / 2)
        .min(budget.step())
        .max(Extent::SIZE)
}

/// Writes the two runs of one pair: the matches of its left rows, and the statuses of its right rows.
pub(super) struct RunWriters {
    file: Arc<SpillFile>,
    pub matches: SpillWriter,
    pub statuses: SpillWriter,
    wants_statuses: bool,
}

impl RunWriters {
    pub fn new(file: &Arc<SpillFile>, block_size: usize, wants_statuses: bool) -> Self {
        Self {
            file: file.clone(),
            matches: file.writer(block_size),
            statuses: file.writer(block_size),
            wants_statuses,
        }
    }

    pub fn wants_statuses(&self) -> bool {
        self.wants_statuses
    }

    /// An unmatched row gets no record, since a row that no run mentions is unmatched.
    pub fn write_status(&mut self, row: u64, status: RowStatus) -> Result<()> {
        match status {
            RowStatus::Unmatched => Ok(()),
            RowStatus::Matched => runs::write(&mut self.statuses, row, RunTag::Matched, &[]),
            RowStatus::Discarded => runs::write(&mut self.statuses, row, RunTag::Discarded, &[]),
        }
    }

    pub fn finish(self) -> Result<[SpillStream; 2]> {
        Ok([self.matches.finish()?, self.statuses.finish()?]
            .map(|extent| SpillStream::new(&self.file, extent)))
    }
}

/// Stores a list of matches, and returns where it is. `entries` must call its argument for each member.
pub(super) fn store_list(
    lists: &mut SpillWriter,
    shape: EntryShape,
    entries: impl FnOnce(&mut dyn FnMut(Entry) -> Result<()>) -> Result<()>,
) -> Result<Extent> {
    let (mut pieces, start) = (Buffer::default(), lists.position());
    entries(&mut |entry| {
        pieces.clear();
        entry.append_pieces(shape, &mut pieces);
        Ok(lists.write(&pieces)?)
    })?;
    Ok(lists.since(start))
}

/// Turns the matches that one table gives into the records of a run.
pub(super) struct MatchRecorder<'a> {
    shape: EntryShape,
    inline_limit: usize,
    lists: &'a mut SpillWriter,
    /// Where each long match has been stored, so that the next row that has it can refer to the same place.
    stored: HashMap<Match, Extent>,
}

impl<'a> MatchRecorder<'a> {
    pub fn new(shape: EntryShape, inline_limit: usize, lists: &'a mut SpillWriter) -> Self {
        Self { shape, inline_limit, lists, stored: HashMap::new() }
    }

    /// Appends the record of a left row to `out`. A row that matches nothing gets no record.
    #[inline(always)]
    pub fn record(&mut self, row: u64, own: Match, lists: MatchLists, out: &mut Buffer) -> Result<()> {
        let (shape, one) = (self.shape, own.as_one().map(|offset| Entry(&lists.entries[offset..])));
        if let Some(entry) = one.filter(|entry| entry.size(shape) <= self.inline_limit) {
            runs::append(out, row, RunTag::One, |out| entry.append_pieces(shape, out));
            return Ok(());
        } else if own == Match::NONE {
            return Ok(());
        }
        let all = || one.into_iter().chain(own.as_list().into_iter().flat_map(|list| lists.list(list)));
        let mut size = 0;
        let is_short = all().all(|entry| {
            size += entry.size(shape);
            size <= self.inline_limit
        });
        if is_short {
            runs::append(out, row, RunTag::List, |out| {
                all().for_each(|entry| entry.append_pieces(shape, out))
            });
            return Ok(());
        }
        let extent = match self.stored.get(&own) {
            Some(&extent) => extent,
            None => store_list(self.lists, shape, |store| all().try_for_each(store))?,
        };
        self.stored.insert(own, extent);
        runs::append(out, row, RunTag::Stored, |out| out.extend(&extent.to_bytes()));
        Ok(())
    }
}

/// The matches of some consecutive left rows, gathered from all runs.
#[derive(Default)]
pub(super) struct GatheredMatches {
    pub matches: Vec<Match>,
    records: Buffer,
}

impl GatheredMatches {
    pub fn gather(&mut self, runs: &mut Runs, rows: Range<u64>) -> Result<()> {
        self.records.clear();
        self.matches.clear();
        self.matches.resize((rows.end - rows.start) as usize, Match::NONE);
        runs.take_before(rows.end, |RunRecord { row, tag, size, bytes }| {
            let at = self.records.len();
            self.matches[(row - rows.start) as usize] =
                if tag == RunTag::One { Match::one(at + HEADER) } else { Match::list(at) };
            self.records.extend_from(bytes, Span::new(0, size));
        })
    }

    /// Returns the store that the matches refer to. Its entries have so many `pieces`.
    pub fn store<'a>(&'a self, lists: &'a Arc<SpillFile>, pieces: usize) -> impl MatchStore {
        GatheredStore { records: self.records.padded(), lists, shape: EntryShape::bare(pieces) }
    }
}

/// The number of a list is the offset of its record.
struct GatheredStore<'a> {
    records: &'a [u8],
    lists: &'a Arc<SpillFile>,
    shape: EntryShape,
}

/// Where the members of a list are.
enum ListPlace<'a> {
    /// They fill so many bytes of a padded slice.
    InRecord(&'a [u8], usize),
    Stored(SpillReader),
}

impl GatheredStore<'_> {
    fn place_of(&self, list: usize) -> ListPlace<'_> {
        let RunRecord { tag, size, bytes, .. } = RunRecord::at(&self.records[list..]);
        if tag == RunTag::List {
            return ListPlace::InRecord(&bytes[HEADER..], size - HEADER);
        }
        let extent = Extent::from_bytes(bytes[HEADER..].first_chunk().expect("the records are padded"));
        ListPlace::Stored(SpillReader::new(SpillStream::new(self.lists, extent)))
    }
}

impl MatchStore for GatheredStore<'_> {
    fn entries(&self) -> &[u8] {
        self.records
    }

    fn lists_in_memory(&self) -> Option<MatchLists<'_>> {
        None
    }

    fn visit_list(&self, list: usize, visit: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()> {
        match self.place_of(list) {
            ListPlace::InRecord(padded, len) => {
                entries(padded, len, self.shape).try_for_each(|(_, entry)| visit(entry))
            }
            ListPlace::Stored(reader) => reader.for_each_entry(self.shape, visit),
        }
    }

    fn iter_list(&self, list: usize) -> EntryIter<'_> {
        match self.place_of(list) {
            ListPlace::InRecord(padded, len) => {
                Box::new(entries(padded, len, self.shape).map(|(_, entry)| Ok(entry.0.into())))
            }
            ListPlace::Stored(reader) => Box::new(reader.into_entries(self.shape)),
        }
    }
}
