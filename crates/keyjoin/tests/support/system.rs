//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};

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

/// If the child has ended, reaps it and returns its status and its peak resident size in bytes.
pub(super) fn try_reap(pid: u32) -> Option<(ExitStatus, usize)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain data, and both pointers are to locals.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid as i32, &mut status, libc::WNOHANG, &mut usage), usage)
    };
    assert!(reaped >= 0, "{}", io::Error::last_os_error());
    (reaped > 0).then(|| (ExitStatus::from_raw(status), usage.ru_maxrss as usize * 1024))
}
