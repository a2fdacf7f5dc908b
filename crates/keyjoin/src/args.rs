//! The command line as typed, and its translation into the engine's options.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, value_parser};
use keyjoin_engine::{
    ColumnOptions, Compression, Error, Format, How, Keep, Options, OutputOptions, ReadOptions, Right,
    RightSource, Strategy,
};

use crate::values;

const USAGE: &str = "keyjoin LEFT RIGHT --on KEYS [OPTIONS]
       keyjoin DIR --right-files GLOB --on KEYS [OPTIONS]";

const ABOUT: &str = "Joins data files on a key, at any size.

  keyjoin orders.csv customers.csv --on customer_id=id
  keyjoin user.csv role.csv --on 3=1 --replace 3=2
  keyjoin events/ users.jsonl --on user.id=id --how left -o joined/";

#[derive(Parser)]
#[command(name = "keyjoin", version, about = ABOUT, override_usage = USAGE, arg_required_else_help = true, max_term_width = 110)]
pub struct Args {
    /// A file, a directory, a quoted glob, or - for standard input; the output keeps its order
    left: PathBuf,
    /// The same for the side to look up
    #[arg(required_unless_present = "right_files")]
    right: Option<PathBuf>,

    /// The key: id, rid=id (left=right), year,team (composite), 3=1 (positions) or user.id (a JSON path)
    #[arg(long, value_name = "KEYS", help_heading = "Join")]
    on: Option<String>,
    /// Which rows to write [default: inner]
    #[arg(long, value_name = "KIND", value_parser = values::how(), help_heading = "Join")]
    how: Option<How>,
    /// Use one row of each right key that repeats
    #[arg(long, value_name = "WHICH", value_parser = values::keep(), help_heading = "Join")]
    keep: Option<Keep>,
    /// The right side is those of LEFT's files whose name matches
    #[arg(
        long,
        value_name = "GLOB",
        conflicts_with = "right",
        help_heading = "Join",
        hide_short_help = true
    )]
    right_files: Option<String>,
    /// Compare keys without trimming white space or normalising Unicode
    #[arg(long, help_heading = "Join", hide_short_help = true)]
    exact: bool,

    /// A file, or DIR/ for parts and _SUCCESS [default: standard output]
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    output: Option<PathBuf>,
    /// The columns to write: 'a,right.b,left.2 as c'
    #[arg(long, value_name = "COLUMNS", help_heading = "Output")]
    select: Option<String>,
    /// Write the left's columns, with right column R in place of L
    #[arg(long, value_name = "L=R", help_heading = "Output")]
    replace: Option<String>,
    /// The format [default: by the output's extension, else the left's]
    #[arg(long, value_name = "FORMAT", value_parser = values::format(), help_heading = "Output", hide_short_help = true)]
    to: Option<Format>,
    /// What to write for a missing side's cells [default: empty in CSV, absent in JSON]
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        help_heading = "Output",
        hide_short_help = true
    )]
    fill: Option<String>,
    /// What a right name that is already taken gets [default: _right]
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        help_heading = "Output",
        hide_short_help = true
    )]
    suffix: Option<String>,
    /// The character between cells
    #[arg(long, value_name = "C", value_parser = values::delimiter, help_heading = "Output", hide_short_help = true)]
    output_delimiter: Option<u8>,
    /// Write no header
    #[arg(long, help_heading = "Output", hide_short_help = true)]
    no_output_header: bool,
    /// Compress [default: by the output's extension]
    #[arg(long, value_name = "CODEC", value_parser = values::compression(), help_heading = "Output", hide_short_help = true)]
    compress: Option<Compression>,
    /// Replace an earlier job's files in DIR/
    #[arg(long, help_heading = "Output", hide_short_help = true)]
    overwrite: bool,
    /// Write rows in any order
    #[arg(long, help_heading = "Output", hide_short_help = true)]
    unordered: bool,

    /// Write the counts as JSON
    #[arg(long, value_name = "FILE", help_heading = "What happened", hide_short_help = true)]
    report: Option<PathBuf>,
    /// Set malformed rows aside as JSON Lines, and go on
    #[arg(long, value_name = "FILE", help_heading = "What happened", hide_short_help = true)]
    rejects: Option<PathBuf>,
    /// Print errors only
    #[arg(short, long, help_heading = "What happened", hide_short_help = true)]
    pub quiet: bool,

    /// The most memory to use, from 32M [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = values::size, help_heading = "Running")]
    memory: Option<u64>,
    /// Print the formats found, the keys, the columns and the strategy; run nothing
    #[arg(long, help_heading = "Running")]
    pub explain: bool,
    /// Hold the right side in memory, or partition both on disk [default: auto]
    #[arg(long, value_parser = values::strategy(), help_heading = "Running", hide_short_help = true)]
    strategy: Option<std::option::Option<Strategy>>,
    /// The most threads to use [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Running", hide_short_help = true)]
    threads: Option<NonZeroUsize>,
    /// Where to spill [default: the system's temporary directory]
    #[arg(long, value_name = "DIR", help_heading = "Running", hide_short_help = true)]
    temp_dir: Option<PathBuf>,

    #[arg(skip)]
    matches: ArgMatches,
}

