//! Joins data files on a key, at any size, without changing a value.
//!
//! A [`Join`] takes paths or readers, writes to a path or a writer, and gives a [`Report`] or an [`Error`].
//!
//! ```
//! use keyjoin::{How, Input, Join};
//!
//! let users = Input::reader("users.csv", "name,rid\nAda,007\nBo,9\n".as_bytes());
//! let roles = Input::reader("roles.csv", "rid,role\n007,admin\n".as_bytes());
//! let mut rows = Vec::new();
//! let report = Join::new(users, roles).on("rid").how(How::Left).write_to(&mut rows).run()?;
//!
//! assert_eq!(rows, b"name,rid,role\nAda,007,admin\nBo,9,\n");
//! assert_eq!(report.left.unmatched, 1);
//! # Ok::<(), keyjoin::Error>(())
//! ```
//!
//! The default feature `command` is the `keyjoin` command. A program that only joins can turn it off.

mod borrowed;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
mod custom;
mod input;
mod join;
#[doc(hidden)]
pub mod parse;

pub use keyjoin_engine::custom::{CallResult, Key, Out, Row, Rows};
pub use keyjoin_engine::options::{
    Cluster, ColumnOptions, How, Keep, KeyOptions, Options, Program, Right, Strategy, Validate,
};
pub use keyjoin_engine::report::{ClusterReport, Counts, Report, UnmatchedKey};
pub use keyjoin_formats::options::{
    BatchConsumer, Destination, Format, OutputOptions, ReadOptions, RecordBatch, SchemaRef, Source,
};
pub use keyjoin_kernel::matcher::Direction;
pub use keyjoin_runtime::error::Error;
pub use keyjoin_runtime::progress::{Phase, Progress};
pub use keyjoin_storage::write::Compression;

pub use self::input::Input;
pub use self::join::Join;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
