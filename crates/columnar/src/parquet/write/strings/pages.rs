//! Compresses pages, and lays them out as a column chunk.

use keyjoin_storage::write::Compression;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::error::Result;
use crate::parquet::write::chunk::{StoredChunk, codec};

pub(super) struct Pages {
    compression: Option<Compression>,
    list: Vec<CompressedPage>,
}

impl Pages {
    pub fn new(compression: Option<Compression>) -> Self {
        Self { compression, list: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    fn compress(&self, page: &[u8]) -> Result<bytes::Bytes> {
        let mut packed = match self.compression {
            Some(compression) => compression.compress(page)?,
            None => snap::raw::Encoder::new().compress_vec(page)?,
        };
        packed.shrink_to_fit();
        Ok(packed.into())
    }

    pub fn add(&mut self, page: &[u8], rows: usize, encoding: Encoding) -> Result<()> {
        let compressed = Page::DataPage {
            buf: self.compress(page)?,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.list.push(CompressedPage::new(compressed, page.len()));
        Ok(())
    }

    /// Puts the dictionary before the other pages.
    pub fn add_dictionary(&mut self, page: &[u8], values: usize) -> Result<()> {
        let (buf, num_values) = (self.compress(page)?, values as u32);
        let compressed =
            Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        self.list.insert(0, CompressedPage::new(compressed, page.len()));
        Ok(())
    }

    pub fn finish(self, leaf: ColumnDescPtr, statistics: Statistics) -> Result<StoredChunk> {
        let kind = |page: &CompressedPage| (page.page_type(), page.encoding());
        let kinds = self.list.chunk_by(|a, b| kind(a) == kind(b)).map(|alike| PageEncodingStats {
            page_type: alike[0].page_type(),
            encoding: alike[0].encoding(),
            count: alike.len() as i32,
        });
        let mut metadata = ColumnChunkMetaData::builder(leaf)
            .set_compression(codec(self.compression))
            .set_encodings(self.list.iter().map(CompressedPage::encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(kinds.collect())
            .set_statistics(statistics);
        // A page's header takes less than this.
        let size = self.list.iter().map(|page| page.compressed_size() + 64).sum();
        let (mut bytes, mut rows, mut uncompressed) = (TrackedWrite::new(Vec::with_capacity(size)), 0, 0);
        for page in self.list {
            let is_dictionary = page.compressed_page().is_dictionary_page();
            let written = SerializedPageWriter::new(&mut bytes).write_page(page)?;
            uncompressed += written.uncompressed_size as i64;
            if is_dictionary {
                metadata = metadata
                    .set_dictionary_page_offset(Some(0))
                    .set_data_page_offset(written.bytes_written as i64);
            } else {
                rows += i64::from(written.num_values);
            }
        }
        let bytes = bytes.into_inner()?;
        let metadata = metadata
            .set_num_values(rows)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed);
        Ok(StoredChunk { bytes: bytes.into(), rows: rows as u64, metadata: metadata.build()? })
    }
}
