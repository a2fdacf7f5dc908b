//! Encoded column chunks, and the row group that they make up.

use bytes::Bytes;
use keyjoin_storage::write::Compression;
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::basic;
use parquet::file::metadata::ColumnChunkMetaData;

/// An encoded row group.
pub struct EncodedGroup(pub(crate) Vec<ColumnChunk>);

pub(crate) enum ColumnChunk {
    Encoded(Box<ArrowColumnChunk>),
    Stored(Box<StoredChunk>),
}

/// The bytes of a finished column chunk. The offsets in its metadata count from the chunk's start.
#[derive(Clone)]
pub(crate) struct StoredChunk {
    pub bytes: Bytes,
    pub rows: u64,
    pub metadata: ColumnChunkMetaData,
}

pub(crate) fn codec(compression: Option<Compression>) -> basic::Compression {
    match compression {
        None => basic::Compression::SNAPPY,
        Some(Compression::Gzip) => basic::Compression::GZIP(Default::default()),
        Some(Compression::Zstd) => basic::Compression::ZSTD(Default::default()),
    }
}
