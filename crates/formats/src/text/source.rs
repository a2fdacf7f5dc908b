//! A text input as a source of batches.

use aho_corasick::AhoCorasick;
use keyjoin_kernel::scan::Window;
use keyjoin_kernel::{Batch, Column, Path};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::read::Part;

use super::decode::PartText;
use super::reader::TextReader;
use super::scan::{scan_text, search_text};
use crate::input::description::SizeSample;
use crate::input::pass::{ScanCounts, ScanPass, VisitorFactory};
use crate::input::source::{BatchSource, OpenInput};

pub(crate) const SAMPLE_BYTES: usize = 64 << 10;

pub(crate) fn sample_bytes(context: &Context) -> usize {
    context.overrides.sample_bytes.unwrap_or(SAMPLE_BYTES)
}

/// The source of any text format.
pub(crate) struct TextSource {
    pub reader: TextReader,
    /// The first records, and the index of the part that they are from.
    pub sampled: Batch,
    pub sampled_part: usize,
}

impl TextSource {
    /// Takes a sample from the head of a part. A fault in it is ignored here, and the real scan reports it.
    pub(crate) fn take_sample(
        &mut self,
        part: &Part,
        text: PartText,
        context: &Context,
    ) -> Result<SizeSample> {
        let expansion = if text.codec.is_some() { 4.0 } else { 1.0 };
        let Some(records) = self.reader.format.open(part, text, context)? else {
            return Ok(SizeSample { complete: true, expansion, ..SizeSample::default() });
        };
        let mut batch = Batch::default();
        batch.text = records.text.head;
        let window = Window::whole(batch.text.len(), records.text.complete);
        let scanned = records
            .scanner
            .scan(&mut batch, Window { start: records.start, enough: SAMPLE_BYTES, lenient: true, ..window });
        let end = scanned.as_ref().map_or_else(|fault| fault.at, |scanned| scanned.end);
        let starts = (0..batch.rows()).map(|row| batch.offset(row));
        let lengths =
            starts.clone().zip(starts.skip(1).chain([end])).map(|(start, end)| end.saturating_sub(start));
        let sample = SizeSample {
            rows: batch.rows() as u64,
            bytes: (end - records.start) as u64,
            longest_row: lengths.max().unwrap_or(batch.text.len()),
            // The sample may extend beyond the text that the names of a JSON input were taken from.
            complete: records.text.complete
                && batch.unknown_names().next().is_none()
                && scanned.is_ok_and(|scanned| !scanned.stopped_early && scanned.rejects.is_empty()),
            expansion,
        };
        // A head that has grown to hold a long record takes too much memory to keep.
        self.sampled = if batch.text.len() > 2 * SAMPLE_BYTES { Batch::default() } else { batch };
        Ok(sample)
    }
}

impl BatchSource for TextSource {
    fn scan(&self, input: &OpenInput, pass: ScanPass, visitors: VisitorFactory) -> Result<ScanCounts> {
        scan_text(&self.reader, input, pass, visitors)
    }

    fn parts_read_to_open(&self) -> (usize, Option<usize>) {
        (self.sampled_part, None)
    }

    /// Reads on to the checksum of the first compressed block, which comes long after the header.
    fn check_intact(&self, parts: &[Part], context: &Context) -> Result<()> {
        let part = &parts[self.sampled_part];
        let mut text = self.reader.text(part, part.peek()?, context)?;
        if text.codec.is_some() { text.grow(part, 2 << 20) } else { Ok(()) }
    }

    fn has_path(&self, path: &Path) -> Option<bool> {
        self.sampled.has_member(&Column { index: None, path: Some(path.clone()) }).then_some(true)
    }

    fn set_names(&mut self, names: &[String], parts: &[Part], context: &Context) -> Result<()> {
        self.reader.format.learn(names);
        let part = &parts[self.sampled_part];
        let mut text = self.reader.text(part, part.peek()?, context)?;
        text.grow(part, sample_bytes(context))?;
        self.take_sample(part, text, context).map(drop)
    }

    fn contains(&self, input: &OpenInput, searcher: &AhoCorasick, context: &Context) -> Result<bool> {
        search_text(&self.reader, input, searcher.max_pattern_len(), context, |text| searcher.is_match(text))
    }
}
