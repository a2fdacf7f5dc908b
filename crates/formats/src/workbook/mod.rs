//! Excel workbooks. A sheet is converted to CSV, and is then read like any other CSV file.

mod cell;
mod columns;
pub(crate) mod open;
mod sheet;
pub(crate) mod source;
