//! Finds the files that an input names.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Part;
use crate::error::{Context, shown};
use crate::layout::{glob, is_glob, is_hidden, partitions};
use crate::{Error, Result};

/// The files of one input.
#[derive(Default)]
pub struct Listing {
    /// The input as typed, fit to print.
    pub name: String,
    /// Its files, in name order.
    pub parts: Vec<Part>,
    /// The directories that were read whole: an output there would become input.
    pub directories: Vec<PathBuf>,
}

fn walk(root: &Path, depth: usize) -> walkdir::FilterEntry<fn(&DirEntry) -> bool> {
    let walk = WalkDir::new(root).follow_links(true).max_depth(depth).sort_by_file_name();
    walk.into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !is_hidden(entry.file_name().as_encoded_bytes(), entry.file_type().is_dir())
    })
}

fn walked(entry: std::result::Result<DirEntry, walkdir::Error>, root: &Path) -> Result<DirEntry> {
    entry.or_else(|error| {
        let path = error.path().unwrap_or(root).to_owned();
        Err(error.into_io_error().unwrap_or_else(|| std::io::Error::other("a loop of links")))
            .context("list", path)
    })
}

impl Listing {
    /// Lists a file, a pipe, `-`, a directory or a glob.
    pub(crate) fn local(input: &Path) -> Result<Self> {
        let mut listing = Self { name: shown(input), ..Self::default() };
        if input == Path::new("-") {
            listing.parts.push(Part::standard_input()?);
            listing.name = listing.parts[0].name();
        } else if is_glob(input) && input.symlink_metadata().is_err() {
            listing.add_matches(input)?;
        } else {
            listing.add(input, input)?;
        }
        let exists = !listing.parts.is_empty() || input.exists();
        listing.unless_empty(exists)
    }

    pub(super) fn unless_empty(self, exists: bool) -> Result<Self> {
        if self.parts.is_empty() {
            let problem = if exists { "the directory has no data files" } else { "no file matches" };
            return Err(Error::Input(format!("{}: {problem}", self.name)));
        }
        Ok(self)
    }

    /// An input that a caller's reader gives, once.
    pub fn of_reader(name: &str, reader: Box<dyn std::io::Read + Send>) -> Self {
        let part = Part::from_stream(name, reader);
        Self { name: part.name(), parts: vec![part], directories: Vec::new() }
    }

    /// Adds a file, or a directory's files. Folders below `base` may be partitions.
    fn add(&mut self, path: &Path, base: &Path) -> Result<()> {
        let metadata = path.metadata().context("read", path)?;
        if !metadata.is_dir() {
            self.parts.push(Part::new(path, &metadata, partitions(path, base))?);
            return Ok(());
        }
        self.directories.push(path.to_owned());
        for entry in walk(path, usize::MAX) {
            let entry = walked(entry, path)?;
            if entry.file_type().is_file() {
                self.add(entry.path(), base)?;
            }
        }
        Ok(())
    }

    fn add_matches(&mut self, pattern: &Path) -> Result<()> {
        let base: PathBuf = pattern.components().take_while(|part| !is_glob(part.as_os_str())).collect();
        let rest: PathBuf = pattern.components().skip(base.components().count()).collect();
        let matcher = glob(&rest.to_string_lossy())?;
        let depth = if rest.iter().any(|part| part == "**") { usize::MAX } else { rest.components().count() };
        let root = if base.as_os_str().is_empty() { Path::new(".") } else { &base };
        let mut entries = walk(root, depth);
        while let Some(entry) = entries.next() {
            let matching = |path: &Path| {
                let relative =
                    path.strip_prefix(root).ok().filter(|relative| !relative.as_os_str().is_empty());
                relative.filter(|relative| matcher.is_match(relative)).map(|relative| base.join(relative))
            };
            // A broken link that the glob does not name is none of its business.
            if let Err(error) = &entry
                && error.depth() == depth
                && error.path().and_then(matching).is_none()
            {
                continue;
            }
            let entry = walked(entry, root)?;
            if let Some(path) = matching(entry.path()) {
                self.add(&path, &base)?;
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            }
        }
        Ok(())
    }

    /// Takes out the files whose name, or path within the input, matches a glob.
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
            return Err(Error::Refused(format!(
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
