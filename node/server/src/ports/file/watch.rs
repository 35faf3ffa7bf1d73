//! The task that serves one file receive port. It takes files only while it has the lease, and
//! tells the port's partition when it cannot.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_engine::PortId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{info, warn};

use super::OwnFiles;
use super::claim::{self, Claim};
use super::inbox::{Inbox, Look};
use super::taken::Taken;
use super::{Inboxes, blocking};
use crate::peer::{FilePort, LeaseFolder, ReportFolder, TakeFiles};
use crate::refusal::Kind;

const POLL_MIN: Duration = Duration::from_millis(5);
const POLL_MAX: Duration = Duration::from_millis(250);
/// After an error the pause doubles up to this. It outlasts the lease, so another node gets to try.
const BACKOFF_MAX: Duration = Duration::from_secs(3);
/// A look that takes longer counts as a failure until it ends, as when a share hangs.
const LOOK_PATIENCE: Duration = Duration::from_secs(10);

/// When a port last began to look at its folder, and whether it found it empty.
pub(super) type LastLook = Option<(Instant, Result<bool, String>)>;

pub(super) struct Watcher {
    inboxes: Arc<Inboxes>,
    port: PortId,
    prefix: String,
    /// What the engine knows this watcher by. It is new whenever another may have had the lease.
    id: u64,
    inbox: Option<Arc<Mutex<Inbox>>>,
    taken: Arc<Mutex<Taken>>,
    /// The id under which `taken` was read from the disk.
    loaded_as: Option<u64>,
    /// The id under which it last reported, and the failure that it told of.
    reported: (u64, Option<String>),
}

impl Watcher {
    pub(super) fn new(inboxes: Arc<Inboxes>, port: PortId) -> Self {
        let taken = Arc::new(Mutex::new(Taken::new(inboxes.cluster.files.clone())));
        let (prefix, id) = (claim::prefix(&port), rand::random());
        Self { inboxes, prefix, port, id, inbox: None, taken, loaded_as: None, reported: (0, None) }
    }

