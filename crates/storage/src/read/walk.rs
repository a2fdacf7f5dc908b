//! Finds the files below a folder, or those that a glob matches, in any [`FileTree`].

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::table_formats::{TableEvidence, TableFolder};
use super::tree::{FileTree, TreeNode};
use crate::Result;
use crate::layout::{glob, is_glob};

/// What a walk has found.
pub(super) struct Walked {
    /// The folder that was given, or the part of a glob before its first wildcard. Partition folders are below it.
    pub base: PathBuf,
    /// The files that are not hidden, in name order.
    pub files: Vec<TreeNode>,
    /// The folders whose files were all taken.
    pub whole_folders: Vec<PathBuf>,
    /// A table to which some of the files belong.
    pub table: Option<TableFolder>,
}

pub(super) struct Walker<'a> {
    tree: &'a dyn FileTree,
    evidence: TableEvidence,
}

impl<'a> Walker<'a> {
    pub fn new(tree: &'a dyn FileTree) -> Self {
        Self { tree, evidence: TableEvidence::default() }
    }

    pub fn folder(mut self, folder: &Path) -> Result<Walked> {
        let folders = vec![folder.to_owned()];
        let files = self.files_below(&folders)?;
        self.finish(folder.to_owned(), files, folders)
    }

    /// A folder that the glob matches is taken whole. Only folders that can hold a match are listed.
    pub fn glob(mut self, pattern: &Path) -> Result<Walked> {
        let base: PathBuf = pattern.components().take_while(|name| !is_glob(name)).collect();
        let rest: PathBuf = pattern.components().skip(base.components().count()).collect();
        let matcher = glob(&rest.to_string_lossy())?;

        // Go down one level for each name in the pattern.
        let (mut folders, mut files) = (vec![base.clone()], Vec::new());
        for name in rest.iter().map(|name| name.to_string_lossy()) {
            // `**` stands for any number of levels, and `{a/b,c}` is not a glob once it is split at the slash.
            // From such a name on, everything is listed and then filtered by the whole pattern.
            let Some(level) = glob(&name).ok().filter(|_| name != "**") else {
                let is_match = |path: &&Path| {
                    path.strip_prefix(&base).is_ok_and(|path| !path.is_empty() && matcher.is_match(path))
                };
                let (mut files, mut whole_folders) = (self.files_below(&folders)?, HashSet::new());
                files.retain(|file| {
                    let outermost = file.path.ancestors().filter(is_match).last();
                    whole_folders.extend(outermost.filter(|&path| path != file.path).map(Path::to_owned));
                    outermost.is_some()
                });
                return self.finish(base, files, whole_folders.into_iter().collect());
            };
            let prefix = name.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
            // Listing many folders in full takes fewer requests than asking each of them for every table's marker.
            let prefix = if folders.len() == 1 { prefix } else { "" };
            let mut children = self.tree.children(&folders, prefix)?;
            self.evidence.add(&children, folders.into_iter().filter(|_| prefix.is_empty()));
            children.retain(|child| !child.is_hidden() && level.is_match(child.name()));
            folders = children.extract_if(.., |child| child.is_folder).map(|folder| folder.path).collect();
            files = children;
        }
        files.extend(self.files_below(&folders)?);
        self.finish(base, files, folders)
    }

    fn files_below(&mut self, folders: &[PathBuf]) -> Result<Vec<TreeNode>> {
        let mut nodes = self.tree.descendants(folders)?;
        let subfolders = nodes.iter().filter(|node| node.is_folder && !node.is_hidden());
        self.evidence.add(&nodes, folders.iter().chain(subfolders.map(|folder| &folder.path)).cloned());
        nodes.retain(|node| !node.is_folder && !node.is_hidden());
        Ok(nodes)
    }

    fn finish(
        self,
        base: PathBuf,
        mut files: Vec<TreeNode>,
        mut whole_folders: Vec<PathBuf>,
    ) -> Result<Walked> {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        whole_folders.sort();
        let table = self.evidence.find_table(self.tree, &files, &whole_folders)?;
        Ok(Walked { base, files, whole_folders, table })
    }
}
