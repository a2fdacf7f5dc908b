//! Outputs: where one may go, and how it gets there whole or not at all.
//!
//! An output is first *staged*: it is written where no reader sees it. It is then *sealed*, which finishes all the
//! writing. When every output of a run is sealed, they are *committed* together, which gives them their names.

mod check;
mod cleanup;
mod compress;
mod directory;
mod output;
mod remote;
mod shared;
mod staged;
mod target;
mod undo;

pub use self::cleanup::abandon_outputs;
pub use self::compress::Compression;
pub use self::output::{Output, commit_all};
pub use self::shared::{PendingPart, SharedDirectory, Workspace};
pub use self::target::Target;
