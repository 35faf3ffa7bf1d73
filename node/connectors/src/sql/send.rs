//! Runs a port's statement for each message.
//!
//! A write commits together with its delivery's key, so an attempt whose outcome is unknown is
//! simply made again: the key shows whether there is anything left to do. The key is inserted last,
//! so that a procedure which commits by itself can never leave a key without its write.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fermata_engine::{Delivery, Failure, FailureKind, Outcome};
use fermata_language::{Application, Limits, Map, Message, Renderer, Secrets, Target, Value};
use futures::TryStreamExt;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tracing::warn;

use super::call::Call;
use super::cell::Cell;
use super::database::{Connection, Database};
use super::document::{Answer, Layout};
use super::driver::{Access, ErrorKind, Event, SqlError};
use super::keys_table::{self, Key, TABLE};
use super::statement::Dialect;
use crate::blocking::sized;
use crate::net::{Login, Pool};
use crate::probe::Probe;
use crate::sink::{Deadline, Host, Outgoing, Sink, before_sending, outcome, transient, withdrawn};

const CONNECTIONS: usize = 8;
/// Half the default `concurrency`, so that one batch can be written while another commits.
const BATCH_MAX: usize = 32;
const TRIM_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct SqlSink {
    database: Database,
    call: Call,
    reply: Option<Layout>,
    is_exactly_once: bool,
    /// False for a lookup, which needs no key, until the database says that it writes after all.
    writes: AtomicBool,
    pool: Pool<Connection>,
    /// When each partition next trims its keys.
    trims: Mutex<HashMap<u32, Instant>>,
}

/// A delivery, and the values for each run of the statement.
struct Write<'a> {
    delivery: &'a Delivery,
    key: String,
    lists: Vec<Vec<Cell>>,
}

/// The reply, if the port has one.
type Done = Result<Option<String>, Failure>;

#[async_trait]
impl Sink for SqlSink {
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome> {
        host.take_over_timeout();
        let (mut secrets, limits) = (host.secrets(), host.limits());
        let login = self.database.server.login(&mut secrets, limits);
        let writes = batch.iter().map(|Outgoing { delivery, message }| {
            let render = |it: &Renderer<'_, '_>| self.call.cells(it, limits);
            let lists = sized(delivery.size(), || {
                delivery.version.application.render(message, &mut secrets, limits, render)
            });
            Ok(Write {
                delivery,
                key: delivery.idempotency_key(),
                lists: lists.map_err(Failure::permanent)?,
            })
        });
        let writes: Vec<Result<Write<'_>, Failure>> = writes.collect();
        let ready = Vec::from_iter(writes.iter().flatten());
        let mut done = match &login {
            Ok(login) if !ready.is_empty() => {
                Attempt { sink: self, host, login }.make(&ready).await
            }
            Ok(_) => Vec::new(),
            Err(failure) => vec![Err(failure.clone()); ready.len()],
        }
        .into_iter();

        let address = &self.database.server.address;
        let outcomes = writes.iter().map(|write| {
            let write = write.as_ref().map_err(Failure::clone)?;
            let reply = done.next().expect("each has one")?.unwrap_or_default();
            Ok(sized(reply.len(), || {
                write.delivery.delivered(address.clone(), bytes::Bytes::from(reply).into(), limits)
            }))
        });
        outcomes.map(|it| it.unwrap_or_else(|failure| outcome(Err(failure), &secrets))).collect()
    }

    /// Only PostgreSQL takes many statements at once, and is sure to roll them all back.
    fn batch_max(&self) -> usize {
        let can_share =
            self.database.dialect == Dialect::Postgres && self.call.statement.is_plain_write();
        if can_share { BATCH_MAX } else { 1 }
    }

    fn resumes_staged(&self, place: &str) -> bool {
        self.is_exactly_once && place == self.place()
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let login =
            self.database.server.login(&mut probe.secrets, probe.limits).map_err(|it| it.reason)?;
        let mut connection = self.database.connect(&login).await.map_err(|it| it.reason)?;
        let mut found = login.describe();
        if connection
            .driver
            .check(&self.call.statement)
            .await
            .map_err(|it| format!("`statement`: {}", it.text))?
        {
            found += "; the statement is valid SQL";
        }
        if self.needs_keys() {
            connection.try_keys_table().await.map_err(|it| it.text)?;
            found += &format!("; {TABLE} is ready");
        }
        Ok(found)
    }
}

