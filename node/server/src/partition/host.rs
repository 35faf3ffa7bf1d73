//! The task that looks after one replica: it runs the engine while the replica leads, moves the
//! group toward the roster, and hands the lead to where it belongs.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use fermata_engine::{Engine, Share};
use fermata_storage::{Leadership, Replica, Seat};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::release::release;
use super::{Command, Leader, runner};
use crate::NodeError;
use crate::backup::Restoring;
use crate::cluster::Cluster;

/// How long a leader that gives way waits for its deliveries. What it cuts short is made again.
const GRACE: Duration = Duration::from_secs(10);
const DRAIN_POLL: Duration = Duration::from_millis(2);
/// The group's first choice founds it at once, and the others only if that has not been heard from.
const FOUNDING_PATIENCE: Duration = Duration::from_secs(2);
/// The least time between two handovers that are only for balance.
const BALANCE_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Host {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) seat: Seat,
    pub(crate) replica: Replica,
    pub(crate) closing: CancellationToken,
}

impl Host {
    /// Returns once the replica is closed.
    pub(crate) async fn run(self) -> Result<(), NodeError> {
        let outcome = tokio::select! {
            biased;
            error = self.replica.failed() => Err(error.into()),
            outcome = self.lead_when_elected() => outcome,
            () = self.found() => unreachable!("it never returns"),
        };
        self.replica.shutdown().await?;
        outcome
    }

    async fn found(&self) {
        let roster = self.cluster.roster();
        if let Some(roster) = roster.filter(|roster| roster.revision == 1) {
            let seats = &roster.groups[self.seat.partition as usize].seats;
            if seats[0].id != self.seat.id {
                sleep(FOUNDING_PATIENCE).await;
            }
            self.replica.found(roster.voters(self.seat.partition)).await;
        }
        std::future::pending().await
    }

    async fn lead_when_elected(&self) -> Result<(), NodeError> {
        let mut balanced_at = None::<Instant>;
        while let Some(leadership) = self.closing.run_until_cancelled(self.replica.lead()).await {
            let leadership = leadership?;
            self.cluster.stir();
            let may_balance = move || balanced_at.is_none_or(|at| at.elapsed() > BALANCE_INTERVAL);
            let is_served = self.cluster.is_awake();
            if is_served {
                self.serve(&leadership, may_balance).await?;
            }
            match self.successor(may_balance()).filter(|_| !leadership.is_over()) {
                Some(successor) => {
                    balanced_at = Some(Instant::now());
                    self.replica.hand_over(successor).await;
                }
                None if !is_served => {
                    self.cluster.next_view().await;
                    continue;
                }
                None => {}
            }
            leadership.end();
            self.cluster.stir();
        }
        Ok(())
    }

    fn successor(&self, may_balance: bool) -> Option<u64> {
        let must_go = self.closing.is_cancelled() || !self.cluster.is_awake();
        self.cluster.successor(self.seat, &self.replica.standing().successors, must_go, may_balance)
    }

    /// Runs the engine until the leadership ends, or it is time to give way.
    async fn serve(
        &self,
        leadership: &Leadership,
        may_balance: impl Fn() -> bool,
    ) -> Result<(), NodeError> {
        let (cluster, partition) = (&self.cluster, self.seat.partition);
        let roster = cluster.roster().expect("a replica has a roster");
        let restoring = Restoring::of(leadership);
        // This node may not have heard yet of the era that a restore has begun.
        let era = roster.era.max(restoring.era);
        let share = Share { partition, partitions: roster.partitions(), era };
        let (commands, queue) = mpsc::channel();
        let (publish, catalog) = watch::channel(Arc::default());
        let leader = Arc::new(Leader {
            cluster: cluster.clone(),
            partition,
            leadership: leadership.clone(),
            catalog,
            callers: Arc::default(),
            leases: Default::default(),
            sweeps: Default::default(),
            pool: Default::default(),
            refusals: Default::default(),
            cuts: Default::default(),
            deployments: Default::default(),
            restoring: restoring.clone(),
            commands,
            shipped: watch::Sender::new(vec![Default::default(); share.partitions as usize]),
        });
        let (batches, sealed) = tokio::sync::mpsc::unbounded_channel();
        let (done, ran) = oneshot::channel();
        let (own, limits) = (leadership.clone(), cluster.config.engine_limits());
        std::thread::Builder::new()
            .name(format!("partition-{partition}"))
            .stack_size(fermata_language::Limits::STACK_BYTES)
            .spawn(move || done.send(runner::run(own, &restoring, limits, share, queue, batches)))
            .map_err(|error| NodeError::Partition(error.to_string()))?;
        let mut released = tokio::spawn(release(leader.clone(), publish, sealed));

        let is_released = tokio::select! {
            _ = &mut released => true,
            () = leadership.ended() => false,
            () = self.govern(&leader, may_balance) => false,
        };
        cluster.set_leader(partition, None);
        leader.commands.send(Command::Stop).ok();
        if !is_released {
            released.await.ok();
        }
        let outcome = ran.await.unwrap_or_else(|_| Err(NodeError::Partition("it panicked".into())));
        leader.callers.dismiss();
        outcome
    }

    /// Returns when this node should no longer lead, and its deliveries have ended.
    async fn govern(&self, leader: &Arc<Leader>, may_balance: impl Fn() -> bool) {
        // The first commit gives the leader its catalog.
        if leader.control(|_| ()).await.is_err() {
            return;
        }
        self.cluster.set_leader(leader.partition, Some(leader.clone()));
        if self.cluster.has_peers() {
            info!(
                event = "leading",
                partition = leader.partition,
                term = leader.leadership.term(),
                "leading"
            );
        }
        let stay = async {
            while self.cluster.is_awake() && self.successor(may_balance()).is_none() {
                self.cluster.next_view().await;
            }
        };
        tokio::select! {
            () = self.closing.cancelled() => {}
            () = stay => {}
            () = self.follow_roster(leader) => {}
        }
        let drained = async {
            while self.cluster.is_awake() && leader.call(Engine::drain).await.is_ok_and(|it| it > 0)
            {
                sleep(DRAIN_POLL).await;
            }
        };
        if timeout(GRACE, drained).await.is_err() {
            warn!(
                partition = leader.partition,
                "some deliveries did not finish in time, and were cut short"
            );
        }
    }

    async fn follow_roster(&self, leader: &Leader) {
        if leader.partition == 0 {
            // The last leader may have committed a change, and told nobody.
            leader.amend_roster(|_| Ok(())).await.ok();
        }
        while let Some(roster) = self.cluster.roster() {
            if leader.partition == 0 {
                leader.tend_roster(&roster).await;
            }
            self.replica.reseat(&roster.voters(leader.partition)).await;
            self.cluster.next_view().await;
        }
    }
}
