//! Builds record batches from packed rows.

pub(super) mod builder;
mod slabs;
mod views;