impl Target for SqlSink {
    fn details(
        &self,
        application: &Application,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<Map, String> {
        let lists = application.render(message, secrets, limits, |it| self.call.values(it));
        let named = |values: Vec<Value>| {
            let values = values.into_iter().map(|it| it.single().unwrap_or(it));
            Value::Map(self.call.statement.names.iter().cloned().zip(values).collect())
        };
        let mut runs = lists?.into_iter().map(named);
        let parameters = if self.call.for_each.is_some() {
            Some(Value::List(runs.collect()))
        } else {
            runs.next()
        };
        Ok(parameters.into_iter().map(|it| ("parameters".into(), it)).collect())
    }
}

impl SqlSink {
    pub(super) fn new(
        database: Database,
        call: Call,
        reply: Option<Layout>,
        is_exactly_once: bool,
    ) -> Self {
        let (writes, pool) = ((!call.statement.only_reads()).into(), Pool::new(CONNECTIONS));
        Self { database, call, reply, is_exactly_once, writes, pool, trims: Mutex::default() }
    }

    fn needs_keys(&self) -> bool {
        self.is_exactly_once && self.writes.load(Relaxed)
    }

    fn place(&self) -> String {
        format!("sql:{}", self.database.server.address)
    }
}

struct Attempt<'a> {
    sink: &'a SqlSink,
    host: &'a dyn Host,
    login: &'a Login,
}

/// Why a transaction has not committed, or may not have.
enum Failed {
    /// The database has refused a statement, and rolled all back.
    Statement(SqlError),
    Otherwise(Failure),
}

impl Failed {
    /// For an error of SQL that commits, or may do so.
    fn of_commit(error: SqlError) -> Self {
        match error.kind {
            ErrorKind::Lost => Failure::new(FailureKind::Unknown, error.text).into(),
            _ => error.into(),
        }
    }
}

impl From<SqlError> for Failed {
    fn from(error: SqlError) -> Self {
        Self::Statement(error)
    }
}

impl From<Failure> for Failed {
    fn from(failure: Failure) -> Self {
        Self::Otherwise(failure)
    }
}

