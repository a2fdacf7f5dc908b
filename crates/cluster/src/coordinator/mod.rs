//! The coordinator is the process that the user started. It plans the joins, asks the host to run rounds of tasks,
//! adds up their results, and commits the output. Start reading at `run`.

mod hot_keys;
mod join;
mod map_side;
mod reduce_side;
mod rounds;
mod run;
mod session;
mod splits;
mod validate;

pub(crate) use self::run::explain;
pub use self::run::run_on;
