//! File receive ports. Any node may see a port's folder, and one at a time has the lease to it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_engine::{Catalog, Engine, FileClaim, FileWatcher, PortFailure, PortId};
use fermata_language::{Name, ReceiveTransport};
use jiff::Timestamp;
use parking_lot::Mutex;
use prost::Message;

use super::{Call, file_parts};
use crate::cluster::Leader;
use crate::peer;
use crate::ports::xslt;
use crate::refusal::Refusal;

/// A node that has not renewed its lease for this long loses it to the next that asks.
const LEASE: Duration = Duration::from_secs(2);
const AWAIT_MAX: Duration = Duration::from_secs(30);
/// A watcher repeats its report of a failure while that lasts. One that has gone silent is forgotten.
const REPORT_LIFE: Duration = Duration::from_secs(15);

/// A port, and a volume.
type Folder = (PortId, String);

/// Who watches each folder, and how that goes.
#[derive(Default)]
pub(crate) struct Leases {
    /// They only spare nodes a fight: the engine refuses all but one watcher.
    holders: Mutex<HashMap<Folder, (peer::LeaseFolder, Instant)>>,
    failures: Mutex<BTreeMap<Folder, (PortFailure, Instant)>>,
}

impl Leases {
    /// Why a port cannot take its files, on the first volume where it cannot.
    pub(super) fn failure(&self, port: &PortId) -> Option<PortFailure> {
        let failures = self.failures.lock();
        let mut own = failures.iter().filter(|((of, _), _)| of == port).map(|(_, it)| it);
        own.find(|(_, reported)| reported.elapsed() < REPORT_LIFE).map(|(it, _)| it.clone())
    }
}

impl peer::LeaseFolder {
    fn watcher(&self) -> FileWatcher {
        let port = PortId::new(self.application.as_str(), self.port.as_str());
        FileWatcher { port, volume: self.volume.clone(), id: self.watcher }
    }
}

impl Call for peer::AwaitFilePorts {
    type Answer = peer::FilePorts;

    async fn run(self, leader: &Arc<Leader>) -> Result<peer::FilePorts, Refusal> {
        let mut catalog = leader.catalog.clone();
        let changed = catalog.wait_for(|catalog| Some(file_ports(catalog)) != self.known);
        if let Ok(Err(_)) = tokio::time::timeout(AWAIT_MAX, changed).await {
            return Err(Refusal::interrupted());
        }
        Ok(file_ports(&leader.catalog.borrow()))
    }
}

fn file_ports(catalog: &Catalog) -> peer::FilePorts {
    let mut ports = Vec::new();
    for application in catalog.applications().map(|version| &version.application) {
        for port in application.receive_ports.values() {
            if let ReceiveTransport::File(source) = &port.transport
                && !catalog.is_stopped(&PortId::new(application.name.clone(), port.name.clone()))
            {
                ports.push(peer::FilePort {
                    application: application.name.to_string(),
                    port: port.name.to_string(),
                    folder: source.folder.clone(),
                    pattern: source.pattern.clone(),
                    settle_ms: source.settle.as_millis() as u64,
                });
            }
        }
    }
    peer::FilePorts { ports }
}

impl Call for peer::LeaseFolder {
    type Answer = bool;

    async fn run(self, leader: &Arc<Leader>) -> Result<bool, Refusal> {
        let watcher = self.watcher();
        // A node's own list of ports may be a moment behind.
        let catalog = leader.catalog.borrow().clone();
        if catalog.receive_port(&watcher.port).is_err() || catalog.is_stopped(&watcher.port) {
            return Ok(false);
        }
        leader.cluster.expect_disk(leader.partition)?;
        let is_renewed = {
            let (mut leases, folder) = (
                leader.state::<Leases>().holders.lock(),
                (watcher.port.clone(), self.volume.clone()),
            );
            let is_taken = |(lease, at): &(Self, Instant)| {
                lease.node_id != self.node_id && at.elapsed() < LEASE
            };
            if leases.get(&folder).is_some_and(is_taken) {
                return Ok(false);
            }
            leases
                .insert(folder, (self.clone(), Instant::now()))
                .is_some_and(|(old, _)| old == self)
        };
        if !is_renewed {
            leader.call(move |engine| engine.appoint(&watcher)).await?;
        }
        Ok(true)
    }
}

impl Call for peer::TakeFiles {
    type Answer = peer::FileReceipts;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let (watcher, catalog) =
            (self.lease.unwrap_or_default().watcher(), leader.catalog.borrow().clone());
        let (application, port) = catalog.receive_port(&watcher.port)?;
        let admit = |name: &Name, bytes| {
            application.admit(port, bytes, Some(name), xslt::transform, &leader.cluster.limits)
        };
        let has_xslt = application.stylesheet(port.map.as_ref()).is_some();
        let size = self.files.iter().map(Message::encoded_len).sum();
        let read_all = || self.files.into_iter().map(|it| file_parts::read(it, admit)).collect();
        let files = leader.cluster.admission.work(has_xslt, size, read_all).await;
        let claim = FileClaim { watcher, name: self.claim, files, others: self.others };
        let take = |engine: &mut Engine| {
            let (port, name) = (claim.watcher.port.clone(), claim.name.clone());
            Ok((engine.take_files(claim)?, engine.file_receipts(&port, &name), port))
        };
        let (last, receipts, id) = leader.spread(take).await?;
        // The next files stay in their folder meanwhile.
        if port.split.is_some() {
            leader.await_items(&id, last).await?;
        }
        Ok(peer::FileReceipts { files: receipts.into_iter().map(file_parts::receipt).collect() })
    }
}

impl Call for peer::ReportFolder {
    type Answer = ();

    async fn run(self, leader: &Arc<Leader>) -> Result<(), Refusal> {
        let folder = (PortId::new(self.application, self.port), self.volume);
        let mut failures = leader.state::<Leases>().failures.lock();
        failures.retain(|_, (_, reported)| reported.elapsed() < REPORT_LIFE);
        let before = failures.remove(&folder).map(|(failure, _)| failure.since);
        if let Some(reason) = self.failure {
            let failure = PortFailure { reason, since: before.unwrap_or(Some(Timestamp::now())) };
            failures.insert(folder, (failure, Instant::now()));
        }
        Ok(())
    }
}