impl Attempt<'_> {
    async fn make(&self, writes: &[&Write<'_>]) -> Vec<Done> {
        let was_lookup = !self.sink.writes.load(Relaxed);
        let error = match self.transaction(writes).await {
            Ok(replies) => return replies.into_iter().map(Ok).collect(),
            Err(Failed::Otherwise(failure)) => return vec![Err(failure); writes.len()],
            Err(Failed::Statement(error)) => error,
        };
        if error.kind == ErrorKind::ReadOnly && was_lookup {
            self.sink.writes.store(true, Relaxed);
            return Box::pin(self.make(writes)).await;
        }
        // One bad message fails alone, and a deadlock between batches costs no attempt.
        let [write] = writes else {
            let mut done = Vec::new();
            for write in writes {
                done.extend(Box::pin(self.make(&[write])).await);
            }
            return done;
        };
        vec![if error.is_permanent() {
            self.refused(write, error).await
        } else {
            Err(error.failure())
        }]
    }

    /// It may have been refused only because an earlier attempt has just made the same write.
    async fn refused(&self, write: &Write<'_>, error: SqlError) -> Done {
        if self.sink.needs_keys() {
            let mut connection = self.sink.pool.turn().await;
            let find = async {
                connection.connect(self.sink.database.connect(self.login)).await?;
                let found = match connection.try_key(&write.key).await {
                    Err(error) if error.kind == ErrorKind::Duplicate => {
                        connection.find_keys(std::slice::from_ref(&write.key)).await
                    }
                    tried => tried.map(|()| HashMap::new()),
                };
                found.map_err(|it| transient(it.text))
            };
            let mut found = before_sending(Deadline::start(write.delivery), find).await?;
            connection.keep();
            if let Some(reply) = found.remove(&write.key) {
                return Ok(reply);
            }
        }
        if write.delivery.staged.is_some() || self.marks_first(write.delivery) {
            self.host.mark_staged(&write.delivery.id, None).await?;
        }
        Err(error.failure())
    }

    /// Whether a failure would have something else done in the write's place. The engine must then
    /// know beforehand that the write may have happened, so that it suspends the delivery instead.
    fn marks_first(&self, delivery: &Delivery) -> bool {
        let port = delivery.port();
        self.sink.needs_keys()
            && (delivery.is_awaited || port.backup.is_some() || port.routes_failures)
    }

    async fn transaction(&self, writes: &[&Write<'_>]) -> Result<Vec<Option<String>>, Failed> {
        let mut connection = self.sink.pool.turn().await;
        let deadline = Deadline::start(writes[0].delivery);
        before_sending(deadline, connection.connect(self.sink.database.connect(self.login)))
            .await?;
        let prepared = deadline.limit(self.up_to_commit(&mut connection, writes)).await;
        let (replies, is_open) = match prepared {
            Err(late) if self.may_commit_itself() => return Err(late.into()),
            Err(late) => return Err(transient(late.reason).into()),
            Ok(Err(Failed::Statement(error))) if self.may_commit_itself() => {
                return Err(Failed::of_commit(error));
            }
            Ok(prepared) => prepared?,
        };
        if is_open {
            deadline.limit(connection.driver.commit()).await?.map_err(Failed::of_commit)?;
        }
        if !self.sink.needs_keys()
            || deadline.limit(self.trim(&mut connection)).await.is_ok_and(|it| it)
        {
            connection.keep();
        }
        Ok(replies)
    }

    /// Nothing has committed before the commit, unless a procedure has done that itself.
    fn may_commit_itself(&self) -> bool {
        let statement = &self.sink.call.statement;
        !statement.is_plain_write() && !statement.only_reads()
    }

    /// Returns each one's reply, and whether a transaction is open.
    async fn up_to_commit(
        &self,
        connection: &mut Connection,
        writes: &[&Write<'_>],
    ) -> Result<(Vec<Option<String>>, bool), Failed> {
        let (sink, needs_keys) = (self.sink, self.sink.needs_keys());
        let mut replies = HashMap::new();
        if needs_keys {
            connection.expect_keys_table().await.map_err(|it| transient(it.text))?;
            let keys = Vec::from_iter(writes.iter().map(|it| it.key.clone()));
            replies = connection.find_keys(&keys).await.map_err(|it| transient(it.text))?;
        }
        let new = Vec::from_iter(writes.iter().filter(|it| !replies.contains_key(&it.key)));
        if !new.is_empty() {
            let access = match (needs_keys, sink.is_exactly_once) {
                (true, _) => Access::of([&sink.call.statement]),
                (false, true) => Access::Read,
                (false, false) => Access::Write,
            };
            connection.driver.begin(access).await?;
            if let Some(layout) = &sink.reply {
                for write in &new {
                    replies.insert(
                        write.key.clone(),
                        Some(self.answer(connection, write, layout).await?),
                    );
                }
            } else {
                let lists = Vec::from_iter(new.iter().flat_map(|it| it.lists.iter().cloned()));
                connection.driver.execute_each(&sink.call.statement, &lists).await?;
            }
        }
        if needs_keys && !new.is_empty() {
            let (owner, tokens) = (
                keys_table::owner(self.host),
                Vec::from_iter(new.iter().map(|it| it.delivery.id.token())),
            );
            let keys = new.iter().zip(&tokens).map(|(write, token)| {
                let reply = replies.get(&write.key).and_then(Option::as_deref);
                Key { id: &write.key, owner: &owner, token, reply }
            });
            connection.insert_keys(&Vec::from_iter(keys)).await?;
            let marked = new.iter().filter(|it| self.marks_first(it.delivery));
            let marks = marked.map(|it| self.host.mark_staged(&it.delivery.id, Some(sink.place())));
            if try_join_all(Vec::from_iter(marks)).await?.contains(&false) {
                return Err(SqlError::refused(withdrawn().reason).into());
            }
        }
        Ok((writes.iter().map(|it| replies.remove(&it.key).flatten()).collect(), !new.is_empty()))
    }

    async fn answer(
        &self,
        connection: &mut Connection,
        write: &Write<'_>,
        layout: &Layout,
    ) -> Result<String, SqlError> {
        let (mut answer, mut bytes, limit) =
            (Answer::default(), 0, self.host.limits().message_bytes);
        for values in &write.lists {
            let mut events = connection.driver.query(&self.sink.call.statement, values).await?;
            while let Some(event) = events.try_next().await? {
                match event {
                    Event::Count(count) => answer.count += count,
                    Event::Output(row) => answer.output = Some(row),
                    Event::Row(row) => {
                        bytes += row
                            .columns
                            .iter()
                            .zip(&row.cells)
                            .map(|(name, it)| name.len() + it.text().len() + 4)
                            .sum::<usize>();
                        answer.rows.push(row);
                    }
                }
                if bytes > limit {
                    let limit = bytesize::ByteSize(limit as u64);
                    return Err(SqlError::refused(format!(
                        "the rows are over the limit of {limit} for a message; select fewer"
                    )));
                }
            }
        }
        // Not every server counts the rows that a write returns.
        if self.sink.call.statement.is_plain_write() && answer.count == 0 {
            answer.count = answer.rows.len() as u64;
        }
        sized(bytes, || layout.answer(&answer)).map_err(SqlError::refused)
    }

    /// Returns whether the connection is still sound.
    async fn trim(&self, connection: &mut Connection) -> bool {
        let (partition, now) = (self.host.term().partition, Instant::now());
        {
            let mut trims = self.sink.trims.lock();
            let due = trims.entry(partition).or_insert(now);
            if *due > now {
                return true;
            }
            *due = now + TRIM_INTERVAL;
        }
        let trimmed = connection.trim_keys(self.host).await;
        match &trimmed {
            Ok(true) => drop(self.sink.trims.lock().insert(partition, now)),
            Ok(false) => {}
            Err(error) => warn!(cause = error.text, "cannot delete old rows of {TABLE}"),
        }
        trimmed.is_ok()
    }
}
