//! A table's marks on their way from a task to the coordinator.

use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use keyjoin_kernel::matcher::MatchIndex;
use keyjoin_runtime::error::Error;
use keyjoin_storage::read::Codec;
use keyjoin_storage::write::Compression;

use super::protocol::broken;

/// They are compressed, being mostly zeros or mostly ones, and in base 64.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Marks(String);

impl Marks {
    pub fn pack(marks: &[u8]) -> Result<Self, Error> {
        let packed =
            Compression::Zstd.compress(marks).map_err(|error| broken("send a table's marks", error))?;
        Ok(Self(BASE64_STANDARD.encode(packed)))
    }

    pub fn add_to(self, table: &dyn MatchIndex) -> Result<(), Error> {
        let add = || -> Result<_, Box<dyn std::error::Error>> {
            let (packed, mut marks) = (Cursor::new(BASE64_STANDARD.decode(self.0)?), Vec::new());
            Codec::Zstd.decoder(Box::new(packed), u64::MAX)?.read_to_end(&mut marks)?;
            Ok(table.import_marks(&marks).ok_or("its table differs from the coordinator's")?)
        };
        add().map_err(|error| broken("count a task's matches", error))
    }
}
