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
    /// For a right input only: the files of the left input whose names match this glob.
    LeftFilesNamed(String),
}

impl Default for Source {
    fn default() -> Self {
        Self::Path(PathBuf::new())
    }
}

/// A reader or a writer that the caller provides. Only one run can use it.
pub struct Lent<T: ?Sized> {
    name: String,
    stream: Arc<Mutex<Option<Box<T>>>>,
}

impl<T: ?Sized> Lent<T> {
    /// Wraps a stream. Messages call it `name`, and an extension in that name sets its format.
    pub fn new(name: impl Into<String>, stream: Box<T>) -> Self {
        Self { name: name.into(), stream: Arc::new(Mutex::new(Some(stream))) }
    }

    /// The name that messages use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Takes the stream. This fails if an earlier run has taken it.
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
