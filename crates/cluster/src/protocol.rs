//! The messages between the coordinator and its tasks. They are sent as JSON. Both ends are the same version of
//! keyjoin, so the format need not be stable.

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

use super::marks::EncodedMarks;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The configuration that all tasks of a round share. The plan is not sent: each task opens the inputs and plans
/// the join again, and gets the same plan as the coordinator.
#[derive(Serialize, Deserialize)]
pub(super) struct JobConfig {
    pub options: Options,
    /// The index of this join in the run's chain.
    pub join: usize,
    pub seed: u64,
    pub stores: StoreOptions,
    /// The memory that a task needs to reach HDFS or S3.
    pub remote_bytes: u64,
    pub workspace: Workspace,
    pub formats: OutputFormats,
    /// The run's inputs. For any join but the first, one more entry describes the rows that the previous join
    /// wrote.
    pub inputs: Vec<InputDescription>,
    pub ordinal_kind: Option<OrdinalKind>,
    /// The key of the right input's first row, if that row may be a header.
    pub right_first_key: Option<Vec<u8>>,
    pub shuffle: ShufflePlan,
}

impl JobConfig {
    /// Returns the index in `inputs` of one side of this join.
    pub fn input_of(&self, side: Side) -> usize {
        match side {
            Side::Left if self.join == 0 => 0,
            Side::Left => self.options.rights.len() + 1,
            Side::Right => self.join + 1,
        }
    }
}

/// Returns the hash function that chooses each row's reduce task.
///
/// It has a fixed seed, so that the tasks' samples of keys, and the hints that come from them, are the same on
/// every run. Hash tables still use the run's random seed, so no input can be crafted to make them slow.
pub(super) fn shuffle_hasher(context: &Context) -> Hasher {
    if context.overrides.constant_hash { context.hasher } else { Hasher::new(0) }
}

/// What a task needs to open an input in the same way as the coordinator.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct InputDescription {
    pub name: String,
    /// If the input was shipped, the list of its files and the name of the shipped file that holds them all.
    pub shipped: Option<(Bundle, String)>,
    /// Otherwise, the files that opening the input looks at, in the place where they are stored.
    pub sampled_parts: Vec<PinnedPart>,
    pub findings: LearntFacts,
}

/// Says which reduce task each row goes to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ShufflePlan {
    /// The number of reduce tasks that get rows by the hash of their key. These tasks come first.
    pub hashed_tasks: usize,
    /// The hot keys. Each has its own range of the reduce tasks that follow.
    pub hot: Vec<HotKey>,
    /// The name of a shipped file that holds a filter of the left input's keys. A right row whose key is not in the
    /// filter cannot match, and is not sent.
    pub filter: Option<String>,
}

/// A key with too many rows for one reduce task. Its rows on the `spread` side are divided among the `tasks`, and
/// its rows on the other side are copied to each of them.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HotKey {
    pub key: Vec<u8>,
    pub spread: Side,
    pub tasks: Range<usize>,
}

impl ShufflePlan {
    pub fn tasks(&self) -> usize {
        self.hot.last().map_or(self.hashed_tasks, |hot| hot.tasks.end)
    }
}

/// One task, as the host hands it to a node.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskDescription {
    pub version: String,
    /// The name of the shipped file that holds the [`JobConfig`].
    pub job: String,
    /// The task's index in its round, and the number of tasks in that round.
    pub index: usize,
    pub task_count: usize,
    pub kind: TaskKind,
    /// The split that a map task reads. A reduce task has none.
    pub split: Option<TaskSplit>,
}

/// The split of a map task, in a form that the task can open.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskSplit {
    /// The index of the split's input in [`JobConfig::inputs`].
    pub input: usize,
    /// The files to read. The range indexes a list of the files that the [`InputDescription`] gives, followed by
    /// `extra_parts`.
    pub parts: Range<usize>,
    pub extra_parts: Vec<PinnedPart>,
    pub byte_range: Option<ByteRange>,
}

/// The file name of the output part that a task writes. It is `None` if the rows are for a later join.
pub(super) type PartName = Option<String>;

/// What a task does. `Reduce` and `CountRepeats` are reduce tasks, and the others are map tasks.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum TaskKind {
    /// Find where the split's records start and end.
    FindBoundaries,
    /// List the member names in a split of a JSON input.
    ListNames,
    /// Find the lines of the split that have these keys.
    LocateKeys(Vec<Vec<u8>>),
    /// Join the split with the whole right input.
    Probe(PartName),
    /// Send the split's rows to the reduce tasks.
    ShuffleRows,
    /// Send only the split's keys to the reduce tasks.
    ShuffleKeys,
    /// Join the rows of the partition with this index.
    Reduce(usize, PartName),
    /// Count the keys that repeat in one partition of this side's keys.
    CountRepeats(Side),
}

/// What one attempt at a task tells the coordinator when it ends.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskReport {
    pub job: String,
    pub index: usize,
    pub seconds: f64,
    pub range_ends: RangeEnds,
    pub result: Result<TaskOutput, TaskFailure>,
}

/// The results of a task that has succeeded. Each kind of task fills in only some of the fields.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TaskOutput {
    pub stats: JoinStats,
    pub part: Option<WrittenPart>,
    /// The task's files of unmatched left and right rows, and its file of malformed rows. An empty file is `None`.
    pub unmatched: [Option<PinnedPart>; 2],
    pub rejects: Option<PinnedPart>,
    pub marks: EncodedMarks,
    pub names: Vec<String>,
    pub places: Vec<KeyPlaces>,
    pub ordinal_kind: Option<OrdinalKind>,
    /// The numbers of left and right rows that a map task has sent, or that a reduce task has received.
    pub shuffled_rows: [u64; 2],
    pub sent_bytes: u64,
    /// For each hot key, the numbers of left and right rows that a map task has read.
    pub hot_rows: Vec<[u64; 2]>,
    pub spilled_bytes: u64,
}

/// A task's file of joined rows.
#[derive(Serialize, Deserialize)]
pub(super) enum WrittenPart {
    Final(PendingPart),
    ForNextJoin(PinnedPart),
}

/// A failure that another attempt at the same task would repeat, so the host must not retry it. The coordinator
/// decides what to do, because the cause may be a wrong guess at where the split's first record starts.
#[derive(Serialize, Deserialize)]
pub(super) enum TaskFailure {
    Data(String),
    Usage(String),
    Memory(String),
    LateName(Side),
}

impl TryFrom<StepError> for TaskFailure {
    /// Any other error, which another attempt may not repeat.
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

impl From<TaskFailure> for StepError {
    fn from(failure: TaskFailure) -> Self {
        match failure {
            TaskFailure::LateName(side) => Self::LateName(side),
            TaskFailure::Data(message) => Error::Data(message).into(),
            TaskFailure::Usage(message) => Error::Usage(message).into(),
            TaskFailure::Memory(message) => Error::Memory(message).into(),
        }
    }
}
