//! One run of the command, which can neither hang a test nor outlive it.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::system;

/// The command under test: `$KEYJOIN`, or the one that was built with the tests.
static PROGRAM: LazyLock<String> =
    LazyLock::new(|| std::env::var("KEYJOIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_keyjoin").to_owned()));

const PATIENCE: Duration = Duration::from_secs(600);

/// The command in `directory`, with `arguments` split at spaces, and started by `wrapper` if that is not empty.
pub fn keyjoin(directory: &Path, wrapper: &[&str], arguments: &str) -> Command {
    let mut words = wrapper.iter().copied().chain([PROGRAM.as_str()]).chain(arguments.split_whitespace());
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(directory).stdin(Stdio::null()).stdout(Stdio::null());
    // Cargo's library path would only add failed look-ups to every trace.
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// Polls until `check` gives something.
pub fn wait_until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub struct Running {
    child: Child,
    command: String,
    errors: File,
    reaped: Option<ExitStatus>,
    peak: usize,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let errors = tempfile::tempfile().unwrap();
        system::restore_signals(command);
        let child = command.stderr(errors.try_clone().unwrap()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, command: format!("{command:?}"), errors, reaped: None, peak: 0 }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().expect("standard input is a pipe")
    }

    pub fn stdout(&mut self) -> ChildStdout {
        self.child.stdout.take().expect("standard output is a pipe")
    }

    pub fn signal(&self, signal: i32) {
        // Once it is reaped, its number may be another process's.
        if self.reaped.is_none() {
            system::send(self.pid(), signal);
        }
    }

    pub fn has_ended(&mut self) -> bool {
        if self.reaped.is_none() {
            self.peak = self.peak.max(system::allocated_peak(self.pid()).unwrap_or(0));
            self.reaped = self.child.try_wait().unwrap();
        }
        self.reaped.is_some()
    }

    pub fn finish(mut self) -> Ended {
        let command = std::mem::take(&mut self.command);
        let status = wait_until(&command, || self.has_ended().then_some(self.reaped)?);
        let mut message = String::new();
        self.errors.rewind().unwrap();
        self.errors.read_to_string(&mut message).unwrap();
        Ended { command, status, message, peak: self.peak }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.reaped.is_none() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

pub struct Ended {
    command: String,
    pub status: ExitStatus,
    /// Standard error.
    pub message: String,
    /// The most memory that it had allocated at once, in bytes. See [`system::allocated_peak`].
    pub peak: usize,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).finish()
    }

    #[track_caller]
    pub fn assert_success(&self) {
        assert!(self.status.success(), "{self}");
    }

    /// It exited with `code` and a message that holds each of `words`.
    #[track_caller]
    pub fn assert_failure(&self, code: i32, words: &[&str]) {
        assert_eq!(self.status.code(), Some(code), "{self}");
        assert!(self.message.starts_with("keyjoin: "), "{self}");
        for word in words {
            assert!(self.message.contains(word), "the message lacks {word:?}: {self}");
        }
    }
}

impl std::fmt::Display for Ended {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}\n{}\n{}", self.command, self.status, self.message)
    }
}
