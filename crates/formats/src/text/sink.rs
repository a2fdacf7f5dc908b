//! Text output: a header or brackets around the rows, in one file or in parts, compressed or not.

use std::sync::Mutex;

use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::{Syntax, Value};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::parallel::{Sequencer, locked};
use keyjoin_runtime::resources::TestOverrides;
use keyjoin_storage::write::{Compression, Output, Target};

use crate::options::read::Format;
use crate::output::format::OutputFormat;
use crate::output::sink::{Sink, SinkTurn};
use crate::output::write::{part_size, write};

/// Each row of a JSON array arrives with this ending, which must be left out after the last row.
const ARRAY_COMMA: &[u8] = b",\n";

pub(crate) struct TextSink {
    /// The bytes that start each file.
    opening: Vec<u8>,
    is_array: bool,
    compression: Option<Compression>,
    /// How much text is compressed at once.
    block_size: usize,
    largest_block: usize,
    in_parts: bool,
    overrides: TestOverrides,
    state: Mutex<TextPosition>,
    output: Sequencer<Output>,
}

#[derive(Default)]
struct TextPosition {
    /// The number of bytes of rows in the current file. `in_all` counts those of all files.
    in_file: u64,
    in_all: u64,
    /// Text that waits for a block to fill.
    pending: Vec<u8>,
    /// Whether the next block starts a new part.
    starts_part: bool,
    blocks: u64,
}

/// Text that has been given its position in the output.
struct TextBlock<'a> {
    number: u64,
    starts_part: bool,
    content: BlockContent<'a>,
}

enum BlockContent<'a> {
    Plain(Vec<&'a [u8]>),
    ToCompress(Compression, Vec<u8>),
}

impl TextSink {
    pub fn new(
        target: &Target,
        format: &OutputFormat,
        header: Option<&[String]>,
        context: &Context,
    ) -> Result<Self> {
        let is_array = format.format == Format::Json;
        let mut opening = Buffer::from(if format.byte_order_mark { "\u{feff}".as_bytes() } else { b"" });
        match (header, format.syntax) {
            (Some([only]), _) if only.is_empty() => opening.extend(b"\"\"\n"),
            (Some(names @ [_, ..]), Syntax::Delimited(dialect)) => {
                for name in names {
                    format
                        .syntax
                        .encode(Value::Text(name.as_str().into()), &mut opening)
                        .expect("quotes hold any text");
                    opening.push(dialect.delimiter.byte());
                }
                opening.set_len(opening.len() - 1);
                opening.push(b'\n');
            }
            _ if is_array => opening.extend(b"[\n"),
            _ => {}
        }
        Ok(Self {
            opening: opening.to_vec(),
            is_array,
            compression: format.compression,
            block_size: context.budget.step().min(512 << 10),
            largest_block: 2 * context.budget.step(),
            in_parts: target.is_directory(),
            overrides: context.overrides,
            state: Mutex::default(),
            output: Sequencer::new(Output::create(target)?),
        })
    }

    /// Gives some text its place in the output. Text that is to be compressed waits until a block has filled,
    /// unless it ends a file.
    fn place<'t>(
        &self,
        state: &mut TextPosition,
        texts: Vec<&'t [u8]>,
        ends_file: bool,
    ) -> Option<TextBlock<'t>> {
        let content = match self.compression {
            None => BlockContent::Plain(texts),
            Some(compression) => {
                texts.iter().for_each(|text| state.pending.extend_from_slice(text));
                if state.pending.len() < self.block_size && !ends_file {
                    return None;
                }
                BlockContent::ToCompress(compression, std::mem::take(&mut state.pending))
            }
        };
        state.blocks += 1;
        Some(TextBlock {
            number: state.blocks - 1,
            starts_part: std::mem::take(&mut state.starts_part),
            content,
        })
    }

    /// Compresses a block if need be, and writes it once the blocks before it have been written.
    fn write_block(&self, block: Option<TextBlock>) -> Result<()> {
        let Some(TextBlock { number, starts_part, content }) = block else { return Ok(()) };
        let write_all = |output: &mut Output, texts: &[&[u8]]| {
            if starts_part {
                output.next_part()?;
            }
            texts.iter().try_for_each(|text| write(output, text))
        };
        match content {
            BlockContent::Plain(texts) => self.output.run(number, || Ok(&texts[..]), write_all),
            BlockContent::ToCompress(compression, plain) => {
                let failed = |error| Error::Data(format!("cannot compress: {error}")).into();
                let compress = move || compression.compress(&plain).map_err(failed);
                self.output.run(number, compress, |output, block| write_all(output, &[&block]))
            }
        }
    }

    fn closing(&self) -> &'static [u8] {
        if self.is_array { b"\n]\n" } else { b"" }
    }

    /// Writes rows, with a file's opening or closing where one is due. A part can end only at the end of a row.
    fn write_text(&self, rows: &[&[u8]], ends_row: bool, turn: SinkTurn) -> Result<()> {
        let mut state = locked(&self.state);
        state.starts_part |= state.in_file == 0 && state.in_all > 0;
        let between = if self.is_array { ARRAY_COMMA } else { b"" };
        let before = if state.in_file == 0 { &self.opening } else { between };
        let len: u64 = rows.iter().map(|slice| slice.len() as u64).sum();
        state.in_file += len;
        state.in_all += len;
        let ends_file =
            ends_row && self.in_parts && state.in_file >= part_size(state.in_all, &self.overrides);
        if ends_file {
            state.in_file = 0;
        }
        let after = if ends_file { self.closing() } else { b"" };
        let mut texts = [&[before], rows, &[after]].concat();
        texts[rows.len()] = &texts[rows.len()][..texts[rows.len()].len() - between.len()];
        if self.compression.is_some() && len > self.largest_block as u64 {
            // A long record is compressed a block at a time, so that it is never copied whole.
            for piece in texts.drain(..).flat_map(|text| text.chunks(self.block_size)) {
                self.write_block(self.place(&mut state, vec![piece], false))?;
            }
        }
        let block = self.place(&mut state, texts, ends_file);
        drop(state);
        turn.pass();
        self.write_block(block)
    }
}

impl Sink for TextSink {
    fn write(&self, rows: &[&[u8]], turn: SinkTurn) -> Result<()> {
        self.write_text(rows, true, turn)
    }

    fn write_unfinished(&self, text: &[u8], turn: SinkTurn) -> Result<()> {
        self.write_text(&[text], false, turn)
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        let mut state = locked(&self.state);
        let last = match (state.in_all, state.in_file) {
            (0, _) => self.place(&mut state, vec![&self.opening, self.closing().trim_ascii_start()], true),
            (_, 0) => None,
            _ => self.place(&mut state, vec![self.closing()], true),
        };
        drop(state);
        self.write_block(last)?;
        Ok(self.output.into_inner())
    }
}
