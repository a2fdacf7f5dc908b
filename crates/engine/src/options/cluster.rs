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
    /// How many bytes of text each task gets. By default, that depends on the sizes of the inputs and the cluster.
    pub split_bytes: Option<u64>,
    /// The program that is shipped to the executors.
    #[serde(skip)]
    pub program: Program,
    /// A Python interpreter. If no other Spark is found, its `pyspark` package is used, and it runs Spark's driver.
    #[serde(skip)]
    pub python: Option<PathBuf>,
}

/// A build of keyjoin that can run a cluster's tasks. It must have the same version as this library, and be built
/// for the nodes' operating system and processor.
#[derive(Clone, Debug, Default)]
pub enum Program {
    /// The `keyjoin` command on the `PATH`.
    #[default]
    OnPath,
    /// The `keyjoin` command at this path.
    Command(PathBuf),
}
