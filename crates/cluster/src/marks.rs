//! Carries a hash table's marks from a task to the coordinator. The marks record which right rows have matched.

use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use keyjoin_kernel::matcher::MatchIndex;
use keyjoin_runtime::error::Error;
use keyjoin_storage::read::Codec;
use keyjoin_storage::write::Compression;

use crate::error::cluster_error;

/// The marks of one table, as Zstandard in base 64. They compress well, because they are usually mostly zeros or
/// mostly ones.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub(super) struct EncodedMarks(String);

impl EncodedMarks {
    pub fn pack(marks: &[u8]) -> Result<Self, Error> {
        let packed = Compression::Zstd
            .compress(marks)
            .map_err(|error| cluster_error("send a table's marks", error))?;
        Ok(Self(BASE64_STANDARD.encode(packed)))
    }

    pub fn add_to(self, table: &dyn MatchIndex) -> Result<(), Error> {
        let add = || -> Result<_, Box<dyn std::error::Error>> {
            let (packed, mut marks) = (Cursor::new(BASE64_STANDARD.decode(self.0)?), Vec::new());
            Codec::Zstd.decoder(Box::new(packed), u64::MAX)?.read_to_end(&mut marks)?;
            Ok(table.import_marks(&marks).ok_or("its table differs from the coordinator's")?)
        };
        add().map_err(|error| cluster_error("count a task's matches", error))
    }
}
