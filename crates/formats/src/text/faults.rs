//! Writes the error message for a malformed record, with its file, its line and the option that helps.

use encoding_rs::Encoding;
use keyjoin_kernel::scan::{count_lines, line_end};
use keyjoin_kernel::{Fault, Problem};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::{Error, StepError};
use keyjoin_runtime::problem::describe;
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::printable;
use keyjoin_runtime::{problem, words};
use keyjoin_storage::read::Part;

/// The text around a fault. `line` is the number of the line on which the text starts.
#[derive(Clone, Copy)]
pub(crate) struct FaultContext<'a> {
    pub part: &'a Part,
    pub side: Side,
    pub encoding: &'static Encoding,
    pub line: u64,
    pub text: &'a [u8],
}

impl FaultContext<'_> {
    pub fn line_of(&self, at: usize) -> u64 {
        self.line + count_lines(&self.text[..at.min(self.text.len())])
    }

    /// The error for a fault at an offset in the text.
    pub fn error(&self, fault: &Fault) -> StepError {
        // The message names the option for this side only, since the option for all inputs could misread the other
        // side.
        let option = |name: &str| self.side.option(name);
        let remedy = match fault.problem {
            Problem::Ragged { .. } if self.line_of(fault.at) == 1 => {
                format!(
                    "; if it is a title, pass over it with {} 1; --pad-rows fills short rows",
                    option("skip")
                )
            }
            Problem::InvalidJson(_) => "; in JSON Lines, --rejects FILE sets such records aside".to_owned(),
            Problem::Ragged { cells, width } if cells < width => {
                "; --pad-rows fills short rows, and --rejects FILE sets them aside".to_owned()
            }
            Problem::Ragged { .. } => {
                "; quote cells that hold the delimiter, name another with --delimiter, or set \
                                       such rows aside with --rejects FILE"
                    .to_owned()
            }
            Problem::UnclosedQuote | Problem::TextAfterQuote => {
                format!(
                    "; if quotes are plain text in this file, say {} (--no-quotes is for all inputs)",
                    option("no-quotes")
                )
            }
            Problem::NotUtf8 => {
                format!(
                    "; name its encoding with {}, such as gbk, shift_jis or latin1 (--encoding is for all inputs)",
                    option("encoding")
                )
            }
            Problem::Unwritable(_) => "; choose another format with --to".to_owned(),
            _ => String::new(),
        };
        let message = format!("{}{remedy}", describe(&fault.problem, self.encoding.name()));
        problem::error(&fault.problem, self.at(fault.at, &message))
    }

    /// The error for a record that starts at `at` and is longer than the limit.
    pub fn too_long(&self, at: usize, budget: &Budget) -> StepError {
        let limit = words::size(budget.record as u64);
        let quotes = format!("an unclosed quote does that (see {})", self.side.option("no-quotes"));
        let memory = budget.limit_for_longest_record().map(|memory| {
            format!("; if the record really is that long, {} allows the most", words::memory_option(memory))
        });
        let rule = "an eighth of --memory for one right input, at most 64 MiB";
        let memory = memory.unwrap_or_default();
        let message = format!("the record is longer than the limit of {limit} ({rule}); {quotes}{memory}");
        Error::Data(self.at(at, &message)).into()
    }

    /// Adds the file, the line number and an excerpt to a message. The excerpt is the start of the line, or the
    /// text around `at` if the line is long.
    fn at(&self, at: usize, message: &str) -> String {
        const SHOWN: usize = 100;
        let at = at.min(self.text.len());
        let line_start = memchr::memrchr2(b'\n', b'\r', &self.text[..at]).map_or(0, |end| end + 1);
        let (start, line_end) = (line_start.max(at.saturating_sub(SHOWN * 2 / 3)), line_end(self.text, at));
        let end = line_end.min(start + SHOWN);
        let dots = |cut: bool| if cut { "…" } else { "" };
        let shown = printable(&String::from_utf8_lossy(&self.text[start..end]));
        let (name, line) = (self.part.name(), self.line_of(at));
        format!(
            "{name}:{line}: {message}\n  {line} | {}{shown}{}",
            dots(start > line_start),
            dots(end < line_end)
        )
    }
}
