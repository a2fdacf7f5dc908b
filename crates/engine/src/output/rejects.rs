//! The file of malformed rows that were set aside.

use std::path::Path;
use std::sync::Mutex;

use keyjoin_storage::write::{Output, Target};

use crate::error::Result;
use crate::parallel::{locked, unlocked};

const BUFFER: usize = 64 << 10;

pub(crate) struct Rejects(Mutex<(Output, Vec<u8>)>);

#[derive(serde::Serialize)]
struct Line<'a> {
    file: &'a str,
    line: u64,
    reason: &'a str,
    text: &'a str,
}

impl Rejects {
    pub fn new(target: &Target) -> Result<Self> {
        Ok(Self(Mutex::new((Output::create(target)?, Vec::new()))))
    }

    pub fn add(&self, file: &Path, line: u64, reason: &str, text: &[u8]) -> Result<()> {
        let (output, buffer) = &mut *locked(&self.0);
        let line = Line { file: &file.to_string_lossy(), line, reason, text: &String::from_utf8_lossy(text) };
        serde_json::to_writer(&mut *buffer, &line).expect("a vector takes any text");
        buffer.push(b'\n');
        if buffer.len() > BUFFER {
            output.write(&std::mem::take(buffer))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Output> {
        let (mut output, buffer) = unlocked(self.0);
        output.write(&buffer)?;
        Ok(output)
    }
}
