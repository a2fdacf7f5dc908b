//! Works out how much memory it takes to decode some columns of a row group.

use std::sync::Arc;

use arrow_schema::DataType;
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::pages::PageSizes;
use super::peaks::Peaks;
use super::rows;
use super::rows::value_size;
use crate::arrow::size::{ROW_COPIES, ReadLimits, VALUE};
use crate::error::{ReadError, Result};
use crate::parquet::read::file::ParquetFile;

/// What the library's reader of one leaf column takes beside its pages, and what a Zstandard decoder adds.
const READER: u64 = 6 << 10;
const ZSTD_DECODER: u64 = 48 << 10;

/// Most writers end a page at about 1 MiB.
const USUAL_PAGE: u64 = 3 << 19;

/// The chunk of one leaf column in one row group.
struct LeafChunk<'a> {
    file: &'a ParquetFile,
    metadata: &'a ColumnChunkMetaData,
    /// The type that its top-level column is decoded as.
    column_type: &'a DataType,
    rows: usize,
}

impl LeafChunk<'_> {
    fn has(&self, encoding: Encoding) -> bool {
        self.metadata.encodings_mask().is_set(encoding)
    }

    fn holds_byte_arrays(&self) -> bool {
        self.metadata.column_type() == Type::BYTE_ARRAY
    }

    /// Whether its decoded values point into its pages, and so keep those in memory.
    fn is_viewed(&self) -> bool {
        matches!(self.column_type, DataType::Utf8View | DataType::BinaryView)
            && !self.has(Encoding::DELTA_BYTE_ARRAY)
    }

    /// Whether its byte arrays can decode to more than their pages hold.
    fn expands(&self) -> bool {
        let sharing = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY, Encoding::DELTA_BYTE_ARRAY];
        self.holds_byte_arrays()
            && !self.is_viewed()
            && sharing.into_iter().any(|encoding| self.has(encoding))
    }

    /// Whether its decoded rows differ in size.
    fn has_uneven_rows(&self) -> bool {
        self.metadata.column_descr().max_rep_level() > 0 || (self.holds_byte_arrays() && !self.is_viewed())
    }

    fn footer_gives_size(&self) -> bool {
        // For values that share prefixes, pyarrow's figure leaves the prefixes out.
        let is_stated = self.metadata.unencoded_byte_array_data_bytes().is_some();
        !self.expands() || (is_stated && !self.has(Encoding::DELTA_BYTE_ARRAY))
    }

    /// Its decoded size. Unless the footer gives that, this is only the least that it can be.
    fn decoded_size(&self) -> u64 {
        let expanded = self.metadata.unencoded_byte_array_data_bytes().filter(|_| self.expands());
        let bytes = self.metadata.uncompressed_size().max(expanded.unwrap_or(0)) as u64;
        let values = match self.column_type {
            // A null list of this type stores one value, but decodes to a whole list of nulls.
            DataType::FixedSizeList(_, len) => (self.rows as i64).saturating_mul((*len).into()),
            _ => 0,
        };
        let values = self.metadata.num_values().max(values) as u64;
        bytes.saturating_add(values.saturating_mul(value_size(self.metadata.column_descr())))
    }

    fn reader_size(&self) -> u64 {
        READER + if matches!(self.metadata.compression(), Compression::ZSTD(_)) { ZSTD_DECODER } else { 0 }
    }

    fn page_sizes(&self) -> Result<PageSizes, ReadError> {
        self.file.source.decoding(|| PageSizes::read(&self.file.source, self.metadata, self.rows))
    }

    fn row_sizes(&self) -> Result<Peaks, ReadError> {
        self.file.source.decoding(|| {
            let source = Arc::new(self.file.source.uncounted());
            let pages = SerializedPageReader::new(source, self.metadata, self.rows, None)?;
            rows::measure(self.metadata.column_descr(), pages)
        })
    }
}

/// The memory that the readers of some leaves take for their pages.
#[derive(Default)]
struct PageMemory {
    held: u64,
    /// Only one leaf loads a page at a time. It then also holds the compressed page and the page before.
    loading: u64,
}

impl PageMemory {
    fn add(&mut self, leaf: &LeafChunk, pages: &PageSizes) {
        // A dictionary of byte arrays is held with an index, and a batch of views can keep an old page alive.
        let dictionary = pages.dictionary * if leaf.holds_byte_arrays() { 2 } else { 1 };
        let old_page = if leaf.is_viewed() { pages.second } else { 0 };
        self.held += leaf.reader_size() + dictionary + pages.largest + old_page;
        self.loading = self.loading.max(pages.compressed + pages.second - old_page);
    }

