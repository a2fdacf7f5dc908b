//! Chooses the source of an input and the sink of an output. Only this module names all the formats.

mod input;
mod output;

pub use self::input::{expect_later_files, open_input, reopen_input};
pub use self::output::{SinkPlan, TypedPlan};
