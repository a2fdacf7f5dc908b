//! Everything that touches files: listing and reading inputs, spill files, and outputs that appear whole or not at
//! all. Files may be local, on HDFS or on S3. This crate sees only bytes, and knows nothing of records.

mod error;
mod layout;
mod os;
pub mod read;
mod relay;
mod remote;
pub mod spill;
mod stores;
pub mod write;

pub use error::{Result, StorageError, printable};
pub use os::default_temp_dir;
pub use relay::{RELAY_BYTES, relay};
pub use remote::hdfs::HadoopSettings;
pub use stores::{StoreOptions, Stores};

/// Locks a mutex even if it is poisoned. A panic ends the run anyway, and the other threads must still clean up.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
