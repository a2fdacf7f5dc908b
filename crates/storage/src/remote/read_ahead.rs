//! Prefetches remote files in blocks, and keeps the blocks in a cache of fixed size.
//!
//! Each block records its *run*: the number of bytes that were read sequentially just before it. A longer run makes
//! the next block larger and the prefetching deeper. So reading a file's header costs one small request, while a
//! scan soon has many large requests under way. Each column of a Parquet file builds up its own run.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{RemoteHandle, Shared};

use super::{RemoteEntry, RemoteStore, SpareBuffer};
use crate::locked;

const SMALLEST_BLOCK: u64 = 128 << 10;
const LARGEST_BLOCK: u64 = 4 << 20;

/// How many of the files that follow are fetched ahead.
const MOST_FILES: usize = 32;

/// The memory for one listed file, apart from its name. The name is stored three times: as a key, as a path and as
/// partitions.
const BYTES_PER_FILE: u64 = 750;

/// One version of a remote input file.
pub(crate) struct RemoteFile {
    pub store: Arc<dyn RemoteStore>,
    pub entry: RemoteEntry,
    /// Identifies the file in the cache.
    id: u64,
    /// The first failed read. It is kept because a decoder would report it as corrupt data.
    failure: OnceLock<Arc<io::Error>>,
}

impl RemoteFile {
    /// The error of the first read that failed, if any did.
    pub fn failure(&self) -> Option<io::Error> {
        self.failure.get().map(|failure| io::Error::new(failure.kind(), failure.clone()))
    }
}

/// The size of the cache under the process's memory limit.
fn cache_size(memory_limit: u64) -> u64 {
    (memory_limit / 16).clamp(4 << 20, 128 << 20)
}

pub(crate) struct ReadAhead {
    limit: u64,
    largest_block: u64,
    blocks: Mutex<BlockCache>,
}

#[derive(Default)]
struct BlockCache {
    /// The cached blocks, by file id and offset. They do not overlap.
    held: BTreeMap<(u64, u64), CachedBlock>,
    /// The memory that the cached blocks take.
    cost: u64,
    /// A logical clock for eviction, which counts the bytes read.
    clock: u64,
    /// The memory that the registered files take.
    listed: u64,
}

/// A request for a block. Dropping its last clone cancels the request.
type Fetch = Shared<RemoteHandle<Result<Bytes, Arc<io::Error>>>>;

struct CachedBlock {
    range: Range<u64>,
    run: u64,
    bytes: Fetch,
    /// How many of the block's bytes have been read.
    taken: u64,
    last_used: u64,
    /// The bytes after this block have been read and dropped. That happens when a later column of a Parquet file is
    /// ahead of an earlier one, and prefetching them for the earlier column would fetch them twice.
    ends_prefetch: bool,
}

/// The memory charged for a block. A small one costs more than its bytes, because each is a request.
fn cost(len: u64) -> u64 {
    len.max(SMALLEST_BLOCK / 2)
}

