//! The data folder. One process uses it at a time, and the node's id lives and dies with it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{IoContext, Result, StorageError};
use crate::records::Identity;
use crate::{files, frame};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT_LEVEL: u32 = 1;

/// A node's data folder, locked until this and every replica opened from it are gone.
#[derive(Debug)]
pub struct DataFolder {
    path: PathBuf,
    node_id: u64,
    lock: Arc<Lock>,
}

impl DataFolder {
    /// Opens the folder, or creates it with a new node id.
    pub fn open(path: &Path) -> Result<DataFolder, StorageError> {
        let path = std::path::absolute(path).cannot("find the data folder", path)?;
        files::create_folder(&path)?;
        let lock = Arc::new(Lock::take(&path)?);
        let Identity { format_level: level, node_id } = identity(&path)?;
        if level > FORMAT_LEVEL {
            return Err(StorageError::NewerFormat { path, level });
        }
        Ok(DataFolder { path, node_id, lock })
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The random id that was drawn when the folder was created.
    pub fn node_id(&self) -> u64 {
        self.node_id
    }

    pub(crate) fn partition(&self, partition: u32) -> PathBuf {
        self.path.join("partitions").join(partition.to_string())
    }

    pub(crate) fn lock(&self) -> Arc<Lock> {
        self.lock.clone()
    }
}

fn identity(folder: &Path) -> Result<Identity> {
    let path = folder.join("node");
    if let Some(file) = files::if_present(File::open(&path)).cannot("open", &path)? {
        return frame::read_checked(file).reading(&path);
    }
    if folder.join("partitions").exists() {
        return Err(StorageError::damaged(folder, "the file `node`, with its id, is missing"));
    }
    let identity = Identity { format_level: FORMAT_LEVEL, node_id: rand::random() };
    files::replace(&path, |out| frame::write_checked(out, &identity).cannot("write", &path))?;
    Ok(identity)
}

#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    fn take(folder: &Path) -> Result<Lock> {
        let path = folder.join("lock");
        let file = File::options().create(true).append(true).open(&path).cannot("open", &path)?;
        match file.try_lock() {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::WouldBlock) => Err(StorageError::Locked { path: folder.to_owned() }),
            Err(TryLockError::Error(cause)) => Err(cause).cannot("lock", &path),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is being started shares the file.
        self.0.unlock().ok();
    }
}
