//! The state that all steps of one run share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use keyjoin_kernel::key::Hasher;
use keyjoin_storage::spill::TempSpace;
use keyjoin_storage::{StoreOptions, Stores};

use crate::budget::Budget;
use crate::error::{Result, usage};
use crate::progress::Progress;
use crate::resources::{Resources, TestOverrides};

/// The memory, storage and settings that a step of a run works with. Each join of a chain has its own clone.
#[derive(Clone)]
pub struct Context<'a> {
    /// The shares of the memory limit.
    pub budget: Budget,
    /// The connections to remote storage, such as HDFS and S3.
    pub stores: Stores,
    /// Whether any join of the run has used the reduce-side strategy. All clones share this flag.
    pub reduced: Arc<AtomicBool>,
    /// The place for spill files.
    pub temp: Arc<TempSpace>,
    /// Where the steps report their progress, and learn that the run was cancelled.
    pub progress: &'a Progress,
    /// The random seed from which `hasher` was made.
    pub seed: u64,
    /// The hash function for keys.
    pub hasher: Hasher,
    /// Whether a malformed row is set aside. If not, it stops the run with an error.
    pub lenient: bool,
    /// The sizes that a test has fixed.
    pub overrides: TestOverrides,
}

impl<'a> Context<'a> {
    /// Creates the context of a run. All the processes of one run must be given the same `seed`, so that they hash
    /// keys alike. `lenient` says that malformed rows are set aside.
    pub fn new(
        resources: &Resources,
        seed: u64,
        stores: StoreOptions,
        lenient: bool,
        progress: &'a Progress,
    ) -> Result<Self> {
        if resources.temp_dir.as_ref().is_some_and(|directory| directory.to_string_lossy().contains("://")) {
            return usage("--temp-dir must be a local directory");
        }
        let budget = Budget::new(resources)?;
        Ok(Self {
            stores: Stores::new(StoreOptions { memory: budget.memory as u64, ..stores }),
            budget,
            seed,
            reduced: Arc::default(),
            temp: TempSpace::new(
                resources.temp_dir.clone().unwrap_or_else(keyjoin_storage::default_temp_dir),
            ),
            progress,
            hasher: if resources.overrides.constant_hash { Hasher::constant() } else { Hasher::new(seed) },
            lenient,
            overrides: resources.overrides,
        })
    }
}
