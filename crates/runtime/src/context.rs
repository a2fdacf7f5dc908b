//! What every step of one run shares.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use keyjoin_kernel::key::Hasher;
use keyjoin_storage::spill::TempSpace;
use keyjoin_storage::{StoreOptions, Stores};

use crate::budget::Budget;
use crate::error::{Result, usage};
use crate::progress::Progress;
use crate::resources::{Resources, TestOverrides};

#[derive(Clone)]
pub struct Context<'a> {
    pub budget: Budget,
    pub stores: Stores,
    /// Some join of the run has gone reduce-side.
    pub reduced: Arc<AtomicBool>,
    pub temp: Arc<TempSpace>,
    pub progress: &'a Progress,
    pub seed: u64,
    pub hasher: Hasher,
    /// Malformed rows are set aside.
    pub lenient: bool,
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