/// The options about reading. Each exists three times: for all inputs, as `--left-…` and as `--right-…`.
fn read_args() -> Vec<Arg> {
    let flag = |name, help| Arg::new(name).action(ArgAction::SetTrue).help(help);
    let value = |name, value_name, help| Arg::new(name).value_name(value_name).help(help);
    vec![
        value("format", "FORMAT", "The format [default: by extension, else by content]")
            .value_parser(values::format()),
        value("delimiter", "C", "The character between cells [default: detected]")
            .value_parser(values::delimiter),
        flag("header", "The first row is a header [default if the key is given by name]"),
        flag("no-header", "The first row is data [default if the key is given by position]"),
        value("columns", "A,B,C", "Names for the columns"),
        value("skip", "N", "Pass over this many lines first").value_parser(value_parser!(u64)),
        value(
            "encoding",
            "NAME",
            "Such as gbk, shift_jis, latin1 or utf-16le [default: UTF-8, or a byte-order mark's]",
        ),
        flag("no-quotes", "Quotes are plain text"),
        flag("pad-rows", "Give short rows empty cells"),
    ]
}

/// Reads the options about one side, each of which overrules the one for all inputs.
struct SideArgs<'a> {
    matches: &'a ArgMatches,
    prefix: &'a str,
}

impl SideArgs<'_> {
    fn value<T: Clone + Send + Sync + 'static>(&self, name: &str) -> Option<T> {
        [self.prefix, ""].iter().find_map(|prefix| self.matches.get_one(&format!("{prefix}{name}")).cloned())
    }

    fn flag(&self, name: &str) -> bool {
        self.matches.get_flag(name) || self.matches.get_flag(&format!("{}{name}", self.prefix))
    }

    fn header(&self) -> Result<Option<bool>, Error> {
        for prefix in [self.prefix, ""] {
            match ["header", "no-header"].map(|name| self.matches.get_flag(&format!("{prefix}{name}"))) {
                [true, true] => {
                    return Err(Error::Usage(format!("--{prefix}header and --{prefix}no-header disagree")));
                }
                [false, false] => {}
                [header, _] => return Ok(Some(header)),
            }
        }
        Ok(None)
    }

    fn read_options(&self) -> Result<ReadOptions, Error> {
        Ok(ReadOptions {
            format: self.value("format"),
            delimiter: self.value("delimiter"),
            header: self.header()?,
            columns: self.value("columns"),
            skip: self.value("skip"),
            encoding: self.value("encoding"),
            no_quotes: self.flag("no-quotes"),
            pad_rows: self.flag("pad-rows"),
        })
    }
}

impl Args {
    /// Parses the process's arguments; on a mistake or `--help`, prints and exits.
    pub fn read() -> Self {
        let mut command = Self::command().next_help_heading("Input (for one side: --left-…, --right-…)");
        for arg in read_args() {
            for prefix in ["", "left-", "right-"] {
                let name = format!("{prefix}{}", arg.get_id());
                command = command
                    .arg(arg.clone().id(&name).long(name).hide_short_help(true).hide(!prefix.is_empty()));
            }
        }
        let matches = command.get_matches();
        let args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        Self { matches, ..args }
    }

    pub fn options(&self) -> Result<Options, Error> {
        let side = |prefix| SideArgs { matches: &self.matches, prefix };
        let source = match (&self.right_files, &self.right) {
            (Some(glob), _) => RightSource::LeftFilesNamed(glob.clone()),
            (None, path) => RightSource::Path(path.clone().unwrap_or_default()),
        };
        Ok(Options {
            left: self.left.clone(),
            left_read: side("left-").read_options()?,
            right: Right {
                source,
                read: side("right-").read_options()?,
                on: self.on.clone(),
                how: self.how.unwrap_or_default(),
            },
            keep: self.keep,
            exact: self.exact,
            columns: ColumnOptions {
                replace: self.replace.clone(),
                select: self.select.clone(),
                suffix: self.suffix.clone(),
                fill: self.fill.clone(),
            },
            output: OutputOptions {
                path: self.output.clone(),
                overwrite: self.overwrite,
                format: self.to,
                delimiter: self.output_delimiter,
                compression: self.compress,
                no_header: self.no_output_header,
            },
            rejects: self.rejects.clone(),
            report: self.report.clone(),
            strategy: self.strategy.flatten(),
            memory: self.memory,
            threads: self.threads.map(usize::from),
            temp_dir: self.temp_dir.clone(),
            unordered: self.unordered,
            ..Options::default()
        })
    }
}
