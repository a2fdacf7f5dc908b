//! Builds small tables for the matchers' tests. A row is a key and one ordinal.

use super::{MatchIndex, Matcher, RowStatus};
use crate::key::{Hasher, Keys};
use crate::table::{Entry, EntryShape, HashTable, IndexJob, TableBuilder, TableLoader, TableMemory};
use crate::{Buffer, Span};

pub const SHAPE: EntryShape = EntryShape { pieces: 0, numbered: true, ordinals: 1 };

type TestRow<'a> = (&'a str, i128);

pub fn entry(key: &str, row: u64, ordinal: i128) -> Buffer {
    let key_end = (SHAPE.header() + key.len()) as u32;
    let header = [key_end.to_le_bytes(), (key_end + 24).to_le_bytes()].concat();
    Buffer::from(&[&header, key.as_bytes(), &row.to_le_bytes(), &ordinal.to_le_bytes()].concat()[..])
}

fn keys(rows: &[TestRow]) -> (Buffer, Keys) {
    let (mut text, mut keys) = (Buffer::default(), Keys::default());
    for (key, ordinal) in rows {
        text.extend(key.as_bytes());
        let span = Span::new(text.len() - key.len(), text.len());
        keys.spans.push(span);
        keys.hashes.push(Hasher::new(1).hash(text.padded(), span));
        keys.ordinals.push(*ordinal);
    }
    (text, keys)
}

pub fn matched_rows(statuses: &[RowStatus]) -> u64 {
    statuses.iter().filter(|&&status| status == RowStatus::Matched).count() as u64
}

pub struct TestIndex<'a> {
    index: &'a dyn MatchIndex,
    build: &'a [TestRow<'a>],
}

impl TestIndex<'_> {
    /// Returns the numbers of the build rows that each probe row matches.
    pub fn probe(&self, rows: &[TestRow]) -> Vec<Vec<u64>> {
        let ((text, keys), mut matches) = (keys(rows), Vec::new());
        let lists = self.index.probe(text.padded(), &keys, &mut matches);
        let numbers = |found: &super::Match| {
            let one = found.as_one().map(|offset| Entry(&lists.entries[offset..]));
            let all = one.into_iter().chain(found.as_list().into_iter().flat_map(|list| lists.list(list)));
            all.map(|entry| entry.number(SHAPE)).collect()
        };
        matches.iter().map(numbers).collect()
    }

    pub fn statuses(&self) -> Vec<RowStatus> {
        let ((text, keys), mut statuses) = (keys(self.build), vec![RowStatus::Unmatched; self.build.len()]);
        self.index.statuses(text.padded(), &keys, &|row| row as u64, &mut statuses);
        statuses
    }

    pub fn count_matched(&self) -> u64 {
        (0..HashTable::SHARDS).map(|shard| self.index.count_matched(shard, &mut |_| {})).sum()
    }
}

pub fn with_index(matcher: &dyn Matcher, build: &[TestRow], check: impl FnOnce(TestIndex)) {
    let bytes: Vec<u8> =
        (0..).zip(build).flat_map(|(row, &(key, time))| entry(key, row, time).to_vec()).collect();
    let mut memory = TableMemory::new(1 << 20).unwrap();
    let mut loader = TableLoader::new(&mut memory, SHAPE, matcher.index_bytes_per_row());
    let mut block = loader.reserve(bytes.len(), build.len()).unwrap();
    block.entries_mut().copy_from_slice(&bytes);
    block.hash_entries(SHAPE, &Hasher::new(1));
    let loaded = loader.finish();
    let run = |jobs: Vec<IndexJob>| jobs.into_iter().for_each(|job| job());
    let (table, room) = TableBuilder::new(&mut memory, &loaded).build(0, &run);
    check(TestIndex { index: &*matcher.index(table, room, &run), build });
}
