//! S3. A staged file is a multipart upload that has not been completed.
//!
//! Not every server can list the uploads under a prefix. So an area holds an empty object for each upload, named
//! after it, and the object `open`, without which a writer takes back what it has just made.

mod failure;
mod settings;
mod upload;

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

pub(crate) use self::settings::portable_variables;
use self::upload::Multipart;
use super::link::{Failure, within};
use super::{CHANGED, Entry, Link, Spare, Staged, Store, Upload, below, join, split, together};
use crate::layout::{is_hidden, staging_name};

const MARK: Attribute = Attribute::Metadata(Cow::Borrowed("keyjoin-upload"));
const OPEN: &str = "open";
const UPLOADS: &str = "uploads";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

pub(crate) struct Bucket {
    client: AmazonS3,
    server: String,
    root: String,
    upload_memory: u64,
    link: Link,
}

fn path(key: &str) -> io::Result<Path> {
    // Unlike `Path::from`, this escapes nothing.
    Path::parse(key).map_err(|_| io::Error::other("a key must hold no control character"))
}

fn file(object: ObjectMeta) -> Entry {
    let version = object.e_tag.unwrap_or_default();
    Entry { key: object.location.into(), is_directory: false, len: object.size, version }
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Bucket {
    pub fn new(name: &str, instance_role: bool, memory_limit: u64, link: Link) -> Result<Self, String> {
        let (client, server) = settings::client(name, instance_role)?;
        Ok(Self {
            client,
            server,
            root: format!("s3://{name}"),
            upload_memory: upload::memory(memory_limit),
            link,
        })
    }

    fn failure(&self, error: object_store::Error) -> Failure {
        failure::failure(&error, &self.server)
    }

    async fn ask<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.ask_within(self.link.patience, request).await
    }

    async fn ask_within<T, F>(&self, limit: Duration, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.link.retry(limit, || async { request().await.map_err(|error| self.failure(error)) }).await
    }

    /// What is in a directory under names that begin with `start`. The client drops the `/` at the end of a key,
    /// so the object that marks a folder looks like an empty file with the folder's key.
    async fn list(
        &self,
        directory: &str,
        start: &str,
        mut options: PaginatedListOptions,
    ) -> io::Result<Vec<Entry>> {
        let (prefix, mut entries) = (join(directory, start), Vec::new());
        loop {
            let page = self.ask(|| self.client.list_paginated(Some(&prefix), options.clone())).await?;
            entries.extend(page.result.common_prefixes.iter().map(|key| Entry::directory(key.as_ref())));
            entries.extend(page.result.objects.into_iter().map(file));
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() || options.max_keys.is_some_and(|most| entries.len() >= most) {
                return Ok(entries);
            }
        }
    }

    async fn head(&self, key: &str) -> io::Result<Option<Entry>> {
        let path = path(key)?;
        Ok(unless_missing(self.ask(|| self.client.head(&path)).await)?.map(file))
    }

    async fn has_mark(&self, path: &Path, mark: &str) -> bool {
        let head =
            self.ask(|| self.client.get_opts(path, GetOptions { head: true, ..Default::default() })).await;
        head.is_ok_and(|object| object.attributes.get(&MARK).is_some_and(|found| found.as_ref() == mark))
    }

    /// Copies an object of `len` bytes on the server, which takes longer for a larger one.
    async fn copy(&self, from: &str, to: &str, len: u64) -> io::Result<()> {
        let (from, to) = (path(from)?, path(to)?);
        self.ask_within(self.link.patience * (2 + (len >> 28) as u32), || self.client.copy(&from, &to)).await
    }

    async fn abort(&self, key: &str, id: &str) -> io::Result<()> {
        let (path, id) = (path(key)?, id.to_owned());
        unless_missing(self.ask(|| self.client.abort_multipart(&path, &id)).await).map(drop)
    }

    /// Removes `made` again, and fails, if its area was closed before it was there to be found.
    async fn check_open(&self, area: &str, made: &str) -> io::Result<()> {
        if self.head(&join(area, OPEN)).await?.is_none() {
            self.remove(vec![made.to_owned()]).await?;
            return Err(io::Error::other("the job has ended"));
        }
        Ok(())
    }

    async fn enrol(&self, area: &str, file: &Staged) -> io::Result<()> {
        let within = below(split(area).0, &file.key).expect("an area is in its directory");
        let [within, id] = [within, &file.id].map(|text| utf8_percent_encode(text, ESCAPED));
        let record = format!("{area}/{UPLOADS}/{within}/{id}");
        self.touch(&record).await?;
        self.check_open(area, &record).await
    }
}

