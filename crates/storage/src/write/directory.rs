//! A directory of parts and a `_SUCCESS`, as a Hadoop job leaves it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::Target;
use super::staged::{HIDDEN_PREFIX, StagedFile, hidden, hold_off_signals, inherit};
use crate::error::Context;
use crate::{Error, Result, os, printable};

const SUCCESS: &str = "_SUCCESS";

pub(super) struct StagedDirectory {
    path: PathBuf,
    /// The nearest directory that exists, and so is on the right file system.
    home: PathBuf,
    parts: Vec<StagedFile>,
}

impl StagedDirectory {
    pub fn new(path: &Path) -> io::Result<Self> {
        let home = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path).to_owned();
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

    pub fn commit(self, target: &Target, part_name: &dyn Fn(usize) -> String) -> Result<()> {
        let _guard = hold_off_signals();
        let parent = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).context("write", &target.typed)?;
        let beside = is_swappable(&self.path).then(|| hidden(parent, |path| fs::create_dir(path)));
        let (_, staging) = match beside {
            Some(Ok(made)) => made,
            Some(Err(error)) if !self.path.exists() => return Err(error).context("write", &target.typed),
            _ => hidden(&self.path, |path| fs::create_dir(path)).context("write", &target.typed)?,
        };
        let names: Vec<String> = (0..self.parts.len()).map(part_name).chain([SUCCESS.to_owned()]).collect();
        let committed = fill(&staging, self.parts, &names, &self.path)
            .context("write", &target.typed)
            .and_then(|()| publish(&staging, &names, target));
        // It now holds the earlier job's files, or this job's if that failed, and only such are removed.
        for entry in fs::read_dir(&staging).into_iter().flatten().flatten().filter(is_job_file) {
            let _ = fs::remove_file(entry.path());
        }
        let _ = fs::remove_dir(&staging);
        committed
    }
}

/// False for a mount point, which cannot be renamed, and for the directory that the user's shell is in.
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

fn fill(staging: &Path, parts: Vec<StagedFile>, names: &[String], path: &Path) -> io::Result<()> {
    if cfg!(unix)
        && let Ok(old) = path.metadata()
    {
        inherit(&File::open(staging)?, &old)?;
    }
    let old_part = fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .find(|entry| is_part(&entry.file_name().to_string_lossy()));
    for (part, name) in parts.into_iter().zip(names) {
        if let Some(old) = &old_part {
            part.inherit(&old.path())?;
        }
        part.rename(&staging.join(name))?;
    }
    File::create_new(staging.join(SUCCESS))?;
    if cfg!(unix) && old_part.is_some() {
        File::open(staging)?.sync_all()?;
    }
    Ok(())
}

fn publish(staging: &Path, names: &[String], target: &Target) -> Result<()> {
    let path = target.path();
    let beside = staging.parent() != Some(path);
    // This replaces only an empty directory, so of two runs that race for a new one, one wins.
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
    let in_steps = || {
        let (success, parts): (Vec<_>, Vec<_>) = old.iter().partition(|file| file.ends_with(SUCCESS));
        success.into_iter().chain(parts).try_for_each(fs::remove_file)?;
        names.iter().try_for_each(|name| fs::rename(staging.join(name), path.join(name)))
    };
    in_steps().context("write", &target.typed)
}

/// The files in a target directory, if they are all an earlier job's and may be replaced.
pub(super) fn replaceable_files(target: &Target) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(target.path()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
            return Err(Error::Refused(format!("{}: a file is in the way of this directory", target.name())));
        }
        entries => {
            entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).context("list", &target.typed)?
        }
    };
    let is_staged = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(HIDDEN_PREFIX);
    let entries: Vec<_> = entries.into_iter().filter(|entry| !is_staged(entry)).collect();
    let name = target.name();
    match entries.iter().find(|entry| !is_job_file(entry)) {
        Some(other) => Err(Error::Refused(format!(
            "{name}: the directory holds {}, which is not an earlier job's file, so even --overwrite will not \
             replace it; choose another directory",
            printable(&other.file_name().to_string_lossy())
        ))),
        None if !entries.is_empty() && !target.overwrite => Err(Error::Refused(format!(
            "{name}: the directory holds an earlier job's files; --overwrite replaces them"
        ))),
        None => Ok(entries.iter().map(fs::DirEntry::path).collect()),
    }
}

fn is_job_file(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let name = name.to_string_lossy();
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(&name);
    (name == SUCCESS || is_part(name)) && entry.file_type().is_ok_and(|kind| !kind.is_dir())
}

fn is_part(name: &str) -> bool {
    let numbered = name.strip_prefix("part-m-").or_else(|| name.strip_prefix("part-r-"));
    let number = numbered.and_then(|rest| rest.split('.').next()).unwrap_or_default();
    number.len() >= 5 && number.bytes().all(|byte| byte.is_ascii_digit())
}
