//! What every part of a run shares: its memory budget, its threads, its progress, and its errors and messages.
//! Nothing here knows of file formats or of how rows are matched.

pub mod budget;
pub mod context;
pub mod error;
pub mod machine;
pub mod parallel;
pub mod problem;
pub mod progress;
pub mod resources;
pub mod side;
pub mod words;
