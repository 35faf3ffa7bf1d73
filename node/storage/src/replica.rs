//! One partition's replica on this node.
//!
//! Its Raft tasks share one thread of their own. They pass a commit among themselves without waking
//! another thread, a busy server cannot delay them, and when that thread ends every file is closed.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use openraft::impls::BasicNode;
use tokio::sync::{oneshot, watch};

use crate::consensus::{self, NoPeers, Raft};
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::machine::Machine;
use crate::state::State;
use crate::{DataFolder, Leadership, Options, proposer, recovery};

/// How long a shutdown waits for batches that were already proposed.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// A handle to a replica. Dropping the last one shuts the replica down in the background.
#[derive(Clone)]
pub struct Replica {
    /// Closes when the replica's thread has released all its files.
    leadership: watch::Receiver<Option<Leadership>>,
    stop: watch::Sender<bool>,
    failure: Failure,
}

impl Replica {
    /// Recovers the replica, or founds a group with this node as its one voter.
    pub async fn open(
        folder: &DataFolder,
        partition: u32,
        options: Options,
    ) -> Result<Replica, StorageError> {
        let (current, leadership) = watch::channel(None);
        let (stop, stopping) = watch::channel(false);
        let (opened, open) = oneshot::channel();
        let replica = Replica { leadership, stop, failure: Failure::default() };
        let driver = Driver {
            path: folder.partition(partition),
            node_id: folder.node_id(),
            partition,
            options,
            current,
            stopping,
            failure: replica.failure.clone(),
        };
        let lock = folder.lock();
        thread::Builder::new()
            .name(format!("raft-{partition}"))
            .spawn(move || {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| driver.run(opened)));
                if let Err(error) = outcome.unwrap_or(Err(StorageError::raft("it panicked"))) {
                    driver.failure.set(&error);
                }
                drop(lock);
                drop(driver);
            })
            .cannot("start a thread for", folder.path())?;
        match open.await {
            Ok(()) => Ok(replica),
            Err(_) => replica.shutdown().await.and(Err(StorageError::Stopped)),
        }
    }

    /// Waits until this node leads and has applied its whole log. Within one term, every call
    /// returns the same leadership.
    pub async fn lead(&self) -> Result<Leadership, StorageError> {
        let mut current = self.leadership.clone();
        let leadership = current.wait_for(Option::is_some).await.ok().and_then(|now| now.clone());
        self.failure.check()?;
        leadership.ok_or(StorageError::Stopped)
    }

    /// Whether [`lead`](Self::lead) would return a leadership at once.
    pub fn is_leader(&self) -> bool {
        self.leadership.borrow().is_some()
    }

    /// Resolves when the disk or Raft has failed for good. The replica has then stopped
    /// committing, and the node must stop. A shutdown does not resolve it.
    pub async fn failed(&self) -> StorageError {
        self.failure.wait().await
    }

    /// Commits what was proposed, discards the open batch, and flushes and closes every file.
    /// Returns the replica's failure, if it had one.
    pub async fn shutdown(&self) -> Result<(), StorageError> {
        self.stop.send_replace(true);
        self.leadership.clone().wait_for(|_| false).await.ok();
        self.failure.check()
    }
}

/// What the replica's thread owns.
struct Driver {
    path: PathBuf,
    node_id: u64,
    partition: u32,
    options: Options,
    current: watch::Sender<Option<Leadership>>,
    stopping: watch::Receiver<bool>,
    failure: Failure,
}

impl Driver {
    fn run(&self, opened: oneshot::Sender<()>) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        runtime.cannot("start a runtime for", &self.path)?.block_on(async {
            let (log, state, _keeper) =
                recovery::recover(&self.path, self.options.clone(), &self.failure).await?;
            let config =
                consensus::config(self.partition).validate().map_err(StorageError::raft)?;
            let machine = Machine(state.clone());
            let raft = Raft::new(self.node_id, Arc::new(config), NoPeers, log.clone(), machine)
                .await
                .map_err(StorageError::raft)?;
            self.campaign(&raft).await?;
            opened.send(()).ok();
            tokio::select! {
                biased;
                error = self.failure.wait() => return Err(error),
                Err(error) = proposer::lead_when_elected(&raft, &state, &self.current) => {
                    return Err(error);
                }
                Err(error) = snapshot_when_due(&raft, &state) => return Err(error),
                () = self.drain_when_stopped() => {}
            }
            raft.shutdown().await.map_err(StorageError::raft)?;
            log.sync().await
        })
    }

    /// Makes the lone voter the leader without waiting for an election timeout.
    async fn campaign(&self, raft: &Raft) -> Result<()> {
        if !raft.is_initialized().await.map_err(StorageError::raft)? {
            let founders = BTreeMap::from([(self.node_id, BasicNode::default())]);
            return raft.initialize(founders).await.map_err(StorageError::raft);
        }
        let voters = raft.with_raft_state(|state| {
            Vec::from_iter(state.membership_state.effective().voter_ids())
        });
        if voters.await.map_err(StorageError::raft)? != [self.node_id] {
            return Err(StorageError::damaged(&self.path, "it belongs to another node"));
        }
        raft.trigger().elect(false).await.map_err(StorageError::raft)
    }

    async fn drain_when_stopped(&self) {
        // An error means that every handle is gone, which is also a reason to stop.
        self.stopping.clone().wait_for(|stop| *stop).await.ok();
        let barrier = self.current.borrow().as_ref().map(Leadership::barrier);
        if let Some(barrier) = barrier {
            tokio::time::timeout(DRAIN_TIMEOUT, barrier).await.ok();
        }
    }
}

/// openraft purges the log after each snapshot, and ignores a trigger while it is taking one.
async fn snapshot_when_due(raft: &Raft, state: &State) -> Result<Infallible> {
    loop {
        state.snapshot_due().await;
        raft.trigger().snapshot().await.map_err(StorageError::raft)?;
    }
}
