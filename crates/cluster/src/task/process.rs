//! Runs a task as a separate process, which exchanges frames with its host on standard input and output.
//!
//! ```text
//! frame: index (u32) | length (u32) | that many bytes        both numbers little-endian
//! in:    the directory of shipped files, the task, its blocks, and an empty frame
//! out:   blocks, each under its reduce task's index, and the report under 2^32 - 1
//! ```

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyjoin_runtime::error::Error;
use keyjoin_storage::read::Listing;
use keyjoin_storage::write::{Output, Target};
use keyjoin_storage::{StoreOptions, Stores};

use super::attempt::Assignment;
use crate::error::cluster_error;

/// The argument that makes the `keyjoin` command run a task.
pub const TASK_OPTION: &str = "--cluster-task";

const REPORT: usize = u32::MAX as usize;

/// Runs the task that standard input describes, and returns the exit status for the process.
///
/// On a failure, it writes the error to standard error, and the host should try the task again. If standard input
/// closes while the task is running, the process exits at once.
pub fn serve_task() -> u8 {
    serve().map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "{error}");
            1
        },
        |()| 0,
    )
}

fn serve() -> Result<(), Error> {
    // Open the pipes through the storage crate, which enlarges them and bypasses the standard library's buffers.
    let input =
        Listing::new(Path::new("-"), &Stores::new(StoreOptions::default()))?.parts[0].open(&Arc::default())?;
    let (mut input, mut output) = (input.into_stream(), Output::create(&Target::standard_output()?)?);
    let mut frame = Vec::new();
    let files = PathBuf::from(&*String::from_utf8_lossy(read_frame(&mut input, &mut frame)?));
    let mut assignment = Assignment::new(read_frame(&mut input, &mut frame)?)?;
    while let block @ [_, ..] = read_frame(&mut input, &mut frame)? {
        assignment.receive(block)?;
    }
    // A host that is killed cannot stop its tasks, so the task watches for the end of its input and stops itself.
    std::thread::spawn(move || {
        let _ = input.read(&mut [0]);
        keyjoin_storage::write::abandon_outputs();
        std::process::exit(1);
    });
    let mut write_frame = |index: usize, bytes: &[u8]| {
        let header = (bytes.len() as u64) << 32 | index as u64;
        output.write(&header.to_le_bytes()).and_then(|()| output.write(bytes)).map_err(io::Error::other)
    };
    let report = assignment.run(&files, &mut write_frame)?;
    write_frame(REPORT, report.as_bytes()).map_err(|error| cluster_error("send a task's manifest", error))
}

fn read_frame<'f>(input: &mut dyn Read, frame: &'f mut Vec<u8>) -> Result<&'f [u8], Error> {
    let mut header = [0; 8];
    let read = input.read_exact(&mut header).and_then(|()| {
        frame.resize((u64::from_le_bytes(header) >> 32) as usize, 0);
        input.read_exact(frame)
    });
    read.map(|()| &frame[..]).map_err(|error| cluster_error("read a task", error))
}
