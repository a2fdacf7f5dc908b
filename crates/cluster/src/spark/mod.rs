//! Spark as the host. `spark-submit` runs a small driver (`driver.py`), which receives rounds of tasks through a
//! socket on the loopback address.

mod host;
mod launch;

pub(crate) use self::host::Spark;
