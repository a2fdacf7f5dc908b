//! A file that is written out of sight and then takes its name in one step.

use std::fs::{self, File};
use std::io::{self, IoSlice, Write};
use std::path::{Path, PathBuf};

use super::cleanup::Cleanup;
use crate::layout::STAGING_PREFIX;
use crate::os;

/// Makes something under a fresh name in `directory` that readers of directories pass over.
pub(super) fn hidden<T>(
    directory: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, PathBuf)> {
    let made =
        tempfile::Builder::new().prefix(STAGING_PREFIX).disable_cleanup(true).make_in(directory, make)?;
    let (made, path) = made.into_parts();
    Ok((made, path.to_path_buf()))
}

/// The name of a staged file, which is removed with it.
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
    /// The last of those bytes, which are not yet written.
    tail: Vec<u8>,
    /// How far space has been allocated; `u64::MAX` where that is of no use.
    allocated: u64,
    synced: bool,
}

impl StagedFile {
    /// A file that will take the name `path`.
    pub fn beside(path: &Path) -> io::Result<Self> {
        let staged = Self::within(path.parent().unwrap_or(path))?;
        // At once, since a staged file that has a name must not be more readable than the one it replaces.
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

    /// Takes the owner and the permissions of the file at `path`, if there is one.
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
        // The page cache takes writes that end on a round offset in fewer, larger pieces.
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

    /// Ends writing. The data goes to disk first if it is to replace something at `path`.
    pub fn seal(&mut self, path: &Path) -> io::Result<()> {
        self.flush()?;
        if std::mem::take(&mut self.allocated) > 0 {
            // This gives back what was allocated and not written.
            self.file.set_len(self.len)?;
        }
        if !self.synced && path.exists() {
            self.file.sync_all()?;
            self.synced = true;
        }
        Ok(())
    }

    pub fn publish(mut self, path: &Path) -> io::Result<()> {
        // Another run may have put a file there since.
        self.seal(path)?;
        self.rename(path)
    }

    /// Takes the name `path`, in place of any file that has it.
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
        // Only root may give a file away.
        if fchown(new, Some(old.uid()), Some(old.gid())).is_err()
            && fchown(new, None, Some(old.gid())).is_err()
        {
            permissions.set_mode(os::without_group_rights(permissions.mode()));
        }
    }
    new.set_permissions(permissions)
}
