//! Takes the rows of a query.
//!
//! A run publishes rows, each with a mark that names the run. It then commits one transaction in
//! the database, with `after` for each row and the run's id, and at last deletes the marks. So after
//! a crash, the database tells whether a mark's run has committed. If not, the row comes again and
//! is not published again. If so, a row that comes again has been marked as new since.
//!
//! A query that writes or locks runs in that same transaction, and is read to its end. One that only
//! reads has a transaction of its own, and is cut off when the run has rows enough.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use fermata_engine::PortId;
use fermata_language::Name;
use tokio::time::timeout;

use super::cell::Cell;
use super::database::{Access, Connection, Database, ErrorKind, SqlError};
use super::document::Layout;
use super::keys_table::Key;
use super::rows::{Found, Rows};
use super::statement::{Dialect, Statement};
use crate::net::{Login, Reusable};
use crate::own_files::NodeFiles;
use crate::probe::Probe;
use crate::source::{Batch, Labels, Poll, Polled, Source, SourceConfig, Stop};

/// The rows of a run that can be cut off. They double while `after` takes less than `AFTER_TIME`.
const RUN_ROWS: (usize, usize) = (1_000, 32_000);
/// The most rows past those that can belong to the same `after`.
const SPARE_ROWS: usize = 10_000;
const AFTER_TIME: Duration = Duration::from_secs(2);
const AFTERS_AT_ONCE: usize = 500;
const TRIM_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Query {
    pub(super) database: Database,
    pub(super) query: Statement,
    pub(super) key: Vec<Name>,
    pub(super) after: Option<Statement>,
    pub(super) body: Option<Name>,
    pub(super) layout: Layout,
    pub(super) every: Duration,
    pub(super) timeout: Duration,
}

#[async_trait]
impl SourceConfig for Query {
    fn open(&self, port: &PortId, _: Arc<NodeFiles>) -> Box<dyn Source> {
        // The other two say so themselves, when a query that may only read tries to write.
        let writes = self.database.dialect == Dialect::SqlServer && !self.query.only_reads();
        Box::new(SqlSource {
            config: Arc::new(self.clone()),
            owner: format!("poll-{}", &blake3::hash(port.to_string().as_bytes()).to_hex()[..16]),
            connection: None,
            writes,
            has_table: None,
            rows_max: RUN_ROWS.0,
            is_after_proven: false,
            last_rows: 0,
            trimmed_at: None,
        })
    }

    fn interval(&self) -> Duration {
        self.every
    }

    fn labels(&self) -> Labels {
        Labels {
            failure_code: "DatabaseFailed",
            items: "rows",
            place: self.database.server.address.clone(),
        }
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let login =
            self.database.server.login(&mut probe.secrets, probe.limits).map_err(|it| it.reason)?;
        let mut connection = self.database.connect(&login).await.map_err(|it| it.reason)?;
        let mut found = login.describe();
        for (key, statement) in [("query", Some(&self.query)), ("after", self.after.as_ref())] {
            let Some(statement) = statement else { continue };
            if connection
                .driver
                .check(statement)
                .await
                .map_err(|it| format!("`{key}`: {}", it.text))?
            {
                found += &format!("; `{key}` is valid");
            }
        }
        Ok(found)
    }
}

impl Query {
    /// Limits a wait for the database to the port's `timeout`.
    pub(super) async fn limit<T>(
        &self,
        work: impl Future<Output = Result<T, SqlError>>,
    ) -> Result<T, SqlError> {
        let late = |_| {
            Err(SqlError::new(
                ErrorKind::Lost,
                format!(
                    "the database has not answered in {:?}; raise `timeout` if it needs longer",
                    self.timeout
                ),
            ))
        };
        timeout(self.timeout, work).await.unwrap_or_else(late)
    }
}

struct SqlSource {
    config: Arc<Query>,
    /// Of its rows in the table of keys.
    owner: String,
    connection: Option<Connection>,
    /// The query changes or locks rows.
    writes: bool,
    /// Whether there is a table of keys, once that is known. Without one, no run can be shown to
    /// have committed.
    has_table: Option<bool>,
    rows_max: usize,
    /// `after` has been seen to take rows out of the query.
    is_after_proven: bool,
    /// A hash of the last run's rows.
    last_rows: u64,
    trimmed_at: Option<Instant>,
}

/// What a run has read.
#[derive(Default)]
struct Taken {
    /// The key of each row's mark.
    marks: HashSet<u128>,
    /// The values for each run of `after`.
    afters: Vec<Vec<Cell>>,
    hash: DefaultHasher,
    /// The query has more rows.
    is_cut: bool,
    problem: Option<String>,
}

