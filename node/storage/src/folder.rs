//! The data folder. One process uses it at a time, and the node's id lives and dies with it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::Message;

use crate::error::{IoContext, Result, StorageError};
use crate::records::Identity;
use crate::{files, frame};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT_LEVEL: u32 = 1;

/// A place in a partition's Raft group. Its id is given out once, so a replica that has been lost
/// or removed can never come back empty and vote again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Seat {
    pub partition: u32,
    /// A founder's is its node's id.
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

    /// What the node has last saved of its cluster.
    pub fn cluster<M: Message + Default>(&self) -> Result<Option<M>, StorageError> {
        let path = self.path.join("cluster");
        let file = files::if_present(File::open(&path)).cannot("open", &path)?;
        file.map(|file| frame::read_checked(file).reading(&path)).transpose()
    }

    pub fn save_cluster(&self, cluster: &impl Message) -> Result<(), StorageError> {
        let path = self.path.join("cluster");
        files::replace(&path, |out| frame::write_checked(out, cluster).cannot("write", &path))
    }

    /// The replicas that it holds.
    pub fn seats(&self) -> Result<Vec<Seat>, StorageError> {
        let path = self.path.join("partitions");
        let entries = files::if_present(fs::read_dir(&path)).cannot("list", &path)?;
        let names: io::Result<Vec<_>> =
            entries.into_iter().flatten().map(|it| Ok(it?.file_name())).collect();
        let seat = |name: &str| match name.split_once('.') {
            Some((number, id)) => Some((number.parse().ok()?, u64::from_str_radix(id, 16).ok()?)),
            None => Some((name.parse().ok()?, self.node_id)),
        };
        let names = names.cannot("list", &path)?;
        let seats = names.iter().filter_map(|name| seat(name.to_str()?));
        Ok(seats.map(|(partition, id)| Seat { partition, id }).collect())
    }

    /// Deletes a replica that is not open.
    pub fn vacate(&self, seat: Seat) -> Result<(), StorageError> {
        // Half a replica would be taken for a damaged one.
        let (path, removed) = (self.replica(seat), self.path.join("partitions/removed"));
        files::remove(&removed)?;
        fs::rename(&path, &removed).cannot("remove", &path)?;
        files::remove(&removed)
    }

    /// Where a seat's files are.
    pub fn replica(&self, Seat { partition, id }: Seat) -> PathBuf {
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
