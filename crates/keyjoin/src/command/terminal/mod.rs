//! All that the command prints besides rows. If standard error is gone, the exit status is all that can be said.

mod progress;
mod summary;

use std::io::{IsTerminal, Write};

use console::Style;
use keyjoin_engine::options::Options;
use keyjoin_engine::report::Report;
use keyjoin_runtime::error::Error;

pub use self::progress::run_under_bar;

#[cfg(unix)]
pub use self::progress::restore;

/// A style for standard error, which `console` applies only on a terminal and without `NO_COLOR`.
fn style() -> Style {
    Style::new().for_stderr()
}

/// Prints what was asked for in place of a join.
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

/// Prints the summary on a terminal, and the warnings anywhere.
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
