//! The file of malformed rows that were set aside.

use std::borrow::Cow;
use std::io::BufReader;
use std::path::Path;
use std::sync::Mutex;

use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::{locked, unlocked};
use keyjoin_storage::read::Part;
use keyjoin_storage::write::{Output, Target};

const BUFFER: usize = 64 << 10;

/// Writes each malformed row as a line of JSON, with its file, its line number and the reason.
pub struct Rejects {
    name: String,
    /// The output, and the lines that wait to be written.
    output: Mutex<(Output, Vec<u8>)>,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct RejectedRow<'a> {
    file: Cow<'a, str>,
    line: u64,
    reason: Cow<'a, str>,
    text: Cow<'a, str>,
}

impl Rejects {
    /// Starts the file.
    pub fn new(target: &Target) -> Result<Self> {
        Ok(Self { name: target.name(), output: Mutex::new((Output::create(target)?, Vec::new())) })
    }

    /// The file's name, for messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds one malformed row.
    pub fn add(&self, file: &Path, line: u64, reason: &str, text: &[u8]) -> Result<()> {
        self.write(&RejectedRow {
            file: file.to_string_lossy(),
            line,
            reason: reason.into(),
            text: String::from_utf8_lossy(text),
        })
    }

    /// Copies the rejected rows of a cluster's task. The task counted lines from the start of its byte range, so
    /// `lines_before` is added to each line number.
    pub fn add_all(&self, part: &Part, lines_before: u64) -> Result<()> {
        let stream = BufReader::new(part.peek()?.into_stream());
        for line in serde_json::Deserializer::from_reader(stream).into_iter::<RejectedRow>() {
            let line = line.map_err(|error| part.read_error(error.into()))?;
            self.write(&RejectedRow { line: lines_before + line.line, ..line })?;
        }
        Ok(())
    }

    fn write(&self, line: &RejectedRow) -> Result<()> {
        let (output, buffer) = &mut *locked(&self.output);
        serde_json::to_writer(&mut *buffer, line).expect("a vector takes any text");
        buffer.push(b'\n');
        if buffer.len() > BUFFER {
            output.write(&std::mem::take(buffer))?;
        }
        Ok(())
    }

    /// Writes the remaining rows, and returns the file uncommitted.
    pub fn finish(self) -> Result<Output> {
        let (mut output, buffer) = unlocked(self.output);
        output.write(&buffer)?;
        Ok(output)
    }
}
