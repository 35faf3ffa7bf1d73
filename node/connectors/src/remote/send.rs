//! Writes a message to a file on a server, where it appears whole, and once.
//!
//! As at a local file port, the body is written under a work name, "staged" is committed, and only
//! then is it renamed. So after a crash, a staged file that is missing has been delivered.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::LazyLock;

use async_trait::async_trait;
use fermata_engine::{Delivery, Failure, Outcome};
use fermata_language::{Application, Limits, Message, Secrets, Target};
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::append;
use super::files::{Connection, FileError, Files, join, parent};
use super::site::Site;
use crate::file::name::{file_name, with_suffix};
use crate::file::options::{Exists, Naming};
use crate::file::staging::{self, NOWHERE, Sweeps};
use crate::net::Pool;
use crate::own_files::WORK_PREFIX;
use crate::probe::Probe;
use crate::sink::{Deadline, Host, Outgoing, Sink, before_sending, outcome, transient, withdrawn};

/// Servers allow each user few.
const CONNECTIONS: usize = 4;

/// Deliveries take turns to look at a name and to take it. Each name belongs to one of these.
static TURNS: LazyLock<(RandomState, [Mutex<()>; 256])> =
    LazyLock::new(|| (RandomState::new(), [const { Mutex::const_new(()) }; 256]));

#[derive(Debug)]
pub(super) struct RemoteSink {
    site: Site,
    naming: Naming,
    pool: Pool<Connection>,
    sweeps: Sweeps,
}

#[async_trait]
impl Sink for RemoteSink {
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome> {
        let [outgoing] = batch else { unreachable!("its `batch_max` is 1") };
        host.take_over_timeout();
        let mut secrets = host.secrets();
        vec![outcome(self.attempt(outgoing, host, &mut secrets).await, &secrets)]
    }

    fn resumes_staged(&self, place: &str) -> bool {
        place.starts_with(&self.place("/"))
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let visit = self.site.visit(&mut probe.secrets, probe.limits).map_err(|it| it.reason)?;
        let Connection { mut files, folder } = visit.connect().await.map_err(|it| it.reason)?;
        let [first, second] =
            [1, 2].map(|_| join(&folder, &format!("{WORK_PREFIX}{}.part", ulid::Ulid::new())));
        let write = async {
            files.expect_folder(&folder).await?;
            files.write(&first, &[]).await?;
            let renamed = files.rename(&first, &second).await;
            files.remove(if renamed.is_ok() { &second } else { &first }).await.ok();
            renamed
        };
        write.await.map_err(|it| it.text)?;
        Ok(format!("{}, and may write to {folder}", visit.login.describe()))
    }
}

impl Target for RemoteSink {
    fn destination(
        &self,
        application: &Application,
        message: &Message,
        _: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<String, String> {
        file_name(self.naming.name.as_ref(), application, message, limits)
    }
}

impl RemoteSink {
    pub(super) fn new(site: Site, naming: Naming) -> Self {
        Self { site, naming, pool: Pool::new(CONNECTIONS), sweeps: Sweeps::default() }
    }

    /// The text that is committed for a staged file.
    fn place(&self, path: &str) -> String {
        let server = &self.site.server;
        format!(
            "{}:{}{path}",
            server.scheme.name,
            server.address.split('/').nth(2).unwrap_or_default()
        )
    }

