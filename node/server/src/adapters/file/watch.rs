//! The task that serves one file receive port.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_engine::{FileClaim, PortId};
use fermata_language::ReceiveTransport;
use tokio::sync::watch;
use tracing::warn;

use super::blocking;
use super::claim::{self, Claim};
use super::inbox::Inbox;
use crate::adapters::Adapters;

const POLL_MIN: Duration = Duration::from_millis(5);
const POLL_MAX: Duration = Duration::from_millis(250);
/// After an error the pause doubles up to this.
const BACKOFF_MAX: Duration = Duration::from_secs(10);

/// When a port last began to look at its folder, and whether it found it empty.
type LastLook = Option<(Instant, Result<bool, String>)>;

#[derive(Clone)]
pub(crate) struct Watch(watch::Receiver<LastLook>);

impl Watch {
    pub(crate) fn start(adapters: &Arc<Adapters>, port: PortId) -> Self {
        let (report, last_look) = watch::channel(None);
        let prefix = claim::prefix(&port);
        let watcher = Watcher { adapters: adapters.clone(), port, prefix, inbox: None };
        adapters.tasks.spawn(watcher.run(report));
        Self(last_look)
    }

    /// Whether the first look that begins from now on finds nothing to take.
    pub(crate) async fn next_look(mut self) -> Result<bool, String> {
        let now = Instant::now();
        let look = self.0.wait_for(|look| look.as_ref().is_some_and(|(began, _)| *began >= now));
        look.await.ok().and_then(|look| look.clone()).map_or(Ok(false), |(_, found)| found)
    }
}

struct Watcher {
    adapters: Arc<Adapters>,
    port: PortId,
    prefix: String,
    /// `None` while the port is stopped, or is not a file port.
    inbox: Option<Inbox>,
}

impl Watcher {
    async fn run(mut self, report: watch::Sender<LastLook>) {
        let stopping = self.adapters.stopping.clone();
        let mut pause = POLL_MAX;
        while !stopping.is_cancelled() {
            let began = Instant::now();
            let found = self.take_files().await;
            let settle = self.inbox.as_ref().map_or(Duration::MAX, Inbox::settle);
            pause = match &found {
                Ok(_) => (settle / 2).clamp(POLL_MIN, POLL_MAX),
                Err(error) => {
                    warn!(port = %self.port, cause = error.to_string(), "cannot take files");
                    (2 * pause).clamp(POLL_MAX, BACKOFF_MAX)
                }
            };
            let found = found.map_err(|error| format!("port {}: {error}", self.port));
            report.send_replace(Some((began, found)));
            stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    /// Returns whether there was nothing to take, or to wait for.
    async fn take_files(&mut self) -> io::Result<bool> {
        let Some(mut inbox) = self.current_inbox() else { return Ok(true) };
        let prefix = self.prefix.clone();
        let (mut inbox, look) =
            blocking(move || inbox.look(&prefix).map(|look| (inbox, look))).await?;
        inbox.forget(&look.settled);
        let folder = self.inbox.insert(inbox).folder.clone();

        for (index, name) in look.claims.iter().enumerate() {
            let others = look.claims[index + 1..].to_vec();
            self.publish(Claim::left_in(&folder, name.clone()), others).await?;
        }
        let mut files = &look.settled[..];
        while !files.is_empty() && !self.adapters.stopping.is_cancelled() {
            let (group, rest) = claim::next_group(files);
            let (folder, prefix, group) = (folder.clone(), self.prefix.clone(), group.to_vec());
            let (claim, unmoved) = blocking(move || Claim::make(&folder, &prefix, &group)).await?;
            for (file, error) in unmoved {
                warn!(port = %self.port, cause = error.to_string(), "cannot take a file");
                self.inbox.as_mut().expect("it has just looked").shun(file);
            }
            self.publish(claim, Vec::new()).await?;
            files = rest;
        }
        Ok(look.is_empty)
    }

    /// The port's folder, as the newest version defines it.
    fn current_inbox(&mut self) -> Option<Inbox> {
        let (known, catalog) = (self.inbox.take(), self.adapters.partition.catalog());
        let (_, port) =
            catalog.receive_port(&self.port).ok().filter(|_| !catalog.is_stopped(&self.port))?;
        let ReceiveTransport::File(source) = &port.transport else { return None };
        let known = known.filter(|inbox| inbox.source == *source);
        Some(known.unwrap_or_else(|| Inbox::new(&self.adapters.files, source)))
    }

    async fn publish(&self, mut claim: Claim, others: Vec<String>) -> io::Result<()> {
        let (adapters, id) = (self.adapters.clone(), self.port.clone());
        let (claim, files) = blocking(move || {
            let catalog = adapters.partition.catalog();
            let (application, port) = catalog.receive_port(&id).map_err(io::Error::other)?;
            claim.read(application, port, &adapters.limits).map(|files| (claim, files))
        })
        .await?;
        let taken = FileClaim { port: self.port.clone(), name: claim.name.clone(), files, others };
        let published = self.adapters.partition.call(move |engine| engine.take_files(taken)).await;
        published.map_err(io::Error::other)?.map_err(io::Error::other)?;
        blocking(move || claim.remove()).await
    }
}
