//! A join as the user asks for it, before any file is looked at.

mod cluster;

use std::path::PathBuf;

use keyjoin_formats::options::{OutputOptions, ReadOptions, Source};
use keyjoin_kernel::matcher::Direction;
use keyjoin_runtime::resources::{Resources, TestOverrides};
use serde::{Deserialize, Serialize};

pub use self::cluster::{Cluster, Program};

/// Everything that can be chosen about a join.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The left input.
    #[serde(skip)]
    pub left: Source,
    /// How to read the left input.
    pub left_read: ReadOptions,
    /// The right inputs, which are joined one after another.
    pub rights: Vec<Right>,
    /// Whether one key was given for all right inputs. If so, several right inputs with the same columns are
    /// treated as a mistake.
    pub one_key_for_all: bool,
    /// Which row to use when a right key repeats. By default, all of them are used.
    pub keep: Option<Keep>,
    /// How keys compare.
    pub keys: KeyOptions,
    /// The direction in which an as-of join looks for a match. The default is backward.
    pub direction: Option<Direction>,
    /// How far an as-of join looks: a number, or a duration such as `5m`.
    pub tolerance: Option<String>,
    /// Fail if a key repeats on a side where this rule says that keys are unique.
    pub validate: Option<Validate>,
    /// Fail if the percentage of left rows that matched is below this.
    pub min_match: Option<f64>,
    /// The output's columns.
    pub columns: ColumnOptions,
    /// The output's place and format.
    #[serde(skip)]
    pub output: OutputOptions,
    /// Write malformed rows to this file and continue, instead of failing.
    pub rejects: Option<PathBuf>,
    /// Write the report to this file.
    pub report: Option<PathBuf>,
    /// The strategy to use. By default, it is chosen by the size of the inputs.
    pub strategy: Option<Strategy>,
    /// The limit on resident memory, in bytes. The default is half of the free memory.
    pub memory: Option<u64>,
    /// The largest number of worker threads. The default is the number of cores.
    pub threads: Option<usize>,
    /// The directory for spill files.
    pub temp_dir: Option<PathBuf>,
    /// Write rows in any order.
    pub unordered: bool,
    /// Run on a Spark cluster.
    pub cluster: Option<Cluster>,
    /// Without S3 keys, fetch credentials from the role of the machine or container.
    pub s3_instance_role: bool,
    /// Sizes that only tests set.
    #[doc(hidden)]
    pub overrides: TestOverrides,
}

impl Options {
    /// The resources that a run with these options may use.
    #[doc(hidden)]
    pub fn resources(&self) -> Resources {
        Resources {
            memory: self.memory,
            threads: self.threads,
            // The joins of a chain run at once on one machine, and one after another on a cluster.
            joins_at_once: if self.cluster.is_some() { 1 } else { self.rights.len().max(1) },
            temp_dir: self.temp_dir.clone(),
            overrides: self.overrides,
        }
    }

    /// Returns how to read the input with this index. Input 0 is the left, and the right inputs follow in order.
    #[doc(hidden)]
    pub fn read_options(&self, input: usize) -> &ReadOptions {
        input.checked_sub(1).map_or(&self.left_read, |right| &self.rights[right].read)
    }
}

/// A right input, and how it is joined.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Right {
    /// Where the input is.
    #[serde(skip)]
    pub source: Source,
    /// How to read it.
    pub read: ReadOptions,
    /// The keys, such as `rid`, `rid=id`, `year,team=teamID` or `3=1`.
    pub on: Option<String>,
    /// The columns of an as-of join's times, such as `at` or `at=since`.
    pub as_of: Option<String>,
    /// The kind of join.
    pub how: How,
    /// Write the left rows that have no match in this input to this file.
    pub unmatched_left: Option<PathBuf>,
    /// Write this input's rows that have no match to this file.
    pub unmatched_right: Option<PathBuf>,
}

/// How keys compare. No option changes a value that is written.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct KeyOptions {
    /// Compare keys without trimming white space or normalising Unicode.
    pub exact: bool,
    /// Compare keys without case, using Unicode's NFKC case folding.
    pub ignore_case: bool,
    /// Compare numbers by value, so that `007` matches `7.0`.
    pub numeric: bool,
    /// Empty and null keys match each other.
    pub match_empty: bool,
}

/// The output's columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ColumnOptions {
    /// Left columns and the right columns to put in their place, such as `rid=rname`.
    pub replace: Option<String>,
    /// The columns to write, such as `a,right.b,left.2 as c`.
    pub select: Option<String>,
    /// The suffix for a right column whose name is already in use. The default is `_right`.
    pub suffix: Option<String>,
    /// What to write in the cells of the missing side of an unmatched row.
    pub fill: Option<String>,
    /// The name of a last column that says `both`, `left_only` or `right_only`.
    pub indicator: Option<String>,
}

/// Which rows a join writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum How {
    /// Each pair of rows with equal keys.
    #[default]
    Inner,
    /// The pairs, and the left rows that match nothing.
    Left,
    /// The pairs, and the right rows that match nothing.
    Right,
    /// The pairs, and the rows of both sides that match nothing.
    Full,
    /// Each left row that has a match, once.
    Semi,
    /// Each left row that has no match.
    Anti,
}

impl std::fmt::Display for How {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The sides on which no key may repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Validate {
    /// Keys must be unique on both sides.
    OneToOne,
    /// Keys must be unique on the right side.
    ManyToOne,
    /// Keys must be unique on the left side.
    OneToMany,
}

impl Validate {
    /// Whether the left keys must be unique.
    #[doc(hidden)]
    pub fn covers_left(self) -> bool {
        self != Self::ManyToOne
    }

    /// Whether the right keys must be unique.
    #[doc(hidden)]
    pub fn covers_right(self) -> bool {
        self != Self::OneToMany
    }
}

impl std::fmt::Display for Validate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::OneToOne => "1:1",
            Self::ManyToOne => "m:1",
            Self::OneToMany => "1:m",
        })
    }
}

/// Which row to use when a right key repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Keep {
    /// The first row with that key, in the input's order.
    First,
    /// The last row with that key.
    Last,
}

/// How a join is carried out. Both strategies give the same output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// The right input is held in a hash table in memory, and each left row is looked up in it.
    #[default]
    MapSide,
    /// Both sides are partitioned by key on disk.
    ReduceSide,
}

impl std::fmt::Display for Strategy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if *self == Self::MapSide { "map-side" } else { "reduce-side" })
    }
}

impl How {
    /// Whether the output includes the right rows that have no match.
    pub(crate) fn keeps_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }

    /// Whether the output includes the left rows that have no match.
    #[doc(hidden)]
    pub fn keeps_unmatched_left(self) -> bool {
        matches!(self, Self::Left | Self::Full | Self::Anti)
    }

    /// Whether the output has columns of the right input.
    pub(crate) fn writes_right_columns(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }
}
