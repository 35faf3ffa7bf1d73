//! The cluster, as one node knows it.
//!
//! Each node tells the others of itself in a stream of reports. The steward turns those and the
//! roster into a [`View`], by which calls find their partition's leader. A view only has to be
//! roughly right: it is Raft that decides who can commit.

mod founding;
mod line;
mod links;
mod membership;
mod recovery;
mod roster;
mod router;
mod service;
mod status;
mod steward;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use fermata_language::Limits;
use fermata_storage::{Options, Replica, Seat};
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use self::links::Links;
pub use self::recovery::{Recovery, recover};
pub(crate) use self::service::serve;
pub(crate) use self::steward::Steward;
use self::view::View;
use crate::Config;
use crate::adapters::{Outlets, Volume};
use crate::admission::Admission;
use crate::partition::Leader;
use crate::peer::{Report, Roster};
use crate::security::Security;
use crate::telemetry::{Metrics, Spans};

fn storage_options() -> Options {
    Options { archived: fermata_engine::ACCUMULATING_TABLES, ..Options::default() }
}

/// What all parts of a node share.
pub(crate) struct Cluster {
    pub(crate) config: Config,
    pub(crate) limits: Limits,
    /// The root of all file ports. It is absolute.
    pub(crate) files: PathBuf,
    pub(crate) volume: Volume,
    /// It belongs to the data folder. A gateway draws one each time it starts.
    pub(crate) node_id: u64,
    pub(crate) security: Security,
    pub(crate) metrics: Metrics,
    pub(crate) spans: Spans,
    pub(crate) admission: Admission,
    pub(crate) outlets: Outlets,
    pub(crate) stopping: CancellationToken,
    links: Arc<Links>,
    replicas: RwLock<BTreeMap<Seat, Replica>>,
    leaders: RwLock<BTreeMap<u32, Arc<Leader>>>,
    /// The newest roster that has committed here or that a caller has brought, for the steward to
    /// adopt.
    amended: RwLock<Option<Roster>>,
    report: watch::Sender<Report>,
    view: watch::Sender<Arc<View>>,
    /// Changes only when a partition changes hands or is lost.
    routes: watch::Sender<()>,
    /// Has the steward look again at once.
    stirred: Arc<Notify>,
}

impl Cluster {
    fn view(&self) -> Arc<View> {
        self.view.borrow().clone()
    }

    /// Waits for the steward's next look at the cluster.
    pub(crate) async fn next_view(&self) {
        self.view.subscribe().changed().await.ok();
    }

    pub(crate) fn stir(&self) {
        self.stirred.notify_one();
    }

    pub(crate) fn roster(&self) -> Option<Arc<Roster>> {
        self.view.borrow().roster.clone()
    }

    pub(crate) fn is_low_on_disk(&self) -> bool {
        self.report.borrow().is_low_on_disk
    }

    /// Whether some partition has only part of a backup, as far as this node has heard.
    pub(crate) fn is_restoring(&self) -> bool {
        self.view.borrow().is_restoring()
    }

    pub(crate) fn has_peers(&self) -> bool {
        !self.config.cluster.peers.is_empty()
            || self.roster().is_some_and(|it| it.members.len() > 1)
    }

    pub(crate) fn is_awake(&self) -> bool {
        self.view.borrow().condition.is_awake()
    }

    /// Where the other nodes reach this one, unless there are none.
    pub(crate) fn peer_listen(&self) -> Option<String> {
        let Config { name, cluster: flags, .. } = &self.config;
        let listed = self.roster().and_then(|it| Some(it.members.get(name)?.address.clone()));
        let listed = flags.address_of(name).or(listed).filter(|address| !address.is_empty());
        flags.peer_listen.clone().or(listed).filter(|_| !flags.gateway)
    }

    pub(crate) fn set_leader(&self, partition: u32, leader: Option<Arc<Leader>>) {
        match leader {
            Some(leader) => self.leaders.write().insert(partition, leader),
            None => self.leaders.write().remove(&partition),
        };
        self.stir();
    }

    /// The partitions that this node leads.
    pub(crate) fn leaders(&self) -> Vec<Arc<Leader>> {
        self.leaders.read().values().cloned().collect()
    }

    /// Which of `candidates` should lead in place of `own`, if any.
    pub(crate) fn successor(
        &self,
        own: Seat,
        candidates: &BTreeSet<u64>,
        must_go: bool,
        may_balance: bool,
    ) -> Option<u64> {
        let view = self.view();
        let seats = &view.roster.as_ref()?.groups[own.partition as usize].seats;
        let must_go = must_go || self.is_low_on_disk();
        let is_fit = |report: &Arc<Report>| {
            report.is_active && !report.is_low_on_disk && (must_go || report.is_steady)
        };
        let considered = if must_go { seats.len() } else { may_balance.into() };
        let mut fit = seats[..considered]
            .iter()
            .filter(|it| view.reports.get(&it.member).is_some_and(is_fit));
        fit.find(|seat| candidates.contains(&seat.id)).map(|seat| seat.id)
    }
}
