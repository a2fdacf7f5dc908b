//! Where an output goes.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use crate::error::{IoContext, shown};
use crate::layout::{STAGING_PREFIX, is_job_file};
use crate::remote::RemoteLocation;
use crate::{Result, StorageError, Stores, os, printable};

type PartNames = Box<dyn Fn(usize) -> String + Send + Sync>;

pub(super) type SharedWriter = Arc<Mutex<Box<dyn io::Write + Send>>>;

/// Where an output goes: a file, a directory or a stream, local or remote.
#[derive(Clone)]
pub struct Target {
    pub(super) typed: PathBuf,
    pub(super) place: TargetKind,
    pub(super) overwrite: bool,
    pub(super) is_main: bool,
    pub(super) part_names: Arc<OnceLock<PartNames>>,
}

/// The kinds of target. Local paths are absolute and have their symbolic links resolved.
#[derive(Clone)]
pub(super) enum TargetKind {
    /// Standard output, a pipe or a device: written to, never replaced.
    Stream(Arc<File>),
    /// A writer of the caller's.
    Writer(SharedWriter),
    File(PathBuf),
    Directory(PathBuf),
    /// The stores are kept so that other URLs can be checked for overlap with this one.
    RemoteFile(RemoteLocation, Stores),
    RemoteDirectory(RemoteLocation, Stores),
    Task(TaskFile),
}

/// A file that a task writes for a shared directory. It gets the permissions of `old_part`.
#[derive(Clone)]
pub(super) enum TaskFile {
    Local { path: PathBuf, name: String, old_part: Option<PathBuf> },
    Remote { location: RemoteLocation, area: String, old_part: Option<String> },
}

impl Target {
    /// How many bytes of a part can be written before the part needs a name. See [`Self::name_parts`].
    pub const UNNAMED_BYTES: usize = 64 << 10;

    pub(super) fn at(typed: PathBuf, place: TargetKind) -> Self {
        Self { typed, place, overwrite: false, is_main: false, part_names: Arc::default() }
    }

    /// Standard output.
    pub fn standard_output() -> Result<Self> {
        let typed = PathBuf::from("standard output");
        let file = os::standard_stream(io::stdout()).context("write", &typed)?;
        os::widen_pipe(&file);
        Ok(Self::at(typed, TargetKind::Stream(Arc::new(file))))
    }

    /// A caller's writer, which is flushed when the output is sealed.
    pub fn of_writer(name: &str, writer: Box<dyn io::Write + Send>) -> Self {
        let place = TargetKind::Writer(Arc::new(Mutex::new(writer)));
        Self::at(name.into(), place)
    }

    /// Standard output for `-`, a directory if the path is one or ends with a separator, and otherwise a file.
    /// `overwrite` allows a directory that holds an earlier job's files.
    pub fn new(typed: &Path, overwrite: bool, stores: &Stores) -> Result<Self> {
        match stores.locate(typed)? {
            Some(location) => Self::remote(stores, typed, location, overwrite),
            None => Self::local(typed, overwrite),
        }
    }

    fn local(typed: &Path, overwrite: bool) -> Result<Self> {
        if typed == Path::new("-") {
            return Self::standard_output();
        }
        let ends_with_separator = typed.to_string_lossy().ends_with(std::path::is_separator);
        let metadata = typed.metadata().ok();
        let place = match resolve(typed).context("write", typed)? {
            Some(path) if ends_with_separator || path.is_dir() => TargetKind::Directory(path),
            Some(path) if metadata.as_ref().is_none_or(|metadata| metadata.is_file()) => {
                if metadata.is_some() {
                    // Check the right to write now, because the rename at the end would replace a read-only file
                    // too.
                    OpenOptions::new().append(true).open(&path).context("write", typed)?;
                }
                TargetKind::File(path)
            }
            _ => TargetKind::Stream(Arc::new(
                OpenOptions::new().append(true).open(typed).context("write", typed)?,
            )),
        };
        Ok(Self { overwrite, ..Self::at(typed.to_owned(), place) })
    }

    fn remote(stores: &Stores, typed: &Path, location: RemoteLocation, overwrite: bool) -> Result<Self> {
        let ends_with_separator = typed.to_string_lossy().ends_with('/');
        let is_directory = match location.store.link().wait(location.store.entry(&location.key)) {
            // S3 can allow writing an object and forbid looking at it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            entry => entry.context("write", typed)?.map(|entry| entry.is_directory),
        };
        let place = match is_directory.unwrap_or(ends_with_separator) {
            true => TargetKind::RemoteDirectory(location, stores.clone()),
            false => TargetKind::RemoteFile(location, stores.clone()),
        };
        let target = Self { overwrite, ..Self::at(typed.to_owned(), place) };
        if ends_with_separator && !target.is_directory() { Err(target.file_in_the_way()) } else { Ok(target) }
    }

