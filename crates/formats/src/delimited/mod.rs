//! CSV and its relatives, as spreadsheets, databases and Hive save them.

mod dialect;
mod header;
pub(crate) mod read;
