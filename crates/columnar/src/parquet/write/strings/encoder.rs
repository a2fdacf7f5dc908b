//! Encodes one column chunk of strings, with a dictionary if that makes it smaller.

use keyjoin_kernel::cell::{PACKED_LENGTH, plain_strings};
use keyjoin_kernel::dictionary::Dictionary;
use keyjoin_kernel::{Buffer, Span, copy_padded};
use parquet::basic::Encoding;
use parquet::schema::types::ColumnDescPtr;

use super::bounds::Bounds;
use super::hybrid;
use super::pages::Pages;
use crate::error::Result;
use crate::parquet::write::chunk::StoredChunk;
use crate::parquet::write::dictionary::expected_size;
use crate::parquet::write::encoder::ParquetEncoder;

/// The strings of one column of a group.
pub(crate) struct StringEncoder<'a> {
    encoder: &'a ParquetEncoder,
    leaf: ColumnDescPtr,
    /// The values of the page being filled, its number of rows, and which of those are null.
    plain: Buffer,
    rows: usize,
    null_rows: Vec<u32>,
    /// The dictionary. It is `None` before the first page, and also if a dictionary would not help.
    dictionary: Option<Dictionary>,
    bounds: Bounds,
    pages: Pages,
}

impl<'a> StringEncoder<'a> {
    pub fn new(encoder: &'a ParquetEncoder, leaf: ColumnDescPtr) -> Self {
        Self {
            encoder,
            leaf,
            plain: Buffer::default(),
            rows: 0,
            null_rows: Vec::new(),
            dictionary: None,
            bounds: Bounds::default(),
            pages: Pages::new(encoder.compression),
        }
    }

    /// Adds cells of the padded `rows`.
    pub fn add(&mut self, rows: &[u8], mut cells: &[Span]) -> Result<()> {
        let page_size = self.encoder.properties.data_page_size_limit();
        while !cells.is_empty() {
            // Take as many cells as fit in the page. A null counts as much as an empty value.
            let mut room =
                page_size.saturating_sub(self.plain.len() + PACKED_LENGTH * self.null_rows.len()) as isize;
            let last = cells.iter().position(|cell| {
                room -= (PACKED_LENGTH + cell.len as usize) as isize;
                room <= 0
            });
            self.append(
                rows,
                cells.split_off(..last.map_or(cells.len(), |last| last + 1)).unwrap_or_default(),
            );
            if last.is_some() {
                self.end_page()?;
            }
        }
        Ok(())
    }

    fn append(&mut self, rows: &[u8], cells: &[Span]) {
        let mut end = self.plain.len();
        self.plain.set_len(end + cells.iter().map(|cell| PACKED_LENGTH + cell.len as usize).sum::<usize>());
        let plain = self.plain.padded_mut();
        for (row, &cell) in (self.rows as u32..).zip(cells) {
            if cell == Span::NULL {
                self.null_rows.push(row);
            } else {
                plain[end..end + PACKED_LENGTH].copy_from_slice(&cell.len.to_le_bytes());
                end = copy_padded(plain, end + PACKED_LENGTH, rows, cell);
            }
        }
        self.plain.set_len(end);
        self.rows += cells.len();
    }

    #[inline(never)]
    fn end_page(&mut self) -> Result<()> {
        let Self { encoder, plain, bounds, .. } = self;
        if self.pages.is_empty() {
            let size = expected_size(plain_strings(plain).map(|value| &plain[value.range()]));
            self.dictionary = size.map(|size| Dictionary::new(size.min(self.rows), encoder.hasher));
        }
        let mut page = Buffer::default();
        if self.leaf.max_def_level() > 0 {
            hybrid::write_presence(self.rows, &self.null_rows, &mut page);
        } else if !self.null_rows.is_empty() {
            return Err(format!("the column {:?} cannot hold a null", self.leaf.name()).into());
        }
        let limit = encoder.properties.dictionary_page_size_limit();
        let encoding = match self.dictionary.as_mut().filter(|dictionary| dictionary.packed().len() < limit) {
            Some(dictionary) => {
                hybrid::write_keys(&dictionary.number(plain), dictionary.count(), &mut page);
                Encoding::RLE_DICTIONARY
            }
            None => {
                plain_strings(plain).for_each(|value| bounds.add(plain.padded(), value));
                page.extend(plain);
                Encoding::PLAIN
            }
        };
        plain.clear_and_shrink(2 * limit);
        bounds.nulls += self.null_rows.drain(..).len() as u64;
        self.pages.add(&page, std::mem::take(&mut self.rows), encoding)
    }

    pub fn finish(mut self) -> Result<StoredChunk> {
        if self.rows > 0 {
            self.end_page()?;
        }
        if let Some(dictionary) = &self.dictionary {
            let plain = dictionary.packed();
            plain_strings(plain).for_each(|value| self.bounds.add(plain.padded(), value));
            self.pages.add_dictionary(plain, dictionary.count())?;
        }
        self.pages.finish(self.leaf, self.bounds.statistics())
    }
}
