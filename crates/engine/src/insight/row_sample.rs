//! Samples the keys of an input's rows, for estimates that are made before a join.
//!
//! The first rows of a sorted file say little about the rest. So a small input is read whole, and a large one is
//! read at several places. Only an input that cannot be read from the middle, such as a pipe, is sampled at its
//! start alone. If too many rows are read to keep them all, a random share is kept. The random numbers depend only
//! on a row's position, so every run takes the same sample.

use std::sync::Mutex;

use keyjoin_formats::input::{ByteRange, OpenInput, ScanPass, ScanRange};
use keyjoin_kernel::key::{Hasher, KeyReader, Keys};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_runtime::parallel::{locked, unlocked};
use keyjoin_storage::read::Codec;

/// The most bytes of text that are read from an input.
const MOST_BYTES: u64 = 64 << 20;
/// A larger input is read at this many places, and this much text is read at each.
const PLACES: u64 = 32;
const BYTES_PER_PLACE: u64 = 512 << 10;

/// The hash that stands for an empty key, which matches nothing.
pub(super) const NO_KEY: u64 = 0;

pub(super) struct RowSample {
    /// For each key that was asked for, its hash in each sampled row.
    pub hashes: Vec<Vec<u64>>,
    /// For each sampled row, the number of the place where it was read.
    pub places: Vec<u8>,
    /// For each sampled row, a random number. A row is kept if this has at least `halvings` leading zeros.
    draws: Vec<u32>,
    halvings: u32,
    rows_read: u64,
    is_read_whole: bool,
    /// About how many rows the input has. It is not known for a long pipe.
    pub input_rows: Option<u64>,
}

impl RowSample {
    /// Samples the `keys` of at most `most_rows` rows. Malformed rows are skipped.
    pub fn take(input: &OpenInput, keys: &[KeyReader], most_rows: usize, context: &Context) -> Result<Self> {
        // One thread reads the rows in order, and is quick enough for this much text.
        let mut context = Context { lenient: true, ..context.clone() };
        context.budget.threads = 1;
        let keys: Vec<KeyReader> =
            keys.iter().map(|key| KeyReader::new(key.columns.clone(), Hasher::new(0))).collect();
        let sample = Mutex::new(Self {
            hashes: vec![Vec::new(); keys.len()],
            places: Vec::new(),
            draws: Vec::new(),
            halvings: 0,
            rows_read: 0,
            is_read_whole: false,
            input_rows: None,
        });
        let places = spread_places(input);
        let is_spread = places.len() > 1;
        let (portions, bytes) = match is_spread {
            true => (places, BYTES_PER_PLACE),
            false => (vec![ScanRange::new(0..input.listing.parts.len(), None)], MOST_BYTES),
        };
        let row_limit = ((bytes as f64 / input.sample.row_bytes()) as u64).max(1);
        for (place, portion) in (0..).zip(&portions) {
            let pass = ScanPass { sample_of: Some(portion), ..ScanPass::new(&context, "sampling") };
            // Each side has its own random numbers. Otherwise two files in the same order would keep the same rows,
            // and would seem to match better than they do.
            let random = Mutex::new(fastrand::Rng::with_seed(2 * u64::from(place) + input.side as u64));
            let scanned = input.scan_until(pass, |found: &mut Keys, visit| {
                let (sample, random) = (&mut *locked(&sample), &mut *locked(&random));
                let rows = visit.batch.rows().min((row_limit - visit.first_row) as usize);
                let kept = sample.choose_rows(rows, place, random);
                for (key, hashes) in keys.iter().zip(&mut sample.hashes) {
                    key.read(visit.batch, found)?;
                    let hash =
                        |&row: &usize| if found.spans[row].len > 0 { found.hashes[row] } else { NO_KEY };
                    hashes.extend(kept.iter().map(hash));
                }
                while sample.places.len() > most_rows.max(1) {
                    sample.halve();
                }
                Ok(rows < visit.batch.rows())
            });
            match scanned {
                Ok(has_stopped) => locked(&sample).is_read_whole = !is_spread && !has_stopped,
                // In the middle of a file, the start of the first record is a guess. So an error there may come
                // from a wrong guess and not from the data.
                Err(StepError::Failed(Error::Data(_))) if place > 0 => locked(&sample).drop_unfinished_rows(),
                Err(stop) => return Err(stop),
            }
        }
        let sample = unlocked(sample);
        let estimate = input.estimated_rows().map(|rows| rows.max(sample.rows_read));
        Ok(Self {
            input_rows: if sample.is_read_whole { Some(sample.rows_read) } else { estimate },
            ..sample
        })
    }

    /// Draws a number for each of the next `rows`, and returns the indices of those that are kept.
    fn choose_rows(&mut self, rows: usize, place: u8, random: &mut fastrand::Rng) -> Vec<usize> {
        self.rows_read += rows as u64;
        let draws = (0..rows).map(|row| (row, random.u32(..)));
        let (kept, draws): (Vec<_>, Vec<_>) =
            draws.filter(|(_, draw)| draw.leading_zeros() >= self.halvings).unzip();
        self.draws.extend(draws);
        self.places.resize(self.draws.len(), place);
        kept
    }

    /// Drops about half of the rows.
    fn halve(&mut self) {
        fn retain<T>(values: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            values.retain(|_| kept.next() == Some(&true));
        }
        self.halvings += 1;
        let kept: Vec<bool> = self.draws.iter().map(|draw| draw.leading_zeros() >= self.halvings).collect();
        self.hashes.iter_mut().for_each(|hashes| retain(hashes, &kept));
        retain(&mut self.places, &kept);
        retain(&mut self.draws, &kept);
    }

    /// Drops the last rows if an error stopped the scan before all their keys were read.
    fn drop_unfinished_rows(&mut self) {
        let rows = self.hashes.last().map_or(0, Vec::len);
        self.hashes.iter_mut().for_each(|hashes| hashes.truncate(rows));
        self.places.truncate(rows);
        self.draws.truncate(rows);
    }

    /// Whether the sample has every row of the input.
    pub fn is_complete(&self) -> bool {
        self.is_read_whole && self.halvings == 0
    }

    /// Returns how many of the rows that were read each sampled row represents.
    pub fn weight_in_place(&self) -> f64 {
        f64::from(self.halvings).exp2()
    }

    /// Returns how many of the input's rows each sampled row represents.
    pub fn weight(&self) -> f64 {
        self.input_rows.unwrap_or(self.rows_read) as f64 / self.places.len().max(1) as f64
    }
}

/// Returns evenly spaced ranges at which to sample a large input. A small input or a pipe gets none. A compressed
/// file gets at most one, because it can be read only from its start.
fn spread_places(input: &OpenInput) -> Vec<ScanRange> {
    let Some(stored) = input.stored_bytes().filter(|_| input.text_bytes() > Some(MOST_BYTES)) else {
        return Vec::new();
    };
    let (step, mut part_start, mut places) = (stored.div_ceil(PLACES), 0_u64, Vec::new());
    for (index, part) in input.listing.parts.iter().enumerate() {
        let size = part.size().unwrap_or(0);
        let starts = (part_start.next_multiple_of(step) - part_start..size).step_by(step as usize);
        let portion = |stretch| ScanRange::new(index..index + 1, stretch);
        if Codec::by_extension(part.path()).is_some() {
            places.extend(starts.take(1).map(|_| portion(None)));
        } else {
            let stretch = |start: u64| ByteRange { bytes: start..size.min(start + step), lines_before: 0 };
            places.extend(starts.map(|start| portion(Some(stretch(start)))));
        }
        part_start += size;
    }
    places
}
