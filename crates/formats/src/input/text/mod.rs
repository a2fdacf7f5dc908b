//! Inputs that are text, or are made into text.
//!
//! ```text
//! decode ─▶ detect (json, delimited) ─▶ chunks ─▶ scan
//! ```

mod chunks;
mod decode;
mod delimited;
mod detect;
mod faults;
mod json;
mod scan;
mod stretch;
mod workbook;

use std::io::BufRead;
use std::sync::Arc;

use encoding_rs::Encoding;
use keyjoin_kernel::scan::Scanner;
use keyjoin_kernel::{Batch, Problem};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::read::{Bytes, Part};

use self::decode::Text;
pub(super) use self::decode::look;
pub(super) use self::detect::open;
pub use self::json::add_names;
pub use self::workbook::WorkbookCells;
pub(super) use self::workbook::{WorkbookColumn, open_sheets, open_workbook, workbook_memory};
use super::{InputKind, OpenInput};

pub(super) struct TextInput {
    reader: Box<dyn Reader>,
    encoding: &'static Encoding,
    /// The first records, and the part that they are from.
    pub sampled: Batch,
    pub sampled_part: usize,
}

/// How the parts of one input are read. A text format implements this.
trait Reader: Send + Sync {
    /// Opens a part at its first record; none if it has nothing.
    fn open(&self, part: &Part, text: Text, context: &Context) -> Result<Option<Records>>;

    /// Replaces the files' own columns, which only a format with a sampled schema allows.
    fn learn(&mut self, _names: &[String]) {}
}

/// A part that is ready to scan.
struct Records {
    text: Text,
    /// Where in the text's head the records start, and on which line.
    start: usize,
    line: u64,
    /// Blank and title rows before them.
    skipped: u64,
    scanner: Arc<dyn Scanner>,
    /// The part's own index of each of the table's columns, if they differ.
    order: Option<Vec<usize>>,
}

impl TextInput {
    fn text(&self, part: &Part, bytes: Bytes, context: &Context) -> Result<Text> {
        Text::open(part, bytes, self.encoding, &context.budget)
    }

    /// Reads ahead from an offset `inside` a quoted cell, and says what is wrong with the cell's end: nothing if
    /// it closes as it should, or if the part cannot be read twice.
    fn quoting_problem(
        &self,
        input: &OpenInput,
        part: &Part,
        inside: u64,
        context: &Context,
    ) -> Result<Option<Problem>> {
        let (InputKind::Delimited(dialect), Some(_)) = (input.kind, part.size()) else { return Ok(None) };
        let (mut text, mut after_quote) = (
            self.text(part, part.peek()?, context)?
                .into_stream(inside)
                .map_err(|error| part.read_error(error))?,
            false,
        );
        while let bytes @ [_, ..] = text.fill_buf().map_err(|error| part.read_error(error))? {
            if after_quote && bytes[0] != b'"' {
                return Ok((![dialect.delimiter.byte(), b'\n', b'\r'].contains(&bytes[0]))
                    .then_some(Problem::TextAfterQuote));
            }
            let (quote, len) = (memchr::memchr(b'"', bytes), bytes.len());
            after_quote = quote.is_some() && !after_quote;
            text.consume(quote.map_or(len, |quote| quote + 1));
        }
        Ok((!after_quote).then_some(Problem::UnclosedQuote))
    }

    /// Fails if the first compressed block is corrupt. Its checksum comes long after the header that it garbles.
    pub fn check_first_block(&self, parts: &[Part], context: &Context) -> Result<()> {
        let part = &parts[self.sampled_part];
        let mut text = self.text(part, part.peek()?, context)?;
        if text.codec.is_some() { text.grow(part, 2 << 20) } else { Ok(()) }
    }

    /// Scans by these names from now on.
    pub fn learn(&mut self, names: &[String], parts: &[Part], context: &Context) -> Result<()> {
        self.reader.learn(names);
        let part = &parts[self.sampled_part];
        let mut text = self.text(part, part.peek()?, context)?;
        text.grow(part, detect::sample_bytes(context))?;
        self.take_sample(part, text, context).map(drop)
    }
}
