//! What is particular to Parquet: footers, pages, encodings and statistics.

mod read;
mod varint;
mod write;

pub use self::read::file::ParquetFile;
pub use self::write::chunk::EncodedGroup;
pub use self::write::encoder::ParquetEncoder;
pub use self::write::fetch::{FetchError, LeftFetch, LeftFiles};
pub use self::write::footer::FileWriter;
pub use self::write::group::{EncodingTask, encode_group};
