//! Writes a message to a file that appears whole, and once.
//!
//! The body is synced under a work name, "staged" is committed, and only then is it renamed. So
//! after a crash, a staged file that is missing has been delivered, even if its reader has already
//! taken it away.
//!
//! The files of a batch take each of these steps together, and share the syncs of their folder.
//!
//! A rename cannot be cancelled. So the port's timeout ends an attempt only while it writes, and
//! after that the attempt waits to learn what happened.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use fermata_engine::{Delivery, Failure, FailureKind, Outcome};
use fermata_language::{Application, Limits, Message, Secrets, Target, Template};
use futures::future::join_all;

use super::append;
use super::name::file_name;
use super::options::Exists;
use super::staged::{self, StagedFile, WorkFile, parent};
use super::staging::{self, NOWHERE, Sweeps};
use crate::blocking::on_disk;
use crate::disk::{Cannot, create_folder, sync_folder};
use crate::own_files::{NodeFiles, OwnFiles, WORK_PREFIX};
use crate::probe::Probe;
use crate::sink::{Deadline, Host, Outgoing, Sink, past_timeout, transient, withdrawn};

/// Half the default `concurrency`, so that one batch can write while another commits.
const BATCH_MAX: usize = 32;
const RENAMING: &str = "renaming a file";

#[derive(Debug)]
pub(super) struct FileSink {
    /// Relative to the root of the file ports.
    pub(super) folder: String,
    /// Over `message` and `settings`. Absent: the message's id and the format's extension.
    pub(super) name: Option<Template>,
    pub(super) exists: Exists,
    pub(super) sweeps: Sweeps,
}

/// How far one file of a batch has come. `Err` holds the outcome of one that goes no further.
type Progress<T> = Result<T, Outcome>;

#[async_trait]
impl Sink for FileSink {
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome> {
        host.take_over_timeout();
        let (folder, first) = (host.files().root.join(&self.folder), &batch[0].delivery);
        let attempts =
            Vec::from_iter(batch.iter().map(|it| Attempt { host, delivery: &it.delivery }));

        let writes =
            attempts.iter().zip(batch).map(|(attempt, it)| self.write(attempt, it, &folder));
        let written = join_all(writes).await;
        let mut synced = Ok(());
        if written.iter().any(Result::is_ok) {
            let sync = Deadline::start(first).limit(on_disk(move || sync_folder(&folder))).await;
            synced = sync.and_then(|it| it.map_err(failure)).map_err(Outcome::Failed);
        }
        let synced = &synced;
        let renamed = attempts.iter().zip(written).map(|(attempt, written)| async move {
            let file = written?;
            if let Err(outcome) = synced {
                // Nobody waits for this, since the folder may be hanging.
                tokio::task::spawn_blocking(|| std::fs::remove_file(file.staged));
                return Err(outcome.clone());
            }
            attempt.commit_and_rename(file).await.map_err(Outcome::Failed)
        });
        let renamed = join_all(renamed).await;

        let durable = Vec::from_iter(renamed.iter().flatten().cloned());
        let synced = past_timeout(host, first, RENAMING, on_disk(move || sync_renames(&durable)));
        let synced = synced.await.map_err(failure);
        let outcomes = attempts.iter().zip(renamed).map(|(attempt, it)| match (it, &synced) {
            (Ok((_, path)), Ok(())) => attempt.delivered(&path),
            (Ok(_), Err(failure)) => Outcome::Failed(failure.clone()),
            (Err(outcome), _) => outcome,
        });
        outcomes.collect()
    }

    fn batch_max(&self) -> usize {
        BATCH_MAX
    }

    fn resumes_staged(&self, _: &str) -> bool {
        true
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let (files, folder) = (probe.files.clone(), PathBuf::from(&self.folder));
        let write = move || {
            let folder = OwnFiles::find(&files).resolve_folder(&folder)?;
            create_folder(&folder)?;
            tempfile::Builder::new()
                .prefix(WORK_PREFIX)
                .tempfile_in(&folder)
                .cannot("write to", &folder)?;
            Ok(format!("may write to {}", folder.display()))
        };
        on_disk(write).await.map_err(|it| it.to_string())
    }
}

