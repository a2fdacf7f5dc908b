//! Checks that an output would not overwrite an input, another output or the user's own files.

use std::fs::OpenOptions;
use std::path::Path;

use same_file::Handle;

use super::target::{Target, TargetKind};
use super::{directory, remote};
use crate::error::shown;
use crate::read::Listing;
use crate::remote::RemoteLocation;
use crate::{Result, StorageError, Stores, os};

impl Target {
    /// The file or pipe that the target leads to now. None for a device such as a terminal, since any number of
    /// outputs may share one.
    fn existing_file(&self) -> Option<Handle> {
        let file = match &self.place {
            TargetKind::Stream(file) => file.try_clone(),
            TargetKind::File(path) => OpenOptions::new().append(true).open(path),
            _ => return None,
        };
        Handle::from_file(
            file.ok().filter(|file| file.metadata().is_ok_and(|metadata| !os::is_device(&metadata)))?,
        )
        .ok()
    }

    /// Refuses a target that is the same as an input or another output, contains one, or is inside one. Also
    /// refuses a directory whose files may not be replaced.
    pub fn check(&self, inputs: &[&Listing], others: &[&Self]) -> Result<()> {
        match &self.place {
            TargetKind::RemoteFile(location, stores) => self.check_remote(location, stores, inputs, others),
            TargetKind::RemoteDirectory(location, stores) => {
                self.check_remote(location, stores, inputs, others)?;
                remote::old_files(self, location).map(drop)
            }
            _ => self.check_local(inputs, others),
        }
    }

    fn refuse_overlap(&self, what: &str, other: String) -> Result<()> {
        Err(StorageError::Refused(format!(
            "{}: an output must not be, hold or lie in {what} ({other})",
            self.name()
        )))
    }

    fn check_remote(
        &self,
        own: &RemoteLocation,
        stores: &Stores,
        inputs: &[&Listing],
        others: &[&Self],
    ) -> Result<()> {
        let overlaps = |other: &RemoteLocation| own.overlaps(&*other.store, &other.key);
        for input in inputs {
            for directory in &input.directories {
                if stores.locate(directory)?.as_ref().is_some_and(overlaps) {
                    return self.refuse_overlap("an input", shown(directory));
                }
            }
            for part in &input.parts {
                if part.remote_file().is_some_and(|file| own.overlaps(&*file.store, &file.entry.key)) {
                    return self.refuse_overlap("an input", part.name());
                }
            }
        }
        let other = others.iter().find(|other| other.location().is_some_and(overlaps));
        other.map_or(Ok(()), |other| self.refuse_overlap("another output", other.name()))
    }

    fn check_local(&self, inputs: &[&Listing], others: &[&Self]) -> Result<()> {
        let nested = |other: &Path| {
            !self.is_stream() && (other.starts_with(self.path()) || self.path().starts_with(other))
        };
        let overlaps = |other: &Path| other.canonicalize().is_ok_and(|other| nested(&other));
        let existing = self.existing_file();
        let holds_files = self.is_directory() && self.path().exists();
        for input in inputs {
            if let Some(directory) = input.directories.iter().find(|directory| overlaps(directory)) {
                return self.refuse_overlap("an input", shown(directory));
            }
            for part in &input.parts {
                if existing.as_ref().is_some_and(|file| part.is_same_file(file))
                    || (holds_files && overlaps(part.path()))
                {
                    return self.refuse_overlap("an input", part.name());
                }
            }
        }
        for other in others {
            if (!other.is_stream() && nested(other.path()))
                || (existing.is_some() && existing == other.existing_file())
            {
                return self.refuse_overlap("another output", other.name());
            }
        }
        if self.is_directory() {
            directory::replaceable_files(self)?;
        }
        Ok(())
    }
}