impl CachedBlock {
    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl ReadAhead {
    pub fn new(memory_limit: u64) -> Arc<Self> {
        let limit = cache_size(memory_limit);
        let largest_block = (limit / 16).clamp(4 * SMALLEST_BLOCK, LARGEST_BLOCK);
        Arc::new(Self { limit, largest_block, blocks: Mutex::default() })
    }

    /// Registers a file that may be read later.
    pub fn register(&self, store: Arc<dyn RemoteStore>, entry: RemoteEntry) -> RemoteFile {
        static FILES: AtomicU64 = AtomicU64::new(0);
        locked(&self.blocks).listed += BYTES_PER_FILE + 3 * entry.key.len() as u64;
        RemoteFile { store, entry, id: FILES.fetch_add(1, Relaxed), failure: OnceLock::new() }
    }

    /// The memory for the registered files, the cache and the connections' buffers, under a `memory_limit`.
    pub fn memory(&self, memory_limit: u64) -> u64 {
        let listed = locked(&self.blocks).listed;
        if listed > 0 { listed + cache_size(memory_limit) * 3 / 2 } else { 0 }
    }

    /// Fills `into` from `offset`. Prefetching stops at `end`. If that is the end of the file, it goes on with the
    /// `following` files.
    pub fn read(
        &self,
        file: &RemoteFile,
        following: &[Arc<RemoteFile>],
        mut offset: u64,
        mut into: &mut [u8],
        end: u64,
    ) -> Result<(), Arc<io::Error>> {
        while !into.is_empty() {
            let (start, fetch) = self.plan(file, following, offset..offset + into.len() as u64, end);
            let bytes = fetch.peek().cloned().unwrap_or_else(|| file.store.link().wait(fetch));
            let bytes = bytes.inspect_err(|failure| _ = file.failure.set(failure.clone()))?;
            let bytes = &bytes[(offset - start) as usize..];
            let (now, later) = into.split_at_mut(bytes.len().min(into.len()));
            now.copy_from_slice(&bytes[..now.len()]);
            (offset, into) = (offset + now.len() as u64, later);
        }
        Ok(())
    }

    /// Requests the blocks for a read, and those that are likely to be read next. Returns the offset and the
    /// request of the first block.
    fn plan(
        &self,
        file: &RemoteFile,
        following: &[Arc<RemoteFile>],
        read: Range<u64>,
        end: u64,
    ) -> (u64, Fetch) {
        let blocks = &mut *locked(&self.blocks);
        let wanted = read.end - read.start;
        if blocks.holding(file, read.start).is_none() {
            let (mut range, run) = self.next_block(blocks, file, read.start, wanted, end);
            if !self.make_room(blocks, range.end - range.start, false) {
                // The readers need more than the cache holds, so a large block could be evicted before it is used.
                // Fetch only what this read needs.
                range.end = range.end.min(read.end.max(range.start + SMALLEST_BLOCK));
                self.make_room(blocks, range.end - range.start, true);
            }
            blocks.clock += cost(0);
            blocks.fetch(file, range, run);
        }
        let clock = blocks.clock;
        let block = blocks.holding(file, read.start).expect("it has just been fetched");
        let taken = read.end.min(block.range.end) - read.start;
        (block.taken, block.last_used) = (block.taken + taken, clock);
        let (first, mut covered) = ((block.range.start, block.bytes.clone()), block.range.end);
        let mut is_at_end = block.ends_prefetch;
        let run = block.run + (read.start - block.range.start);
        blocks.clock += taken;

        let horizon = read.start + (wanted + 2 * run).min(self.limit / 2);
        while covered < horizon.min(end) && !is_at_end {
            if blocks.holding(file, covered).is_none() {
                let (range, run) = self.next_block(blocks, file, covered, wanted, end);
                if !self.make_room(blocks, range.end - range.start, false) {
                    return first;
                }
                blocks.fetch(file, range, run);
            }
            let next = blocks.holding(file, covered).expect("it is held");
            (covered, is_at_end) = (next.range.end, next.ends_prefetch);
        }
        if covered == file.entry.len && end == covered {
            self.start_following(blocks, following, (self.limit / 2).saturating_sub(covered - read.start));
        }
        first
    }

    /// Prefetches the first block of each following file, up to `allowance` bytes in all. It stops after the first
    /// file that is longer than one block.
    fn start_following(&self, blocks: &mut BlockCache, following: &[Arc<RemoteFile>], mut allowance: u64) {
        for file in following.iter().take(MOST_FILES).filter(|file| file.entry.len > 0) {
            let len = file.entry.len.min(self.largest_block);
            let Some(left) = allowance.checked_sub(cost(len)) else { return };
            if blocks.held.range((file.id, 0)..(file.id, len)).next().is_none() {
                if !self.make_room(blocks, len, false) {
                    return;
                }
                blocks.fetch(file, 0..len, self.largest_block);
            }
            allowance = if len < file.entry.len { 0 } else { left };
        }
    }

    /// The range and the run of a new block that holds `offset`.
    fn next_block(
        &self,
        blocks: &BlockCache,
        file: &RemoteFile,
        offset: u64,
        wanted: u64,
        end: u64,
    ) -> (Range<u64>, u64) {
        let before = blocks.held.range((file.id, 0)..(file.id, offset)).next_back().map(|(_, block)| block);
        let after = blocks.held.range((file.id, offset)..(file.id, end)).next().map(|(_, block)| block);
        // A Parquet footer is read in several small steps backwards. Rounding down serves them with one request.
        let start = (offset - offset % (SMALLEST_BLOCK / 2)).max(before.map_or(0, |block| block.range.end));
        let run = before.filter(|block| block.range.end == start).map_or(0, |block| block.run + block.len());
        let len =
            run.max(offset - start + wanted).next_power_of_two().clamp(SMALLEST_BLOCK, self.largest_block);
        (start..(start + len).min(after.map_or(end, |block| block.range.start)), run)
    }

    /// Evicts blocks until `len` more bytes fit, and returns whether they do. Blocks that are still waiting to be
    /// read are evicted only if it is `urgent`.
    fn make_room(&self, blocks: &mut BlockCache, len: u64, urgent: bool) -> bool {
        while blocks.cost + cost(len) > self.limit {
            let is_done = |block: &CachedBlock| {
                block.taken >= block.len() || blocks.clock - block.last_used > self.limit
            };
            let candidates = blocks.held.iter().filter(|(_, block)| urgent || is_done(block));
            let Some((&oldest, _)) = candidates.min_by_key(|(_, block)| block.last_used) else {
                return false;
            };
            blocks.cost -= blocks.held.remove(&oldest).map_or(0, |block| cost(block.len()));
        }
        true
    }
}

impl BlockCache {
    fn holding(&mut self, file: &RemoteFile, offset: u64) -> Option<&mut CachedBlock> {
        let (_, block) = self.held.range_mut((file.id, 0)..=(file.id, offset)).next_back()?;
        block.range.contains(&offset).then_some(block)
    }

