//! The error type of this crate.

use std::io;

/// A failure of the Parquet or Arrow library, or a value that cannot be converted without change.
pub type ColumnarError = Box<dyn std::error::Error + Send + Sync>;

/// The result of this crate's functions.
pub type Result<T, E = ColumnarError> = std::result::Result<T, E>;

/// Why a typed file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The storage failed. Another attempt may succeed.
    #[error(transparent)]
    Io(io::Error),
    /// The file is corrupt, or holds a value that cannot be carried.
    #[error(transparent)]
    Invalid(ColumnarError),
    /// A footer, some pages or a row need more memory than the reader was given.
    #[error("it does not fit in memory")]
    TooLarge,
}
