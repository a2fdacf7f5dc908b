//! Recognises the folders of table formats, such as Delta Lake.
//!
//! Such a table keeps old versions of its rows, and a log says which files are current. Reading all its files
//! would bring back deleted rows. So every folder above each of an input's files is checked for such a log.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::tree::{FileTree, Presence, TreeNode};
use crate::error::shown;
use crate::{Result, StorageError};

#[derive(Clone, Copy, PartialEq, Eq)]
enum TableFormat {
    Delta,
    Hudi,
    Iceberg,
    HiveAcid,
    SparkStreaming,
}

/// An entry by which a table's folder is recognised.
struct TableMarker {
    name: &'static str,
    format: TableFormat,
    /// Files that it usually holds. S3 may let us read a file in a folder that we may not list.
    usual_files: &'static [&'static str],
}

const MARKERS: [TableMarker; 5] = [
    TableMarker {
        name: "_delta_log",
        format: TableFormat::Delta,
        usual_files: &["00000000000000000000.json", "_last_checkpoint"],
    },
    TableMarker { name: ".hoodie", format: TableFormat::Hudi, usual_files: &["hoodie.properties"] },
    TableMarker { name: ".hoodie_partition_metadata", format: TableFormat::Hudi, usual_files: &[] },
    TableMarker { name: "_spark_metadata", format: TableFormat::SparkStreaming, usual_files: &["0"] },
    // Ordinary folders have this name too, so its contents are checked.
    TableMarker {
        name: "metadata",
        format: TableFormat::Iceberg,
        usual_files: &["version-hint.text", "v1.metadata.json"],
    },
];

fn marker_named(name: &OsStr) -> Option<&'static TableMarker> {
    MARKERS.iter().find(|marker| name == marker.name)
}

/// A folder that holds a table.
pub(super) struct TableFolder {
    pub path: PathBuf,
    format: TableFormat,
}

impl TableFolder {
    /// The table that has `entry` directly in its folder.
    fn holding(entry: &Path, format: TableFormat) -> Self {
        Self { path: entry.parent().unwrap_or(entry).to_owned(), format }
    }

