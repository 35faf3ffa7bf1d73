//! Takes the rows of a query, in one of three [`Mode`]s.
//!
//! Invariant: the transaction that takes a row out of the query commits only after the row has been
//! published. Whatever changes the row meanwhile waits for that transaction, or is noticed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fermata_engine::PortId;

use super::rows::Rows;
use super::run::{Run, run_after};
use super::runs::{self, Runs};
use super::{Ended, Query, in_after, in_query};
use crate::net::{Login, Reusable};
use crate::source::{Poll, Polled, Source, Stop};
use crate::sql::database::Connection;
use crate::sql::driver::{Access, ErrorKind};
use crate::sql::statement::Dialect;

/// The rows of a run: the fewest unless they are large, at first, and the most.
const RUN_ROWS: (usize, usize, usize) = (100, 1_000, 16_000);
/// Their number follows the time that they are locked for, to keep that near this.
const RUN_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Nothing takes rows out of the query, so their marks stay for as long as they do.
    Leaves,
    /// The query changes or locks its rows, in the same transaction as `after`.
    Holds,
    /// The query locks nothing, so it is [read again](super::reread) once `after` has.
    Rereads,
}

pub(super) struct SqlSource {
    pub(super) config: Arc<Query>,
    port: PortId,
    mode: Mode,
    /// None has an open transaction.
    idle: Vec<Connection>,
    runs: Option<Runs>,
    pub(super) rows_max: usize,
    /// The whole query has been searched once for rows that `after` has left in it.
    is_after_proven: bool,
    pub(super) rereading: Rereading,
    /// Of the last run.
    last_marks: HashSet<u128>,
}

/// What the last runs of [`Mode::Rereads`] have shown.
#[derive(Default)]
pub(super) struct Rereading {
    /// The second reading has found the same rows. It does not if a table has no transactions.
    pub(super) works: bool,
    /// How many runs on end have had to be rolled back.
    pub(super) misses: u32,
}

/// The transaction of a run whose rows are published.
pub(super) struct Open {
    pub(super) connection: Connection,
    /// What a reading of the query has taken, if it was apart from the rest.
    pub(super) reading: Duration,
}

#[async_trait]
impl Source for SqlSource {
    async fn poll(&mut self, poll: &mut Poll<'_>) -> Result<Polled, Stop> {
        let login = self.config.database.server.login(&mut poll.secrets, poll.limits)?;
        if poll.is_fresh_start {
            self.release().await;
        }
        let ended = match self.take(&login, poll).await {
            // The query calls a function that writes.
            Err(Ended::Sql(_, error))
                if error.kind == ErrorKind::ReadOnly && self.mode != Mode::Holds =>
            {
                let mode = std::mem::replace(&mut self.mode, Mode::Holds);
                let ended = self.take(&login, poll).await;
                // Or the server is a standby.
                if matches!(&ended, Err(Ended::Sql(_, error)) if error.kind == ErrorKind::ReadOnly)
                {
                    self.mode = mode;
                }
                ended
            }
            ended => ended,
        };
        ended.map_err(|ended| match ended {
            Ended::Sql(what, error) => Stop::Failed(format!("{what}: {}", error.text)),
            Ended::Stop(stop) => stop,
        })
    }

    async fn release(&mut self) {
        (self.idle, self.runs, self.rereading) = Default::default();
    }
}

impl SqlSource {
    pub(super) fn new(config: Query, port: &PortId) -> Self {
        // SQL Server has no transaction that only reads, and its readers wait for writers.
        let mode = match (config.database.dialect, &config.after) {
            (Dialect::SqlServer, None) if config.query.only_reads() => Mode::Leaves,
            (Dialect::SqlServer, _) => Mode::Holds,
            (_, None) => Mode::Leaves,
            (_, Some(_)) => Mode::Rereads,
        };
        Self {
            config: config.into(),
            port: port.clone(),
            mode,
            idle: Vec::new(),
            runs: None,
            rows_max: RUN_ROWS.1,
            is_after_proven: false,
            rereading: Rereading::default(),
            last_marks: HashSet::new(),
        }
    }

