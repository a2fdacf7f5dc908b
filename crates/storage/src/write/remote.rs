//! Files and directories on HDFS and S3 that appear whole or not at all.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use super::cleanup::Cleanup;
use super::target::Target;
use super::undo::UndoLog;
use crate::Result;
use crate::error::IoContext;
use crate::layout::{SUCCESS, is_part};
use crate::remote::{
    RemoteEntry, RemoteLocation, RemoteStore, StagedUpload, Upload, join, together_until_settled,
};

/// A staged file, which is discarded when this is dropped.
pub(super) struct StagedRemoteFile {
    store: Arc<dyn RemoteStore>,
    /// None once the file is sealed, or a write has failed.
    upload: Option<Box<dyn Upload>>,
    staged: StagedUpload,
    is_whole: bool,
    cleanup: Cleanup,
}

impl StagedRemoteFile {
    /// See [`RemoteStore::stage`].
    pub fn new(location: &RemoteLocation, area: Option<&str>, replaced: Option<&str>) -> io::Result<Self> {
        let store = location.store.clone();
        let ((staged, upload), cleanup) = Cleanup::make(|| {
            let made = store.link().wait(store.clone().stage(&location.key, area, replaced))?;
            let (store, staged) = (store.clone(), made.0.clone());
            Ok((made, move || _ = store.link().wait(store.discard(&staged))))
        })?;
        Ok(Self { store, upload: Some(upload), staged, is_whole: false, cleanup })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        // After a failure the upload is not put back, so a file that is missing bytes can never be sealed.
        let mut upload = self.upload.take().ok_or_else(failed_before)?;
        self.store.link().wait(upload.write(bytes))?;
        self.upload = Some(upload);
        Ok(())
    }

    pub fn seal(&mut self) -> io::Result<()> {
        if !self.is_whole {
            self.staged.pieces =
                self.store.link().wait(self.upload.take().ok_or_else(failed_before)?.finish())?;
            self.is_whole = true;
        }
        Ok(())
    }

