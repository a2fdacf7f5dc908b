//! An output directory that a cluster's tasks fill, and that the coordinator commits.
//!
//! Each attempt at a part is staged on its own, so it does no harm to repeat one, or to run two at once.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cleanup::{Cleanup, hold_off_signals};
use super::directory;
use super::output::{Output, OutputBody};
use super::remote::StagingArea;
use super::staged::StagedFile;
use super::target::{Target, TargetKind, TaskFile};
use super::undo::{UndoLog, all_or_nothing};
use crate::error::IoContext;
use crate::layout::{is_part, staging_name};
use crate::read::PinnedPart;
use crate::remote::{RemoteLocation, StagedUpload, join, split};
use crate::{Result, StorageError, Stores, printable};

/// The coordinator's handle. Dropping it removes everything that tasks have written, and leaves the directory as it
/// was.
pub struct SharedDirectory {
    target: Target,
    workspace: Workspace,
    area: SharedArea,
}

enum SharedArea {
    Local(Cleanup),
    Remote(StagingArea),
}

/// A task's handle on a [`SharedDirectory`]. It can be sent to another machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workspace {
    /// The directory as the user typed it, for messages.
    typed: PathBuf,
    place: WorkspaceArea,
}

/// A new part gets the permissions of `old_part`.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum WorkspaceArea {
    Local { area: PathBuf, old_part: Option<PathBuf> },
    Remote { url: PathBuf, area: String, old_part: Option<String> },
}

/// A part that a task has finished, and that no reader sees yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingPart(PendingFile);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum PendingFile {
    Local { name: String, path: PathBuf },
    Remote(StagedUpload),
}

impl PendingPart {
    fn name(&self) -> &str {
        match &self.0 {
            PendingFile::Local { name, .. } => name,
            PendingFile::Remote(staged) => split(&staged.key).1,
        }
    }
}

impl SharedDirectory {
    /// Makes a hidden staging area for the tasks' files. It is in the target directory, or above it if that does
    /// not exist yet.
    pub fn create(target: &Target) -> Result<Self> {
        let (place, area) = match &target.place {
            TargetKind::Directory(path) => {
                directory::replaceable_files(target)?;
                let made = Cleanup::make(|| {
                    let area = directory::nearest(path).join(staging_name());
                    fs::create_dir(&area).map(|()| (area.clone(), move || remove_area(&area)))
                });
                let (area, cleanup) = made.context("write", &target.typed)?;
                (
                    WorkspaceArea::Local { area, old_part: directory::old_part(path) },
                    SharedArea::Local(cleanup),
                )
            }
            TargetKind::RemoteDirectory(location, _) => {
                let held = StagingArea::open(target, location)?;
                let (area, old_part) = (held.key.clone(), held.old_part.clone());
                (
                    WorkspaceArea::Remote { url: location.url().into(), area, old_part },
                    SharedArea::Remote(held),
                )
            }
            _ => return Err(StorageError::Refused(format!("{}: a directory is needed here", target.name()))),
        };
        Ok(Self { target: target.clone(), workspace: Workspace { typed: target.typed.clone(), place }, area })
    }

    /// What a task needs to write here.
    pub fn workspace(&self) -> Workspace {
        self.workspace.clone()
    }

    /// Commits the sealed `side_files` and then the directory, with these parts and `_SUCCESS`: all or nothing.
    /// Everything else that tasks have written is removed.
    pub fn commit(self, parts: Vec<PendingPart>, side_files: Vec<Output>) -> Result<()> {
        all_or_nothing(|log| {
            side_files.into_iter().try_for_each(|file| file.publish(log, false))?;
            self.publish(parts, log)
        })
    }

