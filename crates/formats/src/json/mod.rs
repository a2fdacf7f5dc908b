//! JSON Lines, JSON arrays of objects, and JSON objects that follow one another.

pub(crate) mod read;
