//! A file that is written out of sight and then takes its name in one step.

use std::fs::{self, File};
use std::io::{self, IoSlice, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::os;

/// Staged files that have a name, because their file system has no unnamed ones. It is locked during every
/// commit, so that a signal cannot end the process halfway through one.
static NAMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub(super) fn hold_off_signals() -> MutexGuard<'static, Vec<PathBuf>> {
    NAMED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a process that is about to end: waits out a commit under way, removes every uncommitted output, and
/// lets no other commit start.
pub fn abandon_outputs() {
    let named = hold_off_signals();
    for path in named.iter() {
        let _ = fs::remove_file(path);
    }
    std::mem::forget(named);
}

/// Makes something under a fresh name in `directory` that readers of directories pass over.
pub(super) fn hidden<T>(
    directory: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, PathBuf)> {
    let made =
        tempfile::Builder::new().prefix(HIDDEN_PREFIX).disable_cleanup(true).make_in(directory, make)?;
    let (made, path) = made.into_parts();
    Ok((made, path.to_path_buf()))
}

pub(super) const HIDDEN_PREFIX: &str = ".keyjoin-";

/// The name of a staged file, which is removed with it.
struct TemporaryName(PathBuf);

impl Drop for TemporaryName {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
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
                let mut named = hold_off_signals();
                let (file, path) = hidden(directory, |path| File::create_new(path))?;
                named.retain(|path| path.exists());
                named.push(path.clone());
                (file, Some(TemporaryName(path)))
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

    pub fn commit(mut self, path: &Path) -> io::Result<()> {
        // Another run may have put a file there since.
        self.seal(path)?;
        let _guard = hold_off_signals();
        self.rename(path)
    }

    /// Takes the name `path`, in place of any file that has it.
    pub fn rename(mut self, path: &Path) -> io::Result<()> {
        let name = match self.name.take() {
            Some(name) => name,
            None => match os::give_name(&self.file, path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => TemporaryName(
                    hidden(path.parent().unwrap_or(path), |name| os::give_name(&self.file, name))?.1,
                ),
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
        // Only root may give a file away. If even the group cannot be kept, its rights must not pass to ours.
        if fchown(new, Some(old.uid()), Some(old.gid())).is_err()
            && fchown(new, None, Some(old.gid())).is_err()
        {
            permissions.set_mode(permissions.mode() & (0o7707 | permissions.mode() << 3));
        }
    }
    new.set_permissions(permissions)
}
