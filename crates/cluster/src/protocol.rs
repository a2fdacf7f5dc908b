//! What the coordinator and its tasks tell each other, as JSON. Both are the same build.

use std::ops::Range;

use keyjoin_engine::join::JoinStats;
use keyjoin_engine::join::validate::KeyPlaces;
use keyjoin_engine::options::Options;
use keyjoin_engine::plan::OutputFormats;
use keyjoin_formats::input::{ByteRange, LearntFacts, RangeEnds};
use keyjoin_kernel::key::{Hasher, OrdinalKind};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, StepError};
use keyjoin_runtime::side::Side;
use keyjoin_storage::StoreOptions;
use keyjoin_storage::read::{Bundle, PinnedPart};
use keyjoin_storage::write::{PendingPart, Workspace};
use serde::{Deserialize, Serialize};

use super::marks::Marks;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What all the tasks of a round share. Each opens the inputs and plans the join again, which gives the same plan.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub options: Options,
    /// Which of the run's joins this is.
    pub join: usize,
    pub seed: u64,
    pub stores: StoreOptions,
    /// The memory that a task needs to reach HDFS or S3.
    pub remote_bytes: u64,
    pub workspace: Workspace,
    pub formats: OutputFormats,
    /// The run's inputs, and after them the rows that the join before has handed on, if there is one.
    pub inputs: Vec<Recipe>,
    pub ordinal_kind: Option<OrdinalKind>,
    /// The key of the right's first row, if that may be a header.
    pub right_first_key: Option<Vec<u8>>,
    pub deal: Deal,
}

impl Job {
    /// The index in `inputs` of one side of this join.
    pub fn input_of(&self, side: Side) -> usize {
        match side {
            Side::Left if self.join == 0 => 0,
            Side::Left => self.options.rights.len() + 1,
            Side::Right => self.join + 1,
        }
    }
}

/// The hash that chooses each row's reduce task. It is the same on every run, so that the tasks' samples of keys,
/// and with them the hints, are too. Tables still use the run's random hash, so no input can make them slow.
pub(super) fn shuffle_hasher(context: &Context) -> Hasher {
    if context.overrides.constant_hash { context.hasher } else { Hasher::new(0) }
}

/// How to open an input.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Recipe {
    pub name: String,
    /// All its parts in a shipped file of this name, or else its telling parts where they are stored.
    pub shipped: Option<(Bundle, String)>,
    pub telling: Vec<PinnedPart>,
    pub findings: LearntFacts,
}

/// Which reduce task a row goes to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Deal {
    /// The first so many take keys by their hashes.
    pub hashed: usize,
    /// Each of these has the next tasks to itself.
    pub hot: Vec<HotKey>,
    /// The shipped file of a filter of the left's keys. A right row that fails it goes nowhere.
    pub filter: Option<String>,
}

/// A key whose rows on one side are spread over some tasks, all of which get its rows on the other.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HotKey {
    pub key: Vec<u8>,
    pub spread: Side,
    pub tasks: Range<usize>,
}

impl Deal {
    pub fn tasks(&self) -> usize {
        self.hot.last().map_or(self.hashed, |hot| hot.tasks.end)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub version: String,
    /// The name of its job's file.
    pub job: String,
    /// Its place in its round, and how many tasks that has.
    pub index: usize,
    pub of: usize,
    pub work: Work,
    /// None for a reduce task.
    pub split: Option<Split>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Split {
    /// The index of its input in the job.
    pub input: usize,
    /// Some of the parts that the recipe gives, followed by `more`.
    pub parts: Range<usize>,
    pub more: Vec<PinnedPart>,
    pub stretch: Option<ByteRange>,
}

/// The name of the part that a task writes; none if its rows are for a later join.
pub(super) type PartName = Option<String>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Work {
    /// Find where the split's records start and end.
    Measure,
    /// List the names in its JSON.
    Survey,
    /// Find these keys in it.
    Locate(Vec<Vec<u8>>),
    /// Join it with all of the right side.
    Probe(PartName),
    /// Send its rows to the reduce tasks.
    Deal,
    /// Send its keys alone.
    DealKeys,
    /// Join the rows of the partition of this index.
    Reduce(usize, PartName),
    /// Count the keys that repeat in a partition of one side's.
    CountRepeats(Side),
}

/// What one attempt at a task has done.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub job: String,
    pub index: usize,
    pub seconds: f64,
    pub reach: RangeEnds,
    pub result: Result<Done, Failure>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Done {
    pub stats: JoinStats,
    pub part: Option<Written>,
    /// Its files of unmatched left and right rows, and of rejects, if they hold any.
    pub unmatched: [Option<PinnedPart>; 2],
    pub rejects: Option<PinnedPart>,
    pub marks: Marks,
    pub names: Vec<String>,
    pub places: Vec<KeyPlaces>,
    pub ordinal_kind: Option<OrdinalKind>,
    /// The left and right rows that it has sent or, as a reduce task, received.
    pub shuffled_rows: [u64; 2],
    pub sent_bytes: u64,
    /// How many left and right rows of each hot key it has read.
    pub hot_rows: Vec<[u64; 2]>,
    pub spilled_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Written {
    Final(PendingPart),
    ForNextJoin(PinnedPart),
}

/// A failure that another attempt would repeat. It may come of a wrong guess at where a stretch starts.
#[derive(Serialize, Deserialize)]
pub(super) enum Failure {
    Data(String),
    Usage(String),
    Memory(String),
    LateName(Side),
}

impl TryFrom<StepError> for Failure {
    /// One that is worth another attempt.
    type Error = Error;

    fn try_from(stop: StepError) -> Result<Self, Error> {
        match stop {
            StepError::LateName(side) => Ok(Self::LateName(side)),
            StepError::Failed(Error::Data(message)) => Ok(Self::Data(message)),
            StepError::Failed(Error::Usage(message)) => Ok(Self::Usage(message)),
            StepError::Failed(Error::Memory(message)) => Ok(Self::Memory(message)),
            other => Err(other.into_error()),
        }
    }
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::LateName(side) => Self::LateName(side),
            Failure::Data(message) => Error::Data(message).into(),
            Failure::Usage(message) => Error::Usage(message).into(),
            Failure::Memory(message) => Error::Memory(message).into(),
        }
    }
}

/// The error for a failure of the cluster's own plumbing.
pub(super) fn broken(doing: &str, cause: impl std::fmt::Display) -> Error {
    Error::Cluster(format!("cannot {doing}: {}", keyjoin_runtime::words::printable(&cause.to_string())))
}
