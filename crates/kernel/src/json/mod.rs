//! JSON's syntax. The scanner validates records with it, and a batch looks inside their values with it.

mod grammar;
mod lookup;
mod stops;

pub(crate) use self::grammar::{Expected, ParseResult, Parser};
pub(crate) use self::lookup::{follow, name_at, name_start};
pub(crate) use self::stops::Stops;
