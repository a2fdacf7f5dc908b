//! What a run is allowed to use of its machine.

use std::path::PathBuf;

/// The limits that the user has set, before defaults are filled in.
#[derive(Clone, Debug)]
pub struct Resources {
    /// The memory limit in bytes.
    pub memory: Option<u64>,
    /// The largest number of worker threads.
    pub threads: Option<usize>,
    /// The number of joins that run at once and share the memory.
    pub joins_at_once: usize,
    /// The directory for spill files.
    pub temp_dir: Option<PathBuf>,
    /// Sizes that a test has fixed.
    pub overrides: TestOverrides,
}

/// Sizes that a test can fix, so that small inputs reach the code that otherwise only large inputs reach.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct TestOverrides {
    /// The size of a chunk of input, and of a block of a spill file.
    pub chunk_bytes: Option<usize>,
    /// The memory for the hash table.
    pub table_bytes: Option<usize>,
    /// How much of an input is sampled when it is opened.
    pub sample_bytes: Option<usize>,
    /// The size at which a part of an output directory is closed.
    pub part_bytes: Option<u64>,
    /// Whether all keys get the same hash, so that every lookup meets collisions.
    pub constant_hash: bool,
}
