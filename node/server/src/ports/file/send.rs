//! Writes a message to a file that appears whole, and once.
//!
//! The body is synced under a work name, "staged" is committed, and only then is it renamed. So
//! after a crash, a staged file that is missing has been delivered, even if its reader has already
//! taken it away.
//!
//! A rename cannot be cancelled. So the port's timeout ends an attempt only while it writes, and
//! after that the attempt waits to learn what happened.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;

use fermata_engine::{Delivery, Failure, FailureKind, Outcome};
use fermata_language::{FileTarget, Message, format_duration};
use tokio::time::timeout;
use tracing::warn;

use super::OwnFiles;
use super::outgoing::{self, Fate, Outgoing, parent};
use super::{blocking, staging};
use crate::cluster::{Cluster, Leader};

/// Marks a delivery whose work file was lost. No node finds a file there, so it stays in doubt.
const NOWHERE: &str = "nowhere";

pub(crate) async fn send(
    leader: &Arc<Leader>,
    delivery: &Delivery,
    message: Result<Message, Failure>,
    target: &FileTarget,
) -> Outcome {
    match leader.cluster.outgoing_volume() {
        Ok(volume) => {
            let attempt = Attempt { leader, delivery, volume };
            let sent = attempt.send(message, target).await;
            sent.map_or_else(Outcome::Failed, |path| attempt.delivered(&path))
        }
        Err(reason) => {
            hold(leader, reason);
            Outcome::Declined
        }
    }
}

/// Calls back the file of a delivery whose port has since been given another transport. Returns
/// the attempt's outcome, unless that transport is free to deliver.
pub(crate) async fn recall(leader: &Leader, delivery: &Delivery) -> Option<Outcome> {
    delivery.staged.as_ref()?;
    let volume = leader.cluster.outgoing_volume().unwrap_or_default();
    let attempt = Attempt { leader, delivery, volume };
    let earlier = attempt.past_timeout(attempt.settle_earlier(None)).await;
    earlier.transpose().map(|it| it.map_or_else(Outcome::Failed, |path| attempt.delivered(&path)))
}

/// Has the engine keep its file deliveries queued, until this node may write files.
fn hold(leader: &Arc<Leader>, mut reason: String) {
    let (own, told) = (leader.clone(), reason.clone());
    let was_held = leader.call(move |engine| engine.hold_files(Some(told)));
    leader.spawn(async move {
        // Only the attempt that has begun the hold waits for its end.
        if was_held.await.unwrap_or(true) {
            return;
        }
        warn!(partition = own.partition, "{reason}");
        while let Err(latest) = own.cluster.outgoing_volume() {
            if latest != reason {
                reason.clone_from(&latest);
                own.tell(move |engine| _ = engine.hold_files(Some(latest)));
            }
            own.cluster.next_view().await;
        }
        own.tell(|engine| _ = engine.hold_files(None));
    });
}

struct Attempt<'a> {
    leader: &'a Leader,
    delivery: &'a Delivery,
    volume: String,
}

