//! The cluster that a join runs on.

use std::path::PathBuf;

/// A Spark cluster, and what its executors run.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Cluster {
    /// Spark's master: `yarn`, `spark://…`, `k8s://…` or `local[*]`.
    #[serde(skip)]
    pub master: String,
    /// Spark's settings, as names and values.
    #[serde(skip)]
    pub spark_conf: Vec<(String, String)>,
    /// How many bytes of text each task gets; chosen by the inputs and the cluster if none.
    pub split_bytes: Option<u64>,
    /// What is shipped to the executors.
    #[serde(skip)]
    pub program: Program,
    /// If no other Spark is found, this Python's `pyspark` is used, and this Python runs its driver.
    #[serde(skip)]
    pub python: Option<PathBuf>,
}

/// A build of keyjoin that can run a cluster's tasks. It must be of this version, and for the nodes' system.
#[derive(Clone, Debug, Default)]
pub enum Program {
    /// The `keyjoin` command on the `PATH`.
    #[default]
    OnPath,
    /// A `keyjoin` command.
    Command(PathBuf),
}
