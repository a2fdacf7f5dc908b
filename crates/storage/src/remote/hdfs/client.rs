//! A connection to one HDFS cluster, and its basic requests with retries.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures::TryStreamExt;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use tokio::sync::OnceCell;

use super::failure::failure;
use super::settings::HadoopSettings;
use crate::locked;
use crate::remote::link::RequestFailure;
use crate::remote::{CHANGED, Link, RemoteEntry, SpareBuffer, split};

/// How many files' block locations are remembered.
const OPEN_FILES: usize = 64;

pub(crate) struct Hdfs {
    pub(super) client: Client,
    pub(super) root: String,
    pub(super) name_nodes: Vec<String>,
    pub(super) identities: OnceLock<Vec<String>>,
    /// The readers of recently read files, the most recent first.
    pub(super) open: Mutex<VecDeque<(RemoteEntry, Arc<OnceCell<FileReader>>)>>,
    pub(super) link: Link,
}

pub(super) fn path(key: &str) -> String {
    format!("/{key}")
}

pub(super) fn entry(status: FileStatus) -> RemoteEntry {
    let (key, version) =
        (status.path.trim_start_matches('/').to_owned(), status.modification_time.to_string());
    RemoteEntry { key, is_directory: status.isdir, len: status.length as u64, version }
}

impl Hdfs {
    pub fn new(authority: &str, settings: &HadoopSettings, link: Link) -> Result<Self, String> {
        let (service, name_nodes) = settings.resolve(authority)?;
        let (root, mut values) = (format!("hdfs://{service}"), settings.values.clone());
        let mut default =
            |name: &str, value: u128| _ = values.entry(name.to_owned()).or_insert(value.to_string());
        // The client must give up on a silent DataNode before our own time limit ends the request.
        default("dfs.client.socket-timeout", (2 * link.patience).as_millis());
        // By default the client keeps trying the NameNodes in turn for minutes, even if there is only one.
        let rounds = if name_nodes.len() == 1 { 1 } else { 10 };
        default("dfs.client.failover.max.attempts", rounds * name_nodes.len() as u128);
        default("dfs.client.failover.sleep.max.millis", (link.patience / 10).as_millis());
        let mut builder = ClientBuilder::new()
            .with_url(&root)
            .with_config_dir("/dev/null")
            .with_config(values)
            .with_io_runtime(link.handle().clone());
        if let Some(user) = &settings.user {
            builder = builder.with_user(user);
        }
        let client = builder.build().map_err(|error| format!("cannot set up HDFS: {error}"))?;
        Ok(Self { client, root, name_nodes, identities: OnceLock::new(), open: Mutex::default(), link })
    }

    /// The time limit for one attempt. It is long enough for the client to switch to another DataNode or NameNode
    /// by itself.
    pub(super) fn limit(&self) -> Duration {
        5 * self.link.patience
    }

    pub(super) async fn ask<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = hdfs_native::Result<T>>,
    {
        self.link.retry(self.limit(), || async { request().await.map_err(failure) }).await
    }

    pub(super) async fn status(&self, key: &str) -> io::Result<Option<FileStatus>> {
        let path = path(key);
        match self.ask(|| self.client.get_file_info(&path)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            status => status.map(Some),
        }
    }

    /// The nearest existing directory at or above `key`. Files are staged there, so that a failed run leaves no new
    /// folders. They inherit the same group, default ACL and erasure coding as they would further down.
    pub(super) async fn nearest<'a>(&self, mut key: &'a str) -> io::Result<&'a str> {
        while !key.is_empty() && self.status(key).await?.is_none() {
            key = split(key).0;
        }
        Ok(key)
    }

    pub(super) async fn make_directory(&self, key: &str, with_parents: bool) -> io::Result<()> {
        let path = path(key);
        self.ask(|| self.client.mkdirs(&path, 0o777, with_parents)).await
    }

    pub(super) async fn delete(&self, key: &str, recursive: bool) -> io::Result<()> {
        let path = path(key);
        self.ask(|| self.client.delete(&path, recursive)).await.map(drop)
    }

    pub(super) async fn rename(&self, from: &str, to: &str, overwrite: bool) -> io::Result<()> {
        let (paths, repeated) = ([from, to].map(path), AtomicBool::new(false));
        let attempt = || async {
            let renamed = self.client.rename(&paths[0], &paths[1], overwrite).await;
            repeated.fetch_or(matches!(renamed, Err(HdfsError::IOError(_))), Relaxed);
            renamed
        };
        match self.ask(attempt).await {
            // An earlier attempt may have renamed the file, and only its answer was lost.
            Err(error) if error.kind() == ErrorKind::NotFound && repeated.load(Relaxed) => {
                self.status(to).await?.map(drop).ok_or(error)
            }
            renamed => renamed,
        }
    }

    fn reader(&self, file: &RemoteEntry) -> Arc<OnceCell<FileReader>> {
        let mut open = locked(&self.open);
        let known = open.iter().position(|(other, _)| other == file).and_then(|index| open.remove(index));
        open.truncate(OPEN_FILES - 1);
        open.push_front(known.unwrap_or_else(|| (file.clone(), Arc::default())));
        open[0].1.clone()
    }

    /// Opens a file and checks that it is the listed version. A reader keeps the list of blocks that it got when it
    /// was opened, so one check is enough.
    async fn open_unchanged(&self, file: &RemoteEntry) -> Result<FileReader, RequestFailure> {
        let path = path(&file.key);
        let opened = async { Ok((self.client.read(&path).await?, self.client.get_file_info(&path).await?)) };
        match opened.await.map(|(reader, status)| (reader, entry(status))) {
            Ok((reader, now)) if now == *file && reader.file_length() as u64 == file.len => Ok(reader),
            Ok(_) | Err(HdfsError::FileNotFound(_)) => Err(RequestFailure::Final(CHANGED.into())),
            Err(error) => Err(failure(error)),
        }
    }

    pub(super) async fn read(
        &self,
        file: &RemoteEntry,
        range: &Range<u64>,
        spare: &SpareBuffer,
    ) -> Result<Vec<u8>, RequestFailure> {
        let (reader, len) = (self.reader(file), (range.end - range.start) as usize);
        let reader = reader.get_or_try_init(|| self.open_unchanged(file)).await?;
        let mut packets = std::pin::pin!(reader.read_range_stream(range.start as usize, len));
        let mut bytes = spare.take(len);
        while let Some(packet) = packets.try_next().await.map_err(failure)? {
            bytes.extend_from_slice(&packet);
        }
        if bytes.len() == len {
            Ok(bytes)
        } else {
            Err(RequestFailure::Busy(ErrorKind::UnexpectedEof.into()))
        }
    }
}
