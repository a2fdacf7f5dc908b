//! HDFS. A staged file has a hidden name until it is renamed, and an area is a hidden directory.

mod client;
mod failure;
mod permissions;
mod settings;
mod upload;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::net::ToSocketAddrs;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use hdfs_native::WriteOptions;
use hdfs_native::client::FileStatus;

pub(crate) use self::client::Hdfs;
use self::client::{entry, path};
pub use self::settings::HadoopSettings;
use self::upload::HdfsUpload;
use super::{
    Link, RemoteEntry, RemoteStore, SpareBuffer, StagedUpload, Upload, below, join, split, together,
};
use crate::layout::{SUCCESS, staging_name};
use crate::locked;

#[async_trait]
impl RemoteStore for Hdfs {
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

    async fn entry(&self, key: &str) -> io::Result<Option<RemoteEntry>> {
        Ok(self.status(key).await?.map(entry))
    }

    async fn children(&self, directory: &str, _start: &str) -> io::Result<Vec<RemoteEntry>> {
        let path = path(directory);
        let statuses = match self.ask(|| self.client.list_status(&path, false)).await {
            Err(error) if error.kind() == ErrorKind::NotFound && self.status(directory).await?.is_none() => {
                Vec::new()
            }
            statuses => statuses?,
        };
        // HDFS lists a file as its own only entry.
        Ok(statuses.into_iter().map(entry).filter(|child| child.key != directory).collect())
    }

    async fn descendants(&self, directory: &str) -> io::Result<Vec<RemoteEntry>> {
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

    /// The length of an open file counts only its full blocks. The client does not report that a file is open, but
    /// the space that it consumes shows it: the NameNode counts the block being written as a full one.
    async fn is_being_written(&self, file: &RemoteEntry) -> io::Result<bool> {
        // Block sizes are multiples of 512, the size of a checksummed chunk, so the length of an open file is too.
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

    async fn fetch(&self, file: &RemoteEntry, range: Range<u64>, spare: SpareBuffer) -> io::Result<Vec<u8>> {
        let attempt = || async {
            // After a failure the reader is dropped, so that the next attempt gets fresh block locations and
            // tokens.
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

    async fn back_up(&self, file: &RemoteEntry, backup: &str) -> io::Result<()> {
        self.rename(&file.key, backup, false).await
    }

    async fn restore(&self, file: &RemoteEntry, backup: &str) -> io::Result<()> {
        self.rename(backup, &file.key, true).await
    }

    async fn stage(
        self: Arc<Self>,
        key: &str,
        area: Option<&str>,
        replaced: Option<&str>,
    ) -> io::Result<(StagedUpload, Box<dyn Upload>)> {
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
        let writer = HdfsUpload::create(self, &id, permissions).await?;
        Ok((
            StagedUpload {
                key: key.to_owned(),
                area: area.map(str::to_owned),
                id,
                mark: String::new(),
                pieces: Vec::new(),
            },
            Box::new(writer),
        ))
    }

    async fn publish(&self, file: &StagedUpload) -> io::Result<()> {
        let directory = split(&file.key).0;
        if file.area.is_none() && directory != split(&file.id).0 {
            self.make_directory(directory, true).await?;
        }
        self.rename(&file.id, &file.key, true).await
    }

    async fn discard(&self, file: &StagedUpload) -> io::Result<()> {
        self.delete(&file.id, false).await
    }

    async fn open_area(&self, directory: &str) -> io::Result<String> {
        let area = join(self.nearest(directory).await?, &staging_name());
        self.make_directory(&area, false).await?;
        Ok(area)
    }

    async fn publish_directory(
        &self,
        area: &str,
        directory: &str,
        files: &mut [StagedUpload],
    ) -> io::Result<bool> {
        // Moving the files into one folder also proves that they all exist, before any of an earlier job's files is
        // touched.
        let gathered = join(area, "gathered");
        self.make_directory(&gathered, false).await?;
        let mut moves = Vec::new();
        for file in files {
            let to = join(&gathered, split(&file.key).1);
            let from = std::mem::replace(&mut file.id, to.clone());
            moves.push(async move { self.rename(&from, &to, false).await });
        }
        together(moves).await?;
        // If the area is inside the directory, the directory exists. It is not replaced, so that it keeps its
        // permissions, quotas, snapshots and policies.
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
