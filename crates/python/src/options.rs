//! Builds the library's `Options` from a call's inputs and keywords.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use keyjoin::parse::{Inputs, ReadValues, values};
use keyjoin::{Cluster, ColumnOptions, Destination, KeyOptions, Options, OutputOptions, Program};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::failure;
use crate::keywords::{Argument, Keywords, usage_error};

/// The options of one join.
#[pyclass(frozen, name = "Request", module = "keyjoin._native")]
pub struct JoinRequest(pub Options);

#[pymethods]
impl JoinRequest {
    /// Reads the arguments of a call. `command` is the `keyjoin` executable that a cluster's nodes will run.
    /// Without it, the `PATH` is searched.
    #[new]
    fn new<'py>(
        left: Bound<'py, PyAny>,
        rights: Vec<Bound<'py, PyAny>>,
        keywords: Bound<'py, PyDict>,
        command: Option<PathBuf>,
    ) -> PyResult<Self> {
        let path = |keyword: &str, value| Argument { keyword: keyword.to_owned(), value }.path();
        let left = path("left", left)?;
        let rights = rights.into_iter().map(|right| path("rights", right)).collect::<PyResult<_>>()?;
        let given = Keywords(keywords);
        Ok(Self(Options {
            keep: given.one("keep", |value| value.choice(values::KEEP))?,
            keys: KeyOptions {
                exact: given.flag("exact")?,
                ignore_case: given.flag("ignore_case")?,
                numeric: given.flag("numeric")?,
                match_empty: given.flag("match_empty")?,
            },
            direction: given.one("direction", |value| value.choice(values::DIRECTION))?,
            tolerance: given.one("tolerance", Argument::distance)?,
            validate: given.one("validate", |value| value.choice(values::VALIDATE))?,
            min_match: given.one("min_match", |value| value.parsed(values::percentage))?,
            columns: ColumnOptions {
                replace: given.one("replace", Argument::keys)?,
                select: given.one("select", Argument::columns)?,
                suffix: given.one("suffix", Argument::text)?,
                fill: given.one("fill", Argument::text)?,
                indicator: given.one("indicator", Argument::text)?,
            },
            output: OutputOptions {
                destination: given
                    .one("output", Argument::path)?
                    .map_or(Destination::Standard, Destination::Path),
                overwrite: given.flag("overwrite")?,
                format: given.one("to", |value| value.choice(values::OUTPUT_FORMAT))?,
                delimiter: given.one("output_delimiter", |value| value.parsed(values::delimiter))?,
                compression: given.one("compress", |value| value.choice(values::COMPRESSION))?,
                no_header: given.flag("no_output_header")?,
            },
            rejects: given.one("rejects", Argument::path)?,
            report: given.one("report", Argument::path)?,
            strategy: given.one("strategy", |value| value.choice(values::STRATEGY))?.flatten(),
            memory: given.one("memory", |value| value.parsed(values::size))?,
            threads: given.one("threads", |value| value.parsed(str::parse::<NonZeroUsize>))?.map(usize::from),
            temp_dir: given.one("temp_dir", Argument::path)?,
            unordered: given.flag("unordered")?,
            cluster: cluster(&given, command)?,
            s3_instance_role: given.flag("s3_instance_role")?,
            ..inputs(&given, left, rights)?.spread().map_err(failure::raised)?
        }))
    }
}

fn inputs(given: &Keywords, left: PathBuf, rights: Vec<PathBuf>) -> PyResult<Inputs> {
    let right_files = given.many("right_files", Argument::text)?;
    if rights.is_empty() == right_files.is_empty() {
        return Err(usage_error("give either one or more right inputs, or `right_files`"));
    }
    let count = rights.len() + right_files.len();
    Ok(Inputs {
        left,
        rights,
        right_files,
        on: given.columns_per_input("on", count, Argument::keys)?,
        asof: given.columns_per_input("asof", count, Argument::keys)?,
        how: given.per_input("how", count, |value| value.choice(values::HOW))?,
        unmatched_left: given.per_input("unmatched_left", count, Argument::path)?,
        unmatched_right: given.per_input("unmatched_right", count, Argument::path)?,
        read_all: read_values(given, "", 1)?,
        read_left: read_values(given, "left_", 1)?,
        read_right: read_values(given, "right_", count)?,
    })
}

/// Reads the keywords that start with `prefix`. A list can have a value for each of `count` inputs.
fn read_values(given: &Keywords, prefix: &str, count: usize) -> PyResult<ReadValues> {
    let keyword = |name| format!("{prefix}{name}");
    let header = given.one(&keyword("header"), Argument::boolean)?;
    Ok(ReadValues {
        format: given.per_input(&keyword("format"), count, |value| value.choice(values::INPUT_FORMAT))?,
        delimiter: given.per_input(&keyword("delimiter"), count, |value| value.parsed(values::delimiter))?,
        header: header == Some(true),
        no_header: given.flag(&keyword("no_header"))? || header == Some(false),
        columns: given.columns_per_input(&keyword("columns"), count, Argument::columns)?,
        skip: given.per_input(&keyword("skip"), count, |value| value.parsed(str::parse))?,
        encoding: given.per_input(&keyword("encoding"), count, Argument::text)?,
        no_quotes: given.flag(&keyword("no_quotes"))?,
        pad_rows: given.flag(&keyword("pad_rows"))?,
        sheet: given.per_input(&keyword("sheet"), count, Argument::text)?,
        date_format: given.per_input(&keyword("date_format"), count, Argument::text)?,
        time_zone: given.per_input(&keyword("time_zone"), count, Argument::text)?,
        null: given.per_input(&keyword("null"), count, Argument::text)?,
    })
}

fn cluster(given: &Keywords, command: Option<PathBuf>) -> PyResult<Option<Cluster>> {
    let spark_conf = given.one("spark_conf", Argument::settings)?.unwrap_or_default();
    let split_bytes = given.one("split_size", |value| value.parsed(values::size))?;
    let Some(master) = given.one("cluster", |value| value.parsed(values::master))? else {
        let is_local = spark_conf.is_empty() && split_bytes.is_none();
        return if is_local {
            Ok(None)
        } else {
            Err(usage_error("`spark_conf` and `split_size` need `cluster`"))
        };
    };
    let python: Option<PathBuf> = given.0.py().import("sys")?.getattr("executable")?.extract()?;
    Ok(Some(Cluster {
        master,
        spark_conf,
        split_bytes,
        program: command.map_or(Program::OnPath, Program::Command),
        // An embedded Python may not know its own executable.
        python: python.filter(|python| !python.as_os_str().is_empty()),
    }))
}
