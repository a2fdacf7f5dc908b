//! The as-of matcher: among the build rows that have its key, a probe row matches the one whose time fits best.
//!
//! Each key that repeats gets a *timeline*: its distinct times in order, each with the last build row that has it.
//! A probe is a binary search in its key's timeline.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zerocopy::{FromBytes, IntoBytes, KnownLayout};

use super::{KeyDivider, LargeKey, Match, MatchIndex, MatchLists, Matcher, RepeatedKey, RowStatus};
use crate::key::Keys;
use crate::prefetch::{AHEAD, prefetch};
use crate::table::{Entry, EntryShape, GROUP, HashTable, IndexJob, MATCHED, offset};

/// Which right row a left row's time chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Direction {
    /// The latest one that is not after it.
    #[default]
    Backward,
    /// The earliest one that is not before it.
    Forward,
    /// The nearer of those two, and the earlier if they are equally near.
    Nearest,
}

/// Matches by time. Each row has one ordinal, which is its time, and entries must be numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AsOf {
    /// Where to look from the probe row's time.
    pub direction: Direction,
    /// The greatest distance at which a row still matches.
    pub tolerance: u128,
}

impl AsOf {
    /// Chooses between the latest candidate that is not after `time` and the earliest that is after it.
    #[inline(always)]
    fn choose<T>(self, time: i128, before: Option<(i128, T)>, after: Option<(i128, T)>) -> Option<T> {
        let near = |(at, row): (i128, T)| {
            Some((at.abs_diff(time), row)).filter(|(distance, _)| *distance <= self.tolerance)
        };
        let chosen = match (self.direction, before.and_then(near), after.and_then(near)) {
            (Direction::Backward, before, _)
            | (_, before @ Some((0, _)), _)
            | (Direction::Nearest, before, None) => before,
            (Direction::Nearest, Some(before), Some(after)) if before.0 <= after.0 => Some(before),
            (_, _, after) => after,
        };
        chosen.map(|(_, row)| row)
    }
}

impl Matcher for AsOf {
    fn index_bytes_per_row(&self) -> usize {
        size_of::<TimedRow>()
    }

    fn index<'m>(
        &self,
        table: HashTable<'m>,
        room: &'m mut [u8],
        run: &dyn Fn(Vec<IndexJob>),
    ) -> Box<dyn MatchIndex + 'm> {
        let sizes = (0..HashTable::SHARDS).map(|shard| table.members_in_shard(shard).len());
        let (timelines, _) = <[TimedRow]>::mut_from_prefix_with_elems(room, sizes.clone().sum())
            .expect("the table has room for every row");
        let (mut rest, mut jobs, mut next) = (&mut *timelines, Vec::<IndexJob>::new(), 0);
        for (shard, size) in sizes.enumerate().filter(|&(_, size)| size > 0) {
            let (table, first, own) = (&table, next, rest.split_off_mut(..size).expect("counted above"));
            jobs.push(Box::new(move || sort_shard(table, shard, own, first)));
            next += size;
        }
        run(jobs);
        Box::new(AsOfIndex { rule: *self, table, timelines })
    }

    fn large_key(&self, shape: EntryShape) -> LargeKey {
        LargeKey::Divided(Box::new(TimeRanges::new(*self, shape)))
    }
}

/// One build row in a timeline.
#[derive(Debug, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
struct TimedRow {
    /// The time in two halves, since an `i128` would need more alignment than the table's memory gives.
    time: [u64; 2],
    /// The offset of the row's entry, with the bit [`TimedRow::MATCHED`].
    entry: AtomicU64,
}

impl TimedRow {
    const MATCHED: u64 = 1 << 63;

    #[inline(always)]
    fn time(&self) -> i128 {
        (u128::from(self.time[1]) << 64 | u128::from(self.time[0])) as i128
    }

    fn entry(&self) -> usize {
        offset(self.entry.load(Relaxed))
    }

    #[inline(always)]
    fn mark_matched(&self) {
        if !self.is_matched() {
            self.entry.store(self.entry() as u64 | Self::MATCHED, Relaxed);
        }
    }

    fn is_matched(&self) -> bool {
        self.entry.load(Relaxed) & Self::MATCHED != 0
    }
}

