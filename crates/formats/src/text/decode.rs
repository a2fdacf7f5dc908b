//! Decompresses a part and converts it to UTF-8.

use std::io;
use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use keyjoin_kernel::Buffer;
use keyjoin_kernel::scan::next_line;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::words;
use keyjoin_storage::read::{Bytes, Codec, Part, Ranged};

/// The text of a part. Its first bytes, the *head*, are kept in memory so that its format can be detected.
pub(crate) struct PartText {
    /// The first bytes, without a byte-order mark.
    pub head: Buffer,
    /// Whether the head is the whole text.
    pub complete: bool,
    pub body: TextBody,
    pub encoding: &'static Encoding,
    pub had_mark: bool,
    pub codec: Option<Codec>,
}

pub(crate) enum TextBody {
    /// The text is the file's own bytes from this offset on, so threads can read it in parallel.
    Ranged(Ranged, u64),
    /// The text after the head, which can only be read in order.
    Stream(Box<dyn Read + Send>),
}

/// Reads until `buffer` has grown by `wanted` bytes, and returns false if the stream ended first.
pub(crate) fn fill(stream: &mut dyn Read, buffer: &mut Buffer, wanted: usize) -> io::Result<bool> {
    let start = buffer.len();
    let (room, mut filled) = (buffer.append(wanted), 0);
    while filled < wanted {
        match stream.read(&mut room[filled..])? {
            0 => break,
            len => filled += len,
        }
    }
    buffer.set_len(start + filled);
    Ok(filled == wanted)
}

/// Returns the first `len` bytes, and a source that still gives all the bytes from the start.
pub(crate) fn peek_start(part: &Part, bytes: Bytes, len: usize) -> Result<(Buffer, Bytes)> {
    let mut head = Buffer::default();
    let (read, bytes) = match bytes {
        Bytes::Ranged(ranged) => (fill(&mut ranged.clone(), &mut head, len), Bytes::Ranged(ranged)),
        Bytes::Stream(mut stream) => {
            let read = fill(&mut stream, &mut head, len);
            (read, Bytes::Stream(Box::new(io::Cursor::new(head.to_vec()).chain(stream))))
        }
    };
    read.map_err(|error| part.read_error(error))?;
    Ok((head, bytes))
}

impl PartText {
    /// Opens a part's bytes. A byte-order mark overrules `encoding`.
    pub fn open(part: &Part, bytes: Bytes, encoding: &'static Encoding, budget: &Budget) -> Result<Self> {
        let failed = |error| part.read_error(error);
        let (mut head, mut bytes) = peek_start(part, bytes, Codec::HEAD)?;
        let codec = Codec::detect(part.path(), &head);
        if let Some(codec) = codec {
            let needed = codec.memory(&head);
            if needed > budget.decoder {
                let reason = format!("{}: decompressing it takes {}", part.name(), words::size(needed));
                // Any decoder may take an eighth of the limit.
                return Err(budget.shortage(&reason, needed.saturating_mul(8)).into());
            }
            let decoder = codec.decoder(bytes.into_stream(), budget.decoder).map_err(failed)?;
            (head, bytes) = peek_start(part, Bytes::Stream(decoder), 3)?;
        }
        let (encoding, mark) = Encoding::for_bom(&head).unwrap_or((encoding, 0));
        let body = match bytes {
            Bytes::Ranged(ranged) if encoding == UTF_8 => TextBody::Ranged(ranged, mark as u64),
            bytes => {
                let mut stream = bytes.into_stream();
                stream.read_exact(&mut [0; 3][..mark]).map_err(failed)?;
                TextBody::Stream(if encoding == UTF_8 {
                    stream
                } else {
                    Box::new(Utf8Transcoder::new(stream, encoding))
                })
            }
        };
        Ok(Self { head: Buffer::default(), complete: false, body, encoding, had_mark: mark > 0, codec })
    }

    /// Returns the text from `offset` on. The head must not have been read.
    pub fn into_stream(self, offset: u64) -> io::Result<impl BufRead> {
        let stream: Box<dyn Read> = match self.body {
            TextBody::Ranged(ranged, start) => {
                Box::new(ranged.slice((start + offset).min(ranged.size())..ranged.size()))
            }
            TextBody::Stream(mut stream) => {
                io::copy(&mut stream.by_ref().take(offset), &mut io::sink()).map(|_| stream)?
            }
        };
        Ok(BufReader::with_capacity(256 << 10, stream))
    }

    /// Reads until the head is `len` bytes long or is the whole text. In the second case a missing line end is
    /// added.
    pub fn grow(&mut self, part: &Part, len: usize) -> Result<()> {
        let (have, wanted) = (self.head.len(), len.saturating_sub(self.head.len()));
        if self.complete {
            return Ok(());
        }
        let more = match &mut self.body {
            TextBody::Stream(stream) => fill(stream, &mut self.head, wanted),
            TextBody::Ranged(ranged, start) => {
                let left = ranged.size() - *start - have as u64;
                let into = self.head.append(left.min(wanted as u64) as usize);
                ranged.read_at(*start + have as u64, into).map(|()| left > wanted as u64)
            }
        };
        self.complete = !more.map_err(|error| part.read_error(error))?;
        if self.complete && !matches!(self.head.last(), None | Some(b'\n' | b'\r')) {
            self.head.push(b'\n');
        }
        Ok(())
    }

    /// Returns the offset after the first `lines` lines. The head grows as far as is needed.
    pub fn skip_lines(&mut self, part: &Part, lines: u64, context: &Context) -> Result<usize> {
        let mut start = 0;
        for _ in 0..lines {
            start = loop {
                match next_line(&self.head, start) {
                    Some(next) if next < self.head.len() || self.complete => break next,
                    _ if self.complete => return Ok(self.head.len()),
                    _ if self.head.len() > context.budget.record => {
                        let limit = words::size(context.budget.record as u64);
                        return bad_data(format!(
                            "{}: the lines to skip are longer than {limit}",
                            part.name()
                        ));
                    }
                    _ => self.grow(part, 2 * self.head.len() + 1)?,
                }
            };
        }
        Ok(start)
    }
}

/// Converts text in another encoding to UTF-8. A malformed sequence becomes the byte 0xff, which is never valid
/// UTF-8, so the scanner refuses it and reports its line.
struct Utf8Transcoder {
    encoded: BufReader<Box<dyn Read + Send>>,
    decoder: Option<Decoder>,
    decoded: io::Cursor<Vec<u8>>,
}

impl Utf8Transcoder {
    const BLOCK: usize = 64 << 10;

    fn new(encoded: Box<dyn Read + Send>, encoding: &'static Encoding) -> Self {
        let (encoded, decoder) =
            (BufReader::with_capacity(Self::BLOCK, encoded), encoding.new_decoder_without_bom_handling());
        Self { encoded, decoder: Some(decoder), decoded: io::Cursor::default() }
    }
}

impl Read for Utf8Transcoder {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let (encoded, decoded) = (self.encoded.fill_buf()?, self.decoded.get_mut());
            let last = encoded.is_empty();
            decoded.resize(2 * Self::BLOCK, 0);
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(encoded, decoded, last);
            decoded.truncate(written);
            match result {
                DecoderResult::Malformed(..) => decoded.push(0xff),
                DecoderResult::InputEmpty if last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            self.encoded.consume(read);
            self.decoded.set_position(0);
        }
        self.decoded.read(into)
    }
}
