//! S3. A staged file is a multipart upload that has not been completed.
//!
//! Not every server can list the uploads under a prefix. So each upload is recorded in the staging area as an empty
//! object that is named after it. The area also holds an object named `open`. A task that finds it missing knows
//! that the job has ended, and removes what it has just made.

mod client;
mod failure;
mod settings;
mod upload;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use object_store::list::PaginatedListOptions;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{Attributes, GetOptions, ObjectStore};
use percent_encoding::percent_decode_str;

pub(crate) use self::client::S3Bucket;
use self::client::{MARK, OPEN, UPLOADS, path, unless_missing, upload_memory};
pub(crate) use self::settings::portable_variables;
use self::upload::Multipart;
use super::link::{RequestFailure, within};
use super::{
    CHANGED, Link, RemoteEntry, RemoteStore, SpareBuffer, StagedUpload, Upload, below, join, split, together,
};
use crate::layout::{is_hidden, staging_name};

#[async_trait]
impl RemoteStore for S3Bucket {
    fn link(&self) -> &Link {
        &self.link
    }

    fn root(&self) -> &str {
        &self.root
    }

    fn identities(&self) -> &[String] {
        std::slice::from_ref(&self.root)
    }

    fn memory_per_upload(&self, memory_limit: u64) -> u64 {
        upload_memory(memory_limit)
    }

    async fn entry(&self, key: &str) -> io::Result<Option<RemoteEntry>> {
        let object = match key {
            "" => return Ok(Some(RemoteEntry::directory(key))),
            _ => match self.head(key).await {
                Ok(Some(file)) if file.len > 0 => return Ok(Some(file)),
                other => other,
            },
        };
        // If both requests fail, the listing's error is reported. Unlike that of a HEAD request, it says why.
        match (
            object,
            self.list(key, "", PaginatedListOptions { max_keys: Some(1), ..Default::default() }).await,
        ) {
            (_, Ok(within)) if !within.is_empty() => Ok(Some(RemoteEntry::directory(key))),
            (Ok(Some(empty)), _) => Ok(Some(empty)),
            (object, listing) => listing.and(object),
        }
    }

    async fn children(&self, directory: &str, start: &str) -> io::Result<Vec<RemoteEntry>> {
        let options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        let mut entries = self.list(directory, start, options).await?;
        entries.retain(|entry| entry.key != directory);
        Ok(entries)
    }

    async fn descendants(&self, directory: &str) -> io::Result<Vec<RemoteEntry>> {
        // S3 lists every key with the prefix, and no folders. The folders are derived from the keys.
        let mut files = self.list(directory, "", PaginatedListOptions::default()).await?;
        let mut folders = HashSet::new();
        files.retain(|file| {
            let within = below(directory, &file.key).unwrap_or_default();
            let is_visible = within.match_indices('/').all(|(end, _)| {
                folders.insert(join(directory, &within[..end]));
                !is_hidden(split(&within[..end]).1.as_bytes(), true)
            });
            is_visible && !within.is_empty()
        });
        // An empty file cannot be told from the object that marks a folder, and it adds no rows to other files.
        if files.iter().any(|file| file.len > 0 && !file.is_hidden()) {
            files.retain(|file| file.len > 0 || file.is_hidden());
        }
        files.extend(folders.iter().map(|folder| RemoteEntry::directory(folder)));
        Ok(files)
    }

    async fn fetch(&self, file: &RemoteEntry, range: Range<u64>, spare: SpareBuffer) -> io::Result<Vec<u8>> {
        let (path, len) = (path(&file.key)?, (range.end - range.start) as usize);
        let if_match = Some(file.version.clone()).filter(|tag| !tag.is_empty());
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        let (patience, failure) = (self.link.patience, |error| self.failure(error));
        let attempt = || async {
            let answer =
                within(patience, self.client.get_opts(&path, options.clone())).await?.map_err(failure)?;
            if answer.meta.size != file.len {
                return Err(RequestFailure::Final(CHANGED.into()));
            }
            let (mut body, mut bytes) = (answer.into_stream(), spare.take(len));
            while let Some(more) = within(patience, body.try_next()).await?.map_err(failure)? {
                bytes.extend_from_slice(&more);
            }
            if bytes.len() == len {
                Ok(bytes)
            } else {
                Err(RequestFailure::Away(ErrorKind::UnexpectedEof.into()))
            }
        };
        unless_missing(self.link.retry(100 * patience, attempt).await)?.ok_or(CHANGED.into())
    }

