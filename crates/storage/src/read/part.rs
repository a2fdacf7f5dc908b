//! One file or pipe of an input.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use super::{Partition, Ranged, Spool};
use crate::error::{Context, shown};
use crate::spill::TempSpace;
use crate::{Error, Result, os};

/// One file or pipe.
#[derive(Clone)]
pub struct Part {
    path: PathBuf,
    partitions: Vec<Partition>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    /// Opened anew for each reading, so that any number of parts take few descriptors.
    File(Version),
    /// Standard input that is a file.
    Open(Arc<File>, Version),
    Pipe(Arc<Mutex<Pipe>>),
    /// A copy of what a pipe held, or something made from the file.
    Spooled(Ranged),
}

/// Tells whether a file is still the one that was listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Version {
    len: u64,
    modified: Option<SystemTime>,
    identity: (u64, u64),
}

impl From<&Metadata> for Version {
    fn from(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (metadata.dev(), metadata.ino())
        };
        #[cfg(not(unix))]
        let identity = (0, 0);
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

struct Pipe {
    /// What has been looked at, and is still to be read.
    head: Vec<u8>,
    rest: Box<dyn Read + Send>,
    ended: bool,
}

struct PipeReader {
    pipe: Arc<Mutex<Pipe>>,
    position: usize,
    peeking: bool,
    counter: Arc<AtomicU64>,
}

fn locked(pipe: &Mutex<Pipe>) -> MutexGuard<'_, Pipe> {
    pipe.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Read for PipeReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut pipe = locked(&self.pipe);
        let len = match pipe.head.get(self.position..) {
            Some(mut seen) if !seen.is_empty() => seen.read(into)?,
            _ if pipe.ended || into.is_empty() => 0,
            _ => {
                let len = loop {
                    match pipe.rest.read(into) {
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        read => break read?,
                    }
                };
                pipe.ended = len == 0;
                if self.peeking {
                    pipe.head.extend_from_slice(&into[..len]);
                } else {
                    pipe.head = Vec::new();
                }
                len
            }
        };
        self.position += len;
        self.counter.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

impl Body {
    fn pipe(file: File) -> Self {
        os::widen_pipe(&file);
        Self::stream(Box::new(file))
    }

    fn stream(rest: Box<dyn Read + Send>) -> Self {
        Self::Pipe(Arc::new(Mutex::new(Pipe { head: Vec::new(), rest, ended: false })))
    }
}

impl Part {
    pub(super) fn new(path: &Path, metadata: &Metadata, partitions: Vec<Partition>) -> Result<Self> {
        let body = match metadata.is_file() {
            true => Body::File(metadata.into()),
            false => Body::pipe(File::open(path).context("read", path)?),
        };
        Ok(Self { path: path.to_owned(), partitions, body })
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

    /// Its size as stored; none for a pipe, which can be read only once.
    pub fn size(&self) -> Option<u64> {
        match &self.body {
            Body::File(version) | Body::Open(_, version) => Some(version.len),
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
            Body::File(version) => {
                let file = File::open(&self.path).context("read", &self.path)?;
                self.compare(version, file.metadata())?;
                Ranged::new(Arc::new(file), version.len)
            }
            Body::Open(file, version) => Ranged::new(file.clone(), version.len),
            Body::Spooled(ranged) => ranged.clone(),
            Body::Pipe(pipe) => {
                return Ok(Bytes::Stream(Box::new(PipeReader {
                    pipe: pipe.clone(),
                    position: 0,
                    peeking,
                    counter,
                })));
            }
        };
        Ok(Bytes::Ranged(ranged.counted_in(counter)))
    }

    /// Copies a pipe aside, so that it can be read again and at any offset.
    pub fn spool(&mut self, space: &Arc<TempSpace>, counter: &Arc<AtomicU64>) -> Result<()> {
        if self.size().is_none() {
            let mut stream = io::BufReader::with_capacity(256 << 10, self.open(counter)?.into_stream());
            let mut spool = Spool::new(space);
            while let bytes @ [_, ..] = stream.fill_buf().context("read", &self.path)? {
                let len = bytes.len();
                spool.write(bytes)?;
                stream.consume(len);
            }
            self.replace_bytes(spool.finish()?);
        }
        Ok(())
    }

    /// Has the part give other bytes under its name.
    pub fn replace_bytes(&mut self, bytes: Ranged) {
        self.body = Body::Spooled(bytes);
    }

    /// Fails if the file is not as it was when it was listed.
    pub fn check_unchanged(&self) -> Result<()> {
        match &self.body {
            Body::File(version) => self.compare(version, self.path.metadata()),
            Body::Open(file, version) => self.compare(version, file.metadata()),
            Body::Pipe(_) | Body::Spooled(_) => Ok(()),
        }
    }

    fn compare(&self, listed: &Version, now: io::Result<Metadata>) -> Result<()> {
        if Version::from(&now.context("read", &self.path)?) == *listed {
            return Ok(());
        }
        Err(Error::Input(format!(
            "{}: the file changed during the run; join it when it is complete",
            self.name()
        )))
    }

    /// The error for a failed read of this part.
    pub fn read_error(&self, source: io::Error) -> Error {
        self.check_unchanged().err().unwrap_or(Error::Io { name: self.name(), action: "read", source })
    }

    /// Whether it is the file that `other` has open, by whatever name.
    pub(crate) fn is_same_file(&self, other: &same_file::Handle) -> bool {
        let handle = match &self.body {
            Body::File(_) => same_file::Handle::from_path(&self.path),
            Body::Open(file, _) => file.try_clone().and_then(same_file::Handle::from_file),
            Body::Pipe(_) | Body::Spooled(_) => return false,
        };
        handle.is_ok_and(|handle| handle == *other)
    }
}
