//! The data folder. One process uses it at a time, and it holds the node's id.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::Message;

use crate::error::{IoContext, Result, StorageError};
use crate::records::{FORMAT_LEVEL, Identity};
use crate::{files, frame};

/// One member of a partition's Raft group. An id is never reused, so a replica that has been lost
/// or removed cannot come back empty and vote again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReplicaId {
    pub partition: u32,
    /// The Raft node id. The replicas that a cluster is founded with use their node's id.
    pub id: u64,
}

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

    /// The cluster's membership, as the node last saved it.
    pub fn cluster<M: Message + Default>(&self) -> Result<Option<M>, StorageError> {
        let path = self.path.join("cluster");
        let file = files::if_present(File::open(&path)).cannot("open", &path)?;
        file.map(|file| frame::read_checked(file).reading(&path)).transpose()
    }

    pub fn save_cluster(&self, cluster: &impl Message) -> Result<(), StorageError> {
        let path = self.path.join("cluster");
        files::replace(&path, |out| frame::write_checked(out, cluster).cannot("write", &path))
    }

    /// Has releases that read only an older format level refuse the folder from now on.
    pub fn raise_format_level(&self, format_level: u32) -> Result<(), StorageError> {
        let stored = identity(&self.path)?;
        if stored.format_level >= format_level {
            return Ok(());
        }
        save_identity(&self.path, &Identity { format_level, ..stored })
    }

    /// The replicas that it holds.
    pub fn replicas(&self) -> Result<Vec<ReplicaId>, StorageError> {
        let path = self.path.join("partitions");
        let entries = files::if_present(fs::read_dir(&path)).cannot("list", &path)?;
        let names: io::Result<Vec<_>> =
            entries.into_iter().flatten().map(|it| Ok(it?.file_name())).collect();
        let parse = |name: &str| match name.split_once('.') {
            Some((number, id)) => Some((number.parse().ok()?, u64::from_str_radix(id, 16).ok()?)),
            None => Some((name.parse().ok()?, self.node_id)),
        };
        let names = names.cannot("list", &path)?;
        let ids = names.iter().filter_map(|name| parse(name.to_str()?));
        Ok(ids.map(|(partition, id)| ReplicaId { partition, id }).collect())
    }

    /// Deletes a replica that is not open.
    pub fn remove_replica(&self, id: ReplicaId) -> Result<(), StorageError> {
        // Renamed first, because a half-deleted replica would be reported as damaged.
        let (path, removed) = (self.replica_path(id), self.path.join("partitions/removed"));
        files::remove(&removed)?;
        fs::rename(&path, &removed).cannot("remove", &path)?;
        files::remove(&removed)
    }

    /// The folder of a replica's files.
    pub fn replica_path(&self, ReplicaId { partition, id }: ReplicaId) -> PathBuf {
        let name = if id == self.node_id {
            partition.to_string()
        } else {
            format!("{partition}.{id:016x}")
        };
        self.path.join("partitions").join(name)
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
    save_identity(folder, &identity).map(|()| identity)
}

fn save_identity(folder: &Path, identity: &Identity) -> Result<()> {
    let path = folder.join("node");
    files::replace(&path, |out| frame::write_checked(out, identity).cannot("write", &path))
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