    pub(super) async fn run(mut self, last_look: watch::Sender<LastLook>) {
        let stopping = self.inboxes.cluster.stopping.clone();
        let mut pause = POLL_MAX;
        while !stopping.is_cancelled() {
            let (began, source) = (Instant::now(), self.inboxes.definition(&self.port));
            let settle = Duration::from_millis(source.as_ref().map_or(u64::MAX, |it| it.settle_ms));
            let found = match source {
                Some(source) => self.take_files(source, last_look.receiver_count() > 0).await,
                None => {
                    self.inbox = None;
                    Ok(true)
                }
            };
            pause = match &found {
                Ok(_) => (settle / 2).clamp(POLL_MIN, POLL_MAX),
                Err(error) => {
                    self.report(Some(format!("FolderFailed: {error}"))).await;
                    self.id = rand::random();
                    (2 * pause).clamp(POLL_MAX, BACKOFF_MAX)
                }
            };
            // A file that cannot be moved is an error to whoever waits, once the rest are done.
            let immovable = self.inbox.as_ref().and_then(|inbox| inbox.lock().immovable());
            let found = match (found, immovable) {
                (Ok(true), Some(error)) => Err(error),
                (found, _) => found.map_err(|error| error.to_string()),
            };
            let found = found.map_err(|error| format!("port {}: {error}", self.port));
            last_look.send_replace(Some((began, found)));
            // What has been taken is deleted in time, also if the port is stopped or gone.
            let taken = self.taken.clone();
            tokio::task::spawn_blocking(move || taken.lock().review()).await.ok();
            stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    /// Returns whether there was nothing to take, or to wait for. Without the lease it looks only
    /// if someone wants to know.
    async fn take_files(&mut self, source: FilePort, is_asked: bool) -> io::Result<bool> {
        let lease = self.lease().await?;
        if lease.is_none() && !(is_asked && self.inboxes.cluster.is_awake()) {
            return Ok(false);
        }
        let settle = Duration::from_millis(source.settle_ms);
        let known = self.inbox.take().filter(|inbox| inbox.lock().source == source);
        let inbox = known.unwrap_or_else(|| Arc::new(Mutex::new(Inbox::new(source))));
        self.inbox = Some(inbox.clone());
        let look = self.look(&inbox).await?;
        let Some(lease) = lease else { return Ok(look.is_empty) };
        if self.loaded_as.replace(self.id) != Some(self.id) {
            let (folder, prefix) = (look.folder.clone(), self.prefix.clone());
            let taken = self.taken.clone();
            tokio::task::spawn_blocking(move || taken.lock().load(&folder, &prefix)).await?;
        }

        for (index, name) in look.claims.iter().enumerate() {
            let others = look.claims[index + 1..].to_vec();
            if !self.publish(&lease, Claim::left_in(&look.folder, name.clone()), others).await? {
                return Ok(false);
            }
        }
        let mut files = &look.settled[..];
        while !files.is_empty() && self.lease().await?.is_some() {
            let (group, rest) = claim::next_group(files);
            let (folder, prefix, group) =
                (look.folder.clone(), self.prefix.clone(), group.to_vec());
            let make = move |inbox: &mut Inbox| {
                let (claim, unmoved) = Claim::make(&folder, &prefix, &group)?;
                inbox.claimed(&group, unmoved);
                Ok(claim)
            };
            if let Some(claim) = with(&inbox, make).await?
                && !self.publish(&lease, claim, Vec::new()).await?
            {
                return Ok(false);
            }
            files = rest;
        }
        let has_grown = self.taken.lock().changing().is_some();
        while has_grown && self.lease().await?.is_some_and(|now| now == lease) {
            let (folder, prefix) = (look.folder.clone(), self.prefix.clone());
            let grown = with(&self.taken, move |it| it.claim_grown(&folder, &prefix, settle));
            let Some(claim) = grown.await? else { break };
            if !self.publish(&lease, claim, Vec::new()).await? {
                return Ok(false);
            }
        }
        let failure = failure(&inbox.lock(), &self.taken.lock());
        self.report(failure).await;
        Ok(look.is_empty && !has_grown)
    }

    async fn look(&mut self, inbox: &Arc<Mutex<Inbox>>) -> io::Result<Look> {
        let (cluster, prefix) = (self.inboxes.cluster.clone(), self.prefix.clone());
        let folder = inbox.lock().source.folder.clone();
        let mut look = pin!(with(inbox, move |it| it.look(&OwnFiles::find(&cluster), &prefix)));
        loop {
            if let Ok(look) = timeout(LOOK_PATIENCE, &mut look).await {
                return look;
            }
            self.report(Some(format!("FolderFailed: reading {folder} does not end"))).await;
        }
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
        let read = move |taken: &mut Taken| {
            let mut files = claim.read(limit)?;
            taken.add_namesakes(&mut files, limit);
            Ok((claim, files))
        };
        let (claim, files) = with(&self.taken, read).await?;
        let take =
            TakeFiles { lease: Some(lease.clone()), claim: claim.name.clone(), files, others };
        match cluster.call(self.home(), take).await {
            Ok(receipts) => with(&self.taken, |it| it.keep(claim, receipts)).await.map(|()| true),
            Err(refusal)
                if matches!(refusal.kind(), Kind::Internal | Kind::Invalid | Kind::TooLarge) =>
            {
                let folder = claim.folder();
                Err(io::Error::other(format!(
                    "cannot publish {}: {}",
                    folder.display(),
                    refusal.message
                )))
            }
            Err(_) => {
                self.id = rand::random();
                Ok(false)
            }
        }
    }

    /// A failure is repeated for as long as it lasts, so that a new leader hears of it too.
    async fn report(&mut self, failure: Option<String>) {
        if failure.is_none() && self.reported == (self.id, None) {
            return;
        }
        match &failure {
            _ if failure == self.reported.1 => {}
            Some(cause) => warn!(port = %self.port, cause, "cannot take files"),
            None => info!(port = %self.port, "takes files again"),
        }
        self.reported = (self.id, failure.clone());
        let cluster = &self.inboxes.cluster;
        if cluster.partitions().await.is_err() {
            return;
        }
        let node = &cluster.config.name;
        let report = ReportFolder {
            application: self.port.application.to_string(),
            port: self.port.port.to_string(),
            volume: cluster.volume().await.unwrap_or_else(|_| node.clone()),
            failure: failure
                .map(|it| if cluster.has_peers() { format!("{it} (on {node})") } else { it }),
        };
        cluster.stopping.run_until_cancelled(cluster.call(self.home(), report)).await;
    }

    fn home(&self) -> u32 {
        self.port.partition(
            self.inboxes.cluster.membership().map_or(1, |membership| membership.partitions()),
        )
    }
}

/// What is wrong with single files, while the port goes on with the others.
fn failure(inbox: &Inbox, taken: &Taken) -> Option<String> {
    let grown = |name| format!("FileGrew: {name} is still being written, though it has been taken");
    let stuck = inbox.immovable().or_else(|| taken.undeletable.clone());
    (stuck.map(|error| format!("FileStuck: {error}")))
        .or_else(|| taken.changing().map(grown))
        .or_else(|| inbox.stalled().map(|what| format!("FileOpen: {what}")))
}

/// Works on the disk, off the runtime's threads.
async fn with<S: Send + 'static, T: Send + 'static>(
    state: &Arc<Mutex<S>>,
    work: impl FnOnce(&mut S) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let state = state.clone();
    blocking(move || work(&mut state.lock())).await
}
