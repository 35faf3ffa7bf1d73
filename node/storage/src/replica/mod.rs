//! One partition's replica on this node.
//!
//! Its Raft tasks share one thread of their own. They pass a commit among themselves without waking
//! another thread, a busy server cannot delay them, and when that thread ends every file is closed.

mod group;
mod new_cluster;
mod recovery;

use std::convert::Infallible;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use openraft::RaftMetrics;
use tokio::sync::{oneshot, watch};

use crate::consensus::{self, Types};
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::leadership::proposer;
use crate::network::{self, Peers};
use crate::raft::heartbeats::Heartbeats;
use crate::raft::machine::Machine;
use crate::raft::{Raft, status};
use crate::state::State;
use crate::{DataFolder, Frames, Leadership, Network, Options, ReplicaId, ReplicaStatus};

/// How long the log is kept after a snapshot, for a follower that would otherwise be sent the
/// whole snapshot.
const PURGE_DELAY_MAX: Duration = Duration::from_secs(10);
/// How long a shutdown waits for batches that were already proposed.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// A handle to a replica. Dropping the last one shuts the replica down in the background.
#[derive(Clone)]
pub struct Replica {
    partition: u32,
    raft: Raft,
    state: Arc<State>,
    heartbeats: Arc<Heartbeats>,
    /// Closes when the replica's thread has released all its files.
    leadership: watch::Receiver<Option<Leadership>>,
    stop: watch::Sender<bool>,
    failure: Failure,
}

impl Replica {
    /// Recovers the replica. A new one waits until it is told to [initialize](Self::initialize) its
    /// group, or hears from a leader.
    pub async fn open(
        folder: &DataFolder,
        id: ReplicaId,
        options: Options,
        network: Arc<dyn Network>,
    ) -> Result<Replica, StorageError> {
        let (current, mut leadership) = watch::channel(None);
        let (stop, stopping) = watch::channel(false);
        let (opened, open) = oneshot::channel();
        let (path, failure, lock) = (folder.replica_path(id), Failure::default(), folder.lock());
        let heartbeats = Arc::<Heartbeats>::default();
        let driver = Driver {
            path,
            id,
            options,
            network,
            current,
            stopping,
            heartbeats: heartbeats.clone(),
            failure: failure.clone(),
        };
        thread::Builder::new()
            .name(format!("raft-{}", id.partition))
            .spawn(move || {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| driver.run(opened)));
                if let Err(error) = outcome.unwrap_or(Err(StorageError::raft("it panicked"))) {
                    driver.failure.set(&error);
                }
                drop(lock);
                drop(driver);
            })
            .cannot("start a thread for", folder.path())?;
        let Ok((raft, state)) = open.await else {
            leadership.wait_for(|_| false).await.ok();
            return failure.check().and(Err(StorageError::Stopped));
        };
        Ok(Replica { partition: id.partition, raft, state, heartbeats, leadership, stop, failure })
    }

    /// Waits until this replica leads and has applied its whole log. Every call returns the same
    /// leadership until that ends.
    pub async fn lead(&self) -> Result<Leadership, StorageError> {
        let mut current = self.leadership.clone();
        let offered = current.wait_for(|it| it.as_ref().is_some_and(|it| !it.is_over()));
        let leadership = offered.await.ok().and_then(|now| now.clone());
        self.failure.check()?;
        leadership.ok_or(StorageError::Stopped)
    }

    pub fn status(&self) -> ReplicaStatus {
        ReplicaStatus::of(&self.raft)
    }

    /// About the size of its next snapshot.
    pub fn live_bytes(&self) -> u64 {
        self.state.live_bytes()
    }

    /// Answers another replica's [`Network::exchange`].
    pub fn serve(&self, requests: Frames) -> Frames {
        network::serve(
            self.partition,
            self.raft.clone(),
            self.state.clone(),
            self.heartbeats.clone(),
            requests,
        )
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
    id: ReplicaId,
    options: Options,
    network: Arc<dyn Network>,
    heartbeats: Arc<Heartbeats>,
    current: watch::Sender<Option<Leadership>>,
    stopping: watch::Receiver<bool>,
    failure: Failure,
}

impl Driver {
    fn run(&self, opened: oneshot::Sender<(Raft, Arc<State>)>) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        runtime.cannot("start a runtime for", &self.path)?.block_on(async {
            let (log, state, _flusher) =
                recovery::recover(&self.path, self.options.clone(), &self.failure).await?;
            let ReplicaId { partition, id } = self.id;
            let config = consensus::config(partition).validate().map_err(StorageError::raft)?;
            let peers = Peers { network: self.network.clone(), replica: self.id };
            let raft = Raft::new(id, Arc::new(config), peers, log.clone(), Machine(state.clone()));
            let raft = raft.await.map_err(StorageError::raft)?;
            let is_alone = raft
                .with_raft_state(move |it| it.membership_state.effective().voter_ids().eq([id]));
            if is_alone.await.map_err(StorageError::raft)? {
                raft.trigger().elect(false).await.map_err(StorageError::raft)?;
            }
            opened.send((raft.clone(), state.clone())).ok();
            tokio::select! {
                biased;
                error = self.failure.wait() => return Err(error),
                Err(error) = proposer::lead_when_elected(&raft, &state, &self.current) => {
                    return Err(error);
                }
                Err(error) = snapshot_when_due(&raft, &state) => return Err(error),
                Err(error) = purge_after_snapshots(&raft) => return Err(error),
                _ = status::control_timers(&raft, &self.heartbeats) => {}
                () = self.drain_when_stopped() => {}
            }
            raft.shutdown().await.map_err(StorageError::raft)?;
            log.sync().await
        })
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

/// Extra triggers do no harm: openraft ignores them while it is taking a snapshot.
async fn snapshot_when_due(raft: &Raft, state: &State) -> Result<Infallible> {
    loop {
        state.snapshot_due().await;
        raft.trigger().snapshot().await.map_err(StorageError::raft)?;
    }
}

async fn purge_after_snapshots(raft: &Raft) -> Result<Infallible> {
    let (mut snapshots, mut purged) = (raft.watch_snapshot_progress(), None);
    loop {
        purged =
            snapshots.wait_until(|it| *it > purged).await.map_err(|_| StorageError::Stopped)?;
        let is_replicated = |metrics: &RaftMetrics<Types>| {
            metrics.replication.iter().flatten().all(|(_, matched)| *matched >= purged)
        };
        raft.wait(Some(PURGE_DELAY_MAX)).metrics(is_replicated, "followers").await.ok();
        let index = purged.map_or(0, |id| id.index);
        raft.trigger().purge_log(index).await.map_err(StorageError::raft)?;
    }
}