    async fn touch(&self, key: &str) -> io::Result<()> {
        self.put_empty(key).await
    }

    async fn remove(&self, keys: Vec<String>) -> io::Result<()> {
        const MOST_PER_REQUEST: usize = 1000;
        let paths = keys.iter().map(|key| path(key)).collect::<io::Result<Vec<_>>>()?;
        let remove = async |paths: &[Path]| {
            let paths = || futures::stream::iter(Vec::from(paths)).map(Ok).boxed();
            self.ask_within(4 * self.link.patience, || {
                self.client.delete_stream(paths()).try_collect::<Vec<_>>()
            })
            .await
        };
        together(paths.chunks(MOST_PER_REQUEST).map(remove).collect()).await.map(drop)
    }

    /// An object that cannot be copied gets no backup. Refusing to replace it would make the output unwritable.
    async fn back_up(&self, file: &RemoteEntry, backup: &str) -> io::Result<()> {
        /// The limit of S3's CopyObject.
        const LARGEST_COPY: u64 = 5 << 30;
        if file.len > LARGEST_COPY {
            return Ok(());
        }
        match self.copy(&file.key, backup, file.len).await {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            copied => copied,
        }
    }

    async fn restore(&self, file: &RemoteEntry, backup: &str) -> io::Result<()> {
        self.copy(backup, &file.key, file.len).await
    }

    async fn stage(
        self: Arc<Self>,
        key: &str,
        area: Option<&str>,
        _replaced: Option<&str>,
    ) -> io::Result<(StagedUpload, Box<dyn Upload>)> {
        let path = path(key)?;
        let mark = staging_name();
        let attributes = Attributes::from_iter([(MARK, mark.clone())]);
        let id = self.ask(|| self.client.create_multipart_opts(&path, attributes.clone().into())).await?;
        let file = StagedUpload {
            key: key.to_owned(),
            area: area.map(str::to_owned),
            id: id.clone(),
            mark,
            pieces: Vec::new(),
        };
        if let Some(area) = area
            && let Err(error) = self.enrol(area, &file).await
        {
            let _ = self.discard(&file).await;
            return Err(error);
        }
        Ok((file, Box::new(Multipart::new(self, path, id))))
    }

    async fn publish(&self, file: &StagedUpload) -> io::Result<()> {
        let path = path(&file.key)?;
        let pieces = || file.pieces.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
        // S3 may take minutes to put a large object together.
        let limit = self.link.patience * (2 + file.pieces.len() as u32 / 250);
        match self.ask_within(limit, || self.client.complete_multipart(&path, &file.id, pieces())).await {
            // The upload is gone but the object has our tag, so an earlier attempt succeeded and its answer was
            // lost.
            Err(error) if error.kind() == ErrorKind::NotFound && self.has_mark(&path, &file.mark).await => {}
            completed => drop(completed?),
        }
        match &file.area {
            Some(area) if below(area, &file.key).is_some() => self.check_open(area, &file.key).await,
            _ => Ok(()),
        }
    }

    async fn discard(&self, file: &StagedUpload) -> io::Result<()> {
        self.abort(&file.key, &file.id).await
    }

    async fn open_area(&self, directory: &str) -> io::Result<String> {
        let area = join(directory, &staging_name());
        self.touch(&join(&area, OPEN)).await?;
        Ok(area)
    }

    async fn publish_directory(
        &self,
        _area: &str,
        _directory: &str,
        _files: &mut [StagedUpload],
    ) -> io::Result<bool> {
        Ok(false)
    }

    async fn close_area(&self, area: &str, published: &HashSet<&str>) -> io::Result<()> {
        self.remove(vec![join(area, OPEN)]).await?;
        let (objects, records) = (self.list(area, "", Default::default()).await?, join(area, UPLOADS));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut unfinished = Vec::new();
        for (within, id) in objects.iter().filter_map(|object| below(&records, &object.key)?.split_once('/'))
        {
            let (key, id) = (join(split(area).0, &decoded(within)), decoded(id));
            if !published.contains(&id[..]) {
                unfinished.push(async move { self.abort(&key, &id).await });
            }
        }
        let aborted = together(unfinished).await;
        self.remove(objects.into_iter().map(|object| object.key).collect()).await.and(aborted.map(drop))
    }
}
