//! A directory with two inputs, an earlier output and a place to spill, and what may be in it after a run.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Ended, keyjoin, write_table};

/// A join that spills, and scans both sides twice.
pub const SPILLING: &str = "left.csv right.csv --on k --how full --strategy reduce-side";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    File,
    Directory,
}

pub const PLACES: [Place; 2] = [Place::File, Place::Directory];

impl Place {
    pub fn path(self) -> &'static str {
        match self {
            Self::File => "out/joined.csv",
            Self::Directory => "out/joined/",
        }
    }

    /// The file that a reduce-side join's rows go to.
    pub fn rows_path(self) -> &'static str {
        match self {
            Self::File => self.path(),
            Self::Directory => "out/joined/part-r-00000.csv",
        }
    }

    /// A finished output with these rows.
    pub fn holding(self, rows: &str) -> Tree {
        match self {
            Self::File => Tree::of(&[(self.path(), rows)]),
            Self::Directory => {
                Tree::of(&[(self.path(), ""), (self.rows_path(), rows), ("out/joined/_SUCCESS", "")])
            }
        }
    }

    pub fn earlier(self) -> Tree {
        let mut tree = self.holding("earlier\n");
        if self == Self::Directory {
            tree.0.insert("out/joined/part-r-00001.csv".to_owned(), "earlier too\n".to_owned());
        }
        tree
    }
}

/// Paths and their contents. A directory's path ends with a slash.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tree(pub BTreeMap<String, String>);

impl Tree {
    pub fn of(entries: &[(&str, &str)]) -> Self {
        Self(entries.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect())
    }

    fn read(&mut self, root: &Path, directory: &str) {
        for entry in fs::read_dir(root.join(directory)).unwrap().map(Result::unwrap) {
            let path = format!("{directory}{}", entry.file_name().to_str().unwrap());
            if entry.file_type().unwrap().is_dir() {
                self.read(root, &format!("{path}/"));
                self.0.insert(format!("{path}/"), String::new());
            } else {
                self.0.insert(path, fs::read_to_string(entry.path()).unwrap());
            }
        }
    }

    /// Without the hidden names that a commit uses for a moment.
    pub fn visible(mut self) -> Self {
        self.0.retain(|path, _| !(path.starts_with("out/") && path.contains("/.keyjoin-")));
        self
    }
}

impl std::fmt::Debug for Tree {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_map().entries(self.0.iter().map(|(path, text)| (path, text.len()))).finish()
    }
}

pub struct Scene {
    root: TempDir,
    pub place: Place,
    /// What [`SPILLING`] writes.
    pub joined: String,
}

impl Scene {
    /// The left has the keys from 0 on, the right those from 1 on.
    pub fn new(place: Place, rows: usize) -> Self {
        let matched: String = (1..rows).map(|key| format!("{key},left{key},right{key}\n")).collect();
        let joined = format!("k,a,b\n0,left0,\n{matched}{rows},,right{rows}\n");
        let scene = Self { root: TempDir::new().unwrap(), place, joined };
        write_table(&scene.path("left.csv"), "k,a\n", rows, |text, key| writeln!(text, "{key},left{key}"));
        write_table(&scene.path("right.csv"), "k,b\n", rows, |text, row| {
            writeln!(text, "{0},right{0}", rows - row)
        });
        fs::create_dir(scene.path("spill")).unwrap();
        fs::create_dir(scene.path("out")).unwrap();
        scene.reset();
        scene
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Makes `tree` all that is in `out`.
    pub fn put(&self, tree: &Tree) {
        fs::remove_dir_all(self.path("out")).unwrap();
        fs::create_dir(self.path("out")).unwrap();
        for (path, text) in &tree.0 {
            let path_here = self.path(path);
            if path.ends_with('/') { fs::create_dir(path_here) } else { fs::write(path_here, text) }.unwrap();
        }
    }

    /// Puts the earlier output back.
    pub fn reset(&self) {
        self.put(&self.place.earlier());
    }

    /// A command whose output is as `arguments` say, and whose memory is the least unless they say that too.
    pub fn command(&self, wrapper: &[&str], arguments: &str) -> Command {
        let memory = if arguments.contains("--memory") { "" } else { "--memory 32M" };
        keyjoin(self.root.path(), wrapper, &format!("{arguments} {memory} --temp-dir spill"))
    }

    /// A command that replaces the earlier output.
    pub fn replacing(&self, wrapper: &[&str], arguments: &str) -> Command {
        let overwrite = if self.place == Place::Directory { "--overwrite" } else { "" };
        self.command(wrapper, &format!("{arguments} -o {} {overwrite}", self.place.path()))
    }

    /// All that is in `out` and `spill`.
    pub fn tree(&self) -> Tree {
        let mut tree = Tree::default();
        tree.read(self.root.path(), "out/");
        tree.read(self.root.path(), "spill/");
        tree
    }

    pub fn complete(&self) -> Tree {
        self.place.holding(&self.joined)
    }

    /// The run failed in these words, and left the earlier output and nothing else.
    #[track_caller]
    pub fn assert_harmless(&self, ended: &Ended, code: i32, words: &[&str]) {
        ended.assert_failure(code, words);
        assert_eq!(self.tree(), self.place.earlier(), "{ended}");
    }

    /// The run succeeded, and left its whole output and nothing else.
    #[track_caller]
    pub fn assert_committed(&self, ended: &Ended) {
        ended.assert_success();
        assert_eq!(self.tree(), self.complete(), "{ended}");
    }
}
