//! Where the joined rows go, and in what format.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyjoin_runtime::error::Error;
use keyjoin_storage::write::Compression;

use super::read::Format;
use super::source::Lent;

pub use keyjoin_columnar::arrow::{RecordBatch, SchemaRef};

/// The output's place and format.
#[derive(Clone, Debug, Default)]
pub struct OutputOptions {
    /// Where it goes.
    pub destination: Destination,
    /// Replace an earlier job's files in a directory.
    pub overwrite: bool,
    /// The format. The default is that of the path's extension, or else that of the left input.
    pub format: Option<Format>,
    /// The ASCII character between cells.
    pub delimiter: Option<u8>,
    /// The compression. The default is that of the path's extension.
    pub compression: Option<Compression>,
    /// Write no header.
    pub no_header: bool,
}

/// Where an output goes.
#[derive(Clone, Debug, Default)]
pub enum Destination {
    /// Standard output.
    #[default]
    Standard,
    /// A file or URL, or a directory if it ends with a separator.
    Path(PathBuf),
    /// A writer.
    Writer(Lent<dyn Write + Send>),
    /// Arrow record batches, with the types that Parquet output would have.
    Batches(Arc<dyn BatchConsumer>),
}

/// Takes a join's rows as Arrow record batches. An error ends the join, and the join waits while a call blocks.
pub trait BatchConsumer: std::fmt::Debug + Send + Sync {
    /// Called once, when the columns are known and before any rows are joined.
    fn start(&self, schema: SchemaRef) -> Result<(), Error>;

    /// Called for each batch, in order.
    fn take(&self, batch: RecordBatch) -> Result<(), Error>;
}

impl Destination {
    /// Its path, if it has one.
    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}