    async fn attempt(
        &self,
        Outgoing { delivery, message }: &Outgoing,
        host: &dyn Host,
        secrets: &mut Secrets<'_>,
    ) -> Result<String, Failure> {
        let name = self.destination(&delivery.version.application, message, secrets, host.limits());
        let name =
            name.map_err(|why| Failure::permanent(format!("cannot make the file's name: {why}")))?;
        let document = message.document_to_send().map_err(Failure::permanent)?;
        let visit = self.site.visit(secrets, host.limits())?;
        let mut connection = self.pool.turn().await;
        let deadline = Deadline::start(delivery);
        before_sending(deadline, connection.connect(visit.connect())).await?;

        let Connection { files, folder } = &mut *connection;
        let mut attempt =
            Attempt { sink: self, host, delivery, files: &mut **files, bytes: document.bytes() };
        let mut path = None;
        if let Some(work) = delivery.staged.as_ref().and_then(|it| it.strip_prefix(&self.place("")))
        {
            path = deadline.limit(attempt.finish_earlier(work, &name)).await??;
        }
        let path = match path {
            Some(path) => path,
            None => {
                let work = before_sending(deadline, attempt.upload(folder, &name)).await?;
                // With a time of its own, since an end in here leaves the delivery in doubt.
                Deadline::start(delivery)
                    .limit(attempt.commit_and_rename(&work, &join(folder, &name)))
                    .await??
            }
        };
        connection.keep();
        Ok(format!("{}:{path}", self.site.server.host))
    }
}

struct Attempt<'a> {
    sink: &'a RemoteSink,
    host: &'a dyn Host,
    delivery: &'a Delivery,
    files: &'a mut dyn Files,
    bytes: &'a [u8],
}

