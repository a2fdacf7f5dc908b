//! Makes the commit of several outputs all or nothing.
//!
//! No file system can replace several files in one step. So each step of a commit keeps the file that it replaces
//! under a hidden name, and records how to put it back. If a later step fails, the steps are undone in reverse
//! order. If all succeed, the backups are removed.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::cleanup::hold_off_signals;
use crate::Result;
use crate::error::IoContext;
use crate::layout::{STAGING_PREFIX, staging_name};
use crate::remote::{RemoteEntry, RemoteStore, join, split, together_until_settled};

struct UndoStep {
    /// The output that the step belongs to, as the user typed it.
    output: PathBuf,
    undo: Box<dyn FnOnce() -> io::Result<()>>,
    /// Removes the step's backups. A failure is ignored, because readers pass over hidden files.
    discard: Box<dyn FnOnce()>,
}

#[derive(Default)]
pub(super) struct UndoLog {
    steps: Vec<UndoStep>,
}

/// Calls `commit`, and undoes what it has logged if it fails. A signal that arrives meanwhile waits for both.
pub(super) fn all_or_nothing(commit: impl FnOnce(&mut UndoLog) -> Result<()>) -> Result<()> {
    let (_guard, mut log) = (hold_off_signals(), UndoLog::default());
    let Err(failure) = commit(&mut log) else {
        log.steps.into_iter().for_each(|step| (step.discard)());
        return Ok(());
    };
    let mut unrestored: Vec<(PathBuf, io::Error)> = Vec::new();
    for UndoStep { output, undo, discard } in log.steps.into_iter().rev() {
        // A directory that has not got all its parts back must not get its `_SUCCESS` back.
        if unrestored.iter().all(|(other, _)| *other != output) {
            match undo() {
                Ok(()) => discard(),
                Err(error) => unrestored.push((output, error)),
            }
        }
    }
    let Some((output, error)) = unrestored.pop() else { return Err(failure) };
    let explained = format!(
        "{error}; look for its earlier data in hidden {STAGING_PREFIX}* files. The commit had failed: {failure}"
    );
    Err(io::Error::new(error.kind(), explained)).context("put it back as it was", output)
}

impl UndoLog {
    fn record(
        &mut self,
        output: &Path,
        undo: impl FnOnce() -> io::Result<()> + 'static,
        discard: impl FnOnce() + 'static,
    ) {
        self.steps.push(UndoStep {
            output: output.to_owned(),
            undo: Box::new(undo),
            discard: Box::new(discard),
        });
    }

    /// Calls `replace`, which puts a new local file at `path`, in a way that can be undone.
    pub fn replace_local(
        &mut self,
        output: &Path,
        path: &Path,
        replace: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        if !path.is_file() {
            let added = path.to_owned();
            return replace().map(|()| self.record(output, || fs::remove_file(added), || ()));
        }
        // With a hard link as the backup, the path always leads to a file. Not every file system has them.
        let backup = path.with_file_name(staging_name());
        match fs::hard_link(path, &backup) {
            Ok(()) => {}
            Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) => {
                return self.remove_local(output, path).and_then(|()| replace());
            }
            Err(error) => return Err(error),
        }
        replace().inspect_err(|_| _ = fs::remove_file(&backup))?;
        self.record_local_backup(output, path, backup);
        Ok(())
    }

    /// Removes a local file in a way that can be undone.
    pub fn remove_local(&mut self, output: &Path, path: &Path) -> io::Result<()> {
        let backup = path.with_file_name(staging_name());
        fs::rename(path, &backup).map(|()| self.record_local_backup(output, path, backup))
    }

    fn record_local_backup(&mut self, output: &Path, path: &Path, backup: PathBuf) {
        let (from, to) = (backup.clone(), path.to_owned());
        self.record(output, || fs::rename(from, to), || _ = fs::remove_file(backup));
    }

    /// Backs remote files up before they are replaced or removed.
    ///
    /// A request can take effect even though its answer is lost. So remote steps are recorded before they are made,
    /// and undoing one first checks what has really changed.
    pub fn back_up_remote(
        &mut self,
        output: &Path,
        store: &Arc<dyn RemoteStore>,
        files: Vec<RemoteEntry>,
    ) -> io::Result<()> {
        let with_backup = |file: RemoteEntry| (join(split(&file.key).0, &staging_name()), file);
        let files: Vec<_> = files.into_iter().map(with_backup).collect();
        let undo = {
            let (store, files) = (store.clone(), files.clone());
            move || {
                let restore = async |(backup, file): &(String, RemoteEntry)| {
                    let is_intact = store.entry(&file.key).await?.as_ref() == Some(file);
                    if is_intact { Ok(()) } else { store.restore(file, backup).await }
                };
                store.link().wait(together_until_settled(files.iter().map(restore).collect()))
            }
        };
        let discard = {
            let (store, backups) = (store.clone(), files.iter().map(|(backup, _)| backup.clone()).collect());
            move || _ = store.link().wait(store.remove(backups))
        };
        self.record(output, undo, discard);
        let requests = files.iter().map(|(backup, file)| store.back_up(file, backup));
        store.link().wait(together_until_settled(requests.collect()))
    }

    /// Records that remote files are about to be made under keys that had none.
    pub fn add_remote(&mut self, output: &Path, store: &Arc<dyn RemoteStore>, keys: Vec<String>) {
        let store = store.clone();
        self.record(output, move || store.link().wait(store.remove(keys)), || ());
    }

    /// Records that an output is about to be replaced with no backup, for this reason.
    pub fn cannot_undo(&mut self, output: &Path, reason: io::Error) {
        self.record(output, || Err(reason), || ());
    }
}
