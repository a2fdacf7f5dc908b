//! One output while it is written, whatever kind of place it goes to.

use std::fs::File;
use std::io::Write;

use super::directory::StagedDirectory;
use super::remote::{RemoteDirectory, RemoteFile};
use super::staged::StagedFile;
use super::target::{Place, SharedWriter, Target, Task};
use super::undo::{UndoLog, all_or_nothing};
use crate::error::Context;
use crate::{Error, Result, locked};

/// An output being written. Dropping it leaves its place as it was, unless that is a stream.
pub struct Output {
    pub(super) target: Target,
    pub(super) body: Body,
}

pub(super) enum Body {
    Stream(File),
    Writer(SharedWriter),
    File(StagedFile),
    Directory(StagedDirectory),
    RemoteFile(RemoteFile),
    RemoteDirectory(Box<RemoteDirectory>),
}

impl Output {
    /// Starts writing to a target.
    pub fn create(target: &Target) -> Result<Self> {
        let body = match &target.place {
            Place::Stream(file) => file.try_clone().map(Body::Stream),
            Place::Writer(writer) => Ok(Body::Writer(writer.clone())),
            Place::File(path) => StagedFile::beside(path).map(Body::File),
            Place::Directory(path) => StagedDirectory::new(path).map(Body::Directory),
            Place::RemoteFile(location, _) => {
                RemoteFile::new(location, None, Some(&location.key)).map(Body::RemoteFile)
            }
            Place::RemoteDirectory(location, _) => {
                Ok(Body::RemoteDirectory(Box::new(RemoteDirectory::new(target, location)?)))
            }
            Place::Task(Task::Local { path, .. }) => StagedFile::beside(path)
                .and_then(|file| file.inherit(target.path()).map(|()| Body::File(file))),
            Place::Task(Task::Remote { location, area, old_part }) => {
                RemoteFile::new(location, Some(area), old_part.as_deref()).map(Body::RemoteFile)
            }
        };
        Ok(Self { target: target.clone(), body: body.context("write", &target.typed)? })
    }

    /// Appends bytes to the file, the stream or the current part.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.body {
            Body::Stream(stream) => stream.write_all(bytes),
            Body::Writer(writer) => locked(writer).write_all(bytes),
            Body::File(file) => file.write(bytes),
            Body::Directory(directory) => directory.write(bytes),
            Body::RemoteFile(file) => file.write(bytes),
            Body::RemoteDirectory(directory) => directory.write(bytes),
        };
        written.context("write", &self.target.typed)
    }

    /// Whether what is written cannot be taken back.
    pub fn is_stream(&self) -> bool {
        self.target.is_stream()
    }

    /// Whether its reader may stop the run by closing it.
    pub fn may_be_closed(&self) -> bool {
        self.target.is_main
    }

    /// In a directory, starts the next part.
    pub fn next_part(&mut self) -> Result<()> {
        match &mut self.body {
            Body::Directory(directory) => directory.next_part().context("write", &self.target.typed),
            Body::RemoteDirectory(directory) => directory.next_part().context("write", &self.target.typed),
            _ => Ok(()),
        }
    }

    /// Does all of a commit that is slow or likely to fail. With several outputs, seal each before any commit.
    pub fn seal(&mut self) -> Result<()> {
        let sealed = match &mut self.body {
            Body::Stream(_) => Ok(()),
            Body::Writer(writer) => locked(writer).flush(),
            Body::File(file) => file.seal(self.target.path()),
            Body::Directory(directory) => directory.seal(),
            Body::RemoteFile(file) => file.seal(),
            Body::RemoteDirectory(directory) => directory.seal(),
        };
        sealed.context("write", &self.target.typed)
    }

    /// Puts a sealed output in its place. An output that `is_last` needs no backup, as nothing can fail after it.
    pub(super) fn publish(self, log: &mut UndoLog, is_last: bool) -> Result<()> {
        let Self { target, body } = self;
        let published = match body {
            _ if matches!(target.place, Place::Task(_)) => {
                let name = target.name();
                return Err(Error::Refused(format!(
                    "{name}: a task's file is handed over or kept, not committed"
                )));
            }
            Body::Stream(_) | Body::Writer(_) => Ok(()),
            Body::File(file) if is_last => file.publish(target.path()),
            Body::File(file) => {
                log.replace_local(&target.typed, target.path(), || file.publish(target.path()))
            }
            Body::RemoteFile(file) if is_last => file.publish(),
            Body::RemoteFile(file) => file.back_up(&target, log).and_then(|()| file.publish()),
            Body::Directory(directory) => return directory.publish(&target, log),
            Body::RemoteDirectory(directory) => return directory.publish(log),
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
