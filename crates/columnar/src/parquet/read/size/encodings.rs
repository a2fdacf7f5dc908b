//! Decoders for the two encodings of integers that say how large a page's rows are. The library keeps its own
//! decoders private, and its readers cannot stop inside a row.

use crate::error::Result;
use crate::parquet::varint;

/// Takes `len` bytes off the front of `bytes`.
pub(super) fn take_bytes<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    Ok(bytes.split_off(..len).ok_or("a page is cut off")?)
}

/// Takes some bytes that follow their own length, which is stored in four bytes.
pub(super) fn take_sized<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = u32::from_le_bytes(take_bytes(bytes, 4)?.try_into()?);
    take_bytes(bytes, len as usize)
}

/// The number at `index` among bit-packed numbers that are each `width` bits wide, up to 32.
fn unpack(packed: &[u8], index: usize, width: usize) -> u32 {
    let rest = packed.get(index * width / 8..).unwrap_or_default();
    let word = match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    (word >> (index * width % 8) & ((1 << width) - 1)) as u32
}

/// Reads the "RLE / bit-packing hybrid", which holds levels and dictionary indices.
pub(super) struct Hybrid<'a> {
    rest: &'a [u8],
    width: usize,
    /// The present run: its bit-packed numbers, or the one number that it repeats.
    run: &'a [u8],
    is_packed: bool,
    index: usize,
    len: usize,
}

impl<'a> Hybrid<'a> {
    pub fn new(bytes: &'a [u8], width: usize) -> Self {
        Self { rest: bytes, width: width.min(32), run: &[], is_packed: false, index: 0, len: 0 }
    }

    /// Reads numbers that are all bit-packed and have no header, as the levels of some old files are.
    pub fn packed(bytes: &'a [u8], width: usize) -> Self {
        Self { run: bytes, is_packed: true, len: usize::MAX, ..Self::new(&[], width) }
    }

    #[inline]
    pub fn take(&mut self) -> Result<u32> {
        if self.width == 0 {
            return Ok(0);
        }
        while self.index == self.len {
            let header = varint::take(&mut self.rest)? as u32 as usize;
            let count = header >> 1;
            self.is_packed = header & 1 == 1;
            let (len, size) = if self.is_packed {
                (8 * count, count * self.width)
            } else {
                (count, self.width.div_ceil(8))
            };
            // Some writers leave out the padding of the last run.
            (self.run, self.rest) = self.rest.split_at(size.min(self.rest.len()));
            (self.index, self.len) = (0, len);
        }
        self.index += 1;
        Ok(unpack(self.run, if self.is_packed { self.index - 1 } else { 0 }, self.width))
    }
}

/// Takes at most `most` lengths in the encoding DELTA_BINARY_PACKED off the front of `bytes`.
pub(super) fn take_delta_lengths(bytes: &mut &[u8], most: usize) -> Result<Vec<u32>> {
    let (block, miniblocks) = (varint::take(bytes)? as usize, varint::take(bytes)? as usize);
    let (count, mut length) = (varint::take(bytes)? as usize, varint::take_signed(bytes)? as u32);
    let per_miniblock = block.checked_div(miniblocks).filter(|&len| len > 0 && count <= most);
    let per_miniblock = per_miniblock.ok_or("a page's lengths have an invalid header")?;
    let mut lengths = vec![length; count.min(1)];
    while lengths.len() < count {
        let least_delta = varint::take_signed(bytes)? as u32;
        for &width in take_bytes(bytes, miniblocks)? {
            let (wanted, width) = (per_miniblock.min(count - lengths.len()), usize::from(width).min(32));
            if wanted == 0 {
                break;
            }
            let packed;
            (packed, *bytes) = bytes.split_at((per_miniblock.saturating_mul(width) / 8).min(bytes.len()));
            lengths.extend((0..wanted).map(|index| {
                length = length.wrapping_add(least_delta).wrapping_add(unpack(packed, index, width));
                length
            }));
        }
    }
    Ok(lengths)
}
