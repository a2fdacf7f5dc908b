//! Measures the pages of a column chunk from their headers, without reading their contents.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::peaks::Peaks;
use crate::error::Result;
use crate::parquet::read::source::{FileBytes, FileCursor};
use crate::parquet::varint;

/// The sizes of a column chunk's pages, once they are decompressed.
#[derive(Default)]
pub(super) struct PageSizes {
    pub dictionary: u64,
    /// The two largest data pages.
    pub largest: u64,
    pub second: u64,
    /// The largest page as the file stores it.
    pub compressed: u64,
    /// Each data page, counted at its first row. This means nothing for a column with lists.
    pub loaded: Peaks,
}

impl PageSizes {
    pub fn read(file: &FileBytes, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let headers = Arc::new(HeaderTap { file: file.clone(), latest: Mutex::default() });
        let mut pages = SerializedPageReader::new(headers.clone(), chunk, rows, None)?;
        let (mut sizes, mut row) = (Self::default(), 0);
        while let Some(page) = pages.peek_next_page()? {
            let [_, size, compressed] = headers.first_fields()?;
            sizes.compressed = sizes.compressed.max(compressed);
            if page.is_dict {
                sizes.dictionary = size;
            } else {
                sizes.second = sizes.second.max(size.min(sizes.largest));
                sizes.largest = sizes.largest.max(size);
                sizes.loaded.add(row, size);
                row = row.wrapping_add(page.num_levels.unwrap_or(0) as u64);
            }
            pages.skip_next_page()?;
            // A larger size is damage, and no amount of memory would help.
            if size > chunk.uncompressed_size() as u64 + chunk.compressed_size() as u64 {
                return Err("a page claims to be larger than its column".into());
            }
        }
        Ok(sizes)
    }
}

/// Keeps the start of the latest page header that the library has read. The library does not tell a page's size
/// until it has decompressed the page.
struct HeaderTap {
    file: FileBytes,
    latest: Mutex<Vec<u8>>,
}

impl HeaderTap {
    /// A header starts with three required 32-bit fields: the page's type, its size and its compressed size.
    fn first_fields(&self) -> Result<[u64; 3]> {
        /// In Thrift's compact protocol, this announces the next field as a 32-bit integer.
        const NEXT_I32: u8 = 0x15;
        let latest = self.latest.lock().expect("only one thread uses it");
        let mut bytes = &latest[..];
        let mut field = || -> Result<u64> {
            bytes = bytes.strip_prefix(&[NEXT_I32]).ok_or("a page's header is invalid")?;
            Ok(varint::take_signed(&mut bytes)?.try_into()?)
        };
        Ok([field()?, field()?, field()?])
    }
}

impl Length for HeaderTap {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for HeaderTap {
    type T = BufReader<FileCursor>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let mut reader = self.file.get_read(start)?;
        reader.fill_buf()?.clone_into(&mut self.latest.lock().expect("only one thread uses it"));
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.file.get_bytes(start, length)
    }
}