    /// Makes one run.
    async fn take(&mut self, login: &Login, poll: &mut Poll<'_>) -> Result<Polled, Ended> {
        let config = self.config.clone();
        if self.mode == Mode::Leaves {
            let mut run = Run::new(&config, poll.limits, String::new());
            let connection = self.publish_query(&mut run, Access::Read, login, poll).await?;
            self.end_unused(connection).await?;
            let gone = poll.marks.keys().filter(|it| !run.marks.contains(it));
            poll.change_marks(gone.map(|it| (*it, None)).collect()).await?;
            return Ok(Polled { is_empty: true, problem: run.problem, pause: None });
        }

        let mut runs = match self.runs.take() {
            Some(runs) => runs,
            None => Runs::recover(&config, &self.port, login, poll).await?,
        };
        let (mut run, began) = (Run::new(&config, poll.limits, runs::new_id()), Instant::now());
        let open = match self.mode {
            Mode::Rereads => self.reread(&mut run, login, poll).await?,
            _ => self.hold(&mut run, login, poll).await?,
        };
        let mut has_more = !run.marks.is_empty();
        let spent = if let Some(Open { mut connection, reading }) = open {
            config.limit(runs.commit(&mut connection, &run.id)).await.map_err(in_after)?;
            self.idle.push(connection);
            self.resize(&run, began.elapsed(), reading);
            // A procedure may return the same rows for ever.
            has_more = run.marks != self.last_marks;
            self.last_marks = run.marks;
            self.last_marks.iter().map(|it| (*it, None)).collect()
        } else {
            // The mark of a run that never committed is kept while its row may only be out of sight.
            let is_hidden = |id| has_more || (self.mode == Mode::Holds && runs.may_lock(id));
            poll.marks.iter().filter(|it| !is_hidden(it.1)).map(|it| (*it.0, None)).collect()
        };
        poll.change_marks(spent).await?;
        self.runs = Some(runs);
        Ok(Polled {
            is_empty: !has_more,
            problem: run.problem,
            pause: has_more.then_some(Duration::ZERO),
        })
    }

    /// Publishes the rows, if there are any, and runs `after`.
    async fn hold(
        &mut self,
        run: &mut Run<'_>,
        login: &Login,
        poll: &mut Poll<'_>,
    ) -> Result<Option<Open>, Ended> {
        let config = self.config.clone();
        let access = match config.query.only_reads()
            && config.database.dialect == Dialect::SqlServer
        {
            true => Access::Lock,
            false => Access::of([Some(&config.query), config.after.as_ref()].into_iter().flatten()),
        };
        let mut connection = self.publish_query(run, access, login, poll).await?;
        if run.marks.is_empty() {
            return self.end_unused(connection).await.map(|()| None);
        }
        run_after(&config, &mut connection, &run.take_afters()).await.map_err(in_after)?;
        if access == Access::Lock || (config.after.is_some() && config.query.only_locks()) {
            // A search of the whole query would lock all of its rows.
            self.is_after_proven = true;
            self.find_unmarked(run, &mut connection, 0).await?.map_or(Ok(()), Err)?;
        }
        Ok(Some(Open { connection, reading: Duration::ZERO }))
    }

    /// Publishes all the rows of the query as they come. It leaves its transaction open.
    async fn publish_query(
        &mut self,
        run: &mut Run<'_>,
        access: Access,
        login: &Login,
        poll: &mut Poll<'_>,
    ) -> Result<Connection, Ended> {
        let mut connection = self.connect(login).await?;
        self.config.limit(connection.driver.begin(access)).await.map_err(in_query)?;
        let query = self.config.limited((access == Access::Lock).then_some(self.rows_max));
        let mut rows = Rows::query((&self.config, &query), &mut connection, poll.limits)
            .await
            .map_err(in_query)?;
        rows.ignores_times = self.mode == Mode::Holds;
        while let Some(row) = rows.next().await.map_err(in_query)? {
            if run.add(&row, matches!(access, Access::Write | Access::Call))? {
                run.publish(&row, true, poll).await?;
            }
        }
        drop(rows);
        run.flush(poll).await?;
        Ok(connection)
    }

    /// Searches the start of the query, where such a row would be, past those that are `stuck` there.
    pub(super) async fn find_unmarked(
        &mut self,
        run: &Run<'_>,
        connection: &mut Connection,
        stuck: usize,
    ) -> Result<Option<String>, Ended> {
        let rows_max = self.is_after_proven.then_some(stuck + run.marks.len().min(RUN_ROWS.1));
        let unmarked = run.find_unmarked(connection, rows_max).await.map_err(in_after)?;
        self.is_after_proven = unmarked.is_none();
        Ok(unmarked)
    }

    /// Runs grow while they are quick, or while most of their time goes into the query.
    fn resize(&mut self, run: &Run<'_>, time: Duration, reading: Duration) {
        if run.is_heavy() {
            self.rows_max = self.rows_max.min(run.marks.len());
        } else if run.marks.len() >= self.rows_max {
            let rows =
                if time < RUN_TIME + 4 * reading { 2 * self.rows_max } else { self.rows_max / 2 };
            self.rows_max = rows.clamp(RUN_ROWS.0.min(self.rows_max), RUN_ROWS.2);
        }
    }

    pub(super) async fn connect(&mut self, login: &Login) -> Result<Connection, Ended> {
        if let Some(mut kept) = self.idle.pop()
            && kept.is_alive_in_time().await
        {
            return Ok(kept);
        }
        self.idle.clear();
        Ok(self.config.database.connect(login).await?)
    }

    /// Ends a transaction that has taken no rows.
    pub(super) async fn end_unused(&mut self, mut connection: Connection) -> Result<(), Ended> {
        self.config.limit(connection.driver.commit()).await.map_err(in_query)?;
        self.idle.push(connection);
        Ok(())
    }
}
