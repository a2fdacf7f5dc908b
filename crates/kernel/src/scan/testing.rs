//! Helpers for the scanners' tests, which run a scanner over a text that arrives in chunks.

use fearless_simd::Level;

use super::{Reject, Scanner, Window};
use crate::{Batch, Buffer, Fault};

/// Every SIMD level that this CPU can run.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_sse2().map(Level::Sse2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_avx2().map(Level::Avx2),
        best.as_avx512().map(Level::Avx512),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(best)];
    levels.into_iter().flatten().collect()
}

/// Everything that a scanner found in a text. Offsets count from the start of the text.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct TestReading<R> {
    /// Each record, with the offset at which it starts.
    pub records: Vec<(usize, R)>,
    pub rejects: Vec<Reject>,
    pub lines: u64,
    pub skipped: u64,
}

/// How a text is cut into chunks for a scanner.
#[derive(Clone, Debug)]
pub struct Feed {
    /// The offsets at which the text is cut.
    pub cuts: Vec<usize>,
    pub enough: usize,
    /// Whether the batch also holds the text after the window. That must not change the result.
    pub overhang: bool,
}

impl Feed {
    pub fn whole() -> Self {
        Self { cuts: Vec::new(), enough: 1 << 12, overhang: false }
    }

    /// All the ways to feed a text of `len` bytes: whole, cut once at each offset, one byte at a time, and whole with a
    /// scanner that stops early.
    pub fn every_way(len: usize) -> impl Iterator<Item = Self> {
        let cut_once = (1..len).map(|cut| Self { cuts: vec![cut], overhang: cut % 2 == 0, ..Self::whole() });
        let bytewise =
            [false, true].map(|overhang| Self { cuts: (1..len).collect(), overhang, ..Self::whole() });
        let early = [1, 20, 64, 100].map(|enough| Self { enough, ..Self::whole() });
        [Self::whole()].into_iter().chain(cut_once).chain(bytewise).chain(early)
    }

    /// Scans all of `text`, and calls `record` to copy each record out of its batch.
    pub fn read<R: Default>(
        &self,
        scanner: &impl Scanner,
        text: &[u8],
        lenient: bool,
        record: impl Fn(&Batch, usize) -> R,
    ) -> Result<TestReading<R>, Fault> {
        let (mut reading, mut batch, mut start) = (TestReading::default(), Batch::default(), 0);
        for &end in self.cuts.iter().chain([&text.len()]) {
            loop {
                batch.text = Buffer::from(if self.overhang { text } else { &text[..end] });
                let (first, last) = (start == 0, end == text.len());
                let window = Window { start, end, enough: self.enough, first, last, lenient };
                let scanned = scanner.scan(&mut batch, window)?;
                reading.records.extend((0..batch.rows()).map(|row| (batch.offset(row), record(&batch, row))));
                reading.rejects.extend(scanned.rejects);
                reading.lines += scanned.lines;
                reading.skipped += scanned.skipped;
                let stood_still = std::mem::replace(&mut start, scanned.end) == scanned.end;
                if !scanned.stopped_early {
                    break;
                }
                assert!(!stood_still, "the scanner stopped early without passing anything");
            }
        }
        assert_eq!(start, text.len(), "the scanner left text unread");
        Ok(reading)
    }
}

/// Picks one of `choices` at random.
pub fn pick<'a>(rng: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Damages `text` at a random place: it removes a character, replaces it with one of `marks`, or inserts one of `marks`
/// before it.
pub fn mutate(rng: &mut fastrand::Rng, text: &str, marks: &[&str]) -> String {
    let at = text.floor_char_boundary(rng.usize(..=text.len()));
    let next = text.ceil_char_boundary(at + 1);
    let (mark, rest) = [("", next), (pick(rng, marks), next), (pick(rng, marks), at)][rng.usize(..3)];
    [&text[..at], mark, &text[rest..]].concat()
}
