//! Why a node cannot start, or had to stop.

use std::io;
use std::path::PathBuf;

use fermata_storage::StorageError;

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}")]
    Listen { address: String, flag: &'static str, cause: io::Error },
    #[error("cannot use {} as the root of the file ports (--files): {cause}", path.display())]
    Files { path: PathBuf, cause: io::Error },
    /// The flags do not fit each other, the data folder or the cluster.
    #[error("{0}")]
    Setup(String),
    #[error("the partition has stopped: {0}")]
    Partition(String),
}
