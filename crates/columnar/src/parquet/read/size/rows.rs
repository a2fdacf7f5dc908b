//! Measures each row of a column chunk from its levels and lengths, without building any value.

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::encodings::{Hybrid, take_bytes, take_delta_lengths, take_sized};
use super::peaks::Peaks;
use crate::arrow::size::VALUE;
use crate::error::Result;

/// The decoded size of the rows that these pages hold.
pub(super) fn measure(
    leaf: &ColumnDescriptor,
    pages: impl Iterator<Item = parquet::errors::Result<Page>>,
) -> Result<Peaks> {
    let (has_lengths, value_size) = (leaf.physical_type() == Type::BYTE_ARRAY, value_size(leaf));
    let (mut peaks, mut dictionary, mut rows, mut row_size) = (Peaks::default(), Vec::new(), 0_u64, 0);
    for page in pages {
        let page = page?;
        let (count, mut bytes) = (page.num_values() as usize, &page.buffer()[..]);
        let most = [leaf.max_rep_level(), leaf.max_def_level()];
        let [repetition, definition] = most.map(|most| (i16::BITS - most.leading_zeros()) as usize);
        let (mut repetitions, mut definitions) = match page {
            Page::DictionaryPage { .. } => {
                let entries = 0..if has_lengths { count } else { 0 };
                dictionary =
                    entries.map(|_| Ok(take_sized(&mut bytes)?.len() as u32)).collect::<Result<_>>()?;
                continue;
            }
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => (
                take_levels(&mut bytes, rep_level_encoding, repetition, count)?,
                take_levels(&mut bytes, def_level_encoding, definition, count)?,
            ),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => (
                Hybrid::new(take_bytes(&mut bytes, rep_levels_byte_len as usize)?, repetition),
                Hybrid::new(take_bytes(&mut bytes, def_levels_byte_len as usize)?, definition),
            ),
        };
        // A page that holds only nulls may have nothing after its levels.
        let mut lengths = None;
        for _ in 0..count {
            if repetitions.take()? == 0 {
                peaks.add(rows.saturating_sub(1), std::mem::take(&mut row_size));
                rows += 1;
            }
            row_size += value_size;
            if has_lengths && definitions.take()? == leaf.max_def_level() as u32 {
                let lengths = match &mut lengths {
                    Some(lengths) => lengths,
                    None => lengths.insert(Lengths::new(page.encoding(), bytes, count)?),
                };
                row_size += u64::from(lengths.take(&dictionary)?);
            }
        }
    }
    peaks.add(rows.saturating_sub(1), row_size);
    Ok(peaks)
}

/// Takes `count` levels of `width` bits off the front of a page of the first version.
fn take_levels<'a>(
    bytes: &mut &'a [u8],
    encoding: Encoding,
    width: usize,
    count: usize,
) -> Result<Hybrid<'a>> {
    Ok(match encoding {
        Encoding::RLE if width > 0 => Hybrid::new(take_sized(bytes)?, width),
        _ => Hybrid::packed(take_bytes(bytes, (count * width).div_ceil(8))?, width),
    })
}

/// The lengths of the byte arrays in one page.
enum Lengths<'a> {
    Plain(&'a [u8]),
    Dictionary(Hybrid<'a>),
    Listed(std::vec::IntoIter<u32>),
}

impl<'a> Lengths<'a> {
    fn new(encoding: Encoding, mut bytes: &'a [u8], most: usize) -> Result<Self> {
        Ok(match encoding {
            Encoding::PLAIN => Self::Plain(bytes),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = take_bytes(&mut bytes, 1)?[0];
                Self::Dictionary(Hybrid::new(bytes, width.into()))
            }
            Encoding::DELTA_LENGTH_BYTE_ARRAY => {
                Self::Listed(take_delta_lengths(&mut bytes, most)?.into_iter())
            }
            Encoding::DELTA_BYTE_ARRAY => {
                // A value is a prefix of the value before it, and then a suffix of its own.
                let mut lengths = take_delta_lengths(&mut bytes, most)?;
                for (length, suffix) in lengths.iter_mut().zip(take_delta_lengths(&mut bytes, most)?) {
                    *length = length.saturating_add(suffix);
                }
                Self::Listed(lengths.into_iter())
            }
            other => return Err(format!("byte arrays cannot have the encoding {other}").into()),
        })
    }

    #[inline]
    fn take(&mut self, dictionary: &[u32]) -> Result<u32> {
        let length = match self {
            Self::Plain(bytes) => Some(take_sized(bytes)?.len() as u32),
            Self::Dictionary(indices) => dictionary.get(indices.take()? as usize).copied(),
            Self::Listed(lengths) => lengths.next(),
        };
        length.ok_or_else(|| "a page refers to a value that is not there".into())
    }
}

/// The size of one value, apart from the contents of a byte array.
pub(crate) fn value_size(leaf: &ColumnDescriptor) -> u64 {
    VALUE
        + if leaf.physical_type() == Type::FIXED_LEN_BYTE_ARRAY {
            leaf.type_length().max(0) as u64
        } else {
            0
        }
}
