//! The error for failures of the cluster itself.

use keyjoin_runtime::error::Error;

/// Returns the error for a failure in running the cluster, as opposed to one in the data or the options. The
/// message is "cannot {doing}: {cause}".
pub(super) fn cluster_error(doing: &str, cause: impl std::fmt::Display) -> Error {
    Error::Cluster(format!("cannot {doing}: {}", keyjoin_runtime::words::printable(&cause.to_string())))
}
