//! Inputs: from what the user typed to parts, and from a part to its bytes.

mod decompress;
mod hadoop;
mod list;
mod part;
mod ranged;

pub use self::decompress::Codec;
pub use self::list::{Listing, Partition, list};
pub use self::part::{Bytes, Part};
pub use self::ranged::{Ranged, Spool};
