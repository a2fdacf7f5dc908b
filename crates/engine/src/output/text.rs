//! Text output: a header or brackets around the rows, in one file or in parts, compressed or not.

use std::sync::Mutex;

use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::{Syntax, Value};
use keyjoin_storage::write::{Output, Target};

use super::in_order::InOrder;
use super::{part_size, write};
use crate::context::Context;
use crate::error::Result;
use crate::parallel::locked;
use crate::plan::OutputFormat;
use crate::sink::Deferred;
use crate::sink::Sink;
use crate::{Compression, Error, Format, Strain};

/// A JSON array's rows end with this, which the last must not.
const ARRAY_COMMA: &[u8] = b",\n";

pub(super) struct TextSink {
    /// What starts each file.
    opening: Vec<u8>,
    is_array: bool,
    compression: Option<Compression>,
    /// How much text is compressed at once.
    block_size: usize,
    largest_block: usize,
    in_parts: bool,
    strain: Strain,
    state: Mutex<State>,
    output: InOrder<Output>,
}

#[derive(Default)]
struct State {
    /// The bytes of rows in the current file, and in all.
    in_file: u64,
    in_all: u64,
    /// Text that waits for a block to fill.
    pending: Vec<u8>,
    /// The next block starts a new part.
    starts_part: bool,
    blocks: u64,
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
            strain: context.strain,
            state: Mutex::default(),
            output: InOrder::new(Output::create(target)?),
        })
    }

    /// Writes `texts`, or adds them to the block to be compressed. With `ends_file`, that block is then due.
    fn emit(&self, state: &mut State, texts: &[&[u8]], ends_file: bool) -> Result<Option<Deferred<'_>>> {
        if self.compression.is_some() {
            texts.iter().for_each(|text| state.pending.extend_from_slice(text));
            if state.pending.len() < self.block_size && !ends_file {
                return Ok(None);
            }
        }
        let (number, starts_part) = (state.blocks, std::mem::take(&mut state.starts_part));
        state.blocks += 1;
        let write_all = move |output: &mut Output, texts: &[&[u8]]| {
            if starts_part {
                output.next_part()?;
            }
            texts.iter().try_for_each(|text| write(output, text))
        };
        let Some(compression) = self.compression else {
            return self.output.write(number, || Ok(texts), write_all).map(|()| None);
        };
        let plain = std::mem::take(&mut state.pending);
        let compress = move || {
            compression
                .compress(&plain)
                .map_err(|error| Error::Data(format!("cannot compress: {error}")).into())
        };
        Ok(Some(Box::new(move || {
            self.output.write(number, compress, |output, block| write_all(output, &[&block]))
        })))
    }

    fn closing(&self) -> &'static [u8] {
        if self.is_array { b"\n]\n" } else { b"" }
    }

    /// A part can end only where a row does.
    fn take(&self, rows: &[&[u8]], ends_row: bool) -> Result<Option<Deferred<'_>>> {
        let state = &mut *locked(&self.state);
        let starts_part = state.in_file == 0 && state.in_all > 0;
        let between = if self.is_array { ARRAY_COMMA } else { b"" };
        let before = if state.in_file == 0 { &self.opening } else { between };
        let len: u64 = rows.iter().map(|slice| slice.len() as u64).sum();
        state.in_file += len;
        state.in_all += len;
        let ends_file = ends_row && self.in_parts && state.in_file >= part_size(state.in_all, &self.strain);
        if ends_file {
            state.in_file = 0;
        }
        let after = if ends_file { self.closing() } else { b"" };
        let mut texts = [&[before], rows, &[after]].concat();
        texts[rows.len()] = &texts[rows.len()][..texts[rows.len()].len() - between.len()];
        state.starts_part |= starts_part;
        if self.compression.is_none() || len <= self.largest_block as u64 {
            return self.emit(state, &texts, ends_file);
        }
        // A long record is not copied whole to be compressed.
        for piece in texts.iter().flat_map(|text| text.chunks(self.block_size)) {
            self.emit(state, &[piece], false)?.map_or(Ok(()), |work| work())?;
        }
        self.emit(state, &[], ends_file)
    }
}

impl Sink for TextSink {
    fn accept(&self, rows: &[&[u8]]) -> Result<Option<Deferred<'_>>> {
        self.take(rows, true)
    }

    fn accept_unfinished(&self, text: &[u8]) -> Result<Option<Deferred<'_>>> {
        self.take(&[text], false)
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        let mut state = locked(&self.state);
        let last = match (state.in_all, state.in_file) {
            (0, _) => self.emit(&mut state, &[&self.opening, self.closing().trim_ascii_start()], true)?,
            (_, 0) => None,
            _ => self.emit(&mut state, &[self.closing()], true)?,
        };
        last.map_or(Ok(()), |work| work())?;
        drop(state);
        Ok(self.output.into_inner())
    }
}
