//! Finds the files that an input names.

use std::io;
use std::path::{Path, PathBuf};

use super::part::Part;
use super::tree::{LocalTree, RemoteTree};
use super::walk::{Walked, Walker};
use crate::error::{IoContext, shown};
use crate::layout::{glob, is_glob, partitions};
use crate::remote::{RemoteLocation, together};
use crate::{Result, StorageError, Stores};

/// The files of one input.
#[derive(Default)]
pub struct Listing {
    /// The input as typed, fit to print.
    pub name: String,
    /// Its files, in name order.
    pub parts: Vec<Part>,
    /// The directories whose files were all taken. An output must not go there, since a later run would read it as
    /// input.
    pub directories: Vec<PathBuf>,
}

impl Listing {
    /// Lists a file, a pipe, `-`, a directory or a glob. A path that exists is never taken for a glob.
    pub fn new(input: &Path, stores: &Stores) -> Result<Self> {
        match stores.locate(input)? {
            Some(location) => Self::remote(input, &location, stores),
            None => Self::local(input),
        }
    }

    /// An input that is read once, from a caller's reader.
    pub fn of_reader(name: &str, reader: Box<dyn io::Read + Send>) -> Self {
        Self::of_part(Part::from_stream(name, reader))
    }

    fn of_part(part: Part) -> Self {
        Self { name: part.name(), parts: vec![part], directories: Vec::new() }
    }

    fn local(input: &Path) -> Result<Self> {
        let part =
            |path: &Path, partitions| Part::new(path, &path.metadata().context("read", path)?, partitions);
        let is_pattern = is_glob(input) && input.symlink_metadata().is_err();
        let walked = if input == Path::new("-") {
            return Part::standard_input().map(Self::of_part);
        } else if is_pattern {
            Walker::new(&LocalTree).glob(input)?
        } else if input.is_dir() {
            Walker::new(&LocalTree).folder(input)?
        } else {
            return part(input, Vec::new()).map(Self::of_part);
        };
        check_walk(&walked, input, is_pattern)?;
        let parts =
            walked.files.into_iter().map(|file| part(&file.path, partitions(&file.path, &walked.base)?));
        Ok(Self {
            name: shown(input),
            parts: parts.collect::<Result<_>>()?,
            directories: walked.whole_folders,
        })
    }

    fn remote(typed: &Path, RemoteLocation { store, key }: &RemoteLocation, stores: &Stores) -> Result<Self> {
        let (text, link) = (typed.to_string_lossy(), store.link());
        let entry = match link.wait(store.entry(key)) {
            // A server may refuse to look a glob up: HDFS forbids some characters, and S3 grants rights by prefix.
            Err(_) if is_glob(key) && !link.is_lost() => None,
            entry => entry.context("read", typed)?,
        };
        let (tree, is_pattern) = (RemoteTree { store: &**store, typed }, entry.is_none());
        let mut walked = match entry {
            Some(file) if !file.is_directory && !text.ends_with('/') => {
                Walked { base: key.into(), files: vec![file.into()], whole_folders: Vec::new(), table: None }
            }
            Some(_) => Walker::new(&tree).folder(Path::new(key))?,
            None if is_glob(key) => Walker::new(&tree).glob(Path::new(key))?,
            None => {
                return Err(io::Error::new(io::ErrorKind::NotFound, "No such file or directory"))
                    .context("read", typed);
            }
        };

        // Messages spell the scheme and the host as the user did.
        let path_start =
            text.find("://").map_or(text.find('/'), |at| Some(at + 3 + text[at + 3..].find('/')?));
        let root = &text[..path_start.unwrap_or(text.len())];
        let url = |key: &Path| PathBuf::from(format!("{root}/{}", key.display()));
        if let Some(table) = &mut walked.table {
            table.path = url(&table.path);
        }
        check_walk(&walked, typed, is_pattern)?;

        let files: Vec<_> = walked.files.into_iter().filter_map(|file| file.entry).collect();
        let asked =
            files.iter().map(async |file| Ok(store.is_being_written(file).await?.then_some(&file.key)));
        let unfinished = link.wait(together(asked.collect())).context("read", typed)?;
        if let Some(key) = unfinished.into_iter().flatten().min() {
            return Err(StorageError::Input(format!(
                "{}: the file is still being written; if its writer has died, `hdfs debug recoverLease` closes it",
                shown(&url(Path::new(key)))
            )));
        }
        let (mut parts, base, ahead) = (Vec::new(), url(&walked.base), stores.read_ahead());
        for file in files {
            let path = url(Path::new(&file.key));
            let partitions = partitions(&path, &base)?;
            parts.push(Part::remote(path, partitions, store.clone(), file, &ahead));
        }
        Part::line_up(&mut parts);
        let directories = walked.whole_folders.iter().map(|folder| url(folder)).collect();
        Ok(Self { name: shown(typed), parts, directories })
    }

    /// Moves the files whose name, or path within the input, matches a glob into a listing of their own.
    pub fn split_off(&mut self, pattern: &str) -> Result<Self> {
        let matcher = glob(pattern)?;
        let matches = |part: &mut Part| {
            let within =
                self.directories.iter().filter_map(|directory| part.path().strip_prefix(directory).ok());
            within.chain(part.path().file_name().map(Path::new)).any(|path| matcher.is_match(path))
        };
        let mut parts: Vec<Part> = self.parts.extract_if(.., matches).collect();
        Part::line_up(&mut parts);
        Part::line_up(&mut self.parts);
        let pattern = crate::printable(pattern);
        if parts.is_empty() || self.parts.is_empty() {
            let (how_many, side) = if parts.is_empty() { ("no", "right") } else { ("every", "left") };
            let name = &self.name;
            return Err(StorageError::Refused(format!(
                "{name}: {how_many} file's name matches --right-files '{pattern}', so there is no {side} side"
            )));
        }
        let name = |parts: &[Part], otherwise: String| match parts {
            [only] => only.name(),
            _ => otherwise,
        };
        let right =
            Self { name: name(&parts, format!("{} ({pattern})", self.name)), parts, directories: Vec::new() };
        self.name = name(&self.parts, self.name.clone());
        Ok(right)
    }
}

/// Refuses an input that has files of a table format, or no files at all.
fn check_walk(walked: &Walked, input: &Path, is_pattern: bool) -> Result<()> {
    if let Some(table) = &walked.table {
        Err(table.refusal(input))
    } else if walked.files.is_empty() {
        let problem = if is_pattern { "no file matches" } else { "the directory has no data files" };
        Err(StorageError::Input(format!("{}: {problem}", shown(input))))
    } else {
        Ok(())
    }
}
