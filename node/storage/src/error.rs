//! What can go wrong, and the first failure that stops a replica.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;

use crate::records::FORMAT_LEVEL;

pub(crate) type Result<T, E = StorageError> = std::result::Result<T, E>;

/// Why storage could not open, read or go on. The message includes the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    #[error(
        "the data folder {path} is in use by another process; stop that process, or choose \
         another folder"
    )]
    Locked { path: PathBuf },
    #[error(
        "the data folder {path} has format level {level}, but this release reads only up to level \
         {FORMAT_LEVEL}; run a newer release"
    )]
    NewerFormat { path: PathBuf, level: u32 },
    #[error(
        "{path} is damaged: {problem}; going on could lose acknowledged work, so restore the data \
         folder from a backup"
    )]
    Damaged { path: PathBuf, problem: String },
    #[error("{path} is damaged: {problem}; nothing is lost, and the next start rebuilds it")]
    Rebuildable { path: PathBuf, problem: String },
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: Arc<io::Error> },
    #[error("the replicated log failed: {0}")]
    Raft(String),
    /// A read through a [`Leadership`](crate::Leadership) whose term is over. Not a failure.
    #[error(transparent)]
    Deposed(#[from] Deposed),
    #[error("the replica has shut down")]
    Stopped,
}

/// The leader's term ended first. A batch that fails with this may or may not have been committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this node no longer leads the partition")]
pub struct Deposed;

impl StorageError {
    pub(crate) fn damaged(path: &Path, problem: impl Display) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn raft(cause: impl Display) -> Self {
        Self::Raft(cause.to_string())
    }
}

/// Names the file and the action in an I/O error.
pub(crate) trait IoContext<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T>;

    /// For decoding, where bytes that are wrong or missing mean damage.
    fn reading(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| StorageError::Io {
            action,
            path: path.to_owned(),
            cause: Arc::new(cause.into()),
        })
    }

    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(Into::into).or_else(|cause: io::Error| match cause.kind() {
            io::ErrorKind::InvalidData => Err(StorageError::damaged(path, cause)),
            io::ErrorKind::UnexpectedEof => Err(StorageError::damaged(path, "it ends too early")),
            _ => Err(cause).cannot("read", path),
        })
    }
}

/// Keeps a replica's first failure, which is the cause of any that follow.
#[derive(Clone, Default)]
pub(crate) struct Failure(watch::Sender<Option<StorageError>>);

impl Failure {
    pub(crate) fn set(&self, error: &StorageError) {
        self.0.send_modify(|first| {
            first.get_or_insert_with(|| error.clone());
        });
    }

    /// Passes `result` on, having stopped the replica if it is an error.
    pub(crate) fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.set(error))
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.0.borrow().clone().map_or(Ok(()), Err)
    }

    pub(crate) async fn wait(&self) -> StorageError {
        let mut first = self.0.subscribe();
        let failure = first.wait_for(Option::is_some).await.ok().and_then(|first| first.clone());
        failure.unwrap_or(StorageError::Stopped)
    }
}
