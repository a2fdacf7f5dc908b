//! Writes a file to HDFS.
//!
//! The client recovers from a DataNode that fails in the middle of a block, but not from one that is already down
//! when a block starts. The NameNode keeps offering such a node for minutes. So the first byte of each block is
//! sent and confirmed by itself. If that fails, the file is closed after the previous block and opened again for
//! appending, which picks other nodes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use hdfs_native::file::FileWriter;
use hdfs_native::{HdfsError, WriteOptions};

use super::client::{Hdfs, path};
use super::failure::failure;
use super::permissions::Permissions;
use crate::remote::Upload;
use crate::remote::link::{RequestFailure, within};

/// The client has two queues of 100 packets of 64 KiB.
pub(super) const MEMORY: u64 = 14 << 20;
const LARGEST_WRITE: u64 = 128 << 10;

/// This many attempts are enough even if two of three pipelines include the lost node.
const BLOCK_ATTEMPTS: u32 = 30;

pub(super) struct HdfsUpload {
    hdfs: Arc<Hdfs>,
    key: String,
    /// None if reopening the file has failed.
    file: Option<FileWriter>,
    len: u64,
    block_size: u64,
    /// The permissions of the file that this one will replace.
    permissions: Option<Permissions>,
}

async fn create(hdfs: &Hdfs, key: &str, is_private: bool) -> io::Result<FileWriter> {
    // Parent folders are not created. So a task that outlives its job fails, instead of recreating the staging
    // area.
    let options = WriteOptions::default().create_parent(false).overwrite(true);
    let (path, options) = (path(key), options.permission(if is_private { 0o600 } else { 0o666 }));
    hdfs.ask(|| hdfs.client.create(&path, &options)).await
}

fn open(file: &mut Option<FileWriter>) -> io::Result<&mut FileWriter> {
    file.as_mut().ok_or_else(|| io::Error::other("an earlier write has failed"))
}

/// Waits until the DataNodes have the current block on disk. An erasure-coded file cannot be synced, which is not
/// an error here.
async fn sync(file: &mut FileWriter) -> hdfs_native::Result<()> {
    match file.hsync().await {
        Err(HdfsError::OperationFailed(said)) if said.contains("erasure-coded") => Ok(()),
        synced => synced,
    }
}

/// Runs a step of the writer without retrying, because it cannot be repeated safely. The time limit allows for a
/// silent DataNode.
async fn once<T>(
    hdfs: &Hdfs,
    step: impl Future<Output = hdfs_native::Result<T>>,
) -> Result<T, RequestFailure> {
    within(hdfs.limit(), step)
        .await
        .map_err(|silence| RequestFailure::Final(silence.into()))?
        .map_err(failure)
}

impl HdfsUpload {
    pub async fn create(hdfs: Arc<Hdfs>, key: &str, permissions: Option<Permissions>) -> io::Result<Self> {
        let file = Some(create(&hdfs, key, permissions.is_some()).await?);
        Ok(Self { hdfs, key: key.to_owned(), file, len: 0, block_size: u64::MAX, permissions })
    }

    async fn start_block(&mut self, first: u8) -> io::Result<()> {
        for attempt in 1_u32.. {
            let file = open(&mut self.file)?;
            let confirmed = async {
                once(&self.hdfs, file.write_bytes(Bytes::from(vec![first]))).await?;
                // The client waits forever if a node after the first in the pipeline is down. The limit starts
                // short, since giving up too soon only costs another attempt.
                let limit = self.hdfs.link.patience * attempt.min(15) / 15;
                within(limit, sync(file)).await?.map_err(failure)
            };
            match confirmed.await {
                Ok(()) => break,
                Err(RequestFailure::Away(error) | RequestFailure::Busy(error))
                    if attempt < BLOCK_ATTEMPTS =>
                {
                    match self.reopen().await?.checked_sub(self.len) {
                        Some(0) => {}
                        Some(1) => break,
                        _ => return Err(error),
                    }
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        if self.len == 0 {
            let status = self.hdfs.status(&self.key).await?;
            self.block_size = status.and_then(|status| status.blocksize).ok_or(io::ErrorKind::NotFound)?;
        }
        Ok(())
    }

    /// Opens the file again for appending, and returns the length that the DataNodes have stored.
    async fn reopen(&mut self) -> io::Result<u64> {
        let (hdfs, path) = (&*self.hdfs, path(&self.key));
        if self.len == 0 {
            self.file = Some(create(hdfs, &self.key, self.permissions.is_some()).await?);
            return Ok(0);
        }
        let closed = async {
            while !hdfs.ask(|| hdfs.client.recover_lease(&path)).await? {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            io::Result::Ok(())
        };
        within(2 * hdfs.limit(), closed).await??;
        let len = hdfs.status(&self.key).await?.ok_or(io::ErrorKind::NotFound)?.length;
        // Dropping a writer stops the renewal of the file's lease, so the old writer must be dropped before the new
        // one is made.
        self.file = None;
        self.file = Some(once(hdfs, hdfs.client.append(&path)).await?);
        Ok(len as u64)
    }
}

#[async_trait]
impl Upload for HdfsUpload {
    async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let [first, ..] = bytes {
            let len = match self.len % self.block_size {
                0 => self.start_block(*first).await.map(|()| 1)?,
                used => {
                    let len = bytes.len().min((self.block_size - used).min(LARGEST_WRITE) as usize);
                    once(&self.hdfs, open(&mut self.file)?.write_bytes(Bytes::copy_from_slice(&bytes[..len])))
                        .await?
                }
            };
            self.len += len as u64;
            bytes = &bytes[len..];
        }
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> io::Result<Vec<String>> {
        if self.permissions.is_some() {
            once(&self.hdfs, sync(open(&mut self.file)?)).await?;
        }
        once(&self.hdfs, open(&mut self.file)?.close()).await?;
        if let Some(permissions) = &self.permissions {
            self.hdfs.set_permissions(&path(&self.key), permissions).await?;
        }
        Ok(Vec::new())
    }
}
