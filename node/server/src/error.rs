//! Why a node cannot start, or had to stop.

use std::io;
use std::path::PathBuf;

use fermata_storage::StorageError;

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen { address: String, cause: io::Error },
    #[error("cannot use {} as the root of the file ports (--files): {cause}", path.display())]
    Files { path: PathBuf, cause: io::Error },
    #[error("the partition has stopped: {0}")]
    Partition(String),
}
