//! Inputs: from what the user typed to parts, and from a part to its bytes.

mod decompress;
mod hadoop;
mod list;
mod part;

pub use self::decompress::Codec;
pub use self::list::{Listing, Partition, list};
pub use self::part::{Bytes, Part, Ranged};
