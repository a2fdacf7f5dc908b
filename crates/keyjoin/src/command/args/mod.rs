//! The command line as typed, and its translation into the engine's options.

mod choices;
mod per_input;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Command, CommandFactory, FromArgMatches, Parser};
use keyjoin_engine::options::{
    Cluster, ColumnOptions, How, Keep, KeyOptions, Options, Program, Strategy, Validate,
};
use keyjoin_formats::options::{Destination, Format, OutputOptions};
use keyjoin_kernel::matcher::Direction;
use keyjoin_runtime::error::Error;
use keyjoin_storage::write::Compression;

use self::choices::one_of;
use crate::parse::{Inputs, values};

const USAGE: &str = "keyjoin LEFT RIGHT [RIGHT...] --on KEYS [OPTIONS]
       keyjoin DIR --right-files GLOB --on KEYS [OPTIONS]";

const ABOUT: &str = "Joins data files on a key, at any size.

  keyjoin orders.csv customers.csv --on customer_id=id
  keyjoin user.csv role.csv --on 3=1 --replace 3=2
  keyjoin events/ users.parquet --on user.id=id --how left -o joined/";

#[derive(Parser)]
#[command(name = "keyjoin", bin_name = "keyjoin", version, about = ABOUT, override_usage = USAGE, arg_required_else_help = true, no_binary_name = true, max_term_width = 110)]
pub struct Args {
    /// A file, directory, quoted glob, URL or -; its order is kept
    left: PathBuf,
    /// The same for each table to look up
    #[arg(value_name = "RIGHT", required_unless_present = "right_files")]
    rights: Vec<PathBuf>,
    #[command(flatten)]
    join: JoinArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    checks: CheckArgs,
    /// Print errors only
    #[arg(short, long, help_heading = "What happened")]
    pub quiet: bool,
    #[command(flatten)]
    running: RunningArgs,
    /// Print the formats, keys and plan; run nothing
    #[arg(long, help_heading = "Running")]
    pub explain: bool,
    #[arg(skip)]
    matches: ArgMatches,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Join")]
struct JoinArgs {
    /// id, rid=id (left=right), year,team or 3=1 (positions)
    #[arg(long, value_name = "KEYS")]
    on: Vec<String>,
    /// inner (default), left, right, full, semi or anti
    #[arg(long, value_name = "KIND", value_parser = one_of(values::HOW), hide_possible_values = true)]
    how: Vec<How>,
    /// Use one row of each right key that repeats
    #[arg(long, value_name = "WHICH", value_parser = one_of(values::KEEP))]
    keep: Option<Keep>,
    /// The right side is those of LEFT's files whose name matches
    #[arg(long, value_name = "GLOB", conflicts_with = "rights")]
    right_files: Vec<String>,
    #[arg(long, alias = "right-on", hide = true)]
    left_on: Vec<String>,
    /// Compare keys without trimming white space or normalising Unicode
    #[arg(long)]
    exact: bool,
    /// Compare keys without case, and full-width forms as plain ones
    #[arg(long)]
    ignore_case: bool,
    /// Compare numbers by value: 007 = 7 = 7.0
    #[arg(long)]
    numeric: bool,
    /// Let empty and null keys match each other
    #[arg(long)]
    match_empty: bool,
    /// Match the right row whose T is the latest not after the left's
    #[arg(long, value_name = "T[=T]")]
    asof: Vec<String>,
    /// Where --asof looks [default: backward]
    #[arg(long, value_parser = one_of(values::DIRECTION))]
    direction: Option<Direction>,
    /// How far --asof looks: a number, or a duration such as 5m
    #[arg(long, value_name = "DISTANCE")]
    tolerance: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct OutputArgs {
    /// A file, or DIR/ for parts [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The columns to write: 'a,right.b,left.2 as c'
    #[arg(long, value_name = "COLUMNS")]
    select: Option<String>,
    /// The left's columns, with right column R in place of L
    #[arg(long, value_name = "L=R")]
    replace: Option<String>,
    /// The format [default: by the output's extension, else the left's]
    #[arg(long, value_name = "FORMAT", value_parser = one_of(values::OUTPUT_FORMAT))]
    to: Option<Format>,
    /// What to write for a missing side's cells [default: empty in CSV, absent in JSON]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    fill: Option<String>,
    /// What a right name that is already taken gets [default: _right]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    suffix: Option<String>,
    /// Add a last column that says both, left_only or right_only
    #[arg(long, value_name = "NAME")]
    indicator: Option<String>,
    /// The character between cells
    #[arg(long, value_name = "C", value_parser = values::delimiter)]
    output_delimiter: Option<u8>,
    /// Write no header
    #[arg(long)]
    no_output_header: bool,
    /// Compress [default: by the output's extension]
    #[arg(long, value_name = "CODEC", value_parser = one_of(values::COMPRESSION))]
    compress: Option<Compression>,
    /// Replace an earlier job's files in DIR/
    #[arg(long)]
    overwrite: bool,
    /// Write rows in any order
    #[arg(long)]
    unordered: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What happened")]
struct CheckArgs {
    /// Fail if a key repeats on a 1 side
    #[arg(long, value_name = "RULE", value_parser = one_of(values::VALIDATE))]
    validate: Option<Validate>,
    /// Fail if a smaller share of left rows matched, such as 99%
    #[arg(long, value_name = "SHARE", value_parser = values::percentage)]
    min_match: Option<f64>,
    /// Write the left rows that matched nothing
    #[arg(long, value_name = "FILE")]
    unmatched_left: Vec<PathBuf>,
    /// Write the right rows that matched nothing
    #[arg(long, value_name = "FILE")]
    unmatched_right: Vec<PathBuf>,
    /// Set malformed rows aside as JSON Lines, and go on
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Write the counts and warnings as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
struct RunningArgs {
    /// The most memory to use [default: half of what is free; on a cluster, 1G for each task]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory: Option<u64>,
    /// Hold the right side in memory, or partition both on disk [default: auto]
    #[arg(long, value_parser = one_of(values::STRATEGY))]
    strategy: Option<std::option::Option<Strategy>>,
    /// The most threads to use [default: all cores; on a cluster, 1 for each task]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where to spill [default: the system's temporary directory]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Run on Spark: yarn, spark://HOST:PORT, k8s://… or 'local[*]'; needs -o DIR/
    #[arg(long, value_name = "MASTER", value_parser = values::master)]
    cluster: Option<String>,
    /// A setting for Spark; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "cluster", value_parser = values::setting)]
    spark_conf: Vec<(String, String)>,
    /// How much input each task of a cluster gets [default: by the inputs and the cluster]
    #[arg(long, value_name = "SIZE", requires = "cluster", value_parser = values::size)]
    split_size: Option<u64>,
    /// Without S3 keys, fetch credentials from the role of the machine or container
    #[arg(long)]
    s3_instance_role: bool,
}

/// Returns the definition of the arguments that describe a join.
pub fn join_arguments() -> Command {
    per_input::add_to(Args::command())
}

/// Returns the Python of the virtual environment that holds `command`, if pip has installed it into one.
fn python_beside(command: &Path) -> Option<PathBuf> {
    let environment = command.parent()?.parent()?;
    environment.join("pyvenv.cfg").exists().then(|| command.with_file_name("python"))
}

/// Turns clap's error into a usage error of one line, without clap's advice on usage.
fn mistake(error: clap::Error) -> Error {
    let message = error.to_string();
    let first = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    Error::Usage(first.lines().map(str::trim).collect::<Vec<_>>().join(" "))
}

impl Args {
    pub fn new(matches: ArgMatches) -> Result<Self, Error> {
        let args = Self::from_arg_matches(&matches).map_err(mistake)?;
        Ok(Self { matches, ..args })
    }

    fn inputs(&self) -> Inputs {
        Inputs {
            left: self.left.clone(),
            rights: self.rights.clone(),
            right_files: self.join.right_files.clone(),
            on: self.join.on.clone(),
            asof: self.join.asof.clone(),
            how: self.join.how.clone(),
            unmatched_left: self.checks.unmatched_left.clone(),
            unmatched_right: self.checks.unmatched_right.clone(),
            read_all: per_input::read_values(&self.matches, ""),
            read_left: per_input::read_values(&self.matches, "left-"),
            read_right: per_input::read_values(&self.matches, "right-"),
        }
    }

    fn cluster(&self) -> Option<Cluster> {
        let master = self.running.cluster.clone()?;
        let command = std::env::current_exe().ok();
        Some(Cluster {
            master,
            spark_conf: self.running.spark_conf.clone(),
            split_bytes: self.running.split_size,
            python: command.as_deref().and_then(python_beside),
            program: command.map_or(Program::OnPath, Program::Command),
        })
    }

    pub fn options(&self) -> Result<Options, Error> {
        let Self { join, output, checks, running, .. } = self;
        if !join.left_on.is_empty() {
            return Err(Error::Usage(
                "name both sides' keys in one option, as in --on customer_id=id".to_owned(),
            ));
        }
        Ok(Options {
            one_key_for_all: join.on.len() <= 1 && join.asof.len() <= 1,
            keep: join.keep,
            keys: KeyOptions {
                exact: join.exact,
                ignore_case: join.ignore_case,
                numeric: join.numeric,
                match_empty: join.match_empty,
            },
            direction: join.direction,
            tolerance: join.tolerance.clone(),
            validate: checks.validate,
            min_match: checks.min_match,
            columns: ColumnOptions {
                replace: output.replace.clone(),
                select: output.select.clone(),
                suffix: output.suffix.clone(),
                fill: output.fill.clone(),
                indicator: output.indicator.clone(),
            },
            output: OutputOptions {
                destination: output.output.clone().map_or(Destination::Standard, Destination::Path),
                overwrite: output.overwrite,
                format: output.to,
                delimiter: output.output_delimiter,
                compression: output.compress,
                no_header: output.no_output_header,
            },
            rejects: checks.rejects.clone(),
            report: checks.report.clone(),
            strategy: running.strategy.flatten(),
            memory: running
                .memory
                .or_else(|| running.cluster.is_none().then(keyjoin_runtime::budget::default_memory)),
            threads: running.threads.map(usize::from),
            temp_dir: running.temp_dir.clone(),
            unordered: output.unordered,
            cluster: self.cluster(),
            s3_instance_role: running.s3_instance_role,
            ..self.inputs().spread()?
        })
    }
}