impl Target for FileSink {
    fn destination(
        &self,
        application: &Application,
        message: &Message,
        _: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<String, String> {
        file_name(self.name.as_ref(), application, message, limits)
    }
}

impl FileSink {
    /// Writes the work file, unless an earlier attempt has staged one that can be delivered.
    async fn write(
        &self,
        attempt: &Attempt<'_>,
        Outgoing { delivery, message }: &Outgoing,
        folder: &Path,
    ) -> Progress<StagedFile> {
        let (host, application) = (attempt.host, &delivery.version.application);
        let name = file_name(self.name.as_ref(), application, message, host.limits());
        let file = |staged: PathBuf, name: &str| StagedFile {
            path: parent(&staged).join(name),
            staged,
            exists: self.exists,
            key: delivery.idempotency_key(),
            lost_time: delivery.lost_time.clone(),
        };
        // A deployment may have moved the port, but a staged file is where it was put.
        let earlier = |staged| Some(file(staged, name.as_ref().ok()?));
        if let Some(outcome) = attempt.finish_earlier(&earlier).await {
            return Err(outcome);
        }
        let write = async {
            let cannot_name =
                |why| Failure::permanent(format!("cannot make the file's name: {why}"));
            let name = name.as_ref().map_err(cannot_name)?;
            let file = file(staging::path(host.term(), delivery, folder), name);
            let document = message.document_to_send().map_err(Failure::permanent)?;
            let (files, checked, written) = (host.files().clone(), file.clone(), file.clone());
            let allowed = on_disk(move || expect_allowed(&files, &checked)).await;
            allowed.map_err(|it| Failure::permanent(format!("no port may write there: {it}")))?;
            // It only tidies, and a folder that cannot be read fails the delivery by itself.
            staging::sweep(&self.sweeps, host, folder).await.ok();
            let written = on_disk(move || written.write(document.bytes())).await;
            written.map_err(failure)?.disable_cleanup(true);
            Ok(file)
        };
        Deadline::start(delivery).limit(write).await.and_then(|it| it).map_err(Outcome::Failed)
    }
}

/// Takes back the file that an earlier attempt has staged, when this attempt cannot deliver it: the
/// port has another transport by now, or its map has failed. Returns the attempt's outcome, unless
/// there is no such file any more.
pub async fn recall(delivery: &Delivery, host: &dyn Host) -> Option<Outcome> {
    Attempt { host, delivery }.finish_earlier(&|_| None).await
}

struct Attempt<'a> {
    host: &'a dyn Host,
    delivery: &'a Delivery,
}

/// Says how to deliver the work file at a path, if it can be delivered.
type Plan<'a> = &'a (dyn Fn(PathBuf) -> Option<StagedFile> + Sync);