    /// The error for an `input` that has files of this table.
    pub fn refusal(&self, input: &Path) -> StorageError {
        let (what, export) = match self.format {
            TableFormat::Delta => {
                ("a Delta Lake table", r#"Spark: spark.read.format("delta").load(TABLE).write.parquet(DIR)"#)
            }
            TableFormat::Hudi => {
                ("a Hudi table", r#"Spark: spark.read.format("hudi").load(TABLE).write.parquet(DIR)"#)
            }
            TableFormat::Iceberg => ("an Iceberg table", "Spark: spark.table(TABLE).write.parquet(DIR)"),
            TableFormat::HiveAcid => (
                "a Hive ACID table",
                "Hive: INSERT OVERWRITE DIRECTORY 'DIR' STORED AS PARQUET SELECT * FROM TABLE",
            ),
            TableFormat::SparkStreaming => (
                "the output of a Spark streaming job (it has _spark_metadata)",
                "Spark: spark.read.format(FORMAT).load(TABLE).write.parquet(DIR)",
            ),
        };
        StorageError::Refused(format!(
            "{}: {} holds {what}, whose files can contain deleted, outdated or uncommitted rows, so it cannot be \
             read as a plain folder. Export the current rows first, for example in {export}",
            shown(input),
            shown(&self.path)
        ))
    }
}

/// What a walk has seen on its way. It spares a server most requests about the folders that were listed anyway.
#[derive(Default)]
pub(super) struct TableEvidence {
    /// The folders of which every entry has been seen.
    listed: HashSet<PathBuf>,
    /// The entries seen that have a marker's name, or the name of a Hive ACID folder.
    suspects: BTreeSet<PathBuf>,
}

impl TableEvidence {
    pub fn add(&mut self, seen: &[TreeNode], fully_listed: impl Iterator<Item = PathBuf>) {
        let is_suspect = |node: &&TreeNode| {
            marker_named(node.name()).is_some() || (node.is_folder && is_acid_folder(node.name(), None))
        };
        self.suspects.extend(seen.iter().filter(is_suspect).map(|node| node.path.clone()));
        self.listed.extend(fully_listed);
    }

    /// Finds a table that one of the `files` or `folders` belongs to.
    pub fn find_table(
        self,
        tree: &dyn FileTree,
        files: &[TreeNode],
        folders: &[PathBuf],
    ) -> Result<Option<TableFolder>> {
        // For each folder that has input files, the name of one of them.
        let parents = files.chunk_by(|a, b| a.path.parent() == b.path.parent()).map(|siblings| &siblings[0]);
        let parents = parents.filter_map(|file| Some((file.path.parent()?, Some(file.name()))));
        let (mut seen_above, mut really_above) = (HashSet::new(), BTreeSet::new());
        for (folder, file) in parents.chain(folders.iter().map(|folder| (folder.as_path(), None))) {
            let real = tree.real_path(folder)?;
            if is_acid_folder(real.file_name().unwrap_or_default(), file) {
                return Ok(Some(TableFolder::holding(&real, TableFormat::HiveAcid)));
            }
            seen_above.extend(folder.ancestors());
            really_above.extend(real.ancestors().map(Path::to_owned));
        }

        let mut suspects = self.suspects;
        suspects.retain(|suspect| suspect.parent().is_some_and(|folder| seen_above.contains(folder)));
        suspects.extend(really_above.iter().filter(|folder| is_acid_folder(name_of(folder), None)).cloned());
        let unlisted = really_above.iter().filter(|folder| !self.listed.contains(*folder));
        let candidates = unlisted.flat_map(|folder| MARKERS.iter().map(|marker| folder.join(marker.name)));
        let mut forbidden = Vec::new();
        for (path, presence) in tree.probe(candidates.collect())? {
            match presence {
                Presence::Present => _ = suspects.insert(path),
                Presence::Forbidden => forbidden.push(path),
                Presence::Absent => {}
            }
        }

        for suspect in suspects {
            let format =
                marker_named(name_of(&suspect)).map_or(TableFormat::HiveAcid, |marker| marker.format);
            let is_table = format != TableFormat::Iceberg
                || match tree.children(std::slice::from_ref(&suspect), "") {
                    Err(error) if error.is_permission_denied() => {
                        forbidden.push(suspect);
                        continue;
                    }
                    entries => entries?.iter().any(|entry| is_iceberg_metadata(entry.name())),
                };
            if is_table {
                return Ok(Some(TableFolder::holding(&suspect, format)));
            }
        }
        find_by_usual_files(tree, &forbidden)
    }
}

/// Looks for the usual files in markers that we may not list.
fn find_by_usual_files(tree: &dyn FileTree, markers: &[PathBuf]) -> Result<Option<TableFolder>> {
    let files = markers.iter().flat_map(|path| {
        let names = marker_named(name_of(path)).into_iter().flat_map(|marker| marker.usual_files);
        names.map(|name| path.join(name))
    });
    let present = tree.probe(files.collect())?.into_iter().filter(|(_, found)| *found == Presence::Present);
    Ok(present.map(|(file, _)| file).min().and_then(|file| {
        let marker = file.parent()?;
        Some(TableFolder::holding(marker, marker_named(name_of(marker))?.format))
    }))
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn is_number(text: &str, least_digits: usize) -> bool {
    text.len() >= least_digits && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Iceberg names a table's metadata file `v3.metadata.json` or `00003-UUID.metadata.json`. A compressed one has
/// `.gz` before or after `.metadata.json`.
fn is_iceberg_metadata(name: &OsStr) -> bool {
    const UUID_LEN: usize = 36;
    let Some((version, "metadata.json" | "gz.metadata.json" | "metadata.json.gz")) =
        name.to_str().and_then(|name| name.split_once('.'))
    else {
        return false;
    };
    version.strip_prefix('v').is_some_and(|number| is_number(number, 1))
        || version
            .split_once('-')
            .is_some_and(|(number, uuid)| is_number(number, 1) && uuid.len() == UUID_LEN)
}

/// Hive names the folders of a transactional table `base_N`, `delta_N_M` and `delete_delta_N_M`, where the numbers
/// are padded with zeros to seven digits. A number with no padding may as well be a date, as in `base_20240131`,
/// so such a folder counts only if its `file` is named as Hive names them: `bucket_00000` or `000000_0`.
fn is_acid_folder(name: &OsStr, file: Option<&OsStr>) -> bool {
    let name = name.to_str().unwrap_or_default();
    let first_number = match name.split('_').collect::<Vec<_>>()[..] {
        ["base", first, ..] => first,
        ["delta", first, last, ..] | ["delete", "delta", first, last, ..] if is_number(last, 7) => first,
        _ => return false,
    };
    let is_hive_file = |file: &str| match file.split('_').collect::<Vec<_>>()[..] {
        ["bucket", bucket, ..] => is_number(bucket, 5),
        [task, attempt, ..] => is_number(task, 6) && is_number(attempt, 1),
        _ => false,
    };
    let is_padded = first_number.len() == 7 && first_number.starts_with('0');
    is_number(first_number, 7) && (is_padded || file.and_then(OsStr::to_str).is_some_and(is_hive_file))
}