impl Attempt<'_> {
    /// Returns the path of the work file.
    async fn upload(&mut self, folder: &str, name: &str) -> Result<String, Failure> {
        let path = join(folder, name);
        self.files.expect_folder(parent(&path)).await?;
        if self.sink.naming.exists == Exists::Fail && self.files.stamp(&path).await?.is_some() {
            return Err(clash(&path));
        }
        if self.sink.sweeps.is_due(self.host.term()) {
            self.sweep(folder).await?;
        }
        let work =
            staging::path(self.host.term(), self.delivery, Path::new(folder)).display().to_string();
        let written = self.files.write(&work, self.bytes).await;
        if written.as_ref().is_err_and(|it| !it.is_lost) {
            self.files.remove(&work).await.ok();
        }
        written?;
        // FTP has one answer for a file that is missing and one that the user may not ask about. Once
        // this one is staged, that answer would say that it has been delivered.
        if self.files.stamp(&work).await?.is_none() {
            self.files.remove(&work).await.ok();
            return self.lose_work_file("or else the user may not ask for a file's size").await;
        }
        Ok(work)
    }

    /// The partner may have it, so the delivery stays in doubt.
    async fn lose_work_file(&mut self, detail: &str) -> Result<String, Failure> {
        self.mark(Some(NOWHERE.into())).await?;
        Err(Failure::permanent(format!("something has taken its work file, {detail}")))
    }

    /// It only tidies, and a user may have no right to list or to delete.
    async fn sweep(&mut self, folder: &str) -> Result<(), Failure> {
        let names = match self.files.list(folder, true).await {
            Err(error) if !error.is_lost => return Ok(()),
            names => names?.into_iter().map(|it| it.0).collect(),
        };
        for name in staging::stale(names, self.host).await? {
            self.files.remove(&join(folder, &name)).await.ok();
        }
        Ok(())
    }

    async fn commit_and_rename(&mut self, work: &str, path: &str) -> Result<String, Failure> {
        if !self.mark(Some(self.sink.place(work))).await? {
            self.files.remove(work).await.ok();
            return Err(withdrawn());
        }
        let failure = match self.rename(work, path).await {
            Ok(path) => return Ok(path),
            Err(Unrenamed::Unknown(error)) => return Err(error.into()),
            Err(Unrenamed::Refused(failure)) => failure,
        };
        if self.files.stamp(work).await?.is_none() {
            return self.lose_work_file(&format!("so it failed: {}", failure.reason)).await;
        }
        // It may now wait for days, in which someone who tidies the folder must not lose it.
        self.mark(None).await?;
        self.files.remove(work).await.ok();
        Err(failure)
    }

    /// Returns where the file that an earlier attempt has staged is delivered, or `None` if it is to
    /// be written anew.
    async fn finish_earlier(&mut self, work: &str, name: &str) -> Result<Option<String>, Failure> {
        // A deployment may have moved the port, but a staged file is where it was put.
        let (folder, path) = (parent(work), join(parent(work), name));
        if self.files.stamp(work).await?.is_some() {
            return match self.rename(work, &path).await {
                Ok(path) => Ok(Some(path)),
                Err(Unrenamed::Unknown(error)) => Err(error.into()),
                Err(Unrenamed::Refused(failure)) => Err(failure),
            };
        }
        let doubt = if !self.files.is_folder(folder).await? {
            transient(format!(
                "the folder {folder}, in which an earlier attempt has put the file, is gone"
            ))
        } else if self.sink.naming.exists == Exists::Append && {
            let _turn = self.turn(&path).await;
            append::is_in_doubt(self.files, work, &path).await?
        } {
            Failure::permanent(format!(
                "{path} was taken away while an earlier attempt appended to it"
            ))
        } else {
            return Ok(Some(path));
        };
        if !self.delivery.was_in_doubt {
            return Err(doubt);
        }
        let is_wanted = self.mark(None).await?;
        self.files.remove(&append::doubtful(work)).await.ok();
        is_wanted.then_some(None).ok_or_else(withdrawn)
    }

    /// Returns the path that the file has got.
    async fn rename(&mut self, work: &str, path: &str) -> Result<String, Unrenamed> {
        let _turn = self.turn(path).await;
        let exists = self.sink.naming.exists;
        if exists == Exists::Append {
            append::finish(self.files, path).await?;
        }
        let Some(found) = self.files.stamp(path).await? else {
            return Ok(self.files.rename(work, path).await.map(|()| path.into())?);
        };
        let time = Timestamp::from_nanosecond(found.modified.into()).unwrap_or_default();
        // After a restore, the file may be the one that this delivery has written before.
        let may_be_own = self.delivery.lost_time.as_ref().is_some_and(|it| it.contains(&time));
        let path = match exists {
            Exists::Fail => return Err(Unrenamed::Refused(clash(path))),
            Exists::Append => {
                append::begin(self.files, work, path, found.size).await?;
                let is_in_doubt = append::is_in_doubt(self.files, work, path)
                    .await
                    .map_err(Unrenamed::Unknown)?;
                let taken =
                    FileError::new(true, ("append to", path), "it has just been taken away");
                return if is_in_doubt { Err(Unrenamed::Unknown(taken)) } else { Ok(path.into()) };
            }
            Exists::Overwrite => path.into(),
            Exists::Rename
                if may_be_own
                    && self.files.read(path, 0, self.bytes.len() as u64 + 1).await?
                        == self.bytes =>
            {
                path.into()
            }
            Exists::Rename => {
                with_suffix(Path::new(path), &self.delivery.idempotency_key()).display().to_string()
            }
        };
        Ok(self.files.replace(work, &path).await.map(|()| path)?)
    }

    async fn turn(&mut self, path: &str) -> tokio::sync::MutexGuard<'static, ()> {
        let (hasher, turns) = &*TURNS;
        turns[hasher.hash_one((&self.sink.site.server.host, path.to_lowercase())) as usize
            % turns.len()]
        .lock()
        .await
    }

    async fn mark(&mut self, place: Option<String>) -> Result<bool, Failure> {
        self.host.mark_staged(&self.delivery.id, place).await
    }
}

enum Unrenamed {
    /// This attempt has not delivered the file.
    Refused(Failure),
    Unknown(FileError),
}

impl From<FileError> for Unrenamed {
    fn from(error: FileError) -> Self {
        if error.is_lost { Self::Unknown(error) } else { Self::Refused(error.into()) }
    }
}

fn clash(path: &str) -> Failure {
    Failure::permanent(format!("{path} exists on the server, and the port has `exists: fail`"))
}
