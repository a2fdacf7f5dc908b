//! The coordinator is the process that the user started. It plans the joins, has the host run rounds of tasks, adds
//! their results up, and commits the output. Start reading at `run`.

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
