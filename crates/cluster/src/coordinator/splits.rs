//! Cuts an input into the shares of tasks, from its files' sizes alone.

use std::ops::Range;

use keyjoin_formats::input::{ByteRange, OpenInput, RangeEnds, ScanRange};
use keyjoin_storage::read::{Codec, Part};

/// A task on this much text runs for about a second, which makes up for starting it.
const USUAL: u64 = 256 << 20;
const LEAST: u64 = 8 << 20;
/// A shuffle has a block for each pair of a map and a reduce task, so past this many they grow instead.
const MOST_TASKS: u64 = 10_000;

/// Some whole parts, or a stretch of one.
#[derive(Clone, Debug)]
pub(super) struct Cut {
    pub parts: Range<usize>,
    pub bytes: Option<Range<u64>>,
    /// Its stored bytes.
    pub size: u64,
    /// The lines in its part's earlier stretches, once a round has counted them.
    pub lines_before: u64,
}

impl Cut {
    pub fn stretch(&self, lines_before: u64) -> Option<ByteRange> {
        self.bytes.clone().map(|bytes| ByteRange { bytes, lines_before })
    }

    pub fn portion(&self) -> ScanRange {
        ScanRange::new(self.parts.clone(), self.stretch(0))
    }

    /// Whether it goes on from the cut before it.
    pub fn continues(&self) -> bool {
        self.bytes.as_ref().is_some_and(|bytes| bytes.start > 0)
    }
}

/// How much of a `total` text each task should get, unless that is `given`. It is worth at `least` so much.
pub(super) fn size(given: Option<u64>, total: u64, least: u64, slots: usize) -> u64 {
    let usual = USUAL.max(least).max(total / MOST_TASKS);
    // Whole waves of tasks leave no core idle at the end.
    let waves = total.div_ceil(usual.saturating_mul(slots as u64)).max(1);
    given.unwrap_or(total.div_ceil(waves * slots as u64).max(LEAST)).max(1)
}

/// What is needed of an input to cut it into splits.
pub(super) struct InputFiles {
    pub parts: Vec<Part>,
    /// About how many bytes of text the files hold, and how many each stored byte gives.
    pub text_bytes: u64,
    expansion: f64,
    /// A task can start reading in the middle of a file.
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

/// Cuts an input into splits of about `size` bytes of text. There is always at least one.
pub(super) fn cut(InputFiles { parts, expansion, can_split_files, .. }: &InputFiles, size: u64) -> Vec<Cut> {
    let size = ((size as f64 / expansion) as u64).max(1);
    let (mut cuts, mut room) = (Vec::<Cut>::new(), 0);
    for (index, part) in parts.iter().enumerate() {
        let len = part.size().unwrap_or(0);
        let stretches = if !can_split_files || Codec::by_extension(part.path()).is_some() {
            1
        } else {
            (len + size * 3 / 4) / size
        };
        // Opening a file costs as much as reading a good deal of one.
        let cost = len + (size / 256).min(4 << 20);
        let whole = Cut { parts: index..index + 1, bytes: None, size: len, lines_before: 0 };
        match cuts.last_mut() {
            _ if stretches > 1 => {
                let at =
                    |stretch: u64| (u128::from(len) * u128::from(stretch) / u128::from(stretches)) as u64;
                let stretch = |stretch| Cut {
                    bytes: Some(at(stretch)..at(stretch + 1)),
                    size: at(stretch + 1) - at(stretch),
                    ..whole.clone()
                };
                cuts.extend((0..stretches).map(stretch));
                room = 0;
            }
            Some(last) if room > cost / 2 => {
                (last.parts.end, last.size, room) = (index + 1, last.size + len, room.saturating_sub(cost));
            }
            _ => {
                cuts.push(whole);
                room = size.saturating_sub(cost);
            }
        }
    }
    cuts
}

/// What a task has shown of a cut: where it reached, and whether it read to its end.
pub(super) type Measured = (RangeEnds, bool);

/// Joins each stretch that does not go on from the one before to that one, with up to `more` of the next. A cut
/// that is new is no longer measured.
pub(super) fn mend(measured: Vec<(Cut, Option<Measured>)>, more: usize) -> Vec<(Cut, Option<Measured>)> {
    let (mut mended, mut to_swallow) = (Vec::<(Cut, Option<Measured>)>::new(), 0);
    for (cut, found) in measured {
        match (mended.last_mut(), found) {
            (Some((_, Some((before, true)))), Some((reach, _))) if !reach.meets(before) => {
                to_swallow = 1 + more
            }
            _ => {}
        }
        match mended.last_mut() {
            Some((Cut { bytes: Some(bytes), size, .. }, found)) if to_swallow > 0 && cut.continues() => {
                (bytes.end, *size, *found) = (bytes.end + cut.size, *size + cut.size, None);
                to_swallow -= 1;
            }
            _ => {
                mended.push((cut, found));
                to_swallow = 0;
            }
        }
    }
    mended
}
