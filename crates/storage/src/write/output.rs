//! One output while it is written, whatever kind of place it goes to.

use std::fs::File;
use std::io::Write;

use super::directory::StagedDirectory;
use super::remote::{RemoteDirectory, StagedRemoteFile};
use super::staged::StagedFile;
use super::target::{SharedWriter, Target, TargetKind, TaskFile};
use super::undo::{UndoLog, all_or_nothing};
use crate::error::IoContext;
use crate::{Result, StorageError, locked};

/// An output that is being written. Dropping it discards what was written, unless it is a stream.
pub struct Output {
    pub(super) target: Target,
    pub(super) body: OutputBody,
}

pub(super) enum OutputBody {
    Stream(File),
    Writer(SharedWriter),
    File(StagedFile),
    Directory(StagedDirectory),
    RemoteFile(StagedRemoteFile),
    RemoteDirectory(Box<RemoteDirectory>),
}

impl Output {
    /// Starts writing to a target.
    pub fn create(target: &Target) -> Result<Self> {
        let body = match &target.place {
            TargetKind::Stream(file) => file.try_clone().map(OutputBody::Stream),
            TargetKind::Writer(writer) => Ok(OutputBody::Writer(writer.clone())),
            TargetKind::File(path) => StagedFile::beside(path).map(OutputBody::File),
            TargetKind::Directory(path) => StagedDirectory::new(path).map(OutputBody::Directory),
            TargetKind::RemoteFile(location, _) => {
                StagedRemoteFile::new(location, None, Some(&location.key)).map(OutputBody::RemoteFile)
            }
            TargetKind::RemoteDirectory(location, _) => {
                Ok(OutputBody::RemoteDirectory(Box::new(RemoteDirectory::new(target, location)?)))
            }
            TargetKind::Task(TaskFile::Local { path, .. }) => StagedFile::beside(path)
                .and_then(|file| file.inherit(target.path()).map(|()| OutputBody::File(file))),
            TargetKind::Task(TaskFile::Remote { location, area, old_part }) => {
                StagedRemoteFile::new(location, Some(area), old_part.as_deref()).map(OutputBody::RemoteFile)
            }
        };
        Ok(Self { target: target.clone(), body: body.context("write", &target.typed)? })
    }

    /// Appends bytes to the file, the stream or the current part.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.body {
            OutputBody::Stream(stream) => stream.write_all(bytes),
            OutputBody::Writer(writer) => locked(writer).write_all(bytes),
            OutputBody::File(file) => file.write(bytes),
            OutputBody::Directory(directory) => directory.write(bytes),
            OutputBody::RemoteFile(file) => file.write(bytes),
            OutputBody::RemoteDirectory(directory) => directory.write(bytes),
        };
        written.context("write", &self.target.typed)
    }

    /// Whether what is written cannot be taken back.
    pub fn is_stream(&self) -> bool {
        self.target.is_stream()
    }

    /// Whether its reader may end the run early by closing it, as `head` does. That holds for the main output only.
    pub fn may_be_closed(&self) -> bool {
        self.target.is_main
    }

    /// In a directory, starts the next part.
    pub fn next_part(&mut self) -> Result<()> {
        match &mut self.body {
            OutputBody::Directory(directory) => directory.next_part().context("write", &self.target.typed),
            OutputBody::RemoteDirectory(directory) => {
                directory.next_part().context("write", &self.target.typed)
            }
            _ => Ok(()),
        }
    }

    /// Finishes writing, which is the part of a commit that is slow or likely to fail. Seal every output before
    /// [`commit_all`].
    pub fn seal(&mut self) -> Result<()> {
        let sealed = match &mut self.body {
            OutputBody::Stream(_) => Ok(()),
            OutputBody::Writer(writer) => locked(writer).flush(),
            OutputBody::File(file) => file.seal(self.target.path()),
            OutputBody::Directory(directory) => directory.seal(),
            OutputBody::RemoteFile(file) => file.seal(),
            OutputBody::RemoteDirectory(directory) => directory.seal(),
        };
        sealed.context("write", &self.target.typed)
    }

    /// Puts a sealed output in its place. An output that `is_last` needs no backup, as nothing can fail after it.
    pub(super) fn publish(self, log: &mut UndoLog, is_last: bool) -> Result<()> {
        let Self { target, body } = self;
        let published = match body {
            _ if matches!(target.place, TargetKind::Task(_)) => {
                let name = target.name();
                return Err(StorageError::Refused(format!(
                    "{name}: a task's file is handed over or kept, not committed"
                )));
            }
            OutputBody::Stream(_) | OutputBody::Writer(_) => Ok(()),
            OutputBody::File(file) if is_last => file.publish(target.path()),
            OutputBody::File(file) => {
                log.replace_local(&target.typed, target.path(), || file.publish(target.path()))
            }
            OutputBody::RemoteFile(file) if is_last => file.publish(),
            OutputBody::RemoteFile(file) => file.back_up(&target, log).and_then(|()| file.publish()),
            OutputBody::Directory(directory) => return directory.publish(&target, log),
            OutputBody::RemoteDirectory(directory) => return directory.publish(log),
        };
        published.context("write", &target.typed)
    }
}

/// Puts sealed outputs in their places, in this order. If one fails, those before it get their earlier contents
/// back. Only the last may be a directory, whose parts are named by [`Target::name_parts`].
pub fn commit_all(outputs: Vec<Output>) -> Result<()> {
    let count = outputs.len();
    all_or_nothing(|log| {
        (1..).zip(outputs).try_for_each(|(number, output)| output.publish(log, number == count))
    })
}
