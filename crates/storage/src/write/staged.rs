//! A local file that is written where readers cannot see it, and then gets its name in one step.

use std::fs::{self, File};
use std::io::{self, IoSlice, Write};
use std::path::{Path, PathBuf};

use super::cleanup::Cleanup;
use crate::layout::STAGING_PREFIX;
use crate::os;

/// Calls `make` with a new hidden path in `directory`, and returns its result and that path.
pub(super) fn hidden<T>(
    directory: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, PathBuf)> {
    let made =
        tempfile::Builder::new().prefix(STAGING_PREFIX).disable_cleanup(true).make_in(directory, make)?;
    let (made, path) = made.into_parts();
    Ok((made, path.to_path_buf()))
}

/// The hidden name of a staged file, and the guard that removes it.
type TemporaryName = (PathBuf, Cleanup);

fn named<T>(directory: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TemporaryName)> {
    let ((made, path), cleanup) = Cleanup::make(|| {
        let (made, path) = hidden(directory, make)?;
        Ok(((made, path.clone()), move || _ = fs::remove_file(path)))
    })?;
    Ok((made, (path, cleanup)))
}

pub(super) struct StagedFile {
    file: File,
    name: Option<TemporaryName>,
    len: u64,
    /// The last bytes counted in `len`, which are buffered and not yet written.
    tail: Vec<u8>,
    /// The offset up to which disk space is allocated, or `u64::MAX` if allocating ahead does not help on this file
    /// system.
    allocated: u64,
    synced: bool,
}

impl StagedFile {
    /// A file that will take the name `path`.
    pub fn beside(path: &Path) -> io::Result<Self> {
        let staged = Self::within(path.parent().unwrap_or(path))?;
        // The permissions are set before any data is written. A staged file that has a hidden name must not be
        // readable by more users than the file it replaces.
        staged.inherit(path)?;
        Ok(staged)
    }

    pub fn within(directory: &Path) -> io::Result<Self> {
        let (file, name) = match os::unnamed_file(directory) {
            Some(file) => (file, None),
            None => {
                let (file, name) = named(directory, |path| File::create_new(path))?;
                (file, Some(name))
            }
        };
        Ok(Self { file, name, len: 0, tail: Vec::new(), allocated: 0, synced: false })
    }

    /// Copies the owner and the permissions of the file at `path`, if there is one.
    pub fn inherit(&self, path: &Path) -> io::Result<()> {
        path.metadata().map_or(Ok(()), |old| inherit(&self.file, &old))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        const SMALL: u64 = 1 << 20;
        const ROUND: u64 = 64 << 10;
        let end = self.len + bytes.len() as u64;
        if end > self.allocated.max(SMALL) {
            let ahead = bytes.len() as u64 + end.min(64 << 20);
            self.allocated =
                if os::allocate(&self.file, self.len, ahead) { self.len + ahead } else { u64::MAX };
        }
        self.len = end;
        // Each write ends at a multiple of 64 KiB, which lets the page cache use fewer and larger allocations.
        let (round, rest) = bytes.split_at(bytes.len().saturating_sub((end % ROUND) as usize));
        if !round.is_empty() {
            let mut slices = &mut [IoSlice::new(&self.tail), IoSlice::new(round)][..];
            while !slices.is_empty() {
                match self.file.write_vectored(slices) {
                    Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                    Ok(written) => IoSlice::advance_slices(&mut slices, written),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            self.tail.clear();
        }
        self.tail.extend_from_slice(rest);
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&std::mem::take(&mut self.tail))
    }

    /// Ends writing. If the file will replace something at `path`, its data is synced to disk first, so that a
    /// crash cannot lose both.
    pub fn seal(&mut self, path: &Path) -> io::Result<()> {
        self.flush()?;
        if std::mem::take(&mut self.allocated) > 0 {
            // Truncating frees the space that was allocated ahead and not used.
            self.file.set_len(self.len)?;
        }
        if !self.synced && path.exists() {
            self.file.sync_all()?;
            self.synced = true;
        }
        Ok(())
    }

    pub fn publish(mut self, path: &Path) -> io::Result<()> {
        // Seal again, because another run may have created the file in the meantime.
        self.seal(path)?;
        self.rename(path)
    }

    /// Gives the file the name `path`, replacing any file that has it.
    pub fn rename(mut self, path: &Path) -> io::Result<()> {
        let name = match self.name.take() {
            Some(name) => name,
            None => match os::give_name(&self.file, path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    named(path.parent().unwrap_or(path), |name| os::give_name(&self.file, name))?.1
                }
                named => return named,
            },
        };
        drop(self.file);
        fs::rename(&name.0, path)
    }
}

/// Gives an open file or directory the owner and the permissions of the one that it replaces.
pub(super) fn inherit(new: &File, old: &fs::Metadata) -> io::Result<()> {
    let mut permissions = old.permissions();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        // Only root may change the owner. Others can still set the group.
        if fchown(new, Some(old.uid()), Some(old.gid())).is_err()
            && fchown(new, None, Some(old.gid())).is_err()
        {
            permissions.set_mode(os::without_group_rights(permissions.mode()));
        }
    }
    new.set_permissions(permissions)
}
