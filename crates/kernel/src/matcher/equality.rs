//! The equality matcher: a probe row matches the build rows that have its key.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{LargeKey, Match, MatchIndex, MatchLists, Matcher, RepeatedKey, RowStatus};
use crate::key::Keys;
use crate::table::{EntryShape, GROUP, HashTable, IndexJob, MATCHED, Slot, offset};

/// Which build rows of a key that repeats are matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// All of them, in order.
    #[default]
    All,
    /// Only the first. The others are discarded.
    First,
    /// Only the last. The others are discarded.
    Last,
    /// The first is returned, but all count as matched. A semi or anti join only asks whether the key exists.
    Any,
}

impl Selection {
    /// Whether a key's other rows are discarded, and so count as unmatched.
    pub fn discards(self) -> bool {
        matches!(self, Self::First | Self::Last)
    }

    /// The indexes of the rows that are returned, among a key's `rows` build rows.
    pub fn of(self, rows: u64) -> Range<u64> {
        match self {
            Self::All => 0..rows,
            Self::First | Self::Any => 0..1,
            Self::Last => rows - 1..rows,
        }
    }
}

/// Matches rows whose keys are equal.
pub struct Equality(pub Selection);

impl Matcher for Equality {
    fn index_bytes_per_row(&self) -> usize {
        0
    }

    fn index<'m>(
        &self,
        table: HashTable<'m>,
        _room: &'m mut [u8],
        _run: &dyn Fn(Vec<IndexJob>),
    ) -> Box<dyn MatchIndex + 'm> {
        Box::new(EqualityIndex { table, selection: self.0 })
    }

    fn large_key(&self, _shape: EntryShape) -> LargeKey {
        LargeKey::Shared(self.0)
    }
}

/// The hash table is all that equality needs. Each group's counter holds how many probe rows matched the group.
struct EqualityIndex<'m> {
    table: HashTable<'m>,
    selection: Selection,
}

impl EqualityIndex<'_> {
    /// Marks the key in a slot as matched, and returns its build rows.
    #[inline(always)]
    fn take(&self, slot: Slot) -> Match {
        // This is the commonest case: a unique key that has matched before.
        if slot.marks == MATCHED {
            return Match::one(slot.value);
        }
        slot.mark_matched();
        if slot.marks & GROUP == 0 {
            return Match::one(slot.value);
        }
        if let Some(entry) = self.selected(slot.value) {
            return Match::one(entry);
        }
        self.table.counter(slot.value).fetch_add(1, Relaxed);
        Match::list(slot.value)
    }

    /// The offset of the one entry that is selected from a group, or `None` if all are.
    #[inline(always)]
    fn selected(&self, group: usize) -> Option<usize> {
        match self.selection {
            Selection::All => None,
            Selection::First | Selection::Any => Some(offset(self.table.groups[group])),
            Selection::Last => self.table.members(group).last().copied().map(offset),
        }
    }

    fn all_groups(&self) -> impl Iterator<Item = usize> {
        (0..HashTable::SHARDS).flat_map(|shard| self.table.groups_in_shard(shard)).map(|(group, _)| group)
    }
}

impl MatchIndex for EqualityIndex<'_> {
    fn table(&self) -> &HashTable<'_> {
        &self.table
    }

    fn probe(&self, text: &[u8], keys: &Keys, matches: &mut Vec<Match>) -> MatchLists<'_> {
        matches.clear();
        matches.resize(keys.spans.len(), Match::NONE);
        let matches = &mut matches[..];
        self.table.for_each_key(
            text,
            keys,
            #[inline(always)]
            move |row, slot| matches[row] = self.take(slot),
        );
        let has_lists = self.selection == Selection::All && self.table.has_repeats();
        MatchLists { entries: self.table.entries, members: if has_lists { self.table.groups } else { &[] } }
    }

    fn statuses(
        &self,
        text: &[u8],
        keys: &Keys,
        row_number: &dyn Fn(usize) -> u64,
        statuses: &mut [RowStatus],
    ) {
        self.table.for_each_key(
            text,
            keys,
            #[inline(always)]
            |row, slot| {
                let is_this_row = |entry| self.table.entry(entry).number(self.table.shape) == row_number(row);
                let has_rivals = slot.marks & GROUP != 0 && self.selection.discards();
                statuses[row] = if has_rivals && !self.selected(slot.value).is_some_and(is_this_row) {
                    RowStatus::Discarded
                } else if slot.marks & MATCHED != 0 {
                    RowStatus::Matched
                } else {
                    RowStatus::Unmatched
                };
            },
        );
    }

    fn count_matched(&self, shard: usize, visit: &mut dyn FnMut(RepeatedKey)) -> u64 {
        let (table, mut further_rows) = (&self.table, 0);
        let matched_keys = table.visit_repeated_keys(shard, |slot| {
            let members = table.members(slot.value);
            let build_rows = members.len() as u64;
            if slot.marks & MATCHED != 0 && !self.selection.discards() {
                further_rows += build_rows - 1;
            }
            let probe_rows = table.counter(slot.value).load(Relaxed);
            visit(RepeatedKey {
                first: table.entry(offset(members[0])),
                shape: table.shape,
                build_rows,
                probe_rows,
            });
        });
        matched_keys + further_rows
    }

    fn export_marks(&self) -> Vec<u8> {
        let mut marks = Vec::new();
        self.table.export_marks(&mut marks);
        marks.extend(
            self.all_groups().flat_map(|group| self.table.counter(group).load(Relaxed).to_le_bytes()),
        );
        marks
    }

    fn import_marks(&self, mut marks: &[u8]) -> Option<()> {
        self.table.import_marks(&mut marks)?;
        for group in self.all_groups() {
            let probe_rows = u64::from_le_bytes(marks.split_off(..8)?.try_into().ok()?);
            self.table.counter(group).fetch_add(probe_rows, Relaxed);
        }
        marks.is_empty().then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{matched_rows, with_index};
    use super::RowStatus::{Discarded, Matched, Unmatched};
    use super::*;

    const BUILD: [(&str, i128); 4] = [("a", 0), ("b", 0), ("a", 0), ("c", 0)];
    const PROBE: [(&str, i128); 3] = [("a", 0), ("x", 0), ("b", 0)];

    #[test]
    fn each_selection_chooses_its_rows() {
        for (selection, of_a, statuses) in [
            (Selection::All, vec![0, 2], [Matched, Matched, Matched, Unmatched]),
            (Selection::First, vec![0], [Matched, Matched, Discarded, Unmatched]),
            (Selection::Last, vec![2], [Discarded, Matched, Matched, Unmatched]),
            (Selection::Any, vec![0], [Matched, Matched, Matched, Unmatched]),
        ] {
            with_index(&Equality(selection), &BUILD, |index| {
                assert_eq!(index.probe(&PROBE), [of_a.clone(), vec![], vec![1]], "{selection:?}");
                assert_eq!(index.statuses(), statuses, "{selection:?}");
                assert_eq!(index.count_matched(), matched_rows(&statuses), "{selection:?}");
            });
        }
    }
}
