//! A place for the files that are shipped to a cluster.

use std::path::Path;

use keyjoin_runtime::error::Error;
use tempfile::TempDir;

use crate::error::cluster_error;

/// Creates a temporary directory that only the user can enter, because it may hold the user's data.
pub(crate) fn private_folder(within: &Path) -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
        .prefix("keyjoin-")
        .tempdir_in(within)
        .map_err(|error| cluster_error(&format!("write in {}", within.display()), error))
}
