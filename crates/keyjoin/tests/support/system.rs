//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// Sends a signal to one process.
pub fn send(pid: u32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid as i32, signal) };
}

pub fn make_fifo(path: &Path) {
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the path is a C string that outlives the call.
    assert_eq!(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }, 0, "{}", io::Error::last_os_error());
}

/// Undoes what a shell does to its background jobs and `nohup` to its command, which children would inherit.
pub(super) fn restore_signals(command: &mut Command) {
    // SAFETY: `signal` is async-signal-safe, so it may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
}

/// A running process's peak resident size so far, less the files that it has mapped, which are its code.
///
/// Linux keeps the peak only of the two together. More code is mapped as a run goes on, so the caller asks often and
/// keeps the largest answer. A short spike between two calls still counts, because the peak is kept.
pub(super) fn allocated_peak(pid: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = |label| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(label))?
            .split_whitespace()
            .next()?
            .parse::<usize>()
            .ok()
    };
    Some(kib("VmHWM:")?.saturating_sub(kib("RssFile:")?) << 10)
}
