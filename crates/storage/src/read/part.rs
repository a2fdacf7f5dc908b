//! One file or pipe of an input.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::pipe::{Pipe, PipeReader};
use super::ranged::{Ranged, Spool};
use super::remote::QueuedFile;
use crate::error::{IoContext, shown};
use crate::layout::PartitionFolder;
use crate::remote::read_ahead::{ReadAhead, RemoteFile};
use crate::remote::{CHANGED, RemoteEntry, RemoteStore};
use crate::spill::TempSpace;
use crate::{Result, StorageError, os};

/// One file or pipe.
#[derive(Clone)]
pub struct Part {
    pub(super) path: PathBuf,
    pub(super) partitions: Vec<PartitionFolder>,
    pub(super) body: PartBody,
}

#[derive(Clone)]
pub(super) enum PartBody {
    /// A local file. It is opened anew for each scan, so that an input of many parts needs few descriptors.
    File(PathBuf, FileVersion),
    Remote(QueuedFile),
    /// Standard input that is a file.
    Open(Arc<File>, FileVersion),
    Pipe(Arc<Mutex<Pipe>>),
    /// A temporary copy of a pipe's contents, or data converted from the file, such as a workbook's sheet as CSV.
    Spooled(Ranged),
}

/// What a file looked like when it was listed. It is compared later to detect a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileVersion {
    pub len: u64,
    pub modified: Option<SystemTime>,
    /// The device and inode numbers. None if the file was listed on another machine.
    pub identity: Option<(u64, u64)>,
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            Some((metadata.dev(), metadata.ino()))
        };
        #[cfg(not(unix))]
        let identity = None;
        Self { len: metadata.len(), modified: metadata.modified().ok(), identity }
    }
}

/// A part's bytes.
pub enum Bytes {
    /// Any thread may read any range.
    Ranged(Ranged),
    /// The bytes can be read only once, in order.
    Stream(Box<dyn Read + Send>),
}

impl Bytes {
    /// Converts it to a reader that starts at the first byte.
    pub fn into_stream(self) -> Box<dyn Read + Send> {
        match self {
            Self::Ranged(ranged) => Box::new(ranged),
            Self::Stream(stream) => stream,
        }
    }
}

impl PartBody {
    fn pipe(file: File) -> Self {
        os::widen_pipe(&file);
        Self::stream(Box::new(file))
    }

    fn stream(rest: Box<dyn Read + Send>) -> Self {
        Self::Pipe(Arc::new(Mutex::new(Pipe::new(rest))))
    }
}

impl Part {
    pub(super) fn new(path: &Path, metadata: &Metadata, partitions: Vec<PartitionFolder>) -> Result<Self> {
        let body = match metadata.is_file() {
            true => PartBody::File(path.to_owned(), metadata.into()),
            false => PartBody::pipe(File::open(path).context("read", path)?),
        };
        Ok(Self { path: path.to_owned(), partitions, body })
    }

    pub(super) fn remote(
        path: PathBuf,
        partitions: Vec<PartitionFolder>,
        store: Arc<dyn RemoteStore>,
        entry: RemoteEntry,
        ahead: &Arc<ReadAhead>,
    ) -> Self {
        Self { path, partitions, body: PartBody::Remote(QueuedFile::new(store, entry, ahead)) }
    }

    /// Queues the remote parts in this order, so that reading the end of one prefetches the start of the next.
    pub(crate) fn line_up(parts: &mut [Self]) {
        let remote = parts.iter_mut().filter_map(|part| match &mut part.body {
            PartBody::Remote(file) => Some(file),
            _ => None,
        });
        QueuedFile::line_up(remote.collect());
    }

    pub(super) fn standard_input() -> Result<Self> {
        let path = PathBuf::from("standard input");
        let mut file = os::standard_stream(io::stdin()).context("read", &path)?;
        let body = match file.metadata() {
            Ok(metadata) if metadata.is_file() && file.stream_position().is_ok_and(|at| at == 0) => {
                PartBody::Open(Arc::new(file), (&metadata).into())
            }
            _ => PartBody::pipe(file),
        };
        Ok(Self { path, partitions: Vec::new(), body })
    }

