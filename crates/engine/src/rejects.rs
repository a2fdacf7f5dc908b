//! The file of malformed rows that were set aside.

use std::path::Path;
use std::sync::Mutex;

use keyjoin_storage::write::{Output, Target};

use crate::error::Result;
use crate::parallel::{locked, unlocked};

const BUFFER: usize = 64 << 10;

pub(crate) struct Rejects {
    name: String,
    /// The output, and the lines that wait to be written.
    output: Mutex<(Output, Vec<u8>)>,
}

#[derive(serde::Serialize)]
struct Line<'a> {
    file: &'a str,
    line: u64,
    reason: &'a str,
    text: &'a str,
}

impl Rejects {
    pub fn new(target: &Target) -> Result<Self> {
        Ok(Self { name: target.name(), output: Mutex::new((Output::create(target)?, Vec::new())) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn add(&self, file: &Path, line: u64, reason: &str, text: &[u8]) -> Result<()> {
        let (output, buffer) = &mut *locked(&self.output);
        let line = Line { file: &file.to_string_lossy(), line, reason, text: &String::from_utf8_lossy(text) };
        serde_json::to_writer(&mut *buffer, &line).expect("a vector takes any text");
        buffer.push(b'\n');
        if buffer.len() > BUFFER {
            output.write(&std::mem::take(buffer))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Output> {
        let (mut output, buffer) = unlocked(self.output);
        output.write(&buffer)?;
        Ok(output)
    }
}