/// Fills `room` with the timelines of a shard's groups. `first` is the index of `room` among all timelines. Each
/// group's counter gets the start of its timeline in its high half, and the length in its low half.
fn sort_shard(table: &HashTable, shard: usize, mut room: &mut [TimedRow], mut first: usize) {
    for (group, members) in table.groups_in_shard(shard) {
        let rows = room.split_off_mut(..members.len()).expect("there is room for every member");
        for (row, &member) in rows.iter_mut().zip(members) {
            let time = table.entry(offset(member)).ordinal(table.shape, 0) as u128;
            *row =
                TimedRow { time: [time as u64, (time >> 64) as u64], entry: (offset(member) as u64).into() };
        }
        // Numbered entries lie in the order of their rows, so the last row of each time comes last.
        rows.sort_unstable_by_key(|row| (row.time(), row.entry()));
        let mut kept = 0;
        for index in 0..rows.len() {
            if rows.get(index + 1).is_none_or(|next| next.time() != rows[index].time()) {
                rows.swap(kept, index);
                kept += 1;
            }
        }
        table.counter(group).store((first as u64) << 32 | kept as u64, Relaxed);
        first += members.len();
    }
}

/// A key with one row is marked in its slot. The rows of a key that repeats are marked in its timeline.
struct AsOfIndex<'m> {
    rule: AsOf,
    table: HashTable<'m>,
    timelines: &'m [TimedRow],
}

impl AsOfIndex<'_> {
    #[inline(always)]
    fn timeline(&self, group: usize) -> &[TimedRow] {
        let place = self.table.counter(group).load(Relaxed);
        &self.timelines[(place >> 32) as usize..][..place as u32 as usize]
    }

    /// Replaces each list among some matches with the row that the probe row's time chooses from that group.
    /// The binary searches take their steps together, so that their cache misses overlap.
    fn search_timelines(&self, matches: &mut [Match], times: &[i128]) {
        let mut searches: [(&[TimedRow], usize, usize); AHEAD] = [(&[], 0, 0); AHEAD];
        for (search, found) in searches.iter_mut().zip(&*matches) {
            let timeline = found.as_list().map_or(&[][..], |group| self.timeline(group));
            *search = (timeline, 0, timeline.len());
        }
        while searches.iter().any(|&(_, _, len)| len > 1) {
            for ((timeline, first, len), &time) in searches.iter_mut().zip(times) {
                let half = *len / 2;
                let is_not_after = timeline.get(*first + half).is_some_and(|row| row.time() <= time);
                *first = std::hint::select_unpredictable(is_not_after, *first + half, *first);
                *len -= half;
                prefetch(timeline, *first + *len / 2);
            }
        }
        for ((found, &time), (timeline, first, _)) in matches.iter_mut().zip(times).zip(searches) {
            let Some(nearest) = timeline.get(first) else { continue };
            let after = first + usize::from(nearest.time() <= time);
            let candidate = |index: usize| timeline.get(index).map(|row| (row.time(), row));
            let chosen = self.rule.choose(time, candidate(after.wrapping_sub(1)), candidate(after));
            *found =
                chosen.inspect(|row| row.mark_matched()).map_or(Match::NONE, |row| Match::one(row.entry()));
        }
    }
}