    pub(crate) fn from_stream(name: &str, stream: Box<dyn Read + Send>) -> Self {
        Self { path: name.into(), partitions: Vec::new(), body: PartBody::stream(stream) }
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its path, fit to print.
    pub fn name(&self) -> String {
        shown(&self.path)
    }

    /// The `key=value` folders above it.
    pub fn partitions(&self) -> &[PartitionFolder] {
        &self.partitions
    }

    /// Whether it is a regular file on this machine.
    pub fn is_local(&self) -> bool {
        matches!(self.body, PartBody::File(..))
    }

    /// Its size as stored; none for a pipe, which can be read only once.
    pub fn size(&self) -> Option<u64> {
        match &self.body {
            PartBody::File(_, version) | PartBody::Open(_, version) => Some(version.len),
            PartBody::Remote(file) => Some(file.file().entry.len),
            PartBody::Spooled(ranged) => Some(ranged.size()),
            PartBody::Pipe(_) => None,
        }
    }

    /// Opens the part for a scan, and adds the number of bytes read to `counter`. A pipe can be scanned only once.
    pub fn open(&self, counter: &Arc<AtomicU64>) -> Result<Bytes> {
        self.bytes(counter.clone(), false)
    }

    /// Opens the part to read its start. A pipe keeps the bytes that are read, and gives them again to the next
    /// reader.
    pub fn peek(&self) -> Result<Bytes> {
        self.bytes(Arc::default(), true)
    }

    fn bytes(&self, counter: Arc<AtomicU64>, peeking: bool) -> Result<Bytes> {
        let ranged = match &self.body {
            PartBody::Remote(file) => {
                let source = if peeking { file.alone() } else { file.clone() };
                Ranged::new(Arc::new(source), file.file().entry.len)
            }
            PartBody::File(at, version) => {
                let file = File::open(at).context("read", &self.path)?;
                self.compare(version, file.metadata())?;
                Ranged::new(Arc::new(file), version.len)
            }
            PartBody::Open(file, version) => Ranged::new(file.clone(), version.len),
            PartBody::Spooled(ranged) => ranged.clone(),
            PartBody::Pipe(pipe) => {
                return Ok(Bytes::Stream(Box::new(PipeReader::new(pipe.clone(), peeking, counter))));
            }
        };
        Ok(Bytes::Ranged(ranged.counted_in(counter)))
    }

    /// Reads the whole part and passes its bytes to `write`.
    pub(super) fn copy(
        &self,
        counter: &Arc<AtomicU64>,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut stream = io::BufReader::with_capacity(256 << 10, self.open(counter)?.into_stream());
        while let bytes @ [_, ..] = stream.fill_buf().map_err(|error| self.read_error(error))? {
            let len = bytes.len();
            write(bytes)?;
            stream.consume(len);
        }
        Ok(())
    }

    /// Copies a pipe to a temporary file, so that it can be read more than once and at any offset.
    pub fn spool(&mut self, space: &Arc<TempSpace>, counter: &Arc<AtomicU64>) -> Result<()> {
        if self.size().is_none() {
            let mut spool = Spool::new(space);
            self.copy(counter, |bytes| spool.write(bytes))?;
            self.replace_bytes(spool.finish()?);
        }
        Ok(())
    }

    /// Replaces the part's contents. It keeps its name.
    pub fn replace_bytes(&mut self, bytes: Ranged) {
        self.body = PartBody::Spooled(bytes);
    }

    /// Fails if the file has changed since it was listed. Every read of a remote file checks that already, so for
    /// such a file this only repeats the error of a failed read.
    pub fn check_unchanged(&self) -> Result<()> {
        match &self.body {
            PartBody::File(at, version) => self.compare(version, at.metadata()),
            PartBody::Remote(file) => match file.file().failure() {
                Some(failure) if failure.kind() == CHANGED => Err(self.changed()),
                failure => failure.map_or(Ok(()), Err).context("read", &self.path),
            },
            PartBody::Open(file, version) => self.compare(version, file.metadata()),
            PartBody::Pipe(_) | PartBody::Spooled(_) => Ok(()),
        }
    }

    fn compare(&self, listed: &FileVersion, now: io::Result<Metadata>) -> Result<()> {
        let now = FileVersion::from(&now.context("read", &self.path)?);
        let now = FileVersion { identity: listed.identity.and(now.identity), ..now };
        if now == *listed { Ok(()) } else { Err(self.changed()) }
    }

    fn changed(&self) -> StorageError {
        StorageError::Input(format!(
            "{}: the file changed during the run; join it when it is complete",
            self.name()
        ))
    }

    /// The error for a failed read of this part.
    pub fn read_error(&self, source: io::Error) -> StorageError {
        self.check_unchanged().err().unwrap_or(StorageError::Io { name: self.name(), action: "read", source })
    }

    pub(crate) fn remote_file(&self) -> Option<&RemoteFile> {
        if let PartBody::Remote(file) = &self.body { Some(file.file()) } else { None }
    }

    /// Whether `other` is the same file, even under another name.
    pub(crate) fn is_same_file(&self, other: &same_file::Handle) -> bool {
        let handle = match &self.body {
            PartBody::File(at, _) => same_file::Handle::from_path(at),
            PartBody::Open(file, _) => file.try_clone().and_then(same_file::Handle::from_file),
            PartBody::Remote(_) | PartBody::Pipe(_) | PartBody::Spooled(_) => return false,
        };
        handle.is_ok_and(|handle| handle == *other)
    }
}
