//! Opens the parts of a text input.

use std::io::BufRead;

use encoding_rs::Encoding;
use keyjoin_kernel::Problem;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::read::{Bytes, Part};

use super::decode::PartText;
use super::format::TextFormat;
use crate::input::description::InputKind;
use crate::input::source::OpenInput;

/// The format and the encoding of a text input.
pub(crate) struct TextReader {
    pub format: Box<dyn TextFormat>,
    pub encoding: &'static Encoding,
}

impl TextReader {
    /// Opens the bytes of a part as text.
    pub fn text(&self, part: &Part, bytes: Bytes, context: &Context) -> Result<PartText> {
        PartText::open(part, bytes, self.encoding, &context.budget)
    }

    /// Reads on from an offset `inside` a quoted cell, and returns what is wrong with the end of that cell. Returns
    /// `None` if the cell ends correctly, or if the part cannot be read twice.
    pub fn quoting_problem(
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
}