    /// Evicts a large block that was fully read some time ago, and returns its buffer for reuse. The page faults of
    /// a new buffer would cost more than filling it.
    fn recycle(&mut self, len: u64) -> Option<SpareBuffer> {
        let is_left = |block: &CachedBlock| {
            block.len() == len && block.taken >= len && self.clock - block.last_used > len
        };
        let (&key, _) = self.held.iter().find(|(_, block)| len > SMALLEST_BLOCK && is_left(block))?;
        self.cost -= cost(len);
        let before = self.held.range_mut((key.0, 0)..key).next_back().map(|(_, block)| block);
        if let Some(before) = before.filter(|block| block.range.end == key.1) {
            before.ends_prefetch = true;
        }
        let bytes = self.held.remove(&key)?.bytes.now_or_never()?.ok()?;
        Some(SpareBuffer(Mutex::new(bytes.try_into_mut().ok()?.into())))
    }

    fn fetch(&mut self, file: &RemoteFile, range: Range<u64>, run: u64) {
        let spare = self.recycle(range.end - range.start).unwrap_or_default();
        let (store, entry, wanted) = (file.store.clone(), file.entry.clone(), range.clone());
        let request =
            async move { store.fetch(&entry, wanted, spare).await.map(Bytes::from).map_err(Arc::new) };
        let (task, bytes) = request.remote_handle();
        file.store.link().handle().spawn(task);
        let block = CachedBlock {
            range,
            run,
            bytes: bytes.shared(),
            taken: 0,
            last_used: self.clock,
            ends_prefetch: false,
        };
        self.cost += cost(block.len());
        self.held.insert((file.id, block.range.start), block);
    }
}