#[async_trait]
impl Store for Bucket {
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
        upload::memory(memory_limit)
    }

    async fn entry(&self, key: &str) -> io::Result<Option<Entry>> {
        let object = match key {
            "" => return Ok(Some(Entry::directory(key))),
            _ => match self.head(key).await {
                Ok(Some(file)) if file.len > 0 => return Ok(Some(file)),
                other => other,
            },
        };
        // The answer to a listing also says why a request was refused, which that to a HEAD does not.
        match (
            object,
            self.list(key, "", PaginatedListOptions { max_keys: Some(1), ..Default::default() }).await,
        ) {
            (_, Ok(within)) if !within.is_empty() => Ok(Some(Entry::directory(key))),
            (Ok(Some(empty)), _) => Ok(Some(empty)),
            (object, listing) => listing.and(object),
        }
    }

    async fn children(&self, directory: &str, start: &str) -> io::Result<Vec<Entry>> {
        let options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        let mut entries = self.list(directory, start, options).await?;
        entries.retain(|entry| entry.key != directory);
        Ok(entries)
    }

    async fn descendants(&self, directory: &str) -> io::Result<Vec<Entry>> {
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
        files.extend(folders.iter().map(|folder| Entry::directory(folder)));
        Ok(files)
    }

    async fn fetch(&self, file: &Entry, range: Range<u64>, spare: Spare) -> io::Result<Vec<u8>> {
        let (path, len) = (path(&file.key)?, (range.end - range.start) as usize);
        let if_match = Some(file.version.clone()).filter(|tag| !tag.is_empty());
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        let (patience, failure) = (self.link.patience, |error| self.failure(error));
        let attempt = || async {
            let answer =
                within(patience, self.client.get_opts(&path, options.clone())).await?.map_err(failure)?;
            if answer.meta.size != file.len {
                return Err(Failure::Final(CHANGED.into()));
            }
            let (mut body, mut bytes) = (answer.into_stream(), spare.take(len));
            while let Some(more) = within(patience, body.try_next()).await?.map_err(failure)? {
                bytes.extend_from_slice(&more);
            }
            if bytes.len() == len { Ok(bytes) } else { Err(Failure::Away(ErrorKind::UnexpectedEof.into())) }
        };
        unless_missing(self.link.retry(100 * patience, attempt).await)?.ok_or(CHANGED.into())
    }

    async fn touch(&self, key: &str) -> io::Result<()> {
        let path = path(key)?;
        self.ask(|| self.client.put(&path, PutPayload::new())).await.map(drop)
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
    async fn back_up(&self, file: &Entry, backup: &str) -> io::Result<()> {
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

    async fn restore(&self, file: &Entry, backup: &str) -> io::Result<()> {
        self.copy(backup, &file.key, file.len).await
    }

    async fn stage(
        self: Arc<Self>,
        key: &str,
        area: Option<&str>,
        _replaced: Option<&str>,
    ) -> io::Result<(Staged, Box<dyn Upload>)> {
        let path = path(key)?;
        let mark = staging_name();
        let attributes = Attributes::from_iter([(MARK, mark.clone())]);
        let id = self.ask(|| self.client.create_multipart_opts(&path, attributes.clone().into())).await?;
        let file = Staged {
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

    async fn publish(&self, file: &Staged) -> io::Result<()> {
        let path = path(&file.key)?;
        let pieces = || file.pieces.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
        // S3 may take minutes to put a large object together.
        let limit = self.link.patience * (2 + file.pieces.len() as u32 / 250);
        match self.ask_within(limit, || self.client.complete_multipart(&path, &file.id, pieces())).await {
            // An attempt whose answer was lost has ended the upload.
            Err(error) if error.kind() == ErrorKind::NotFound && self.has_mark(&path, &file.mark).await => {}
            completed => drop(completed?),
        }
        match &file.area {
            Some(area) if below(area, &file.key).is_some() => self.check_open(area, &file.key).await,
            _ => Ok(()),
        }
    }

    async fn discard(&self, file: &Staged) -> io::Result<()> {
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
        _files: &mut [Staged],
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