impl Attempt<'_> {
    /// Returns where the file is now. The rename is not yet durable.
    async fn commit_and_rename(&self, file: StagedFile) -> Result<(StagedFile, PathBuf), Failure> {
        let place = staging::describe(&file.staged, &self.host.files().root, self.host.volume());
        if !self.mark(Some(place)).await? {
            tokio::fs::remove_file(&file.staged).await.ok();
            return Err(withdrawn());
        }
        let path = past_timeout(self.host, self.delivery, RENAMING, self.rename(file.clone()));
        Ok((file, path.await?))
    }

    /// Renames the file that this attempt has staged, and that no other can have renamed.
    async fn rename(&self, file: StagedFile) -> Result<PathBuf, Failure> {
        let staged = file.staged.clone();
        let rename = move || match file.rename() {
            Ok(path) => Ok(Ok(path)),
            Err(error) => Ok(Err((error, staged::state_of(&file.staged)?))),
        };
        match on_disk(rename).await.map_err(failure)? {
            Ok(path) => Ok(path),
            Err((error, WorkFile::Waiting)) => {
                // It may now wait for days, in which someone who tidies the folder must not lose it.
                self.mark(None).await?;
                tokio::fs::remove_file(&staged).await.ok();
                Err(failure(error))
            }
            Err((error, WorkFile::Linked)) => Err(transient(error)),
            Err((error, WorkFile::Gone)) if append::is_unfinished(&error) => Err(transient(error)),
            // Something has removed it, or a file server has renamed it and then lost the answer.
            Err((error, WorkFile::Gone)) => {
                self.mark(Some(NOWHERE.into())).await?;
                Err(Failure::permanent(format!("its work file is gone: {error}")))
            }
        }
    }

    /// Deals with the file that an earlier attempt has staged, if there is one. Returns this
    /// attempt's outcome, unless it has to write the file anew.
    async fn finish_earlier(&self, plan: Plan<'_>) -> Option<Outcome> {
        let work = self.deliver_or_recall(self.delivery.staged.clone()?, plan);
        let found = past_timeout(self.host, self.delivery, RENAMING, work).await;
        found.transpose().map(|it| it.map_or_else(Outcome::Failed, |path| self.delivered(&path)))
    }

    /// Returns where the file has been delivered, or `None` if it has been taken back.
    async fn deliver_or_recall(
        &self,
        place: String,
        plan: Plan<'_>,
    ) -> Result<Option<PathBuf>, Failure> {
        let (root, volume) = (self.host.files().root.clone(), self.host.volume().to_owned());
        let located = on_disk(move || Ok(staging::locate(&place, &root, &volume))).await;
        let Some(staged) = located.map_err(failure)? else {
            if !self.delivery.was_in_doubt {
                let why = "an earlier attempt has left it in a folder that this node cannot see, or at a partner that it cannot ask";
                return Err(Failure::permanent(why));
            }
            return self.unmark().await.map(|()| None);
        };
        let files = self.host.files().clone();
        if let Some(file) = plan(staged.clone()) {
            match on_disk(move || expect_allowed(&files, &file).and_then(|()| file.finish())).await
            {
                Ok(path) => return Ok(Some(path)),
                Err(error) if append::is_unfinished(&error) => return Err(transient(error)),
                Err(_) => {}
            }
        }
        let (folder, recalled) = (parent(&staged).to_owned(), staging::recalled(&staged));
        if !on_disk(move || staged::recall(&staged)).await.map_err(failure)? {
            return Ok(Some(folder));
        }
        self.unmark().await?;
        tokio::fs::remove_file(recalled).await.ok();
        Ok(None)
    }

    async fn mark(&self, place: Option<String>) -> Result<bool, Failure> {
        self.host.mark_staged(&self.delivery.id, place).await
    }

    async fn unmark(&self) -> Result<(), Failure> {
        self.mark(None).await?.then_some(()).ok_or_else(withdrawn)
    }

    /// The outcome names the file, relative to the root of the file ports.
    fn delivered(&self, path: &Path) -> Outcome {
        let path = path.strip_prefix(&self.host.files().root).unwrap_or(path);
        Outcome::delivered(path.display().to_string())
    }
}

/// Syncs each folder once, and those that files have entered before the one that they have left.
fn sync_renames(renamed: &[(StagedFile, PathBuf)]) -> io::Result<()> {
    let folders = renamed.iter().flat_map(|(file, path)| {
        file.folders(path).map(|folder| (folder == parent(&file.staged), folder))
    });
    BTreeSet::from_iter(folders).into_iter().try_for_each(|(_, folder)| sync_folder(folder))
}

/// Fails if the file, or its work file, would be among a node's own.
fn expect_allowed(files: &NodeFiles, file: &StagedFile) -> io::Result<()> {
    let own = OwnFiles::find(files);
    if parent(&file.staged) != parent(&file.path) {
        own.resolve_folder(parent(&file.staged))?;
    }
    own.expect_writable(&file.path)
}

fn failure(error: io::Error) -> Failure {
    let is_clash = error.kind() == ErrorKind::AlreadyExists;
    Failure::new(if is_clash { FailureKind::Permanent } else { FailureKind::Transient }, error)
}
