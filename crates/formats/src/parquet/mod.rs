//! Parquet. The columnar crate decodes and encodes it, and this module handles its files, memory and errors.

pub(crate) mod encoder;
pub(crate) mod files;
mod memory;
pub(crate) mod source;
