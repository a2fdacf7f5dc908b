//! Turns the user's options into one [`JoinPlan`] for each right input.
//!
//! ```text
//! spec ──▶ catalog ──▶ condition, comparison ──▶ columns ──▶ template, chain, layout ──▶ JoinPlan
//! parse    find the    choose the matcher and    choose the  cut each output
//! options  columns     how keys compare          output's    row into pieces
//! ```
//!
//! Planning reads only what was sampled when the inputs were opened, and changes nothing. If the samples do not
//! settle something, the planner lists it as a [`MissingFact`]. The caller finds that out and plans again.

mod catalog;
mod chain;
mod columns;
mod comparison;
mod condition;
mod custom;
mod join_plan;
mod layout;
mod planner;
mod spec;
mod template;
mod typed;

pub use self::catalog::MissingFact;
pub(crate) use self::comparison::{ISO_FORMAT, sampling_rules};
pub use self::join_plan::{CustomPlan, EntryPlan, JoinPlan, OutputPlan, Pieces, RowLayout};
pub use self::planner::{OutputFormats, Planner};
pub use self::spec::JoinSpec;
