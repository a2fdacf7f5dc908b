//! The system calls that differ between platforms. Each call that only Linux has comes with a simple substitute.

pub(crate) use self::files::*;
pub use self::system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, FallocateFlags, Mode, OFlags, RenameFlags};

    // From statfs(2).
    const EXT4_MAGIC: u32 = 0xef53;
    const TMPFS_MAGIC: u32 = 0x0102_1994;

    /// The system's directory for temporary files. If that is held in memory, spilling there would save no memory,
    /// so this is `/var/tmp` instead, unless the user has set `TMPDIR`.
    pub fn default_temp_dir() -> PathBuf {
        let (usual, large) = (std::env::temp_dir(), Path::new("/var/tmp"));
        let in_memory =
            |path: &Path| rustix::fs::statfs(path).map(|stats| stats.f_type as u32 == TMPFS_MAGIC);
        let swap = std::env::var_os("TMPDIR").is_none()
            && in_memory(&usual) == Ok(true)
            && in_memory(large) == Ok(false);
        if swap { large.to_owned() } else { usual }
    }

    /// Creates a file in `directory` that has no name until [`give_name`]. None if the file system cannot do that.
    pub(crate) fn unnamed_file(directory: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(directory, flags, Mode::from_raw_mode(0o666)).ok()?);
        Path::new(&link_to(&file)).exists().then_some(file)
    }

    fn link_to(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub(crate) fn give_name(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, link_to(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    /// Swaps two directories in one step. False if that cannot be done here.
    pub(crate) fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
        use rustix::io::Errno;
        match rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL | Errno::NOSYS | Errno::XDEV | Errno::BUSY | Errno::ACCESS | Errno::PERM) => {
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Allocates disk space before it is written. This is only done on ext4, where it makes writing faster. Returns
    /// false if the caller should not ask again for this file.
    pub(crate) fn allocate(file: &File, offset: u64, len: u64) -> bool {
        rustix::fs::fstatfs(file).is_ok_and(|stats| stats.f_type as u32 == EXT4_MAGIC)
            && rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, offset, len).is_ok()
    }

    /// Enlarges a pipe's buffer, so that its reader and writer wake each other less often. It does nothing to other
    /// files.
    pub(crate) fn widen_pipe(file: impl AsFd) {
        let _ = rustix::pipe::fcntl_setpipe_size(file, 1 << 20);
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;
    use std::io;
    use std::path::{Path, PathBuf};

    /// The system's directory for temporary files.
    pub fn default_temp_dir() -> PathBuf {
        std::env::temp_dir()
    }

    pub(crate) fn unnamed_file(_directory: &Path) -> Option<File> {
        None
    }

    pub(crate) fn give_name(_file: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn exchange(_a: &Path, _b: &Path) -> io::Result<bool> {
        Ok(false)
    }

    pub(crate) fn allocate(_file: &File, _offset: u64, _len: u64) -> bool {
        false
    }

    pub(crate) fn widen_pipe(_file: &File) {}
}

#[cfg(unix)]
mod files {
    use std::fs::File;
    use std::io;
    use std::os::unix::fs::FileExt;

    /// Duplicates a standard stream's descriptor, so that I/O bypasses the standard library's buffer.
    pub(crate) fn standard_stream(stream: impl std::os::fd::AsFd) -> io::Result<File> {
        Ok(stream.as_fd().try_clone_to_owned()?.into())
    }

    pub(crate) fn is_device(metadata: &std::fs::Metadata) -> bool {
        std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type())
    }

    pub(crate) fn read_at(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
        file.read_exact_at(into, offset)
    }

    pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }
}

#[cfg(windows)]
mod files {
    use std::fs::File;
    use std::io;
    use std::os::windows::fs::FileExt;

    pub(crate) fn standard_stream(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
        Ok(stream.as_handle().try_clone_to_owned()?.into())
    }

    pub(crate) fn is_device(metadata: &std::fs::Metadata) -> bool {
        !metadata.is_file()
    }

    pub(crate) fn read_at(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
        until_done(into.len(), |done| file.seek_read(&mut into[done..], offset + done as u64))
    }

    pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        until_done(bytes.len(), |done| file.seek_write(&bytes[done..], offset + done as u64))
    }

    fn until_done(len: usize, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
        let mut done = 0;
        while done < len {
            match step(done)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                more => done += more,
            }
        }
        Ok(())
    }
}

/// The mode for a new file that cannot get the group of the file it replaces. The new group keeps only the rights
/// that everyone has.
pub(crate) fn without_group_rights(mode: u32) -> u32 {
    mode & (0o7707 | mode << 3)
}
