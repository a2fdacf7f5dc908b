//! Hadoop's framing of Snappy and LZ4 (its `BlockCompressorStream`).
//!
//! A block starts with its uncompressed length. One or more chunks follow, each with its compressed length and then
//! its compressed bytes. Lengths are big-endian `u32`s.

use std::io::{self, BufRead, Read};

/// Decompresses one chunk into a buffer, and returns the number of bytes written.
type DecodeChunk = fn(&[u8], &mut [u8]) -> io::Result<usize>;

pub(super) fn snappy(chunk: &[u8], plain: &mut [u8]) -> io::Result<usize> {
    Ok(snap::raw::Decoder::new().decompress(chunk, plain)?)
}

pub(super) fn lz4(chunk: &[u8], plain: &mut [u8]) -> io::Result<usize> {
    lz4_flex::block::decompress_into(chunk, plain).map_err(io::Error::other)
}

pub(super) struct HadoopBlocks<R> {
    stored: R,
    decode: DecodeChunk,
    memory: u64,
    /// How many uncompressed bytes of the current block are still to be decoded.
    remaining: usize,
    chunk: Vec<u8>,
    plain: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> HadoopBlocks<R> {
    pub fn new(stored: R, decode: DecodeChunk, memory: u64) -> Self {
        Self { stored, decode, memory, remaining: 0, chunk: Vec::new(), plain: io::Cursor::default() }
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.stored.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn decode_chunk(&mut self) -> io::Result<()> {
        let (len, most) = (self.length()?, (self.memory / 2) as usize);
        self.chunk.clear();
        if self.stored.by_ref().take(len.min(most) as u64).read_to_end(&mut self.chunk)? < len.min(most) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        } else if len > most {
            return Err(io::Error::other("a block is larger than the memory set aside"));
        }
        let plain = self.plain.get_mut();
        // LZ4 does not record a chunk's plain length, but cannot expand a byte to more than 255.
        plain.resize(self.remaining.min(most).min(255 * len), 0);
        let len = (self.decode)(&self.chunk, plain)?;
        plain.truncate(len);
        self.remaining -= len;
        self.plain.set_position(0);
        Ok(())
    }
}

impl<R: BufRead> Read for HadoopBlocks<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.plain.fill_buf()?.is_empty() {
            if self.remaining > 0 {
                self.decode_chunk()?;
            } else if self.stored.fill_buf()?.is_empty() {
                break;
            } else {
                self.remaining = self.length()?;
            }
        }
        self.plain.read(into)
    }
}
