//! One run from end to end.
//!
//! `open` opens the inputs and checks the outputs' places. `joins` plans the joins. `local` runs them on this
//! machine, or else the cluster's coordinator runs them as tasks. `conclude` makes the report and seals the outputs.

mod conclude;
mod explain;
mod joins;
mod local;
mod memory;
mod open;
mod targets;

pub use self::conclude::{JoinSummary, SideFiles, conclude};
pub use self::explain::explain;
pub use self::joins::{JoinChain, Planned};
pub(crate) use self::local::run_locally;
pub use self::open::{Run, part_name};
pub use self::targets::Targets;
