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
use crate::error::{Context, shown};
use crate::layout::Partition;
use crate::remote::read_ahead::{ReadAhead, RemoteFile};
use crate::remote::{CHANGED, Entry, Store};
use crate::spill::TempSpace;
use crate::{Error, Result, os};

/// One file or pipe.
#[derive(Clone)]
pub struct Part {
    pub(super) path: PathBuf,
    pub(super) partitions: Vec<Partition>,
    pub(super) body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    /// Opened anew for each reading, so that any number of parts take few descriptors.
    File(PathBuf, Version),
    Remote(QueuedFile),
    /// Standard input that is a file.
    Open(Arc<File>, Version),
    Pipe(Arc<Mutex<Pipe>>),
    /// A copy of what a pipe held, or something made from the file.
    Spooled(Ranged),
}

/// Tells whether a file is still the one that was listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Version {
    pub len: u64,
    pub modified: Option<SystemTime>,
    /// None if it was listed on another machine.
    pub identity: Option<(u64, u64)>,
}

impl From<&Metadata> for Version {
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
    /// They come in order, once.
    Stream(Box<dyn Read + Send>),
}

impl Bytes {
    /// The bytes in order.
    pub fn into_stream(self) -> Box<dyn Read + Send> {
        match self {
            Self::Ranged(ranged) => Box::new(ranged),
            Self::Stream(stream) => stream,
        }
    }
}

impl Body {
    fn pipe(file: File) -> Self {
        os::widen_pipe(&file);
        Self::stream(Box::new(file))
    }

    fn stream(rest: Box<dyn Read + Send>) -> Self {
        Self::Pipe(Arc::new(Mutex::new(Pipe::new(rest))))
    }
}

impl Part {
    pub(super) fn new(path: &Path, metadata: &Metadata, partitions: Vec<Partition>) -> Result<Self> {
        let body = match metadata.is_file() {
            true => Body::File(path.to_owned(), metadata.into()),
            false => Body::pipe(File::open(path).context("read", path)?),
        };
        Ok(Self { path: path.to_owned(), partitions, body })
    }

    pub(super) fn remote(
        path: PathBuf,
        partitions: Vec<Partition>,
        store: Arc<dyn Store>,
        entry: Entry,
        ahead: &Arc<ReadAhead>,
    ) -> Self {
        Self { path, partitions, body: Body::Remote(QueuedFile::new(store, entry, ahead)) }
    }

    /// Lets the reading of each remote part fetch the start of those after it.
    pub(crate) fn line_up(parts: &mut [Self]) {
        let remote = parts.iter_mut().filter_map(|part| match &mut part.body {
            Body::Remote(file) => Some(file),
            _ => None,
        });
        QueuedFile::line_up(remote.collect());
    }

    pub(super) fn standard_input() -> Result<Self> {
        let path = PathBuf::from("standard input");
        let mut file = os::standard_stream(io::stdin()).context("read", &path)?;
        let body = match file.metadata() {
            Ok(metadata) if metadata.is_file() && file.stream_position().is_ok_and(|at| at == 0) => {
                Body::Open(Arc::new(file), (&metadata).into())
            }
            _ => Body::pipe(file),
        };
        Ok(Self { path, partitions: Vec::new(), body })
    }

