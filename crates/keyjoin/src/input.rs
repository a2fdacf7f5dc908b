//! One side of a join, as a caller gives it.

use std::io::Read;
use std::path::{Path, PathBuf};

/// A table to join. Any path converts into one: a file, a directory, a glob, `-`, or an `hdfs://` or `s3://` URL.
pub struct Input<'a> {
    pub(crate) name: PathBuf,
    pub(crate) reader: Option<Box<dyn Read + Send + 'a>>,
}

impl<'a> Input<'a> {
    /// Makes an input from a reader. Messages call it `name`. If the name has an extension, that gives the format.
    pub fn reader(name: &str, reader: impl Read + Send + 'a) -> Self {
        Self { name: name.into(), reader: Some(Box::new(reader)) }
    }
}

impl<P: AsRef<Path>> From<P> for Input<'_> {
    fn from(path: P) -> Self {
        Self { name: path.as_ref().to_owned(), reader: None }
    }
}