    /// Sets the function that names a directory's parts from their numbers. Clones of the target share it, and only
    /// the first call counts. S3 needs a part's name before its upload starts.
    pub fn name_parts(&self, names: impl Fn(usize) -> String + Send + Sync + 'static) {
        let _ = self.part_names.set(Box::new(names));
    }

    pub(super) fn part_name(&self, number: usize) -> io::Result<String> {
        self.part_names
            .get()
            .map(|names| names(number))
            .ok_or_else(|| io::Error::other("its parts have no names"))
    }

    /// Marks the target as the run's main output, whose reader may end the run by closing it.
    pub fn into_main(self) -> Self {
        Self { is_main: true, ..self }
    }

    /// Its name, fit to print.
    pub fn name(&self) -> String {
        shown(&self.typed)
    }

    /// Whether what is written cannot be taken back.
    pub fn is_stream(&self) -> bool {
        matches!(self.place, TargetKind::Stream(_) | TargetKind::Writer(_))
    }

    /// Whether it is a terminal.
    pub fn is_terminal(&self) -> bool {
        matches!(&self.place, TargetKind::Stream(file) if file.is_terminal())
    }

    /// Whether it is a directory of parts.
    pub fn is_directory(&self) -> bool {
        matches!(self.place, TargetKind::Directory(_) | TargetKind::RemoteDirectory(..))
    }

    /// The local path of the file or directory that this output replaces.
    pub(super) fn path(&self) -> &Path {
        match &self.place {
            TargetKind::File(path) | TargetKind::Directory(path) => path,
            TargetKind::Task(TaskFile::Local { path, old_part, .. }) => old_part.as_ref().unwrap_or(path),
            _ => &self.typed,
        }
    }

    pub(super) fn file_in_the_way(&self) -> StorageError {
        StorageError::Refused(format!("{}: a file is in the way of this directory", self.name()))
    }

    /// Returns the directory's `entries`, except staged ones, or an error if they may not all be replaced.
    /// `describe` gives an entry's name and whether it is a directory.
    pub(super) fn replaceable<T>(
        &self,
        mut entries: Vec<T>,
        describe: impl Fn(&T) -> (String, bool),
    ) -> Result<Vec<T>> {
        entries.retain(|entry| !describe(entry).0.starts_with(STAGING_PREFIX));
        let name = self.name();
        match entries.iter().map(describe).find(|(name, is_directory)| *is_directory || !is_job_file(name)) {
            Some((other, _)) => Err(StorageError::Refused(format!(
                "{name}: the directory holds {}, which is not an earlier job's file, so even --overwrite will not \
                 replace it; choose another directory",
                printable(&other)
            ))),
            None if !entries.is_empty() && !self.overwrite => Err(StorageError::Refused(format!(
                "{name}: the directory holds an earlier job's files; --overwrite replaces them"
            ))),
            None => Ok(entries),
        }
    }

    /// The memory that uploading it takes if the process has this memory limit. It is zero for a local target.
    pub fn upload_memory(&self, memory_limit: u64) -> u64 {
        self.location().map_or(0, |location| location.store.memory_per_upload(memory_limit))
    }

    pub(super) fn location(&self) -> Option<&RemoteLocation> {
        match &self.place {
            TargetKind::RemoteFile(location, _)
            | TargetKind::RemoteDirectory(location, _)
            | TargetKind::Task(TaskFile::Remote { location, .. }) => Some(location),
            _ => None,
        }
    }
}

/// Makes a path absolute and resolves its symbolic links, even if the file does not exist yet. None if the path
/// names an open descriptor, as `/dev/stdout` does.
fn resolve(path: &Path) -> io::Result<Option<PathBuf>> {
    const MOST_LINKS: usize = 40;
    let mut path: PathBuf = std::path::absolute(path)?.components().collect();
    for _ in 0..MOST_LINKS {
        let (Some(parent), Some(Component::Normal(name))) = (path.parent(), path.components().next_back())
        else {
            return path.canonicalize().map(Some);
        };
        let parent = match parent.canonicalize() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => resolve(parent)?.ok_or(error)?,
            parent => parent?,
        };
        if parent.ends_with("fd") && (parent.starts_with("/proc") || parent.starts_with("/dev")) {
            return Ok(None);
        }
        match parent.join(name).read_link() {
            Ok(link) => path = parent.join(link).components().collect(),
            Err(_) => return Ok(Some(parent.join(name))),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
