//! Describes an input's parts to tasks on other machines.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::part::{FileVersion, Part, PartBody};
use super::ranged::Ranged;
use crate::error::{IoContext, shown};
use crate::layout::PartitionFolder;
use crate::remote::{RemoteEntry, RemoteLocation};
use crate::{Result, StorageError, Stores};

/// A file's address and version, with which any machine can read the same bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinnedPart {
    /// The path as the user typed it, for messages.
    path: PathBuf,
    partitions: Vec<PartitionFolder>,
    len: u64,
    stored: PinnedLocation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum PinnedLocation {
    Local { absolute: PathBuf, modified: Option<SystemTime> },
    Remote { url: PathBuf, version: String },
}

impl Part {
    /// Describes the part for other processes. None for a pipe, a spool or standard input, which only this process
    /// can read.
    pub fn pin(&self) -> Option<PinnedPart> {
        let stored = match &self.body {
            PartBody::File(at, version) => {
                let absolute = std::path::absolute(at).ok()?;
                let is_descriptor =
                    ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|own| absolute.starts_with(own));
                (!is_descriptor).then_some(PinnedLocation::Local { absolute, modified: version.modified })?
            }
            PartBody::Remote(file) => {
                let file = file.file();
                let url =
                    RemoteLocation { store: file.store.clone(), key: file.entry.key.clone() }.url().into();
                PinnedLocation::Remote { url, version: file.entry.version.clone() }
            }
            PartBody::Open(..) | PartBody::Pipe(_) | PartBody::Spooled(_) => return None,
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
            PinnedLocation::Local { absolute, modified } => Ok(Part {
                path,
                partitions,
                body: PartBody::File(absolute, FileVersion { len, modified, identity: None }),
            }),
            PinnedLocation::Remote { url, version } => {
                let RemoteLocation { store, key } = stores.locate_url(&url)?;
                let entry = RemoteEntry { key, is_directory: false, len, version };
                Ok(Part::remote(path, partitions, store, entry, &stores.read_ahead()))
            }
        }
    }

    /// Pins a local file that this process has just written.
    pub(crate) fn of_local(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        let stored = PinnedLocation::Local { absolute: path.to_owned(), modified: metadata.modified().ok() };
        Ok(Self { path: path.to_owned(), partitions: Vec::new(), len: metadata.len(), stored })
    }

    /// Pins a remote file that this process has just written.
    pub(crate) fn of_remote(location: &RemoteLocation) -> io::Result<Self> {
        let store = &location.store;
        let RemoteEntry { len, version, .. } =
            store.link().wait(store.entry(&location.key))?.ok_or(io::ErrorKind::NotFound)?;
        let url = PathBuf::from(location.url());
        Ok(Self {
            path: url.clone(),
            partitions: Vec::new(),
            len,
            stored: PinnedLocation::Remote { url, version },
        })
    }
}

/// The index of a local file that holds copies of several parts. The file can be shipped to other machines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    parts: Vec<(PathBuf, Vec<PartitionFolder>, Range<u64>)>,
}

impl Bundle {
    /// Copies the parts, without decompressing them, into a file that only the user can read. This consumes a pipe.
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
            return Err(StorageError::Input(format!(
                "{}: this copy of the inputs is incomplete",
                shown(file)
            )));
        }
        let bytes = Ranged::new(Arc::new(bundle), len);
        let part = |(path, partitions, range)| Part {
            path,
            partitions,
            body: PartBody::Spooled(bytes.slice(range)),
        };
        Ok(self.parts.iter().cloned().map(part).collect())
    }
}