/// Why a run has ended early.
enum Ended {
    Sql(&'static str, SqlError),
    Stop(Stop),
}

impl<T: Into<Stop>> From<T> for Ended {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

fn in_query(error: SqlError) -> Ended {
    Ended::Sql("the query has failed", error)
}

fn in_after(error: SqlError) -> Ended {
    Ended::Sql("cannot mark rows as taken", error)
}

#[async_trait]
impl Source for SqlSource {
    async fn poll(&mut self, poll: &mut Poll<'_>) -> Result<Polled, Stop> {
        let login = self.config.database.server.login(&mut poll.secrets, poll.limits)?;
        let ended = match self.run(&login, poll).await {
            Err(Ended::Sql(_, error)) if error.kind == ErrorKind::ReadOnly && !self.writes => {
                (self.writes, self.connection) = (true, None);
                self.run(&login, poll).await
            }
            ended => ended,
        };
        ended.map_err(|ended| match ended {
            Ended::Sql(what, error) => Stop::Failed(format!("{what}: {}", error.text)),
            Ended::Stop(stop) => stop,
        })
    }

    async fn release(&mut self) {
        self.connection = None;
    }
}

impl SqlSource {
    async fn run(&mut self, login: &Login, poll: &mut Poll<'_>) -> Result<Polled, Ended> {
        let config = self.config.clone();
        if poll.is_fresh_start {
            self.has_table = None;
        }
        // Nothing takes rows out of such a query, so their marks stay for as long as they do.
        let leaves_rows = !self.writes && config.after.is_none();
        let mut connection = self.connect(login).await?;
        if !leaves_rows && self.has_table.is_none() {
            let made = config.limit(connection.expect_keys_table()).await;
            self.has_table = Some(made.is_ok());
            made.err()
                .filter(|it| it.kind == ErrorKind::Lost)
                .map_or(Ok(()), |it| Err(in_query(it)))?;
            self.recover(login, &mut connection, poll).await?;
        }

        let run = if leaves_rows { String::new() } else { format!("poll-{}", ulid::Ulid::new()) };
        let taken = self.publish(&mut connection, &run, poll).await?;
        if taken.is_cut {
            connection = config.database.connect(login).await?;
        } else if !self.writes || taken.marks.is_empty() {
            config.limit(connection.driver.run("COMMIT")).await.map_err(in_query)?;
        }
        let has_taken = !leaves_rows && !taken.marks.is_empty();
        if has_taken {
            self.finish(&mut connection, &run, &taken, poll).await?;
        }
        // A mark of a run that never committed is kept until the query is empty, since its row may
        // only be beyond a LIMIT.
        let is_spent = |key: &&u128| taken.marks.contains(key) == has_taken;
        let spent = poll.marks.keys().filter(is_spent).map(|it| (*it, None)).collect();
        poll.change_marks(spent).await?;
        if has_taken
            && self.has_table == Some(true)
            && self.trimmed_at.is_none_or(|it| it.elapsed() > TRIM_INTERVAL)
        {
            self.trimmed_at = Some(Instant::now());
            config.limit(connection.trim_all_keys(&self.owner)).await.map_err(in_after)?;
        }
        self.connection = Some(connection);
        let is_news = std::mem::replace(&mut self.last_rows, taken.hash.finish()) != self.last_rows;
        let has_more = has_taken && is_news;
        Ok(Polled {
            is_empty: !has_more,
            problem: taken.problem,
            pause: has_more.then_some(Duration::ZERO),
        })
    }

    async fn connect(&mut self, login: &Login) -> Result<Connection, Ended> {
        if let Some(mut kept) = self.connection.take()
            && kept.is_alive_in_time().await
        {
            return Ok(kept);
        }
        Ok(self.config.database.connect(login).await?)
    }

    /// Deletes the marks of the runs that have committed, and keeps the others from ever doing so.
    async fn recover(
        &self,
        login: &Login,
        connection: &mut Connection,
        poll: &mut Poll<'_>,
    ) -> Result<(), Ended> {
        let runs = poll.marks.values().filter(|it| !it.is_empty() && self.has_table == Some(true));
        for run in HashSet::<Bytes>::from_iter(runs.cloned()) {
            let id = String::from_utf8_lossy(&run);
            let ids = [id.to_string(), format!("{id}-void")];
            let void = async {
                connection.driver.begin(Access::Write).await?;
                connection.insert_keys(&[self.key(&ids[0]), self.key(&ids[1])]).await?;
                connection.driver.run("COMMIT").await
            };
            match self.config.limit(void).await {
                Ok(()) => continue,
                Err(error) if error.kind == ErrorKind::Duplicate => {}
                Err(error) => return Err(in_after(error)),
            }
            *connection = self.config.database.connect(login).await?;
            if !self
                .config
                .limit(connection.find_keys(&ids))
                .await
                .map_err(in_after)?
                .contains_key(&ids[1])
            {
                let spent =
                    poll.marks.iter().filter(|it| *it.1 == run).map(|it| (*it.0, None)).collect();
                poll.change_marks(spent).await?;
            }
        }
        Ok(())
    }

