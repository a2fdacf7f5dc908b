//! The file formats, on both sides of a join. Nothing here knows how rows are matched.
//!
//! An [`OpenInput`](input::OpenInput) of any format gives batches of rows. A [`Sink`](output::Sink) of any format
//! takes the rows that the join has made. [`open`] chooses the format for each.
//!
//! Each format has a folder of its own. `delimited`, `json` and `workbook` build on `text`, and `parquet` builds on
//! `arrow`. To add a format, add a folder, a variant of [`Format`](options::Format), and an arm in [`open`].

mod arrow;
mod delimited;
pub mod entries;
pub mod input;
mod json;
pub mod open;
pub mod options;
pub mod output;
mod parquet;
pub mod rejects;
mod text;
mod workbook;
