//! A run's connections to HDFS and S3, which inputs and outputs share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{IoContext, shown};
use crate::remote::hdfs::{HadoopSettings, Hdfs};
use crate::remote::read_ahead::ReadAhead;
use crate::remote::{Link, RemoteLocation, RemoteStore, Runtime, Scheme, Url, s3};
use crate::{Result, StorageError, locked};

const MIB: u64 = 1 << 20;

/// The memory for the clients' threads and connections.
const CLIENT_BYTES: u64 = 10 * MIB;

const RETRY_VARIABLE: &str = "KEYJOIN_RETRY_SECONDS";
const RETRY_SECONDS: u64 = 30;

/// How a run reaches HDFS and S3. It holds no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoreOptions {
    /// S3 credentials may be fetched from the machine's role.
    pub s3_instance_role: bool,
    /// The process's memory limit, from which buffer sizes are derived. See [`Stores::memory`].
    pub memory: u64,
    /// Hadoop's settings. By default they are read from `HADOOP_CONF_DIR`.
    pub hadoop: Option<HadoopSettings>,
    /// How long to keep retrying a server that does not answer. By default `KEYJOIN_RETRY_SECONDS`, or 30.
    pub retry_seconds: Option<u64>,
    /// Another process has already reached the servers. So a server that does not answer at first is down for a
    /// while, and its address is not wrong.
    pub are_known: bool,
}

/// The clients for the HDFS clusters and S3 buckets that a run uses. Clones share them.
#[derive(Clone)]
pub struct Stores(Arc<Mutex<Connections>>);

struct Connections {
    /// A default is filled in when it is first needed, so that tasks get the same value.
    options: StoreOptions,
    shared: Option<(Arc<Runtime>, Arc<ReadAhead>)>,
    stores: HashMap<(Scheme, String), Arc<dyn RemoteStore>>,
}

impl Stores {
    /// No thread is started and no server is contacted until a URL is used.
    pub fn new(options: StoreOptions) -> Self {
        Self(Arc::new(Mutex::new(Connections { options, shared: None, stores: HashMap::new() })))
    }

    /// The memory that the clients and the remote inputs listed so far would take under a memory `limit`.
    /// It is zero if no URL has been used.
    pub fn memory(&self, limit: u64) -> u64 {
        locked(&self.0).shared.as_ref().map_or(0, |(_, ahead)| CLIENT_BYTES + ahead.memory(limit))
    }

    /// Options with which a process on another machine reaches the stores that have been used here.
    pub fn options_for_tasks(&self) -> StoreOptions {
        StoreOptions { are_known: true, ..locked(&self.0).options.clone() }
    }

    /// The environment variables that a process on another machine needs besides those options. They hold secrets.
    pub fn task_environment(&self) -> Vec<(String, String)> {
        let uses_s3 = locked(&self.0).stores.keys().any(|(scheme, _)| *scheme == Scheme::S3);
        if uses_s3 { s3::portable_variables() } else { Vec::new() }
    }

    /// The store and the key that a URL names, or none for a local path. No request is made.
    pub(crate) fn locate(&self, path: &Path) -> Result<Option<RemoteLocation>> {
        let Some(url) = Url::parse(path)? else { return Ok(None) };
        Ok(Some(RemoteLocation { store: locked(&self.0).store(&url, path)?, key: url.key }))
    }

    /// Like [`Self::locate`], for a path that must be a URL.
    pub(crate) fn locate_url(&self, url: &Path) -> Result<RemoteLocation> {
        self.locate(url)?.ok_or_else(|| StorageError::Input(format!("{}: this is not a URL", shown(url))))
    }

    pub(crate) fn read_ahead(&self) -> Arc<ReadAhead> {
        locked(&self.0).shared.as_ref().expect("a URL has been located").1.clone()
    }
}

impl Connections {
    fn store(&mut self, url: &Url, typed: &Path) -> Result<Arc<dyn RemoteStore>> {
        let name = (url.scheme, url.authority.clone());
        if let Some(store) = self.stores.get(&name) {
            return Ok(store.clone());
        }
        let (link, options) = (self.link(typed)?, &mut self.options);
        let unusable = |problem: String| {
            StorageError::Input(format!("{}: {}", shown(typed), crate::printable(&problem)))
        };
        let store: Arc<dyn RemoteStore> = match url.scheme {
            Scheme::Hdfs => {
                let settings = match &options.hadoop {
                    Some(settings) => settings,
                    None => options.hadoop.insert(HadoopSettings::from_environment().map_err(unusable)?),
                };
                Arc::new(Hdfs::new(&url.authority, settings, link).map_err(unusable)?)
            }
            Scheme::S3 => {
                let bucket =
                    s3::S3Bucket::new(&url.authority, options.s3_instance_role, options.memory, link);
                Arc::new(bucket.map_err(unusable)?)
            }
        };
        self.stores.insert(name, store.clone());
        Ok(store)
    }

    fn link(&mut self, typed: &Path) -> Result<Link> {
        let seconds = match (self.options.retry_seconds, std::env::var_os(RETRY_VARIABLE)) {
            (Some(seconds), _) => seconds,
            (None, None) => RETRY_SECONDS,
            (None, Some(text)) => {
                let seconds = text.to_str().and_then(|text| text.parse::<std::num::NonZeroU32>().ok());
                let wrong =
                    || StorageError::Refused(format!("{RETRY_VARIABLE} must be a whole number above 0"));
                seconds.ok_or_else(wrong)?.get().into()
            }
        };
        self.options.retry_seconds = Some(seconds);
        let (runtime, _) = match &self.shared {
            Some(shared) => shared,
            None => {
                let runtime = Runtime::start(self.options.memory).context("connect", typed)?;
                let ahead = ReadAhead::new(self.options.memory);
                self.shared.insert((runtime, ahead))
            }
        };
        Ok(Link::new(runtime.clone(), Duration::from_secs(seconds), self.options.are_known))
    }
}
