//! A directory of parts and a `_SUCCESS`, as a Hadoop job leaves it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::staged::{StagedFile, hidden, inherit};
use super::target::Target;
use super::undo::UndoLog;
use crate::error::IoContext;
use crate::layout::{SUCCESS, is_job_file, is_part};
use crate::{Result, os};

pub(super) struct StagedDirectory {
    path: PathBuf,
    home: PathBuf,
    parts: Vec<StagedFile>,
}

impl StagedDirectory {
    pub fn new(path: &Path) -> io::Result<Self> {
        let home = nearest(path).to_owned();
        Ok(Self { path: path.to_owned(), parts: vec![StagedFile::within(&home)?], home })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.parts.last_mut().expect("there is always a part").write(bytes)
    }

    pub fn next_part(&mut self) -> io::Result<()> {
        self.parts.last_mut().map_or(Ok(()), StagedFile::flush)?;
        self.parts.push(StagedFile::within(&self.home)?);
        Ok(())
    }

    pub fn seal(&mut self) -> io::Result<()> {
        self.parts.iter_mut().try_for_each(|part| part.seal(&self.path))
    }

    pub fn publish(self, target: &Target, log: &mut UndoLog) -> Result<()> {
        let old_part = &old_part(&self.path);
        let names: io::Result<Vec<_>> =
            (0..self.parts.len()).map(|number| target.part_name(number)).collect();
        let parts = names.context("write", &target.typed)?.into_iter().zip(self.parts).map(|(name, part)| {
            let put = move |to: &Path| {
                old_part.iter().try_for_each(|old| part.inherit(old)).and_then(|()| part.rename(to))
            };
            (name, put)
        });
        publish(target, parts, || (), log)
    }
}

/// The nearest existing directory at or above `path`. A file that is staged there is on the same file system, so it
/// can be renamed into place.
pub(super) fn nearest(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path)
}

/// One of an earlier job's parts, whose permissions the new ones get.
pub(super) fn old_part(directory: &Path) -> Option<PathBuf> {
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.find(|entry| is_part(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

/// Moves the parts into a hidden directory, calls `gathered`, and then puts that directory in the target's place.
/// Each part is given as its name and a function that moves it to a path.
pub(super) fn publish(
    target: &Target,
    parts: impl Iterator<Item = (String, impl FnOnce(&Path) -> io::Result<()>)>,
    gathered: impl FnOnce(),
    log: &mut UndoLog,
) -> Result<()> {
    let path = target.path();
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).context("write", &target.typed)?;
    let beside = is_swappable(path).then(|| hidden(parent, |path| fs::create_dir(path)));
    let (_, staging) = match beside {
        Some(Ok(made)) => made,
        Some(Err(error)) if !path.exists() => return Err(error).context("write", &target.typed),
        _ => hidden(path, |path| fs::create_dir(path)).context("write", &target.typed)?,
    };
    let names = fill(&staging, parts, path).context("write", &target.typed);
    gathered();
    let committed = names.and_then(|names| move_into_place(&staging, &names, target, log));
    // The hidden directory now holds the earlier job's files, or this job's if the commit failed. Files of any
    // other name are left alone.
    for entry in fs::read_dir(&staging).into_iter().flatten().flatten() {
        if is_job_file(&entry.file_name().to_string_lossy()) {
            let _ = fs::remove_file(entry.path());
        }
    }
    let _ = fs::remove_dir(&staging);
    committed
}

/// Whether the directory can be replaced as a whole. A mount point cannot be renamed, and replacing the current
/// directory would leave the user's shell in a deleted one.
fn is_swappable(path: &Path) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if let (Ok(own), Ok(parent)) = (path.metadata(), path.join("..").metadata())
            && own.dev() != parent.dev()
        {
            return false;
        }
    }
    !std::env::current_dir().is_ok_and(|current| current == path)
}

/// Moves the parts into `staging` and adds `_SUCCESS`. Returns the names of the files, with `_SUCCESS` last.
fn fill(
    staging: &Path,
    parts: impl Iterator<Item = (String, impl FnOnce(&Path) -> io::Result<()>)>,
    path: &Path,
) -> io::Result<Vec<String>> {
    if cfg!(unix)
        && let Ok(old) = path.metadata()
    {
        inherit(&File::open(staging)?, &old)?;
    }
    let mut names = Vec::new();
    for (name, put) in parts {
        put(&staging.join(&name))?;
        names.push(name);
    }
    File::create_new(staging.join(SUCCESS))?;
    names.push(SUCCESS.to_owned());
    if cfg!(unix) && old_part(path).is_some() {
        File::open(staging)?.sync_all()?;
    }
    Ok(names)
}

fn move_into_place(staging: &Path, names: &[String], target: &Target, log: &mut UndoLog) -> Result<()> {
    let path = target.path();
    let beside = staging.parent() != Some(path);
    // A rename replaces only a missing or empty directory. So if two runs race to create the directory, exactly one
    // succeeds here.
    if beside && let Err(error) = fs::rename(staging, path) {
        if !path.is_dir() {
            return Err(error).context("write", &target.typed);
        }
    } else if beside {
        return Ok(());
    }
    let old = replaceable_files(target)?;
    if beside && os::exchange(staging, path).context("write", &target.typed)? {
        return Ok(());
    }
    let mut in_steps = || {
        let (success, parts): (Vec<_>, Vec<_>) = old.iter().partition(|file| file.ends_with(SUCCESS));
        success.into_iter().chain(parts).try_for_each(|file| log.remove_local(&target.typed, file))?;
        names.iter().try_for_each(|name| {
            let file = path.join(name);
            log.replace_local(&target.typed, &file, || fs::rename(staging.join(name), &file))
        })
    };
    in_steps().context("write", &target.typed)
}

/// The files in a target directory. It is an error unless they are all an earlier job's and may be replaced.
pub(super) fn replaceable_files(target: &Target) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(target.path()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Err(target.file_in_the_way()),
        entries => {
            entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).context("list", &target.typed)?
        }
    };
    let described = |entry: &fs::DirEntry| {
        (
            entry.file_name().to_string_lossy().into_owned(),
            !entry.file_type().is_ok_and(|kind| !kind.is_dir()),
        )
    };
    Ok(target.replaceable(entries, described)?.iter().map(fs::DirEntry::path).collect())
}
