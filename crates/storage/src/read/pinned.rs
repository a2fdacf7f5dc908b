//! Describes parts to processes on other machines.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::part::{Body, Part, Version};
use super::ranged::Ranged;
use crate::error::{Context, shown};
use crate::layout::Partition;
use crate::remote::{Entry, Location};
use crate::{Error, Result, Stores};

/// One version of a file that any machine can read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinnedPart {
    /// As the user knows it.
    path: PathBuf,
    partitions: Vec<Partition>,
    len: u64,
    stored: Stored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stored {
    Local { absolute: PathBuf, modified: Option<SystemTime> },
    Remote { url: PathBuf, version: String },
}

impl Part {
    /// None for what only this process can read: a pipe, a spool or standard input.
    pub fn pin(&self) -> Option<PinnedPart> {
        let stored = match &self.body {
            Body::File(at, version) => {
                let absolute = std::path::absolute(at).ok()?;
                let is_descriptor =
                    ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|own| absolute.starts_with(own));
                (!is_descriptor).then_some(Stored::Local { absolute, modified: version.modified })?
            }
            Body::Remote(file) => {
                let file = file.file();
                let url = Location { store: file.store.clone(), key: file.entry.key.clone() }.url().into();
                Stored::Remote { url, version: file.entry.version.clone() }
            }
            Body::Open(..) | Body::Pipe(_) | Body::Spooled(_) => return None,
        };
        Some(PinnedPart {
            path: self.path.clone(),
            partitions: self.partitions.clone(),
            len: self.size()?,
            stored,
        })
    }
}

impl PinnedPart {
    /// The parts, for reading in this order: reading the end of one prefetches the start of the next.
    pub fn parts(pinned: &[Self], stores: &Stores) -> Result<Vec<Part>> {
        let mut parts = pinned.iter().map(|pinned| pinned.part(stores)).collect::<Result<Vec<_>>>()?;
        Part::line_up(&mut parts);
        Ok(parts)
    }

    /// The part that another process has pinned. Reading it fails if the file has changed since.
    pub fn part(&self, stores: &Stores) -> Result<Part> {
        let Self { path, partitions, len, stored } = self.clone();
        match stored {
            Stored::Local { absolute, modified } => Ok(Part {
                path,
                partitions,
                body: Body::File(absolute, Version { len, modified, identity: None }),
            }),
            Stored::Remote { url, version } => {
                let Location { store, key } = stores.locate_url(&url)?;
                let entry = Entry { key, is_directory: false, len, version };
                Ok(Part::remote(path, partitions, store, entry, &stores.read_ahead()))
            }
        }
    }

    /// A file that this process has just written.
    pub(crate) fn of_local(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        let stored = Stored::Local { absolute: path.to_owned(), modified: metadata.modified().ok() };
        Ok(Self { path: path.to_owned(), partitions: Vec::new(), len: metadata.len(), stored })
    }

    /// The same, on HDFS or S3.
    pub(crate) fn of_remote(location: &Location) -> io::Result<Self> {
        let store = &location.store;
        let Entry { len, version, .. } =
            store.link().wait(store.entry(&location.key))?.ok_or(io::ErrorKind::NotFound)?;
        let url = PathBuf::from(location.url());
        Ok(Self { path: url.clone(), partitions: Vec::new(), len, stored: Stored::Remote { url, version } })
    }
}

/// Where some parts are in one local file, which can be shipped to other machines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    parts: Vec<(PathBuf, Vec<Partition>, Range<u64>)>,
}

impl Bundle {
    /// Copies the parts, as they are stored, into a file that only the user can read. A pipe is used up.
    pub fn write(parts: &[Part], file: &Path) -> Result<Self> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut bundle = options.write(true).create(true).truncate(true).open(file).context("write", file)?;
        let (mut placed, mut end) = (Vec::new(), 0);
        for part in parts {
            let start = end;
            part.copy(&Arc::default(), |bytes| {
                end += bytes.len() as u64;
                bundle.write_all(bytes).context("write", file)
            })?;
            part.check_unchanged()?;
            placed.push((part.path.clone(), part.partitions.clone(), start..end));
        }
        Ok(Self { parts: placed })
    }

    /// The parts under their own names, read from a copy of the file.
    pub fn parts(&self, file: &Path) -> Result<Vec<Part>> {
        let bundle = File::open(file).context("read", file)?;
        let len = bundle.metadata().context("read", file)?.len();
        if len != self.parts.last().map_or(0, |(.., range)| range.end) {
            return Err(Error::Input(format!("{}: this copy of the inputs is incomplete", shown(file))));
        }
        let bytes = Ranged::new(Arc::new(bundle), len);
        let part =
            |(path, partitions, range)| Part { path, partitions, body: Body::Spooled(bytes.slice(range)) };
        Ok(self.parts.iter().cloned().map(part).collect())
    }
}
