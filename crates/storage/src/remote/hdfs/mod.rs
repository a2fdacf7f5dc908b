//! HDFS. A staged file has a hidden name until it is renamed, and an area is a hidden directory.

mod failure;
mod permissions;
mod settings;
mod upload;

use std::collections::{HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::ToSocketAddrs;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use tokio::sync::OnceCell;

use self::failure::failure;
pub use self::settings::HadoopSettings;
use self::upload::Writer;
use super::link::Failure;
use super::{CHANGED, Entry, Link, Spare, Staged, Store, Upload, below, join, split, together};
use crate::layout::{SUCCESS, staging_name};
use crate::locked;

/// How many files' block locations are remembered.
const OPEN_FILES: usize = 64;

pub(crate) struct Hdfs {
    client: Client,
    root: String,
    name_nodes: Vec<String>,
    identities: OnceLock<Vec<String>>,
    /// The latest first.
    open: Mutex<VecDeque<(Entry, Arc<OnceCell<FileReader>>)>>,
    link: Link,
}

fn path(key: &str) -> String {
    format!("/{key}")
}

fn entry(status: FileStatus) -> Entry {
    let (key, version) =
        (status.path.trim_start_matches('/').to_owned(), status.modification_time.to_string());
    Entry { key, is_directory: status.isdir, len: status.length as u64, version }
}

impl Hdfs {
    pub fn new(authority: &str, settings: &HadoopSettings, link: Link) -> Result<Self, String> {
        let (service, name_nodes) = settings.resolve(authority)?;
        let (root, mut values) = (format!("hdfs://{service}"), settings.values.clone());
        let mut default =
            |name: &str, value: u128| _ = values.entry(name.to_owned()).or_insert(value.to_string());
        // A silent DataNode must be given up before the request is.
        default("dfs.client.socket-timeout", (2 * link.patience).as_millis());
        // The client would go round the NameNodes for minutes, even if there is only one.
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

    /// Long enough for the client to turn to another DataNode or NameNode by itself.
    fn limit(&self) -> Duration {
        5 * self.link.patience
    }

    async fn ask<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = hdfs_native::Result<T>>,
    {
        self.link.retry(self.limit(), || async { request().await.map_err(failure) }).await
    }

    async fn status(&self, key: &str) -> io::Result<Option<FileStatus>> {
        let path = path(key);
        match self.ask(|| self.client.get_file_info(&path)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            status => status.map(Some),
        }
    }

    /// The key itself or the nearest one above it that exists. What is made in that gets the group, default ACL
    /// and encoding that it would get further down, and a failed run leaves no folder.
    async fn nearest<'a>(&self, mut key: &'a str) -> io::Result<&'a str> {
        while !key.is_empty() && self.status(key).await?.is_none() {
            key = split(key).0;
        }
        Ok(key)
    }

    async fn make_directory(&self, key: &str, with_parents: bool) -> io::Result<()> {
        let path = path(key);
        self.ask(|| self.client.mkdirs(&path, 0o777, with_parents)).await
    }

    async fn delete(&self, key: &str, recursive: bool) -> io::Result<()> {
        let path = path(key);
        self.ask(|| self.client.delete(&path, recursive)).await.map(drop)
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> io::Result<()> {
        let (paths, repeated) = ([from, to].map(path), AtomicBool::new(false));
        let attempt = || async {
            let renamed = self.client.rename(&paths[0], &paths[1], overwrite).await;
            repeated.fetch_or(matches!(renamed, Err(HdfsError::IOError(_))), Relaxed);
            renamed
        };
        match self.ask(attempt).await {
            // It was the answer to an earlier attempt that got lost, not the request.
            Err(error) if error.kind() == ErrorKind::NotFound && repeated.load(Relaxed) => {
                self.status(to).await?.map(drop).ok_or(error)
            }
            renamed => renamed,
        }
    }

    fn reader(&self, file: &Entry) -> Arc<OnceCell<FileReader>> {
        let mut open = locked(&self.open);
        let known = open.iter().position(|(other, _)| other == file).and_then(|index| open.remove(index));
        open.truncate(OPEN_FILES - 1);
        open.push_front(known.unwrap_or_else(|| (file.clone(), Arc::default())));
        open[0].1.clone()
    }

    /// A reader keeps to the blocks that the file has now, so one look after it is made pins the version.
    async fn open_unchanged(&self, file: &Entry) -> Result<FileReader, Failure> {
        let path = path(&file.key);
        let opened = async { Ok((self.client.read(&path).await?, self.client.get_file_info(&path).await?)) };
        match opened.await.map(|(reader, status)| (reader, entry(status))) {
            Ok((reader, now)) if now == *file && reader.file_length() as u64 == file.len => Ok(reader),
            Ok(_) | Err(HdfsError::FileNotFound(_)) => Err(Failure::Final(CHANGED.into())),
            Err(error) => Err(failure(error)),
        }
    }

    async fn read(&self, file: &Entry, range: &Range<u64>, spare: &Spare) -> Result<Vec<u8>, Failure> {
        let (reader, len) = (self.reader(file), (range.end - range.start) as usize);
        let reader = reader.get_or_try_init(|| self.open_unchanged(file)).await?;
        let mut packets = std::pin::pin!(reader.read_range_stream(range.start as usize, len));
        let mut bytes = spare.take(len);
        while let Some(packet) = packets.try_next().await.map_err(failure)? {
            bytes.extend_from_slice(&packet);
        }
        if bytes.len() == len { Ok(bytes) } else { Err(Failure::Busy(ErrorKind::UnexpectedEof.into())) }
    }
}

#[async_trait]
impl Store for Hdfs {
    fn link(&self) -> &Link {
        &self.link
    }

    fn root(&self) -> &str {
        &self.root
    }

    fn identities(&self) -> &[String] {
        self.identities.get_or_init(|| {
            let addresses = self.name_nodes.iter().flat_map(|name| name.to_socket_addrs()).flatten();
            addresses.map(|address| address.to_string()).chain([self.root.clone()]).collect()
        })
    }

    fn memory_per_upload(&self, _memory_limit: u64) -> u64 {
        upload::MEMORY
    }

    async fn entry(&self, key: &str) -> io::Result<Option<Entry>> {
        Ok(self.status(key).await?.map(entry))
    }

    async fn children(&self, directory: &str, _start: &str) -> io::Result<Vec<Entry>> {
        let path = path(directory);
        let statuses = match self.ask(|| self.client.list_status(&path, false)).await {
            Err(error) if error.kind() == ErrorKind::NotFound && self.status(directory).await?.is_none() => {
                Vec::new()
            }
            statuses => statuses?,
        };
        // The listing of a file is that file.
        Ok(statuses.into_iter().map(entry).filter(|child| child.key != directory).collect())
    }

    async fn descendants(&self, directory: &str) -> io::Result<Vec<Entry>> {
        let (mut found, mut level) = (Vec::new(), self.children(directory, "").await?);
        while !level.is_empty() {
            let folders = level.iter().filter(|entry| entry.is_directory && !entry.is_hidden());
            let paths: Vec<String> = folders.map(|folder| path(&folder.key)).collect();
            let listings = paths.iter().map(|path| self.ask(|| self.client.list_status(path, false)));
            found.append(&mut level);
            level = together(listings.collect()).await?.into_iter().flatten().map(entry).collect();
        }
        Ok(found)
    }

    /// An open file is listed with its full blocks only. The client does not say that it is open, but the space that
    /// it takes does: the NameNode counts the block being written as a full one.
    async fn is_being_written(&self, file: &Entry) -> io::Result<bool> {
        // A block is a whole number of checksummed chunks.
        if !file.len.is_multiple_of(512) {
            return Ok(false);
        }
        let path = path(&file.key);
        let taken = self.ask(|| self.client.get_content_summary(&path)).await?.space_consumed;
        if file.len == 0 {
            return Ok(taken > 0);
        }
        let FileStatus { blocksize, replication, .. } = self.ask(|| self.client.get_file_info(&path)).await?;
        let (block, copies) = (blocksize.unwrap_or_default(), replication.unwrap_or_default());
        Ok(file.len.is_multiple_of(block) && taken == (file.len + block) * u64::from(copies))
    }

    async fn fetch(&self, file: &Entry, range: Range<u64>, spare: Spare) -> io::Result<Vec<u8>> {
        let attempt = || async {
            // The next attempt asks anew where the blocks are, and for fresh tokens.
            self.read(file, &range, &spare)
                .await
                .inspect_err(|_| locked(&self.open).retain(|(other, _)| other != file))
        };
        self.link.retry(self.limit(), attempt).await
    }

    async fn touch(&self, key: &str) -> io::Result<()> {
        let (path, options) = (path(key), WriteOptions::default().overwrite(true));
        self.ask(|| async { self.client.create(&path, &options).await?.close().await }).await
    }

    async fn remove(&self, keys: Vec<String>) -> io::Result<()> {
        together(keys.iter().map(|key| self.delete(key, false)).collect()).await.map(drop)
    }

    async fn back_up(&self, file: &Entry, backup: &str) -> io::Result<()> {
        self.rename(&file.key, backup, false).await
    }

    async fn restore(&self, file: &Entry, backup: &str) -> io::Result<()> {
        self.rename(backup, &file.key, true).await
    }

    async fn stage(
        self: Arc<Self>,
        key: &str,
        area: Option<&str>,
        replaced: Option<&str>,
    ) -> io::Result<(Staged, Box<dyn Upload>)> {
        let permissions = match replaced {
            Some(replaced) => self.permissions(replaced).await?,
            None => None,
        };
        let home = match area {
            Some(area) => area,
            None if permissions.is_some() => self.check_writable(key).await.map(|()| split(key).0)?,
            None => self.nearest(split(key).0).await?,
        };
        let id = join(home, &staging_name());
        let writer = Writer::create(self, &id, permissions).await?;
        Ok((
            Staged {
                key: key.to_owned(),
                area: area.map(str::to_owned),
                id,
                mark: String::new(),
                pieces: Vec::new(),
            },
            Box::new(writer),
        ))
    }

    async fn publish(&self, file: &Staged) -> io::Result<()> {
        let directory = split(&file.key).0;
        if file.area.is_none() && directory != split(&file.id).0 {
            self.make_directory(directory, true).await?;
        }
        self.rename(&file.id, &file.key, true).await
    }

    async fn discard(&self, file: &Staged) -> io::Result<()> {
        self.delete(&file.id, false).await
    }

    async fn open_area(&self, directory: &str) -> io::Result<String> {
        let area = join(self.nearest(directory).await?, &staging_name());
        self.make_directory(&area, false).await?;
        Ok(area)
    }

    async fn publish_directory(&self, area: &str, directory: &str, files: &mut [Staged]) -> io::Result<bool> {
        // Gathering the files also shows that they are all there, before an earlier job's are touched.
        let gathered = join(area, "gathered");
        self.make_directory(&gathered, false).await?;
        let mut moves = Vec::new();
        for file in files {
            let to = join(&gathered, split(&file.key).1);
            let from = std::mem::replace(&mut file.id, to.clone());
            moves.push(async move { self.rename(&from, &to, false).await });
        }
        together(moves).await?;
        // A directory that exists stays, with its permissions, quotas, snapshots and policies.
        if below(directory, area).is_some() {
            return Ok(false);
        }
        self.touch(&join(&gathered, SUCCESS)).await?;
        self.make_directory(split(directory).0, true).await?;
        match self.rename(&gathered, directory, false).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            renamed => renamed.map(|()| true),
        }
    }

    async fn close_area(&self, area: &str, _published: &HashSet<&str>) -> io::Result<()> {
        self.delete(area, true).await
    }
}
