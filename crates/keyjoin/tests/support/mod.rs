//! What the fault tests and the memory tests share: running the command, and writing large inputs.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod process;
pub mod system;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub use self::process::{Ended, Running, keyjoin, wait_until};

pub const MIB: usize = 1 << 20;

pub type Text = BufWriter<File>;

/// Writes a header and `rows` rows, without ever holding them in memory.
pub fn write_table(
    path: &Path,
    header: &str,
    rows: usize,
    mut row: impl FnMut(&mut Text, usize) -> io::Result<()>,
) {
    let mut text = BufWriter::with_capacity(64 << 10, File::create(path).unwrap());
    text.write_all(header.as_bytes()).unwrap();
    (0..rows).try_for_each(|number| row(&mut text, number)).unwrap();
    text.flush().unwrap();
}

/// Writes `unit` so many times.
pub fn repeat(text: &mut impl Write, unit: &str, times: usize) -> io::Result<()> {
    const AT_ONCE: usize = 4096;
    let block = unit.repeat(times.min(AT_ONCE));
    (0..times / AT_ONCE).try_for_each(|_| text.write_all(block.as_bytes()))?;
    text.write_all(&block.as_bytes()[..times % AT_ONCE * unit.len()])
}