    fn key<'a>(&'a self, id: &'a str) -> Key<'a> {
        Key { id, owner: &self.owner, token: "", reply: None }
    }

    /// Runs the query, and publishes the rows that have no mark. It leaves its transaction open.
    async fn publish(
        &self,
        connection: &mut Connection,
        run: &str,
        poll: &mut Poll<'_>,
    ) -> Result<Taken, Ended> {
        let (config, note) = (&*self.config, Bytes::from(run.to_owned()));
        let can_cut = !self.writes && config.after.is_some();
        let access = match self.writes {
            true => Access::Write,
            false => Access::Read { rows_max: can_cut.then_some(self.rows_max + SPARE_ROWS) },
        };
        config.limit(connection.driver.begin(access)).await.map_err(in_query)?;
        let mut rows = Rows::query(config, connection, poll.limits).await.map_err(in_query)?;
        let (mut taken, mut batch) =
            (Taken::default(), Batch::new(&config.database.server.address));
        let mut count = 0;
        while let Some(Found { mark, after, item, name }) = rows.next().await.map_err(in_query)? {
            // Rows that one `after` marks together are taken together.
            let is_new_after = taken.afters.last() != Some(&after);
            taken.is_cut = can_cut && count >= self.rows_max && is_new_after;
            if taken.is_cut {
                break;
            }
            count += 1;
            if item.bytes.len() > poll.limits.message_bytes {
                let limit = bytesize::ByteSize(poll.limits.message_bytes as u64);
                let why =
                    format!("{name} is over the limit of {limit} for a message (--max-message)");
                taken.problem = if self.writes {
                    return Err(why.into());
                } else {
                    Some(format!("RowStuck: {why}"))
                };
                continue;
            }
            if !taken.marks.insert(mark) {
                return Err(format!(
                    "{name} comes twice; give the port a `key` that tells all rows apart"
                )
                .into());
            }
            item.bytes.hash(&mut taken.hash);
            if is_new_after && config.after.is_some() {
                taken.afters.push(after);
            }
            match poll.marks.get(&mark) {
                None => batch.push(item),
                Some(known) if *known == note => continue,
                Some(_) => {}
            }
            batch.marks.push((mark, Some(note.clone())));
            if batch.is_full() {
                poll.flush(&mut batch).await?;
            }
        }
        poll.flush(&mut batch).await?;
        Ok(taken)
    }

    /// Commits `after` for the rows, and the run's id.
    async fn finish(
        &mut self,
        connection: &mut Connection,
        run: &str,
        taken: &Taken,
        poll: &mut Poll<'_>,
    ) -> Result<(), Ended> {
        let (config, began) = (self.config.clone(), Instant::now());
        if !self.writes {
            config.limit(connection.driver.begin(Access::Write)).await.map_err(in_after)?;
        }
        if let Some(after) = &config.after {
            for lists in taken.afters.chunks(AFTERS_AT_ONCE) {
                let counts = config
                    .limit(connection.driver.execute_each(after, lists))
                    .await
                    .map_err(in_after)?;
                self.is_after_proven &= !(after.is_plain_write() && counts.contains(&0));
                poll.lease.renew().await?;
            }
            let next =
                if began.elapsed() < AFTER_TIME { 2 * self.rows_max } else { self.rows_max / 2 };
            self.rows_max =
                if taken.is_cut { next.clamp(RUN_ROWS.0, RUN_ROWS.1) } else { self.rows_max };
            if !self.is_after_proven && !self.writes {
                expect_gone(&config, connection, taken, poll).await?;
                self.is_after_proven = true;
            }
        }
        if self.has_table == Some(true) {
            config.limit(connection.insert_keys(&[self.key(run)])).await.map_err(in_after)?;
        }
        config.limit(connection.driver.run("COMMIT")).await.map_err(in_after)
    }
}

/// Fails if the query still has a row that `after` has run for, as it would be published without end.
async fn expect_gone(
    config: &Query,
    connection: &mut Connection,
    taken: &Taken,
    poll: &mut Poll<'_>,
) -> Result<(), Ended> {
    let (mut rows, mut count) =
        (Rows::query(config, connection, poll.limits).await.map_err(in_query)?, 0_u64);
    while let Some(Found { mark, name, .. }) = rows.next().await.map_err(in_query)? {
        if taken.marks.contains(&mark) {
            return Err(format!("`after` does not take {name} out of the query; it has been published, and is not again").into());
        }
        count += 1;
        if count % 10_000 == 0 {
            poll.lease.renew().await?;
        }
    }
    Ok(())
}
