//! Inputs. A [`Listing`] turns what the user typed into [`Part`]s, which are files or pipes, and a part gives its
//! bytes.

mod decompress;
mod hadoop;
mod list;
mod part;
mod pinned;
mod pipe;
mod ranged;
mod remote;
mod table_formats;
mod tree;
mod walk;

pub use self::decompress::Codec;
pub use self::list::Listing;
pub use self::part::{Bytes, Part};
pub use self::pinned::{Bundle, PinnedPart};
pub use self::ranged::{Ranged, Spool};
pub use crate::layout::PartitionFolder;
