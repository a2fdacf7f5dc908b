//! Sends an object in pieces, several at a time, within a fixed amount of memory.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::PutPayload;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use tokio::task::JoinSet;

use super::client::S3Bucket;
use crate::remote::Upload;

const MIB: u64 = 1 << 20;
const MOST_PIECES: usize = 10_000;
const MOST_UNDER_WAY: usize = 8;

/// S3 allows 10,000 pieces, and each but the last must have at least 5 MiB. The size doubles every 500 pieces, so
/// that an object can hold terabytes.
fn piece_size(number: usize, memory: u64) -> usize {
    ((5 * MIB) << (number / 500)).min(memory) as usize
}

pub(super) struct Multipart {
    bucket: Arc<S3Bucket>,
    path: Path,
    id: String,
    filling: Vec<u8>,
    /// The size at which `filling` is sent, or 0 if no buffer has been set aside for it yet.
    size: usize,
    under_way: JoinSet<io::Result<Sent>>,
    bytes_under_way: usize,
    /// The ETag of each piece. It is empty until the piece's upload has finished.
    tags: Vec<String>,
}

struct Sent {
    number: usize,
    tag: String,
    bytes: bytes::Bytes,
}

impl Multipart {
    pub fn new(bucket: Arc<S3Bucket>, path: Path, id: String) -> Self {
        let (filling, under_way) = (Vec::new(), JoinSet::new());
        Self { bucket, path, id, filling, size: 0, under_way, bytes_under_way: 0, tags: Vec::new() }
    }

    /// Waits until one piece has been uploaded, and returns its buffer. None if no upload is under way.
    async fn collect(&mut self) -> io::Result<Option<bytes::Bytes>> {
        let Some(sent) = self.under_way.join_next().await else { return Ok(None) };
        let Sent { number, tag, bytes } = sent??;
        self.tags[number] = tag;
        self.bytes_under_way -= bytes.len();
        Ok(Some(bytes))
    }

    async fn make_room(&mut self) -> io::Result<()> {
        if self.tags.len() == MOST_PIECES {
            return Err(io::Error::other(
                "an object of this size needs a larger --memory, or write to a directory",
            ));
        }
        let memory = self.bucket.upload_memory;
        self.size = piece_size(self.tags.len(), memory);
        while self.bytes_under_way + self.size > memory as usize || self.under_way.len() >= MOST_UNDER_WAY {
            // Reusing a buffer avoids page faults.
            let spare = self.collect().await?.and_then(|bytes| bytes.try_into_mut().ok());
            self.filling = spare.filter(|spare| spare.len() == self.size).map(Vec::from).unwrap_or_default();
        }
        self.filling.clear();
        self.filling.reserve_exact(self.size);
        Ok(())
    }

    fn send(&mut self) {
        let (bucket, path, id) = (self.bucket.clone(), self.path.clone(), self.id.clone());
        let (number, bytes) = (self.tags.len(), bytes::Bytes::from(std::mem::take(&mut self.filling)));
        self.tags.push(String::new());
        self.bytes_under_way += bytes.len();
        self.size = 0;
        self.under_way.spawn(async move {
            // The client does not report a request's progress, so the time limit grows with the piece's size.
            let limit = bucket.link.patience * (1 + (bytes.len() as u64 / (2 * MIB)).min(20) as u32);
            let put = || bucket.client.put_part(&path, &id, number, PutPayload::from(bytes.clone()));
            Ok(Sent { number, tag: bucket.ask_within(limit, put).await?.content_id, bytes })
        });
    }
}

#[async_trait]
impl Upload for Multipart {
    async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            if self.size == 0 {
                self.make_room().await?;
            }
            let (now, later) = bytes.split_at(bytes.len().min(self.size - self.filling.len()));
            self.filling.extend_from_slice(now);
            if self.filling.len() == self.size {
                self.send();
            }
            bytes = later;
        }
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> io::Result<Vec<String>> {
        if !self.filling.is_empty() || self.tags.is_empty() {
            self.send();
        }
        while self.collect().await?.is_some() {}
        Ok(self.tags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_grow_to_hold_large_objects() {
        let largest = |memory| (0..MOST_PIECES).map(|number| piece_size(number, memory) as u64).sum::<u64>();
        assert!(largest(10 * MIB) > 95 << 30);
        assert!(largest(1024 * MIB) > 5 << 40);
    }
}