    /// Logs how to undo [`Self::publish`].
    pub fn back_up(&self, target: &Target, log: &mut UndoLog) -> io::Result<()> {
        let Self { store, staged, .. } = self;
        match store.link().wait(store.entry(&staged.key)) {
            Ok(Some(old)) if !old.is_directory => log.back_up_remote(&target.typed, store, vec![old])?,
            Ok(Some(_)) => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(None) => log.add_remote(&target.typed, store, vec![staged.key.clone()]),
            // S3 can allow writing an object and forbid looking at it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                log.cannot_undo(&target.typed, error)
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn publish(mut self) -> io::Result<()> {
        self.seal()?;
        self.store.link().wait(self.store.publish(&self.staged))?;
        self.cleanup.keep();
        Ok(())
    }

    /// Seals the file and stops guarding it. The owner of its staging area will publish or remove it.
    pub fn hand_over(mut self) -> io::Result<StagedUpload> {
        self.seal()?;
        self.cleanup.keep();
        Ok(self.staged)
    }
}

fn failed_before() -> io::Error {
    io::Error::other("an earlier write has failed")
}

/// The area in which a directory's files are staged. It is removed when this is dropped.
pub(super) struct StagingArea {
    directory: RemoteLocation,
    pub key: String,
    /// One of the earlier job's parts, whose permissions the new parts get.
    pub old_part: Option<String>,
    cleanup: Cleanup,
}

impl StagingArea {
    pub fn open(target: &Target, directory: &RemoteLocation) -> Result<Self> {
        let old_part =
            old_files(target, directory)?.into_iter().find(|file| is_part(file.name())).map(|file| file.key);
        let opened = Cleanup::make(|| {
            let store = directory.store.clone();
            let key = store.link().wait(store.open_area(&directory.key))?;
            Ok((key.clone(), move || _ = store.link().wait(store.close_area(&key, &HashSet::new()))))
        });
        let (key, cleanup) = opened.context("write", &target.typed)?;
        Ok(Self { directory: directory.clone(), key, old_part, cleanup })
    }

    /// Makes `files` and `_SUCCESS` the directory's only contents.
    pub fn publish(self, target: &Target, mut files: Vec<StagedUpload>, log: &mut UndoLog) -> Result<()> {
        let RemoteLocation { store, key: directory } = &self.directory;
        let link = store.link();
        if !link
            .wait(store.publish_directory(&self.key, directory, &mut files))
            .context("write", &target.typed)?
        {
            let old = old_files(target, &self.directory)?;
            publish_in_steps(target, &self.directory, &files, old, log).context("write", &target.typed)?;
        }
        // A failure here is ignored. The output is complete, and readers pass over the hidden area.
        let _ = link.wait(store.close_area(&self.key, &files.iter().map(|file| &file.id[..]).collect()));
        self.cleanup.keep();
        Ok(())
    }
}

/// Replaces the `old` files one at a time. `_SUCCESS` is missing for as long as the directory is a mix of two jobs.
fn publish_in_steps(
    target: &Target,
    RemoteLocation { store, key: directory }: &RemoteLocation,
    files: &[StagedUpload],
    old: Vec<RemoteEntry>,
    log: &mut UndoLog,
) -> io::Result<()> {
    let (link, success) = (store.link(), join(directory, SUCCESS));
    let (old_success, old_parts): (Vec<_>, Vec<_>) = old.into_iter().partition(|file| file.key == success);
    let mut unreplaced: HashSet<String> = old_parts.iter().map(|file| file.key.clone()).collect();
    let added = files.iter().map(|file| file.key.clone()).filter(|key| !unreplaced.remove(key));
    let added = added.chain([success.clone()]).collect();

    // The log is undone in reverse order, so the earlier `_SUCCESS` would come back last.
    let to_remove = old_success.iter().map(|file| file.key.clone()).collect();
    log.back_up_remote(&target.typed, store, old_success)?;
    log.back_up_remote(&target.typed, store, old_parts)?;
    link.wait(store.remove(to_remove))?;
    log.add_remote(&target.typed, store, added);
    link.wait(async {
        together_until_settled(files.iter().map(|file| store.publish(file)).collect()).await?;
        store.remove(unreplaced.into_iter().collect()).await?;
        store.touch(&success).await
    })
}

/// The files in a target directory. It is an error unless they are all an earlier job's and may be replaced.
pub(super) fn old_files(
    target: &Target,
    RemoteLocation { store, key }: &RemoteLocation,
) -> Result<Vec<RemoteEntry>> {
    let entries = store.link().wait(store.children(key, "")).context("list", &target.typed)?;
    target.replaceable(entries, |entry| (entry.name().to_owned(), entry.is_directory))
}

/// A directory of parts that one process writes in turn.
pub(super) struct RemoteDirectory {
    target: Target,
    /// The first bytes of the current part, which wait here until the part's name is known.
    held: Vec<u8>,
    current: Option<StagedRemoteFile>,
    sealed: Vec<StagedUpload>,
    is_sealed: bool,
    area: StagingArea,
}

impl RemoteDirectory {
    pub fn new(target: &Target, directory: &RemoteLocation) -> Result<Self> {
        let (area, target) = (StagingArea::open(target, directory)?, target.clone());
        Ok(Self { target, held: Vec::new(), current: None, sealed: Vec::new(), is_sealed: false, area })
    }

    fn current(&mut self) -> io::Result<&mut StagedRemoteFile> {
        if self.current.is_none() {
            let StagingArea { directory, key: area, old_part, .. } = &self.area;
            let name = self.target.part_name(self.sealed.len())?;
            let location = RemoteLocation { key: join(&directory.key, &name), ..directory.clone() };
            let file =
                self.current.insert(StagedRemoteFile::new(&location, Some(area), old_part.as_deref())?);
            file.write(&std::mem::take(&mut self.held))?;
        }
        Ok(self.current.as_mut().expect("it has just been made"))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.current.is_none() && self.held.len() + bytes.len() < Target::UNNAMED_BYTES {
            self.held.extend_from_slice(bytes);
            return Ok(());
        }
        self.current()?.write(bytes)
    }

    pub fn next_part(&mut self) -> io::Result<()> {
        self.current()?.seal()?;
        self.sealed.extend(self.current.take().map(StagedRemoteFile::hand_over).transpose()?);
        Ok(())
    }

    pub fn seal(&mut self) -> io::Result<()> {
        if !self.is_sealed {
            self.next_part()?;
            self.is_sealed = true;
        }
        Ok(())
    }

    pub fn publish(mut self, log: &mut UndoLog) -> Result<()> {
        self.seal().context("write", &self.target.typed)?;
        self.area.publish(&self.target, self.sealed, log)
    }
}
