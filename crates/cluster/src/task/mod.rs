//! A task is one unit of work that the host runs on a node, possibly more than once. Start reading at `attempt`.

mod attempt;
mod blocks;
mod process;
mod shuffle_writer;
mod stages;

pub use self::attempt::Assignment;
pub use self::process::{TASK_OPTION, serve_task};
