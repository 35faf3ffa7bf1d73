//! The task that serves one file receive port. It touches the folder only while it has the lease.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_engine::PortId;
use tokio::sync::watch;
use tracing::warn;

use super::claim::{self, Claim};
use super::inbox::Inbox;
use super::{Inboxes, blocking};
use crate::peer::{LeaseFolder, TakeFiles};

const POLL_MIN: Duration = Duration::from_millis(5);
const POLL_MAX: Duration = Duration::from_millis(250);
/// After an error the pause doubles up to this.
const BACKOFF_MAX: Duration = Duration::from_secs(10);

/// When a port last began to look at its folder, and whether it found it empty.
pub(super) type LastLook = Option<(Instant, Result<bool, String>)>;

pub(super) struct Watcher {
    inboxes: Arc<Inboxes>,
    port: PortId,
    prefix: String,
    /// What the engine knows this watcher by. It is new whenever another may have had the lease.
    id: u64,
    inbox: Option<Inbox>,
}

impl Watcher {
    pub(super) fn new(inboxes: Arc<Inboxes>, port: PortId) -> Self {
        Self { inboxes, prefix: claim::prefix(&port), port, id: rand::random(), inbox: None }
    }

    pub(super) async fn run(mut self, report: watch::Sender<LastLook>) {
        let stopping = self.inboxes.cluster.stopping.clone();
        let mut pause = POLL_MAX;
        while !stopping.is_cancelled() {
            let began = Instant::now();
            let found = self.take_files(report.receiver_count() > 0).await;
            let settle = self.inbox.as_ref().map_or(Duration::MAX, Inbox::settle);
            pause = match &found {
                Ok(_) => (settle / 2).clamp(POLL_MIN, POLL_MAX),
                Err(error) => {
                    warn!(port = %self.port, cause = error.to_string(), "cannot take files");
                    self.id = rand::random();
                    (2 * pause).clamp(POLL_MAX, BACKOFF_MAX)
                }
            };
            let found = found.map_err(|error| format!("port {}: {error}", self.port));
            report.send_replace(Some((began, found)));
            stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    /// Returns whether there was nothing to take, or to wait for. Without the lease it looks only
    /// if someone wants to know.
    async fn take_files(&mut self, is_asked: bool) -> io::Result<bool> {
        let known = self.inbox.take();
        let Some(source) = self.inboxes.definition(&self.port) else { return Ok(true) };
        let lease = self.lease().await?;
        if lease.is_none() && !(is_asked && self.inboxes.cluster.is_awake()) {
            return Ok(false);
        }
        let known = known.filter(|inbox| inbox.source == source);
        let mut inbox = known.unwrap_or_else(|| Inbox::new(&self.inboxes.cluster.files, source));
        let prefix = self.prefix.clone();
        let (mut inbox, look) =
            blocking(move || inbox.look(&prefix).map(|look| (inbox, look))).await?;
        let Some(lease) = lease else { return Ok(look.is_empty) };
        inbox.forget(&look.settled);
        let folder = self.inbox.insert(inbox).folder.clone();

        for (index, name) in look.claims.iter().enumerate() {
            let others = look.claims[index + 1..].to_vec();
            if !self.publish(&lease, Claim::left_in(&folder, name.clone()), others).await? {
                return Ok(false);
            }
        }
        let mut files = &look.settled[..];
        while !files.is_empty() && self.lease().await?.is_some() {
            let (group, rest) = claim::next_group(files);
            let (folder, prefix, group) = (folder.clone(), self.prefix.clone(), group.to_vec());
            let (claim, unmoved) = blocking(move || Claim::make(&folder, &prefix, &group)).await?;
            for (file, error) in unmoved {
                warn!(port = %self.port, cause = error.to_string(), "cannot take a file");
                self.inbox.as_mut().expect("it has just looked").shun(file);
            }
            if !self.publish(&lease, claim, Vec::new()).await? {
                break;
            }
            files = rest;
        }
        Ok(look.is_empty)
    }

    /// `None` if another node has it, or the cluster takes no messages just now.
    async fn lease(&mut self) -> io::Result<Option<LeaseFolder>> {
        let cluster = &self.inboxes.cluster;
        if let Ok(partitions) = cluster.partitions().await {
            let lease = LeaseFolder {
                application: self.port.application.to_string(),
                port: self.port.port.to_string(),
                volume: cluster.volume().await?,
                node_id: cluster.node_id,
                watcher: self.id,
            };
            let asked = cluster.call(self.port.partition(partitions), lease.clone());
            if cluster.stopping.run_until_cancelled(asked).await == Some(Ok(true)) {
                return Ok(Some(lease));
            }
        }
        self.id = rand::random();
        Ok(None)
    }

    /// Returns false if the cluster has not taken the claim, which then waits for the next look.
    async fn publish(
        &mut self,
        lease: &LeaseFolder,
        mut claim: Claim,
        others: Vec<String>,
    ) -> io::Result<bool> {
        let cluster = &self.inboxes.cluster;
        let limit = cluster.limits.message_bytes as u64;
        let (claim, files) =
            blocking(move || claim.read(limit).map(|files| (claim, files))).await?;
        let take =
            TakeFiles { lease: Some(lease.clone()), claim: claim.name.clone(), files, others };
        let home = self.port.partition(cluster.roster().map_or(1, |roster| roster.partitions()));
        if cluster.call(home, take).await.is_err() {
            self.id = rand::random();
            return Ok(false);
        }
        blocking(move || claim.remove()).await.map(|()| true)
    }
}
