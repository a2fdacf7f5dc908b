//! What the names of files and folders mean, in any store.

use std::ffi::OsStr;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::error::shown;
use crate::{Result, StorageError, printable};

/// The file that marks a job's directory as complete.
pub(crate) const SUCCESS: &str = "_SUCCESS";

/// The prefix of the hidden names that files and folders have before they are committed. Backups have it too.
pub(crate) const STAGING_PREFIX: &str = ".keyjoin-";

/// A hidden name that no other process will choose.
pub(crate) fn staging_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    // The process id and the time keep two forks of one process from choosing the same name.
    let random = RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()));
    format!("{STAGING_PREFIX}{random:016x}")
}

/// Whether readers of a directory pass over an entry. As in Hadoop, they skip names that start with `.` or `_`.
/// As in Spark, a partition folder such as `_day=1` is still read. `hdfs dfs -put` gives a file the suffix
/// `._COPYING_` until the copy is complete.
pub(crate) fn is_hidden(name: &[u8], is_directory: bool) -> bool {
    name.starts_with(b".")
        || (name.starts_with(b"_") && !(is_directory && name.contains(&b'=')))
        || name.ends_with(b"._COPYING_")
}

pub(crate) fn is_glob(text: impl AsRef<OsStr>) -> bool {
    text.as_ref().as_encoded_bytes().iter().any(|byte| b"*?[{".contains(byte))
}

pub(crate) fn glob(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    Ok(glob.map_err(|error| StorageError::Refused(printable(&error.to_string())))?.compile_matcher())
}

/// A `key=value` folder above a part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionFolder {
    /// The column's name.
    pub name: String,
    /// Its value, or none for Hive's null.
    pub value: Option<String>,
}

/// The `key=value` folders between `base` and a file. A name or value that is not UTF-8 is an error, since
/// replacing its bytes could make different values equal.
pub(crate) fn partitions(file: &Path, base: &Path) -> Result<Vec<PartitionFolder>> {
    let (mut folder, mut partitions) = (base.to_owned(), Vec::new());
    for folder_name in file.strip_prefix(base).ok().and_then(Path::parent).into_iter().flatten() {
        folder.push(folder_name);
        let bytes = folder_name.as_encoded_bytes();
        let Some(equals @ 1..) = bytes.iter().position(|&byte| byte == b'=') else { continue };
        let decode = |bytes| match percent_encoding::percent_decode(bytes).decode_utf8() {
            Ok(text) => Ok(text.into_owned()),
            Err(_) => Err(StorageError::Input(format!(
                "{}: the name of this partition folder is not valid UTF-8 once its %XX escapes are decoded; \
                 rename the folder",
                shown(&folder)
            ))),
        };
        let (name, value) = (decode(&bytes[..equals])?, decode(&bytes[equals + 1..])?);
        partitions
            .push(PartitionFolder { name, value: (value != "__HIVE_DEFAULT_PARTITION__").then_some(value) });
    }
    Ok(partitions)
}

/// Whether a job may have left a file of this name: a part, `_SUCCESS`, or Hadoop's checksum file for either.
pub(crate) fn is_job_file(name: &str) -> bool {
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    name == SUCCESS || is_part(name)
}

pub(crate) fn is_part(name: &str) -> bool {
    let numbered = name.strip_prefix("part-m-").or_else(|| name.strip_prefix("part-r-"));
    let number = numbered.and_then(|rest| rest.split('.').next()).unwrap_or_default();
    number.len() >= 5 && number.bytes().all(|byte| byte.is_ascii_digit())
}
