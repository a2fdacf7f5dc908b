//! Turns the values that a user gives into those of [`Options`](crate::Options). The command and the Python package
//! both use it, so that a value means the same in each.

mod per_input;
pub mod values;

pub use self::per_input::{Inputs, ReadValues};
