//! What all parts of a run share: the memory budget, the threads, the progress, and the errors and messages. This
//! crate knows nothing about file formats or about how rows are matched.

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
