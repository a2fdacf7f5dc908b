//! Why a join did not finish.

use keyjoin_kernel::Fault;

use crate::side::Side;

/// Why a join did not finish. Each message names the place, the cause and, if there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An input holds something that cannot be read or written.
    #[error("{0}")]
    Data(String),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(keyjoin_storage::StorageError),
    /// The options are wrong, or leave something ambiguous.
    #[error("{0}")]
    Usage(String),
    /// A check that was asked for has failed.
    #[error("{0}")]
    Check(String),
    /// The join does not fit in the memory allowed.
    #[error("{0}")]
    Memory(String),
    /// The cluster could not be reached, or could not run the job.
    #[error("{0}")]
    Cluster(String),
    /// A mapper or a reducer has returned this.
    #[error(transparent)]
    Custom(Box<dyn std::error::Error + Send + Sync>),
    /// [`Progress::cancel`](crate::progress::Progress::cancel) was called.
    #[error("the join was cancelled")]
    Cancelled,
    /// Whoever read the output stream closed it.
    #[error("the output was closed by its reader, so no check was finished and no side file was committed")]
    OutputClosed,
}

impl From<keyjoin_storage::StorageError> for Error {
    fn from(error: keyjoin_storage::StorageError) -> Self {
        match error {
            keyjoin_storage::StorageError::Input(message) => Self::Data(message),
            keyjoin_storage::StorageError::Refused(message) => Self::Usage(message),
            io @ keyjoin_storage::StorageError::Io { .. } => Self::Io(io),
        }
    }
}

/// Why a step of a join stopped.
#[derive(Debug)]
pub enum StepError {
    Failed(Error),
    /// A record is at fault. The scan that it came from turns this into an error with its file and line.
    Fault(Fault),
    /// An earlier chunk has failed, and its error is the one to report.
    Overtaken,
    /// A record of this side's JSON has a member that its sample lacked, and that makes the plan wrong. The run
    /// recovers by learning all the names and planning again.
    LateName(Side),
}

impl StepError {
    /// The error that the user sees.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            other => unreachable!("{other:?} is handled where it arises"),
        }
    }
}

impl<E: Into<Error>> From<E> for StepError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Fault> for StepError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub type Result<T, E = StepError> = std::result::Result<T, E>;

pub fn usage<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Usage(message.into()).into())
}

pub fn bad_data<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Data(message.into()).into())
}
