//! Where an input comes from.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::parallel::locked;

/// Where an input comes from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file, a directory, a glob, `-`, or an `hdfs://`, `s3://` or `s3a://` URL.
    Path(PathBuf),
    /// A reader.
    Reader(Lent<dyn Read + Send>),
    /// For a right input, those of the left's files whose name matches this glob.
    LeftFilesNamed(String),
}

impl Default for Source {
    fn default() -> Self {
        Self::Path(PathBuf::new())
    }
}

/// A reader or writer of the caller's, which one run uses up.
pub struct Lent<T: ?Sized> {
    name: String,
    stream: Arc<Mutex<Option<Box<T>>>>,
}

impl<T: ?Sized> Lent<T> {
    /// Messages call it by `name`, and an extension in that tells its format.
    pub fn new(name: impl Into<String>, stream: Box<T>) -> Self {
        Self { name: name.into(), stream: Arc::new(Mutex::new(Some(stream))) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn take(&self) -> Result<Box<T>> {
        locked(&self.stream)
            .take()
            .map_or_else(|| usage(format!("{}: an earlier run has used it up", self.name)), Ok)
    }
}

impl<T: ?Sized> Clone for Lent<T> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), stream: self.stream.clone() }
    }
}

impl<T: ?Sized> std::fmt::Debug for Lent<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.name.fmt(formatter)
    }
}
