//! Divides an input into splits, each of which one map task reads. Only the sizes of the files are used.

use std::ops::Range;

use keyjoin_formats::input::{ByteRange, OpenInput, RangeEnds, ScanRange};
use keyjoin_storage::read::{Codec, Part};

/// The usual bytes of text in a split. A task then runs for about a second, which is worth its start-up cost.
const USUAL: u64 = 256 << 20;
const LEAST: u64 = 8 << 20;
/// Beyond this many tasks, the splits get larger instead of more numerous. The reason is that a shuffle has at
/// least one block for each pair of a map task and a reduce task.
const MOST_TASKS: u64 = 10_000;

/// The share of an input that one map task reads: some whole files, or a byte range of one file.
#[derive(Clone, Debug)]
pub(super) struct InputSplit {
    pub parts: Range<usize>,
    pub bytes: Option<Range<u64>>,
    /// The size of the split as it is stored, which may be compressed.
    pub size: u64,
    /// The number of lines in the earlier splits of the same file. It is 0 until a round has counted them.
    pub lines_before: u64,
}

impl InputSplit {
    pub fn byte_range(&self, lines_before: u64) -> Option<ByteRange> {
        self.bytes.clone().map(|bytes| ByteRange { bytes, lines_before })
    }

    pub fn scan_range(&self) -> ScanRange {
        ScanRange::new(self.parts.clone(), self.byte_range(0))
    }

    /// Whether this split starts in the middle of a file, where the previous split ends.
    pub fn continues(&self) -> bool {
        self.bytes.as_ref().is_some_and(|bytes| bytes.start > 0)
    }
}

/// Returns how many of the `total` bytes of text each task should get, unless the user has `given` a size. `least`
/// raises the usual size, for tasks that are costly to start. `slots` tasks can run at once.
pub(super) fn size(given: Option<u64>, total: u64, least: u64, slots: usize) -> u64 {
    let usual = USUAL.max(least).max(total / MOST_TASKS);
    // Make the number of tasks a multiple of the slots, so that no core is idle while the last tasks run.
    let waves = total.div_ceil(usual.saturating_mul(slots as u64)).max(1);
    given.unwrap_or(total.div_ceil(waves * slots as u64).max(LEAST)).max(1)
}

/// The facts about an input that are needed to divide it into splits.
pub(super) struct InputFiles {
    pub parts: Vec<Part>,
    /// The estimated bytes of text in the files. `expansion` is the bytes of text for each stored byte.
    pub text_bytes: u64,
    expansion: f64,
    /// Whether a task can start reading in the middle of a file.
    can_split_files: bool,
}

impl From<&OpenInput> for InputFiles {
    fn from(input: &OpenInput) -> Self {
        Self {
            parts: input.listing.parts.clone(),
            text_bytes: input.text_bytes().unwrap_or(0),
            expansion: input.sample.expansion,
            can_split_files: input.can_split_files(),
        }
    }
}

/// Divides an input into splits of about `size` bytes of text. There is always at least one split.
pub(super) fn divide(
    InputFiles { parts, expansion, can_split_files, .. }: &InputFiles,
    size: u64,
) -> Vec<InputSplit> {
    let size = ((size as f64 / expansion) as u64).max(1);
    let (mut splits, mut room) = (Vec::<InputSplit>::new(), 0);
    for (index, part) in parts.iter().enumerate() {
        let len = part.size().unwrap_or(0);
        let count = if !can_split_files || Codec::by_extension(part.path()).is_some() {
            1
        } else {
            (len + size * 3 / 4) / size
        };
        // Add a cost for opening the file, so that a split does not get too many small files.
        let cost = len + (size / 256).min(4 << 20);
        let whole = InputSplit { parts: index..index + 1, bytes: None, size: len, lines_before: 0 };
        match splits.last_mut() {
            _ if count > 1 => {
                let at = |nth: u64| (u128::from(len) * u128::from(nth) / u128::from(count)) as u64;
                let nth_split = |nth| InputSplit {
                    bytes: Some(at(nth)..at(nth + 1)),
                    size: at(nth + 1) - at(nth),
                    ..whole.clone()
                };
                splits.extend((0..count).map(nth_split));
                room = 0;
            }
            Some(last) if room > cost / 2 => {
                (last.parts.end, last.size, room) = (index + 1, last.size + len, room.saturating_sub(cost));
            }
            _ => {
                splits.push(whole);
                room = size.saturating_sub(cost);
            }
        }
    }
    splits
}

/// Where a task found that a split's records start and end, and whether it read the split without an error.
pub(super) type SplitBoundaries = (RangeEnds, bool);

/// Finds each split whose records do not start where those of the previous split end. Merges that split, and up to
/// `more` of the next ones in the same file, into the previous split. The boundaries of a merged split become
/// `None`, because they must be found again.
pub(super) fn merge_misaligned(
    measured: Vec<(InputSplit, Option<SplitBoundaries>)>,
    more: usize,
) -> Vec<(InputSplit, Option<SplitBoundaries>)> {
    let (mut merged, mut to_merge) = (Vec::<(InputSplit, Option<SplitBoundaries>)>::new(), 0);
    for (split, found) in measured {
        match (merged.last_mut(), found) {
            (Some((_, Some((before, true)))), Some((range_ends, _))) if !range_ends.meets(before) => {
                to_merge = 1 + more
            }
            _ => {}
        }
        match merged.last_mut() {
            Some((InputSplit { bytes: Some(bytes), size, .. }, found))
                if to_merge > 0 && split.continues() =>
            {
                (bytes.end, *size, *found) = (bytes.end + split.size, *size + split.size, None);
                to_merge -= 1;
            }
            _ => {
                merged.push((split, found));
                to_merge = 0;
            }
        }
    }
    merged
}
