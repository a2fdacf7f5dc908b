//! A connection to one S3 bucket, and its basic requests with retries.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::time::Duration;

use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{Attribute, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{failure, settings};
use crate::remote::link::RequestFailure;
use crate::remote::{Link, RemoteEntry, StagedUpload, below, join, split};

pub(super) const MARK: Attribute = Attribute::Metadata(Cow::Borrowed("keyjoin-upload"));
pub(super) const OPEN: &str = "open";
pub(super) const UPLOADS: &str = "uploads";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

pub(crate) struct S3Bucket {
    pub(super) client: AmazonS3,
    server: String,
    pub(super) root: String,
    pub(super) upload_memory: u64,
    pub(super) link: Link,
}

pub(super) fn path(key: &str) -> io::Result<Path> {
    // Unlike `Path::from`, this escapes nothing.
    Path::parse(key).map_err(|_| io::Error::other("a key must hold no control character"))
}

fn file(object: ObjectMeta) -> RemoteEntry {
    let version = object.e_tag.unwrap_or_default();
    RemoteEntry { key: object.location.into(), is_directory: false, len: object.size, version }
}

pub(super) fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// The memory for the pieces of one upload, if the process has this memory limit.
pub(super) fn upload_memory(memory_limit: u64) -> u64 {
    (memory_limit / 16).clamp(10 << 20, 1 << 30)
}

impl S3Bucket {
    pub fn new(name: &str, instance_role: bool, memory_limit: u64, link: Link) -> Result<Self, String> {
        let (client, server) = settings::client(name, instance_role)?;
        Ok(Self {
            client,
            server,
            root: format!("s3://{name}"),
            upload_memory: upload_memory(memory_limit),
            link,
        })
    }

    pub(super) fn failure(&self, error: object_store::Error) -> RequestFailure {
        failure::failure(&error, &self.server)
    }

    pub(super) async fn ask<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.ask_within(self.link.patience, request).await
    }

    pub(super) async fn ask_within<T, F>(&self, limit: Duration, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.link.retry(limit, || async { request().await.map_err(|error| self.failure(error)) }).await
    }

    /// Lists the keys in a directory whose names begin with `start`. The client drops a key's trailing `/`, so the
    /// object that marks a folder looks like an empty file with the folder's key.
    pub(super) async fn list(
        &self,
        directory: &str,
        start: &str,
        mut options: PaginatedListOptions,
    ) -> io::Result<Vec<RemoteEntry>> {
        let (prefix, mut entries) = (join(directory, start), Vec::new());
        loop {
            let page = self.ask(|| self.client.list_paginated(Some(&prefix), options.clone())).await?;
            entries
                .extend(page.result.common_prefixes.iter().map(|key| RemoteEntry::directory(key.as_ref())));
            entries.extend(page.result.objects.into_iter().map(file));
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() || options.max_keys.is_some_and(|most| entries.len() >= most) {
                return Ok(entries);
            }
        }
    }

    pub(super) async fn head(&self, key: &str) -> io::Result<Option<RemoteEntry>> {
        let path = path(key)?;
        Ok(unless_missing(self.ask(|| self.client.head(&path)).await)?.map(file))
    }

    pub(super) async fn put_empty(&self, key: &str) -> io::Result<()> {
        let path = path(key)?;
        self.ask(|| self.client.put(&path, PutPayload::new())).await.map(drop)
    }

    pub(super) async fn has_mark(&self, path: &Path, mark: &str) -> bool {
        let head =
            self.ask(|| self.client.get_opts(path, GetOptions { head: true, ..Default::default() })).await;
        head.is_ok_and(|object| object.attributes.get(&MARK).is_some_and(|found| found.as_ref() == mark))
    }

    /// Copies an object of `len` bytes on the server, which takes longer for a larger one.
    pub(super) async fn copy(&self, from: &str, to: &str, len: u64) -> io::Result<()> {
        let (from, to) = (path(from)?, path(to)?);
        self.ask_within(self.link.patience * (2 + (len >> 28) as u32), || self.client.copy(&from, &to)).await
    }

    pub(super) async fn abort(&self, key: &str, id: &str) -> io::Result<()> {
        let (path, id) = (path(key)?, id.to_owned());
        unless_missing(self.ask(|| self.client.abort_multipart(&path, &id)).await).map(drop)
    }

    /// Checks that the area is still open after the object `made` was written. If it is not, the coordinator may
    /// have missed that object, so this removes it and fails.
    pub(super) async fn check_open(&self, area: &str, made: &str) -> io::Result<()> {
        if self.head(&join(area, OPEN)).await?.is_none() {
            let made = path(made)?;
            self.ask(|| self.client.delete(&made)).await?;
            return Err(io::Error::other("the job has ended"));
        }
        Ok(())
    }

    /// Records an upload in its staging area, so that closing the area can abort it.
    pub(super) async fn enrol(&self, area: &str, file: &StagedUpload) -> io::Result<()> {
        let within = below(split(area).0, &file.key).expect("an area is in its directory");
        let [within, id] = [within, &file.id].map(|text| utf8_percent_encode(text, ESCAPED));
        let record = format!("{area}/{UPLOADS}/{within}/{id}");
        self.put_empty(&record).await?;
        self.check_open(area, &record).await
    }
}