    fn total(&self) -> u64 {
        self.held + self.loading
    }
}

impl ParquetFile {
    fn leaf_chunks(&self, group: usize, columns: &[usize]) -> impl Iterator<Item = LeafChunk<'_>> {
        columns.iter().flat_map(move |&column| {
            let (column_type, rows) = (self.decoded.field(column).data_type(), self.rows_in(group));
            self.chunks(group, column).map(move |metadata| LeafChunk {
                file: self,
                metadata,
                column_type,
                rows,
            })
        })
    }

    /// How large some columns of a row group are once decoded, as far as the footer tells.
    pub fn decoded_size(&self, group: usize, columns: &[usize]) -> u64 {
        self.leaf_chunks(group, columns).map(|leaf| leaf.decoded_size()).fold(0, u64::saturating_add)
    }

    /// The [`Self::decoded_size`], and what the readers of those columns take.
    pub fn whole_memory(&self, group: usize, columns: &[usize]) -> u64 {
        let readers = self.leaf_chunks(group, columns).map(|leaf| leaf.reader_size());
        readers.fold(self.decoded_size(group, columns), u64::saturating_add)
    }

    /// Whether some columns of a row group can be decoded whole in `memory`.
    pub(crate) fn fits_whole(&self, group: usize, columns: &[usize], memory: u64) -> Result<bool, ReadError> {
        let mut size = self.whole_memory(group, columns);
        for leaf in self.leaf_chunks(group, columns).filter(|leaf| !leaf.footer_gives_size()) {
            if size <= memory {
                size += leaf.row_sizes()?.total.saturating_sub(leaf.decoded_size());
            }
        }
        Ok(size <= memory)
    }

    /// The memory for the pages of some columns, when a row group is decoded one batch after another.
    pub fn page_memory(&self, group: usize, columns: &[usize]) -> Result<u64, ReadError> {
        let mut memory = PageMemory::default();
        for leaf in self.leaf_chunks(group, columns) {
            memory.add(&leaf, &leaf.page_sizes()?);
        }
        Ok(memory.total())
    }

    /// The most rows that a batch may have within `limits`.
    pub(crate) fn most_batch_rows(
        &self,
        group: usize,
        columns: &[usize],
        limits: &ReadLimits,
    ) -> Result<usize, ReadError> {
        if self.fits_whole(group, columns, limits.total / 2)? {
            return Ok(usize::MAX);
        }
        let (mut pages, mut batches, mut longest_row) = (PageMemory::default(), Peaks::default(), 0);
        for leaf in self.leaf_chunks(group, columns) {
            let sizes = leaf.page_sizes()?;
            pages.add(&leaf, &sizes);
            if leaf.is_viewed() {
                batches.include(&sizes.loaded);
            } else if leaf.has_uneven_rows() && pages.total() <= limits.total {
                let rows = leaf.row_sizes()?;
                longest_row += rows.largest_row();
                batches.include(&rows);
            }
            if pages.total() + ROW_COPIES * longest_row > limits.total {
                return Err(ReadError::TooLarge);
            }
        }
        Ok(batches.rows_within(limits.slice))
    }

    /// A [`ReadLimits::total`] that is enough for some columns of a row group. Finding it out takes at most
    /// `memory`. A page that needs more than that, or is too small to be worth reading, counts as one long row.
    pub fn enough_memory(&self, group: usize, columns: &[usize], memory: u64) -> Result<u64, ReadError> {
        let (mut pages, mut longest_row) = (PageMemory::default(), 0_u64);
        for leaf in self.leaf_chunks(group, columns) {
            let (sizes, mut alone) = (leaf.page_sizes()?, PageMemory::default());
            pages.add(&leaf, &sizes);
            alone.add(&leaf, &sizes);
            let (descriptor, page) = (leaf.metadata.column_descr(), sizes.largest.max(sizes.dictionary));
            longest_row = longest_row.saturating_add(match descriptor.max_rep_level() {
                0 if !leaf.holds_byte_arrays() => value_size(descriptor),
                0 if page <= USUAL_PAGE || alone.total() > memory => VALUE + page,
                _ if alone.total() <= memory => leaf.row_sizes()?.largest_row(),
                _ => leaf.decoded_size(),
            });
        }
        Ok(pages.total().saturating_add(ROW_COPIES.saturating_mul(longest_row)))
    }
}
