//! A task is one unit of work that the host runs on some node, perhaps several times. Start reading at `attempt`.

mod attempt;
mod blocks;
mod deal;
mod process;
mod shuffle_plan;

pub use self::attempt::Assignment;
pub use self::process::{TASK_OPTION, serve_task};
