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
pub(crate) struct RemoteEntry {
    pub key: String,
    pub is_directory: bool,
    pub len: u64,
    /// A tag that changes when the contents do: S3's ETag, or HDFS's modification time.
    pub version: String,
}

impl RemoteEntry {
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

/// A file that is being written or is finished, but that readers cannot see yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StagedUpload {
    /// The key that it will have once it is published.
    pub key: String,
    /// The staging area that it belongs to. Closing the area removes the file.
    pub area: Option<String>,
    /// Its identity until it is published: a hidden path on HDFS, or an upload id on S3.
    pub id: String,
    /// On S3, a random tag in the object's metadata. It shows that a commit took effect even if its answer was
    /// lost.
    pub mark: String,
    /// On S3, the ETags of the uploaded pieces, once the upload is finished.
    pub pieces: Vec<String>,
}

/// A used buffer that the first attempt at a fetch can fill without page faults.
#[derive(Default)]
pub(crate) struct SpareBuffer(pub Mutex<Vec<u8>>);

impl SpareBuffer {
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

    /// Ends the upload, and returns the value for [`StagedUpload::pieces`].
    async fn finish(self: Box<Self>) -> io::Result<Vec<String>>;
}

#[async_trait]
pub(crate) trait RemoteStore: Send + Sync {
    fn link(&self) -> &Link;

    /// The URL of its root, which means the same on every machine.
    fn root(&self) -> &str;

    /// The names and addresses of the store. Two stores that have one in common are the same store.
    fn identities(&self) -> &[String];

    /// The memory that one upload takes if the process has this memory limit.
    fn memory_per_upload(&self, memory_limit: u64) -> u64;

    async fn entry(&self, key: &str) -> io::Result<Option<RemoteEntry>>;

    /// The entries of a directory. Those whose names do not begin with `start` may be left out.
    async fn children(&self, directory: &str, start: &str) -> io::Result<Vec<RemoteEntry>>;

    /// Everything below a directory, in any order. Hidden entries are included, but the contents of hidden
    /// directories are not.
    async fn descendants(&self, directory: &str) -> io::Result<Vec<RemoteEntry>>;

    /// Whether a writer still has the file open, so that its last bytes cannot be read.
    async fn is_being_written(&self, _file: &RemoteEntry) -> io::Result<bool> {
        Ok(false)
    }

    /// Reads a range of a file. If the file has changed since it was listed, the error has the kind [`CHANGED`].
    async fn fetch(&self, file: &RemoteEntry, range: Range<u64>, spare: SpareBuffer) -> io::Result<Vec<u8>>;

    /// Makes an empty file.
    async fn touch(&self, key: &str) -> io::Result<()>;

    /// Removes files. A missing file is not an error.
    async fn remove(&self, keys: Vec<String>) -> io::Result<()>;

    /// Saves a file under the key `backup`, before it is replaced or removed. HDFS moves the file and S3 copies it.
    async fn back_up(&self, file: &RemoteEntry, backup: &str) -> io::Result<()>;

    /// Undoes [`Self::back_up`], replacing whatever has the file's key now.
    async fn restore(&self, file: &RemoteEntry, backup: &str) -> io::Result<()>;

    /// Starts a staged file. If the file `replaced` exists, the new one gets its permissions.
    async fn stage(
        self: Arc<Self>,
        key: &str,
        area: Option<&str>,
        replaced: Option<&str>,
    ) -> io::Result<(StagedUpload, Box<dyn Upload>)>;

    /// Gives a finished file its key, in one step.
    async fn publish(&self, file: &StagedUpload) -> io::Result<()>;

    async fn discard(&self, file: &StagedUpload) -> io::Result<()>;

    /// Makes a hidden *staging area*, in which any process can stage files for `directory`, and returns its key.
    async fn open_area(&self, directory: &str) -> io::Result<String>;

    /// Creates `directory` with the `files` and `_SUCCESS` in one step. Returns false if the store cannot do that,
    /// and the caller then publishes the files one by one.
    async fn publish_directory(
        &self,
        area: &str,
        directory: &str,
        files: &mut [StagedUpload],
    ) -> io::Result<bool>;

    /// Removes a staging area with everything in it, and makes later attempts to stage there fail. `published` has
    /// the ids of the files that need no cleaning up.
    async fn close_area(&self, area: &str, published: &HashSet<&str>) -> io::Result<()>;
}

/// A key in a store.
#[derive(Clone)]
pub(crate) struct RemoteLocation {
    pub store: Arc<dyn RemoteStore>,
    pub key: String,
}

impl RemoteLocation {
    pub fn url(&self) -> String {
        format!("{}/{}", self.store.root(), self.key)
    }

    /// Whether this location and `key` in `store` are the same, or one is inside the other.
    pub fn overlaps(&self, store: &dyn RemoteStore, key: &str) -> bool {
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

/// The path of `key` relative to `directory`, or none if it is not inside.
pub(crate) fn below<'a>(directory: &str, key: &'a str) -> Option<&'a str> {
    let rest = key.strip_prefix(directory)?;
    if directory.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Runs many requests, a limited number at a time, and stops at the first failure. The results are in any order.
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
