//! A directory of parts that many processes fill, and one commits.
//!
//! Each attempt at a part is staged on its own, so it does no harm to repeat one, or to run two at once.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cleanup::{Cleanup, hold_off_signals};
use super::directory;
use super::output::{Body, Output};
use super::remote::Area;
use super::staged::StagedFile;
use super::target::{Place, Target, Task};
use super::undo::{UndoLog, all_or_nothing};
use crate::error::Context;
use crate::layout::{is_part, staging_name};
use crate::read::PinnedPart;
use crate::remote::{Location, Staged, join, split};
use crate::{Error, Result, Stores, printable};

/// The coordinator's end. Dropping it removes all that tasks have written, and leaves the directory as it was.
pub struct SharedDirectory {
    target: Target,
    workspace: Workspace,
    area: Held,
}

enum Held {
    Local(Cleanup),
    Remote(Area),
}

/// The tasks' end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workspace {
    /// The directory as the user knows it.
    typed: PathBuf,
    place: WorkPlace,
}

/// A new part gets the permissions of `old_part`.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum WorkPlace {
    Local { area: PathBuf, old_part: Option<PathBuf> },
    Remote { url: PathBuf, area: String, old_part: Option<String> },
}

/// A part that a task has finished, and that no reader sees yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingPart(Pending);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Pending {
    Local { name: String, path: PathBuf },
    Remote(Staged),
}

impl PendingPart {
    fn name(&self) -> &str {
        match &self.0 {
            Pending::Local { name, .. } => name,
            Pending::Remote(staged) => split(&staged.key).1,
        }
    }
}

impl SharedDirectory {
    /// Makes a hidden place for the tasks' files in or near a directory target.
    pub fn create(target: &Target) -> Result<Self> {
        let (place, area) = match &target.place {
            Place::Directory(path) => {
                directory::replaceable_files(target)?;
                let made = Cleanup::make(|| {
                    let area = directory::nearest(path).join(staging_name());
                    fs::create_dir(&area).map(|()| (area.clone(), move || remove_area(&area)))
                });
                let (area, cleanup) = made.context("write", &target.typed)?;
                (WorkPlace::Local { area, old_part: directory::old_part(path) }, Held::Local(cleanup))
            }
            Place::RemoteDirectory(location, _) => {
                let held = Area::open(target, location)?;
                let (area, old_part) = (held.key.clone(), held.old_part.clone());
                (WorkPlace::Remote { url: location.url().into(), area, old_part }, Held::Remote(held))
            }
            _ => return Err(Error::Refused(format!("{}: a directory is needed here", target.name()))),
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
            return Err(Error::Input(format!(
                "{}: two parts are named {}",
                self.target.name(),
                printable(name)
            )));
        }
        let (mut local, mut remote) = (Vec::new(), Vec::new());
        for PendingPart(part) in parts {
            match part {
                Pending::Local { name, path } => local.push((name, path)),
                Pending::Remote(staged) => remote.push(staged),
            }
        }
        match self.area {
            Held::Remote(area) if local.is_empty() => area.publish(&self.target, remote, log),
            Held::Local(cleanup) if remote.is_empty() => {
                let parts =
                    local.into_iter().map(|(name, path)| (name, move |to: &Path| fs::rename(path, to)));
                // The area may be in the directory that is about to be swapped out.
                directory::publish(&self.target, parts, || drop(cleanup), log)
            }
            _ => {
                Err(Error::Input(format!("{}: a part was written for another directory", self.target.name())))
            }
        }
    }
}

fn remove_area(area: &Path) {
    // Under another name, no task can add to it meanwhile.
    let aside = area.with_file_name(staging_name());
    let _ = fs::remove_dir_all(fs::rename(area, &aside).map_or(area, |()| &aside));
}

impl Workspace {
    /// A fresh attempt at the part that will be called `name`. See [`Output::hand_over`].
    pub fn part(&self, stores: &Stores, name: &str) -> Result<Target> {
        if !is_part(name) || name.contains(std::path::is_separator) {
            return Err(Error::Refused(format!("{}: this is not a name for a part", printable(name))));
        }
        self.target(stores, name, true)
    }

    /// A hidden file of a new name, which lasts until the directory is committed. See [`Output::keep`].
    pub fn scratch(&self, stores: &Stores, extension: &str) -> Result<Target> {
        self.target(stores, &format!("{}.{extension}", staging_name()), false)
    }

    fn target(&self, stores: &Stores, name: &str, is_part: bool) -> Result<Target> {
        let task = match &self.place {
            WorkPlace::Local { area, old_part } => {
                let path = area.join(if is_part { staging_name() } else { name.to_owned() });
                Task::Local { path, name: name.to_owned(), old_part: old_part.clone() }
            }
            WorkPlace::Remote { url, area, old_part } => {
                let Location { store, key } = stores.locate_url(url)?;
                let location = Location { store, key: join(if is_part { &key } else { area }, name) };
                Task::Remote { location, area: area.clone(), old_part: old_part.clone() }
            }
        };
        Ok(Target::at(self.typed.join(name), Place::Task(task)))
    }
}

impl Output {
    /// Leaves an attempt at a part to the coordinator, which commits or removes it.
    pub fn hand_over(mut self) -> Result<PendingPart> {
        self.seal()?;
        let pending = match (self.body, &self.target.place) {
            (Body::File(file), Place::Task(Task::Local { path, name, .. })) => StagedFile::rename(file, path)
                .map(|()| Pending::Local { name: name.clone(), path: path.clone() }),
            (Body::RemoteFile(file), Place::Task(_)) => file.hand_over().map(Pending::Remote),
            _ => return Err(not_in_a_workspace(&self.target)),
        };
        pending.map(PendingPart).context("write", &self.target.typed)
    }

    /// Makes a scratch file readable by any process.
    pub fn keep(mut self) -> Result<PinnedPart> {
        self.seal()?;
        let pinned = match (self.body, &self.target.place) {
            (Body::File(file), Place::Task(Task::Local { path, .. })) => {
                file.rename(path).and_then(|()| PinnedPart::of_local(path))
            }
            (Body::RemoteFile(file), Place::Task(Task::Remote { location, .. })) => {
                let _guard = hold_off_signals();
                file.publish().and_then(|()| PinnedPart::of_remote(location))
            }
            _ => return Err(not_in_a_workspace(&self.target)),
        };
        pinned.context("write", &self.target.typed)
    }
}

fn not_in_a_workspace(target: &Target) -> Error {
    Error::Refused(format!("{}: this is not a file of a shared directory", target.name()))
}
