//! The bytes of a Parquet file, and the reasons why reading them can fail.

use std::io;
use std::io::{BufReader, Read};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use keyjoin_storage::read::Ranged;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::error::{ReadError, Result};
use crate::guard::guarded;

#[derive(Clone)]
pub(crate) struct FileBytes {
    bytes: Ranged,
    /// The first failed read. The library turns errors into text, so this is the only way to recognise one.
    failure: Arc<OnceLock<Arc<io::Error>>>,
}

impl FileBytes {
    pub fn new(bytes: Ranged) -> Self {
        Self { bytes, failure: Arc::default() }
    }

    /// Runs code that decodes this file. If it fails or panics, says whether the storage or the file is at fault.
    pub fn decoding<T>(&self, decode: impl FnOnce() -> Result<T>) -> Result<T, ReadError> {
        guarded(decode).map_err(|error| match self.failure.get() {
            Some(failure) => ReadError::Io(io::Error::new(failure.kind(), failure.clone())),
            None => ReadError::Invalid(error),
        })
    }

    /// The same file, for reads that do not count as progress.
    pub fn uncounted(&self) -> Self {
        Self { bytes: self.bytes.uncounted(), failure: self.failure.clone() }
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.bytes.read_at(offset, into).map_err(|error| {
            let kind = error.kind();
            self.failure.get_or_init(|| Arc::new(error));
            kind.into()
        })
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.bytes.size()
    }
}

impl ChunkReader for FileBytes {
    type T = BufReader<FileCursor>;

    /// Only page headers and the file's last bytes are read this way. They do not count as progress.
    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(512, FileCursor { file: self.uncounted(), position }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("the file is cut off".to_owned()));
        }
        let mut bytes = vec![0; length];
        self.read_at(start, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// Reads a file from a position onwards.
pub(crate) struct FileCursor {
    file: FileBytes,
    position: u64,
}

impl Read for FileCursor {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.file.len().saturating_sub(self.position).min(into.len() as u64) as usize;
        // A corrupt offset may lie past the end of the file. The storage must not be asked for that.
        if len > 0 {
            self.file.read_at(self.position, &mut into[..len])?;
        }
        self.position += len as u64;
        Ok(len)
    }
}
