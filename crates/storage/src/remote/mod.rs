//! HDFS and S3 behind one trait. A file's *key* is its path from the store's root, with no `/` at either end.

pub(crate) mod hdfs;
mod link;
pub(crate) mod read_ahead;
pub(crate) mod s3;
mod url;

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

pub(crate) use self::link::{Link, Runtime};
pub(crate) use self::url::{Scheme, Url};

/// The kind of error for a file that is no longer the one that was listed.
pub(crate) const CHANGED: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

/// A file or a directory, as it was listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub key: String,
    pub is_directory: bool,
    pub len: u64,
    /// It changes with the file's contents.
    pub version: String,
}

impl Entry {
    pub fn directory(key: &str) -> Self {
        Self { key: key.to_owned(), is_directory: true, len: 0, version: String::new() }
    }

    pub fn name(&self) -> &str {
        split(&self.key).1
    }

    pub fn is_hidden(&self) -> bool {
        crate::layout::is_hidden(self.name().as_bytes(), self.is_directory)
    }
}

/// A file that is being written, or has been, and that no reader sees yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Staged {
    /// The key that it will have.
    pub key: String,
    /// The area that it belongs to, and is removed with.
    pub area: Option<String>,
    /// What the store knows it by meanwhile.
    pub id: String,
    /// What tells it from other files once it has its key, where that takes more than `id`.
    pub mark: String,
    /// What the store knows its pieces by, once it is written.
    pub pieces: Vec<String>,
}

/// A buffer whose pages are there already, for the first attempt at a fetch.
#[derive(Default)]
pub(crate) struct Spare(pub Mutex<Vec<u8>>);

impl Spare {
    fn take(&self, capacity: usize) -> Vec<u8> {
        let mut buffer = std::mem::take(&mut *crate::locked(&self.0));
        buffer.clear();
        buffer.reserve_exact(capacity);
        buffer
    }
}

/// The writing end of a staged file.
#[async_trait]
pub(crate) trait Upload: Send {
    async fn write(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Returns [`Staged::pieces`].
    async fn finish(self: Box<Self>) -> io::Result<Vec<String>>;
}

#[async_trait]
pub(crate) trait Store: Send + Sync {
    fn link(&self) -> &Link;

    /// The URL of its root, which means the same on every machine.
    fn root(&self) -> &str;

    /// Two stores are the same if these have one in common.
    fn identities(&self) -> &[String];

    /// The memory that one upload takes if the process has this memory limit.
    fn memory_per_upload(&self, memory_limit: u64) -> u64;

    async fn entry(&self, key: &str) -> io::Result<Option<Entry>>;

    /// What is in a directory: at least everything whose name begins with `start`.
    async fn children(&self, directory: &str, start: &str) -> io::Result<Vec<Entry>>;

    /// Everything below a directory, in any order. Hidden entries are included, but the contents of hidden
    /// directories are not.
    async fn descendants(&self, directory: &str) -> io::Result<Vec<Entry>>;

    /// Whether a file has more bytes than it was listed with, which cannot be read yet.
    async fn is_being_written(&self, _file: &Entry) -> io::Result<bool> {
        Ok(false)
    }

    /// Some bytes of a file, or an error of the kind [`CHANGED`].
    async fn fetch(&self, file: &Entry, range: Range<u64>, spare: Spare) -> io::Result<Vec<u8>>;

    /// Makes an empty file.
    async fn touch(&self, key: &str) -> io::Result<()>;

    /// Removes those of some files that exist.
    async fn remove(&self, keys: Vec<String>) -> io::Result<()>;

    /// Saves a file under the key `backup`, before it is replaced or removed. HDFS moves the file and S3 copies it.
    async fn back_up(&self, file: &Entry, backup: &str) -> io::Result<()>;

    /// Undoes [`Self::back_up`], replacing whatever has the file's key now.
    async fn restore(&self, file: &Entry, backup: &str) -> io::Result<()>;

    /// Starts a file. It gets the permissions of the file `replaced`, if there is one.
    async fn stage(
        self: Arc<Self>,
        key: &str,
        area: Option<&str>,
        replaced: Option<&str>,
    ) -> io::Result<(Staged, Box<dyn Upload>)>;

    /// Gives a finished file its key, in one step.
    async fn publish(&self, file: &Staged) -> io::Result<()>;

    async fn discard(&self, file: &Staged) -> io::Result<()>;

    /// Makes a hidden *area*, in which any process can stage files for `directory`, and returns its key.
    async fn open_area(&self, directory: &str) -> io::Result<String>;

    /// Makes a new directory of some of an area's files and `_SUCCESS` in one step. False if that cannot be
    /// done; the files can then still be published one by one.
    async fn publish_directory(&self, area: &str, directory: &str, files: &mut [Staged]) -> io::Result<bool>;

    /// Removes an area and all that was staged in it, and lets nothing more be. The files whose ids are among
    /// `published` need no attention.
    async fn close_area(&self, area: &str, published: &HashSet<&str>) -> io::Result<()>;
}

/// A key in a store.
#[derive(Clone)]
pub(crate) struct Location {
    pub store: Arc<dyn Store>,
    pub key: String,
}

impl Location {
    pub fn url(&self) -> String {
        format!("{}/{}", self.store.root(), self.key)
    }

    /// Whether it is, holds or lies in a key of some store.
    pub fn overlaps(&self, store: &dyn Store, key: &str) -> bool {
        (below(&self.key, key).is_some() || below(key, &self.key).is_some())
            && self.store.identities().iter().any(|identity| store.identities().contains(identity))
    }
}

pub(crate) fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

/// A key's directory and name.
pub(crate) fn split(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}

/// The path from a directory to a key, if that is the directory or lies in it.
pub(crate) fn below<'a>(directory: &str, key: &'a str) -> Option<&'a str> {
    let rest = key.strip_prefix(directory)?;
    if directory.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Runs many requests, some at a time, until one fails. The results are in any order.
pub(crate) async fn together<T>(requests: Vec<impl Future<Output = io::Result<T>>>) -> io::Result<Vec<T>> {
    futures::stream::iter(requests).buffer_unordered(AT_A_TIME).try_collect().await
}

/// Like [`together`], but after a failure it waits for the requests under way, so that they can be undone.
pub(crate) async fn together_until_settled(
    requests: Vec<impl Future<Output = io::Result<()>>>,
) -> io::Result<()> {
    let has_failed = &AtomicBool::new(false);
    let guarded = requests.into_iter().map(|request| async move {
        let outcome = if has_failed.load(Relaxed) { Ok(()) } else { request.await };
        Ok(outcome.inspect_err(|_| has_failed.store(true, Relaxed)))
    });
    together(guarded.collect()).await?.into_iter().collect()
}

const AT_A_TIME: usize = 32;
