//! Compresses an output in blocks, each a whole gzip member or zstd frame, so that threads can share the work.

use std::io;

/// How an output is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Compression {
    /// gzip.
    Gzip,
    /// Zstandard.
    Zstd,
}

impl Compression {
    /// The usual extension.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
        }
    }

    /// Compresses one block of the output.
    pub fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let mut compressor =
                    libdeflater::Compressor::new(libdeflater::CompressionLvl::new(1).expect("a level"));
                let mut packed = vec![0; compressor.gzip_compress_bound(plain.len())];
                let len = compressor.gzip_compress(plain, &mut packed).map_err(io::Error::other)?;
                packed.truncate(len);
                Ok(packed)
            }
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(1)?;
                compressor.include_checksum(true)?;
                compressor.compress(plain)
            }
        }
    }
}