    fn publish(self, parts: Vec<PendingPart>, log: &mut UndoLog) -> Result<()> {
        let mut names = HashSet::new();
        if let Some(name) = parts.iter().map(PendingPart::name).find(|name| !names.insert(*name)) {
            return Err(StorageError::Input(format!(
                "{}: two parts are named {}",
                self.target.name(),
                printable(name)
            )));
        }
        let (mut local, mut remote) = (Vec::new(), Vec::new());
        for PendingPart(part) in parts {
            match part {
                PendingFile::Local { name, path } => local.push((name, path)),
                PendingFile::Remote(staged) => remote.push(staged),
            }
        }
        match self.area {
            SharedArea::Remote(area) if local.is_empty() => area.publish(&self.target, remote, log),
            SharedArea::Local(cleanup) if remote.is_empty() => {
                let parts =
                    local.into_iter().map(|(name, path)| (name, move |to: &Path| fs::rename(path, to)));
                // The staging area may be inside the directory that is about to be swapped out, so it is removed
                // first.
                directory::publish(&self.target, parts, || drop(cleanup), log)
            }
            _ => Err(StorageError::Input(format!(
                "{}: a part was written for another directory",
                self.target.name()
            ))),
        }
    }
}

fn remove_area(area: &Path) {
    // The area is renamed first, so that no task can add a file while it is being removed.
    let aside = area.with_file_name(staging_name());
    let _ = fs::remove_dir_all(fs::rename(area, &aside).map_or(area, |()| &aside));
}

impl Workspace {
    /// The target for one attempt at the part `name`. Finish its output with [`Output::hand_over`].
    pub fn part(&self, stores: &Stores, name: &str) -> Result<Target> {
        if !is_part(name) || name.contains(std::path::is_separator) {
            return Err(StorageError::Refused(format!("{}: this is not a name for a part", printable(name))));
        }
        self.target(stores, name, true)
    }

    /// The target for a hidden scratch file, which lasts until the directory is committed. Finish its output with
    /// [`Output::keep`].
    pub fn scratch(&self, stores: &Stores, extension: &str) -> Result<Target> {
        self.target(stores, &format!("{}.{extension}", staging_name()), false)
    }

    fn target(&self, stores: &Stores, name: &str, is_part: bool) -> Result<Target> {
        let task = match &self.place {
            WorkspaceArea::Local { area, old_part } => {
                let path = area.join(if is_part { staging_name() } else { name.to_owned() });
                TaskFile::Local { path, name: name.to_owned(), old_part: old_part.clone() }
            }
            WorkspaceArea::Remote { url, area, old_part } => {
                let RemoteLocation { store, key } = stores.locate_url(url)?;
                let location = RemoteLocation { store, key: join(if is_part { &key } else { area }, name) };
                TaskFile::Remote { location, area: area.clone(), old_part: old_part.clone() }
            }
        };
        Ok(Target::at(self.typed.join(name), TargetKind::Task(task)))
    }
}

impl Output {
    /// Seals an attempt at a part, and describes it for the coordinator, which commits or removes it.
    pub fn hand_over(mut self) -> Result<PendingPart> {
        self.seal()?;
        let pending = match (self.body, &self.target.place) {
            (OutputBody::File(file), TargetKind::Task(TaskFile::Local { path, name, .. })) => {
                StagedFile::rename(file, path)
                    .map(|()| PendingFile::Local { name: name.clone(), path: path.clone() })
            }
            (OutputBody::RemoteFile(file), TargetKind::Task(_)) => file.hand_over().map(PendingFile::Remote),
            _ => return Err(not_in_a_workspace(&self.target)),
        };
        pending.map(PendingPart).context("write", &self.target.typed)
    }

    /// Seals a scratch file, and describes it so that any process can read it.
    pub fn keep(mut self) -> Result<PinnedPart> {
        self.seal()?;
        let pinned = match (self.body, &self.target.place) {
            (OutputBody::File(file), TargetKind::Task(TaskFile::Local { path, .. })) => {
                file.rename(path).and_then(|()| PinnedPart::of_local(path))
            }
            (OutputBody::RemoteFile(file), TargetKind::Task(TaskFile::Remote { location, .. })) => {
                let _guard = hold_off_signals();
                file.publish().and_then(|()| PinnedPart::of_remote(location))
            }
            _ => return Err(not_in_a_workspace(&self.target)),
        };
        pinned.context("write", &self.target.typed)
    }
}

fn not_in_a_workspace(target: &Target) -> StorageError {
    StorageError::Refused(format!("{}: this is not a file of a shared directory", target.name()))
}
