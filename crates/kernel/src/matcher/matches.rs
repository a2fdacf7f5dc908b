//! What a matcher returns: for each probe row, no build row, one, or a list of them.

use crate::prefetch::prefetch;
use crate::table::{Entry, OFFSET_BITS, offset};

/// What one probe row matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Match(u64);

impl Match {
    /// The row matches nothing.
    pub const NONE: Self = Self(u64::MAX);
    const LIST: u64 = 1 << 63;

    /// The row matches the one entry at this offset.
    #[inline(always)]
    pub fn one(offset: usize) -> Self {
        Self(offset as u64)
    }

    /// The row matches the entries of the list with this number.
    #[inline(always)]
    pub fn list(number: usize) -> Self {
        Self(Self::LIST | number as u64)
    }

    /// The offset of the entry, if the row matches just one.
    #[inline(always)]
    pub fn as_one(self) -> Option<usize> {
        (self.0 < Self::LIST).then_some(self.0 as usize)
    }

    /// Like [`Self::as_one`] without the check, for loops that must not branch. For other matches it is meaningless.
    #[inline(always)]
    pub(crate) fn offset(self) -> usize {
        self.0 as usize
    }

    /// The number of the list, if the row matches a list.
    #[inline(always)]
    pub fn as_list(self) -> Option<usize> {
        (self.0 >= Self::LIST && self != Self::NONE).then_some((self.0 & !Self::LIST) as usize)
    }
}

/// The entries and the lists that some [`Match`]es refer to.
#[derive(Clone, Copy, Default)]
pub struct MatchLists<'a> {
    /// The padded slice that holds the entries.
    pub entries: &'a [u8],
    /// The members of all lists, in the form of a table's groups. A list's number is the index of its first member.
    pub(super) members: &'a [u64],
}

impl<'a> MatchLists<'a> {
    /// Whether any match can be a list.
    pub fn has_lists(self) -> bool {
        !self.members.is_empty()
    }

    /// The entries of a list, in the order of their rows.
    #[inline]
    pub fn list(self, number: usize) -> impl Iterator<Item = Entry<'a>> {
        let Self { entries, members } = self;
        let label = members[number] >> OFFSET_BITS;
        (number..).take_while(move |&index| members[index] >> OFFSET_BITS == label).map(move |index| {
            if let Some(&later) = members.get(index + 8) {
                prefetch(entries, offset(later));
            }
            Entry(&entries[offset(members[index])..])
        })
    }
}

/// Probe rows, each paired with one match, in the order of the output.
#[derive(Clone, Copy)]
pub struct MatchPairs<'a> {
    /// The match of each pair.
    pub matches: &'a [Match],
    /// The probe row of each pair. `None` means that pair number `n` has row number `n`.
    rows: Option<&'a [u32]>,
}

impl<'a> MatchPairs<'a> {
    /// One pair for each probe row.
    pub fn by_row(matches: &'a [Match]) -> Self {
        Self { matches, rows: None }
    }

    /// The probe row of the pair at `index`.
    #[inline(always)]
    pub fn row(&self, index: usize) -> usize {
        self.rows.map_or(index, |rows| rows[index] as usize)
    }
}

/// Expands the lists among some matches into pairs, so that the splice can treat all matches alike.
#[derive(Default)]
pub struct PairLister {
    /// The next probe row, and how many members of its list have been returned already.
    row: usize,
    listed: usize,
    matches: Vec<Match>,
    rows: Vec<u32>,
}

impl PairLister {
    /// The most pairs that are returned at once, so that a hot key takes no more memory than any other.
    const STEP: usize = 2048;
    /// How many rows ahead a list is prefetched.
    const AHEAD: usize = 32;

    /// Starts again, for other matches.
    pub fn restart(&mut self) {
        (self.row, self.listed) = (0, 0);
    }

    /// Returns the next pairs. None of their matches is a list.
    pub fn next(&mut self, lists: MatchLists, matches: &[Match]) -> Option<MatchPairs<'_>> {
        self.matches.resize(Self::STEP, Match::NONE);
        self.rows.resize(Self::STEP, 0);
        let (singles, rows) = (&mut self.matches[..Self::STEP], &mut self.rows[..Self::STEP]);
        let (members, mut row, mut listed, mut count) = (lists.members, self.row, self.listed, 0);
        while row < matches.len() && count < Self::STEP {
            if let Some(later) = matches.get(row + Self::AHEAD).and_then(|later| later.as_list()) {
                prefetch(members, later);
            }
            let Some(first) = matches[row].as_list() else {
                (singles[count], rows[count]) = (matches[row], row as u32);
                (row, count) = (row + 1, count + 1);
                continue;
            };
            let label = members[first] >> OFFSET_BITS;
            while count < Self::STEP && members[first + listed] >> OFFSET_BITS == label {
                (singles[count], rows[count]) = (Match::one(offset(members[first + listed])), row as u32);
                (listed, count) = (listed + 1, count + 1);
            }
            if count < Self::STEP {
                (row, listed) = (row + 1, 0);
            }
        }
        (self.row, self.listed) = (row, listed);
        (count > 0).then(|| MatchPairs { matches: &self.matches[..count], rows: Some(&self.rows[..count]) })
    }
}