impl MatchIndex for AsOfIndex<'_> {
    fn table(&self) -> &HashTable<'_> {
        &self.table
    }

    fn probe(&self, text: &[u8], keys: &Keys, matches: &mut Vec<Match>) -> MatchLists<'_> {
        matches.clear();
        matches.resize(keys.spans.len(), Match::NONE);
        self.table.for_each_key(text, keys, |row, slot| {
            if slot.marks & GROUP != 0 {
                matches[row] = Match::list(slot.value);
                return;
            }
            let (only, time) =
                (self.table.entry(slot.value).ordinal(self.table.shape, 0), keys.ordinals[row]);
            let (before, after) = ((only <= time).then_some((only, ())), (only > time).then_some((only, ())));
            if self.rule.choose(time, before, after).is_some() {
                slot.mark_matched();
                matches[row] = Match::one(slot.value);
            }
        });
        for (matches, times) in matches.chunks_mut(AHEAD).zip(keys.ordinals.chunks(AHEAD)) {
            self.search_timelines(matches, times);
        }
        MatchLists { entries: self.table.entries, members: &[] }
    }

    fn statuses(
        &self,
        text: &[u8],
        keys: &Keys,
        row_number: &dyn Fn(usize) -> u64,
        statuses: &mut [RowStatus],
    ) {
        self.table.for_each_key(text, keys, |row, slot| {
            let is_matched = if slot.marks & GROUP == 0 {
                slot.marks & MATCHED != 0
            } else {
                let timeline = self.timeline(slot.value);
                timeline.binary_search_by_key(&keys.ordinals[row], TimedRow::time).is_ok_and(|index| {
                    let number = self.table.entry(timeline[index].entry()).number(self.table.shape);
                    timeline[index].is_matched() && number == row_number(row)
                })
            };
            statuses[row] = if is_matched { RowStatus::Matched } else { RowStatus::Unmatched };
        });
    }

    fn count_matched(&self, shard: usize, visit: &mut dyn FnMut(RepeatedKey)) -> u64 {
        let (table, mut in_timelines) = (&self.table, 0);
        let alone = table.visit_repeated_keys(shard, |slot| {
            in_timelines += self.timeline(slot.value).iter().filter(|row| row.is_matched()).count() as u64;
            let members = table.members(slot.value);
            let first = table.entry(offset(members[0]));
            visit(RepeatedKey { first, shape: table.shape, build_rows: members.len() as u64, probe_rows: 0 });
        });
        alone + in_timelines
    }

    fn export_marks(&self) -> Vec<u8> {
        let mut marks = Vec::new();
        self.table.export_marks(&mut marks);
        marks.extend(self.timelines.iter().map(|row| u8::from(row.is_matched())));
        marks
    }

    fn import_marks(&self, mut marks: &[u8]) -> Option<()> {
        self.table.import_marks(&mut marks)?;
        let matched = self.timelines.iter().zip(marks).filter(|(_, mark)| **mark != 0);
        (marks.len() == self.timelines.len()).then(|| matched.for_each(|(row, _)| row.mark_matched()))
    }
}

/// Divides the rows of one key into ranges of time. A probe row goes to the range that holds the row that it would
/// choose, so no build row has to be copied into two ranges.
struct TimeRanges {
    rule: AsOf,
    shape: EntryShape,
    /// The times of every `stride`th build row.
    sample: Vec<i128>,
    stride: u64,
    rows: u64,
    /// The earliest and the latest time, and the number of the last row.
    bounds: (i128, i128),
    last_row: u64,
    /// The time at which each part but the first starts.
    starts: Vec<i128>,
    /// The earliest and the latest time among each part's build rows, unless it has none.
    parts: Vec<Option<(i128, i128)>>,
}

impl TimeRanges {
    const SAMPLE: usize = 2048;

    fn new(rule: AsOf, shape: EntryShape) -> Self {
        let (sample, starts, parts) = Default::default();
        Self {
            rule,
            shape,
            sample,
            stride: 1,
            rows: 0,
            bounds: (i128::MAX, i128::MIN),
            last_row: 0,
            starts,
            parts,
        }
    }

    fn part_of(&self, time: i128) -> usize {
        self.starts.partition_point(|&start| start <= time)
    }
}

impl KeyDivider for TimeRanges {
    fn sample(&mut self, entry: Entry) {
        let time = entry.ordinal(self.shape, 0);
        self.bounds = (self.bounds.0.min(time), self.bounds.1.max(time));
        self.last_row = self.last_row.max(entry.number(self.shape));
        if self.rows.is_multiple_of(self.stride) {
            self.sample.push(time);
        }
        self.rows += 1;
        if self.sample.len() == Self::SAMPLE {
            self.sample = self.sample.iter().copied().step_by(2).collect();
            self.stride *= 2;
        }
    }

    fn choose_parts(&mut self, wanted: usize) -> usize {
        self.sample.sort_unstable();
        // Each chosen time gets a part to itself, so a time that most rows share cannot stop the division.
        let count = (wanted / 2).max(1);
        let chosen = (1..=count).map(|index| self.sample[index * self.sample.len() / (count + 1)]);
        self.starts = chosen.flat_map(|time| [time, time.saturating_add(1)]).collect();
        self.starts.sort_unstable();
        self.starts.dedup();
        self.parts = vec![None; self.starts.len() + 1];
        self.parts.len()
    }

