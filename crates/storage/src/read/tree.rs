//! Local folders and remote ones behind one trait, so that globs and table formats are handled once.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Result;
use crate::error::IoContext;
use crate::layout::is_hidden;
use crate::remote::{RemoteEntry, RemoteStore, together};

/// A file or a folder in a [`FileTree`].
pub(super) struct TreeNode {
    pub path: PathBuf,
    pub is_folder: bool,
    /// How the server listed it. Local nodes have none.
    pub entry: Option<RemoteEntry>,
}

impl TreeNode {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    pub fn is_hidden(&self) -> bool {
        is_hidden(self.name().as_encoded_bytes(), self.is_folder)
    }
}

/// Whether a path exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Present,
    Absent,
    /// We do not have the right to find out.
    Forbidden,
}

/// Each method takes many paths, so that a server can be asked about them concurrently. Results are in any order.
pub(super) trait FileTree {
    /// The entries of some folders, hidden ones included. Entries whose names do not begin with `prefix` may be
    /// left out. A path that is not a folder has no entries.
    fn children(&self, folders: &[PathBuf], prefix: &str) -> Result<Vec<TreeNode>>;

    /// Everything below some folders. Hidden entries are included, but the contents of hidden folders are not.
    fn descendants(&self, folders: &[PathBuf]) -> Result<Vec<TreeNode>>;

    /// Finds out whether each path exists, if possible without listing its folder.
    fn probe(&self, paths: Vec<PathBuf>) -> Result<Vec<(PathBuf, Presence)>>;

    /// The absolute path of a folder, with symbolic links resolved.
    fn real_path(&self, folder: &Path) -> Result<PathBuf>;
}

/// This machine's file system. Symbolic links are followed.
pub(super) struct LocalTree;

/// The base of a glob such as `*.csv` is the empty path, which the system does not accept.
fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl FileTree for LocalTree {
    fn children(&self, folders: &[PathBuf], _prefix: &str) -> Result<Vec<TreeNode>> {
        let mut nodes = Vec::new();
        for folder in folders {
            let entries = match or_current(folder).read_dir() {
                Err(error) if is_missing(&error) => continue,
                entries => entries.context("list", or_current(folder))?,
            };
            for entry in entries {
                let entry = entry.context("list", or_current(folder))?;
                let path = folder.join(entry.file_name());
                let kind = entry.file_type().context("list", &path)?;
                let is_folder = kind.is_dir() || (kind.is_symlink() && path.is_dir());
                nodes.push(TreeNode { path, is_folder, entry: None });
            }
        }
        Ok(nodes)
    }

    fn descendants(&self, folders: &[PathBuf]) -> Result<Vec<TreeNode>> {
        let mut nodes = Vec::new();
        for folder in folders {
            let root = or_current(folder);
            let node = |path: &Path, is_folder| TreeNode {
                path: folder.join(path.strip_prefix(root).unwrap_or(path)),
                is_folder,
                entry: None,
            };
            let mut entries = WalkDir::new(root).follow_links(true).min_depth(1).into_iter();
            while let Some(entry) = entries.next() {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() => {
                        let subfolder = node(entry.path(), true);
                        if subfolder.is_hidden() {
                            entries.skip_current_dir();
                        }
                        nodes.push(subfolder);
                    }
                    Ok(entry) if entry.file_type().is_file() => nodes.push(node(entry.path(), false)),
                    // A pipe or a socket is not part of a folder's data.
                    Ok(_) => {}
                    // The walk is below a glob's base that does not exist.
                    Err(error) if error.depth() == 0 && error.io_error().is_some_and(is_missing) => {}
                    Err(error) => match error.path().map(Path::to_owned) {
                        // A broken link is an error only if it turns out to be one of the input's files.
                        Some(link) if link.is_symlink() && !link.exists() => nodes.push(node(&link, false)),
                        path => {
                            let cause =
                                error.into_io_error().unwrap_or_else(|| io::Error::other("a loop of links"));
                            return Err(cause).context("list", path.as_deref().unwrap_or(root));
                        }
                    },
                }
            }
        }
        Ok(nodes)
    }

    fn probe(&self, paths: Vec<PathBuf>) -> Result<Vec<(PathBuf, Presence)>> {
        let probe = |path: PathBuf| {
            let found = match path.metadata() {
                Err(error) if is_missing(&error) => Ok(false),
                metadata => metadata.map(|_| true),
            };
            Ok((path.clone(), presence(found).context("read", &path)?))
        };
        paths.into_iter().map(probe).collect()
    }

    fn real_path(&self, folder: &Path) -> Result<PathBuf> {
        match or_current(folder).canonicalize() {
            // A relative path works even where we may not enter the folders above the current one.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(folder.to_owned()),
            real => real.context("read", folder),
        }
    }
}

fn presence(exists: io::Result<bool>) -> io::Result<Presence> {
    match exists {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(Presence::Forbidden),
        exists => Ok(if exists? { Presence::Present } else { Presence::Absent }),
    }
}

/// A store on HDFS or S3. Its paths are keys.
pub(super) struct RemoteTree<'a> {
    pub store: &'a dyn RemoteStore,
    /// The input as the user typed it, for error messages.
    pub typed: &'a Path,
}

impl From<RemoteEntry> for TreeNode {
    fn from(entry: RemoteEntry) -> Self {
        Self { path: PathBuf::from(&entry.key), is_folder: entry.is_directory, entry: Some(entry) }
    }
}

fn key(path: &Path) -> &str {
    path.to_str().expect("a URL is UTF-8")
}

impl RemoteTree<'_> {
    fn ask<T>(&self, requests: impl Iterator<Item = impl Future<Output = io::Result<T>>>) -> Result<Vec<T>> {
        self.store.link().wait(together(requests.collect())).context("read", self.typed)
    }
}

impl FileTree for RemoteTree<'_> {
    fn children(&self, folders: &[PathBuf], prefix: &str) -> Result<Vec<TreeNode>> {
        let listings = self.ask(folders.iter().map(|folder| self.store.children(key(folder), prefix)))?;
        Ok(listings.into_iter().flatten().map(TreeNode::from).collect())
    }

    fn descendants(&self, folders: &[PathBuf]) -> Result<Vec<TreeNode>> {
        let listings = self.ask(folders.iter().map(|folder| self.store.descendants(key(folder))))?;
        Ok(listings.into_iter().flatten().map(TreeNode::from).collect())
    }

    fn probe(&self, paths: Vec<PathBuf>) -> Result<Vec<(PathBuf, Presence)>> {
        self.ask(paths.into_iter().map(async |path| {
            let exists = self.store.entry(key(&path)).await.map(|entry| entry.is_some());
            Ok((path, presence(exists)?))
        }))
    }

    fn real_path(&self, folder: &Path) -> Result<PathBuf> {
        Ok(folder.to_owned())
    }
}