impl Attempt<'_> {
    async fn send(
        &self,
        message: Result<Message, Failure>,
        target: &FileTarget,
    ) -> Result<PathBuf, Failure> {
        let (cluster, delivery) = (&self.leader.cluster, self.delivery);
        let folder = cluster.files.join(&target.folder);
        let named = message.and_then(|message| {
            let name = (delivery.version.application)
                .file_name(target, &message, &cluster.limits)
                .map_err(|it| Failure::permanent(format!("cannot make the file's name: {it}")))?;
            Ok((message, PathBuf::from(name)))
        });
        let outgoing = |staged: PathBuf, name: &Path| Outgoing {
            path: parent(&staged).join(name),
            staged,
            exists: target.exists,
            key: delivery.idempotency_key(),
            lost_time: delivery.lost_time.clone(),
        };
        if delivery.staged.is_some() {
            // A deployment may have moved the port, but a staged file is where it was put.
            let earlier = |staged| Some(outgoing(staged, &named.as_ref().ok()?.1));
            if let Some(path) = self.past_timeout(self.settle_earlier(Some(&earlier))).await? {
                return Ok(path);
            }
        }
        let (message, name) = named?;
        let file = outgoing(staging::path(self.leader, delivery, &folder), &name);
        self.stage(&message, &file).await?;
        self.past_timeout(self.reveal(file)).await
    }

    async fn stage(&self, message: &Message, file: &Outgoing) -> Result<(), Failure> {
        let (document, outgoing) =
            (message.body().document().map_err(Failure::permanent)?, file.clone());
        let (cluster, checked) = (self.leader.cluster.clone(), file.clone());
        let write = async {
            let allowed = blocking(move || expect_allowed(&cluster, &checked)).await;
            allowed.map_err(|it| Failure::permanent(format!("no port may write there: {it}")))?;
            // It only tidies, and a folder that cannot be read fails the delivery by itself.
            staging::sweep(self.leader, parent(&file.staged)).await.ok();
            blocking(move || outgoing.write(document.bytes())).await.map_err(failure)
        };
        let limit = self.delivery.carrier().timeout;
        let written = timeout(limit.unsigned_abs(), write).await;
        written.map_err(|_| Failure::timed_out(limit))??.disable_cleanup(true);
        let place = staging::describe(&file.staged, &self.leader.cluster.files, &self.volume);
        if !self.mark(Some(place)).await? {
            tokio::fs::remove_file(&file.staged).await.ok();
            return Err(withdrawn());
        }
        Ok(())
    }

    /// Renames the file that this attempt has staged, and that no other can have renamed.
    async fn reveal(&self, file: Outgoing) -> Result<PathBuf, Failure> {
        let staged = file.staged.clone();
        let rename = move || match file.rename() {
            Ok(path) => file.sync(&path).map(|()| Ok(path)),
            Err(error) => Ok(Err((error, outgoing::fate(&file.staged)?))),
        };
        match blocking(rename).await.map_err(failure)? {
            Ok(path) => Ok(path),
            Err((error, Fate::Waiting)) => {
                // It may now wait for days, in which someone who tidies the folder must not lose it.
                self.mark(None).await?;
                tokio::fs::remove_file(&staged).await.ok();
                Err(failure(error))
            }
            Err((error, Fate::Linked)) => Err(Failure::new(FailureKind::Transient, error)),
            // Something has removed it, or a file server has renamed it and then lost the answer.
            Err((error, Fate::Gone)) => {
                self.mark(Some(NOWHERE.into())).await?;
                Err(Failure::permanent(format!("its work file is gone: {error}")))
            }
        }
    }

    /// Delivers the file that an earlier attempt has staged, as `outgoing` says, or else calls it
    /// back. Returns where it is, unless it has been called back.
    async fn settle_earlier(
        &self,
        outgoing: Option<&(dyn Fn(PathBuf) -> Option<Outgoing> + Sync)>,
    ) -> Result<Option<PathBuf>, Failure> {
        let place = self.delivery.staged.clone().unwrap_or_default();
        let (root, volume) = (self.leader.cluster.files.clone(), self.volume.clone());
        let located = blocking(move || Ok(staging::locate(&place, &root, &volume))).await;
        let Some(staged) = located.map_err(failure)? else {
            if !self.delivery.was_in_doubt {
                let why = "an earlier attempt put its file in a folder that this node cannot see";
                return Err(Failure::permanent(why));
            }
            return self.unmark().await.map(|()| None);
        };
        let cluster = self.leader.cluster.clone();
        if let Some(file) = outgoing.and_then(|make| make(staged.clone()))
            && let Ok(path) =
                blocking(move || expect_allowed(&cluster, &file).and_then(|()| file.finish())).await
        {
            return Ok(Some(path));
        }
        let (folder, recalled) = (parent(&staged).to_owned(), staging::recalled(&staged));
        if !blocking(move || outgoing::recall(&staged)).await.map_err(failure)? {
            return Ok(Some(folder));
        }
        self.unmark().await?;
        tokio::fs::remove_file(recalled).await.ok();
        Ok(None)
    }

    /// Waits for `work` however long it takes, and shows at the port when that is too long.
    async fn past_timeout<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, limit) = (pin!(work), self.delivery.carrier().timeout);
        if let Ok(result) = timeout(limit.unsigned_abs(), &mut work).await {
            return result;
        }
        let (id, limit) = (self.delivery.id.clone(), format_duration(limit));
        let reason =
            format!("renaming a file has taken over {limit}; it may yet appear, so the port waits");
        warn!(port = %id.port(), "{reason}");
        self.leader.tell(move |engine| engine.report_overdue(&id, reason));
        work.await
    }

    /// Commits where the file is staged. Returns whether the delivery is still wanted.
    async fn mark(&self, place: Option<String>) -> Result<bool, Failure> {
        let id = self.delivery.id.clone();
        let marked = self.leader.call(move |engine| engine.mark_staged(&id, place)).await;
        marked.map(|it| it.is_ok()).map_err(|error| Failure::new(FailureKind::Unknown, error))
    }

    async fn unmark(&self) -> Result<(), Failure> {
        self.mark(None).await?.then_some(()).ok_or_else(withdrawn)
    }

    /// It says where the file is, from the root of the file ports.
    fn delivered(&self, path: &Path) -> Outcome {
        let path = path.strip_prefix(&self.leader.cluster.files).unwrap_or(path);
        Outcome::Delivered { detail: path.display().to_string(), response: None }
    }
}

/// Fails if the file, or its work file, would be among a node's own.
fn expect_allowed(cluster: &Cluster, file: &Outgoing) -> io::Result<()> {
    let own = OwnFiles::find(cluster);
    if parent(&file.staged) != parent(&file.path) {
        own.resolve_folder(parent(&file.staged))?;
    }
    own.expect_writable(&file.path)
}

fn withdrawn() -> Failure {
    Failure::permanent("the delivery has been withdrawn")
}

fn failure(error: io::Error) -> Failure {
    let is_clash = error.kind() == ErrorKind::AlreadyExists;
    Failure::new(if is_clash { FailureKind::Permanent } else { FailureKind::Transient }, error)
}
