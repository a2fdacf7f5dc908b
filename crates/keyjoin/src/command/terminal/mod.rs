//! Everything that the command prints apart from rows. Failed writes to standard error are ignored, because there
//! is nowhere left to report them.

mod progress;
mod style;
mod summary;

use std::io::{IsTerminal, Write};

use keyjoin_engine::options::Options;
use keyjoin_engine::report::Report;
use keyjoin_runtime::error::Error;

pub use self::progress::run_under_bar;

#[cfg(unix)]
pub use self::progress::restore;
use self::style::style;

/// Prints text that the user asked for instead of a join, such as the output of `--explain`.
pub fn print_text(text: &[u8]) -> Result<(), Error> {
    match std::io::stdout().write_all(text) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Data(format!("standard output: cannot write: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_error(error: &Error) {
    let (label, message) = (format!("{} ", style().red().bold().apply_to("keyjoin:")), error.to_string());
    let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
    let _ = writeln!(
        std::io::stderr(),
        "{}{rest}",
        summary::wrapped(&label, first, width().unwrap_or(usize::MAX))
    );
}

/// The width of the terminal, if standard error is one.
fn width() -> Option<usize> {
    std::io::stderr().is_terminal().then(|| usize::from(console::Term::stderr().size().1))
}

/// Prints the warnings. If standard error is a terminal, prints the summary before them.
pub fn print_report(report: &Report, options: &Options) {
    let (mut stderr, width) = (std::io::stderr().lock(), width());
    if let Some(width) = width {
        let _ = write!(stderr, "{}", summary::summary(report, options, width));
    }
    for warning in &report.warnings {
        let label =
            style().yellow().bold().apply_to(if width.is_some() { "warning:" } else { "keyjoin: warning:" });
        let _ = writeln!(
            stderr,
            "{}",
            summary::wrapped(&format!("{label} "), warning, width.unwrap_or(usize::MAX))
        );
    }
}
