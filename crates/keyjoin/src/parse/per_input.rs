//! Works out the options of each input. An option is given once for all inputs, or once for each right input.

use std::path::PathBuf;

use keyjoin_engine::options::{How, Options, Right};
use keyjoin_formats::options::{Format, ReadOptions, Source};
use keyjoin_runtime::error::Error;

/// A join's inputs, and the options that can differ between them. Each list has one value for each time that the
/// user gave the option of that name.
pub struct Inputs {
    pub left: PathBuf,
    pub rights: Vec<PathBuf>,
    pub right_files: Vec<String>,
    pub on: Vec<String>,
    pub asof: Vec<String>,
    pub how: Vec<How>,
    pub unmatched_left: Vec<PathBuf>,
    pub unmatched_right: Vec<PathBuf>,
    /// The options for all inputs, such as `--delimiter`.
    pub read_all: ReadValues,
    /// The options for one side, such as `--left-delimiter`. They overrule those for all inputs.
    pub read_left: ReadValues,
    pub read_right: ReadValues,
}

/// The values of the options that say how to read an input.
pub struct ReadValues {
    pub format: Vec<Format>,
    pub delimiter: Vec<u8>,
    pub header: bool,
    pub no_header: bool,
    pub columns: Vec<String>,
    pub skip: Vec<u64>,
    pub encoding: Vec<String>,
    pub no_quotes: bool,
    pub pad_rows: bool,
    pub sheet: Vec<String>,
    pub date_format: Vec<String>,
    pub time_zone: Vec<String>,
    pub null: Vec<String>,
}

impl Inputs {
    /// Returns options that hold the inputs and their settings. Every other option has its default.
    pub fn spread(&self) -> Result<Options, Error> {
        let paths = self.rights.iter().cloned().map(Source::Path);
        let sources = paths.chain(self.right_files.iter().cloned().map(Source::LeftFilesNamed));
        let count = self.rights.len() + self.right_files.len();
        Ok(Options {
            left: Source::Path(self.left.clone()),
            left_read: self.read_options(&self.read_left, "left-", Nth::ONLY)?,
            rights: sources
                .enumerate()
                .map(|(index, source)| self.right(source, Nth { index, count }))
                .collect::<Result<_, _>>()?,
            ..Options::default()
        })
    }

    fn right(&self, source: Source, nth: Nth) -> Result<Right, Error> {
        let file = |option: &str, given: &[PathBuf]| match given {
            [_] if nth.count > 1 => Err(Error::Usage(format!(
                "each join has unmatched rows of its own: give --{option} once for each right input"
            ))),
            _ => nth.pick(option, given),
        };
        Ok(Right {
            source,
            read: self.read_options(&self.read_right, "right-", nth)?,
            on: nth.pick("on", &self.on)?,
            as_of: nth.pick("asof", &self.asof)?,
            how: nth.pick("how", &self.how)?.unwrap_or_default(),
            unmatched_left: file("unmatched-left", &self.unmatched_left)?,
            unmatched_right: file("unmatched-right", &self.unmatched_right)?,
        })
    }

    /// Returns how to read one input. `own` holds the options of its side, whose names start with `prefix`.
    fn read_options(&self, own: &ReadValues, prefix: &str, nth: Nth) -> Result<ReadOptions, Error> {
        let all = &self.read_all;
        // A single input can have many null markers. With several right inputs, each has at most one of its own.
        let own_nulls = match nth.count {
            1 => own.null.clone(),
            _ => Vec::from_iter(nth.pick(&format!("{prefix}null"), &own.null)?),
        };
        Ok(ReadOptions {
            format: nth.own_or_common(prefix, "format", &own.format, &all.format)?,
            delimiter: nth.own_or_common(prefix, "delimiter", &own.delimiter, &all.delimiter)?,
            header: match own.has_header(prefix)? {
                None => all.has_header("")?,
                has_header => has_header,
            },
            columns: nth.own_or_common(prefix, "columns", &own.columns, &all.columns)?,
            skip: nth.own_or_common(prefix, "skip", &own.skip, &all.skip)?,
            encoding: nth.own_or_common(prefix, "encoding", &own.encoding, &all.encoding)?,
            no_quotes: own.no_quotes || all.no_quotes,
            pad_rows: own.pad_rows || all.pad_rows,
            sheet: nth.own_or_common(prefix, "sheet", &own.sheet, &all.sheet)?,
            date_format: nth.own_or_common(prefix, "date-format", &own.date_format, &all.date_format)?,
            time_zone: nth.own_or_common(prefix, "time-zone", &own.time_zone, &all.time_zone)?,
            nulls: [all.null.clone(), own_nulls].concat(),
        })
    }
}

impl ReadValues {
    fn has_header(&self, prefix: &str) -> Result<Option<bool>, Error> {
        match (self.header, self.no_header) {
            (true, true) => Err(Error::Usage(format!("--{prefix}header and --{prefix}no-header disagree"))),
            (false, false) => Ok(None),
            (header, _) => Ok(Some(header)),
        }
    }
}

/// The position of an input among the `count` inputs of its side.
#[derive(Clone, Copy)]
struct Nth {
    index: usize,
    count: usize,
}

impl Nth {
    const ONLY: Self = Self { index: 0, count: 1 };

    /// Returns this input's value of an option that is given once for all inputs, or once for each.
    fn pick<T: Clone>(self, option: &str, given: &[T]) -> Result<Option<T>, Error> {
        match given.len() {
            0 | 1 => Ok(given.first().cloned()),
            times if times == self.count => Ok(Some(given[self.index].clone())),
            times if self.count == 1 => {
                Err(Error::Usage(format!("--{option} is given {times} times; give it once")))
            }
            times => Err(Error::Usage(format!(
                "--{option} is given {times} times; give it once, or once for each of the {} right inputs",
                self.count
            ))),
        }
    }

    /// Returns this input's value of its side's option, or else the value of the option for all inputs.
    fn own_or_common<T: Clone>(
        self,
        prefix: &str,
        name: &str,
        own: &[T],
        common: &[T],
    ) -> Result<Option<T>, Error> {
        Ok(self.pick(&format!("{prefix}{name}"), own)?.or(Self::ONLY.pick(name, common)?))
    }
}