    pub(crate) fn from_stream(name: &str, stream: Box<dyn Read + Send>) -> Self {
        Self { path: name.into(), partitions: Vec::new(), body: Body::stream(stream) }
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
    pub fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    /// Whether it is a plain file of this machine's.
    pub fn is_local(&self) -> bool {
        matches!(self.body, Body::File(..))
    }

    /// Its size as stored; none for a pipe, which can be read only once.
    pub fn size(&self) -> Option<u64> {
        match &self.body {
            Body::File(_, version) | Body::Open(_, version) => Some(version.len),
            Body::Remote(file) => Some(file.file().entry.len),
            Body::Spooled(ranged) => Some(ranged.size()),
            Body::Pipe(_) => None,
        }
    }

    /// Opens it, adding the bytes that are read to `counter`. A pipe is used up.
    pub fn open(&self, counter: &Arc<AtomicU64>) -> Result<Bytes> {
        self.bytes(counter.clone(), false)
    }

    /// Opens it for a look at its start. A pipe keeps what is read, and gives it again.
    pub fn peek(&self) -> Result<Bytes> {
        self.bytes(Arc::default(), true)
    }

    fn bytes(&self, counter: Arc<AtomicU64>, peeking: bool) -> Result<Bytes> {
        let ranged = match &self.body {
            Body::Remote(file) => {
                let source = if peeking { file.alone() } else { file.clone() };
                Ranged::new(Arc::new(source), file.file().entry.len)
            }
            Body::File(at, version) => {
                let file = File::open(at).context("read", &self.path)?;
                self.compare(version, file.metadata())?;
                Ranged::new(Arc::new(file), version.len)
            }
            Body::Open(file, version) => Ranged::new(file.clone(), version.len),
            Body::Spooled(ranged) => ranged.clone(),
            Body::Pipe(pipe) => {
                return Ok(Bytes::Stream(Box::new(PipeReader::new(pipe.clone(), peeking, counter))));
            }
        };
        Ok(Bytes::Ranged(ranged.counted_in(counter)))
    }

    /// Gives `write` all its bytes.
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

    /// Copies a pipe aside, so that it can be read again and at any offset.
    pub fn spool(&mut self, space: &Arc<TempSpace>, counter: &Arc<AtomicU64>) -> Result<()> {
        if self.size().is_none() {
            let mut spool = Spool::new(space);
            self.copy(counter, |bytes| spool.write(bytes))?;
            self.replace_bytes(spool.finish()?);
        }
        Ok(())
    }

    /// Has the part give other bytes under its name.
    pub fn replace_bytes(&mut self, bytes: Ranged) {
        self.body = Body::Spooled(bytes);
    }

    /// Fails if the file is not as it was when it was listed. Each read of a remote file makes sure of that, so
    /// this repeats the failure of one.
    pub fn check_unchanged(&self) -> Result<()> {
        match &self.body {
            Body::File(at, version) => self.compare(version, at.metadata()),
            Body::Remote(file) => match file.file().failure() {
                Some(failure) if failure.kind() == CHANGED => Err(self.changed()),
                failure => failure.map_or(Ok(()), Err).context("read", &self.path),
            },
            Body::Open(file, version) => self.compare(version, file.metadata()),
            Body::Pipe(_) | Body::Spooled(_) => Ok(()),
        }
    }

    fn compare(&self, listed: &Version, now: io::Result<Metadata>) -> Result<()> {
        let now = Version::from(&now.context("read", &self.path)?);
        let now = Version { identity: listed.identity.and(now.identity), ..now };
        if now == *listed { Ok(()) } else { Err(self.changed()) }
    }

    fn changed(&self) -> Error {
        Error::Input(format!("{}: the file changed during the run; join it when it is complete", self.name()))
    }

    /// The error for a failed read of this part.
    pub fn read_error(&self, source: io::Error) -> Error {
        self.check_unchanged().err().unwrap_or(Error::Io { name: self.name(), action: "read", source })
    }

    pub(crate) fn remote_file(&self) -> Option<&RemoteFile> {
        if let Body::Remote(file) = &self.body { Some(file.file()) } else { None }
    }

    /// Whether it is the file that `other` has open, by whatever name.
    pub(crate) fn is_same_file(&self, other: &same_file::Handle) -> bool {
        let handle = match &self.body {
            Body::File(at, _) => same_file::Handle::from_path(at),
            Body::Open(file, _) => file.try_clone().and_then(same_file::Handle::from_file),
            Body::Remote(_) | Body::Pipe(_) | Body::Spooled(_) => return false,
        };
        handle.is_ok_and(|handle| handle == *other)
    }
}