    fn build_part(&mut self, entry: Entry) -> Option<usize> {
        // Of rows that all have one time, only the last can be chosen.
        if self.bounds.0 == self.bounds.1 && entry.number(self.shape) != self.last_row {
            return None;
        }
        let time = entry.ordinal(self.shape, 0);
        let part = self.part_of(time);
        let (earliest, latest) = self.parts[part].unwrap_or((time, time));
        self.parts[part] = Some((earliest.min(time), latest.max(time)));
        Some(part)
    }

    fn probe_part(&self, entry: Entry, shape: EntryShape) -> usize {
        let time = entry.ordinal(shape, 0);
        let (own, bounds) = (self.part_of(time), |part: usize| self.parts[part].map(|bounds| (bounds, part)));
        if bounds(own).is_some_and(|((earliest, latest), _)| (earliest..=latest).contains(&time)) {
            return own;
        }
        // The time lies in the gap between two parts, so its candidates are the rows at their facing ends.
        let before = (0..=own).rev().filter_map(bounds).map(|((_, latest), part)| (latest, part));
        let after = (own..self.parts.len()).filter_map(bounds).map(|((earliest, _), part)| (earliest, part));
        let (before, after) = ({ before }.find(|&(at, _)| at <= time), { after }.find(|&(at, _)| at > time));
        self.rule.choose(time, before, after).unwrap_or(own)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{SHAPE, entry, matched_rows, with_index};
    use super::*;

    const DIRECTIONS: [Direction; 3] = [Direction::Backward, Direction::Forward, Direction::Nearest];

    #[test]
    fn each_direction_chooses_its_row() {
        let build = [("a", 20), ("a", 10), ("a", 20), ("b", 15)];
        let probe = [("a", 9), ("a", 15), ("a", 20), ("a", 26), ("b", 14)];
        let expected = [
            [vec![], vec![1], vec![2], vec![], vec![]],
            [vec![1], vec![2], vec![2], vec![], vec![3]],
            [vec![1], vec![1], vec![2], vec![], vec![3]],
        ];
        for (direction, expected) in DIRECTIONS.into_iter().zip(expected) {
            with_index(&AsOf { direction, tolerance: 5 }, &build, |index| {
                assert_eq!(index.probe(&probe), expected, "{direction:?}");
                let statuses = index.statuses();
                assert_eq!(statuses[..3], [RowStatus::Unmatched, RowStatus::Matched, RowStatus::Matched]);
                assert_eq!(index.count_matched(), matched_rows(&statuses));
            });
        }
    }

    #[test]
    fn a_probe_row_goes_to_the_part_that_holds_its_match() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let rule = AsOf { direction: DIRECTIONS[round % 3], tolerance: random.u128(..40) };
            let span = random.i128(1..200);
            let build: Vec<_> = (0..random.usize(2..30)).map(|_| ("a", random.i128(0..span))).collect();
            let entries: Vec<_> =
                (0..).zip(&build).map(|(row, &(key, time))| entry(key, row, time)).collect();

            let mut ranges = TimeRanges::new(rule, SHAPE);
            entries.iter().for_each(|entry| ranges.sample(Entry(entry.padded())));
            let count = ranges.choose_parts(random.usize(2..9));
            let parts: Vec<_> =
                entries.iter().map(|entry| ranges.build_part(Entry(entry.padded()))).collect();
            assert!((0..count).all(|part| parts.iter().any(|own| *own != Some(part))), "nothing was divided");

            let probe: Vec<_> = (-5..span + 5).map(|time| ("a", time)).collect();
            with_index(&rule, &build, |index| {
                for (&(key, time), rows) in probe.iter().zip(index.probe(&probe)) {
                    let part = ranges.probe_part(Entry(entry(key, 0, time).padded()), SHAPE);
                    assert!(rows.iter().all(|&row| parts[row as usize] == Some(part)), "round {round}");
                }
            });
        }
    }
}
