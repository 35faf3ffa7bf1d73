//! Takes the rows of a query, in one of three [`Mode`]s.
//!
//! Invariant: the transaction that takes a row out of the query commits only after the row has been
//! published. Whatever changes the row meanwhile waits for that transaction, or is noticed.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fermata_engine::PortId;
use fermata_language::Limits;
use futures::future::maybe_done;
use tokio::time::{sleep, timeout};

use super::rows::{Found, Rows};
use super::run::{Run, run_after};
use super::runs::{self, Runs};
use super::{Ended, Query, in_after, in_query};
use crate::net::{Login, Reusable};
use crate::source::{Poll, Polled, Source, Stop};
use crate::sql::database::{Access, Connection, ErrorKind};
use crate::sql::statement::Dialect;

/// The rows of a run: the fewest, at first, and the most.
const RUN_ROWS: (usize, usize, usize) = (100, 1_000, 32_000);
/// Their number follows the time that they are locked for, to keep that near this.
const RUN_TIME: Duration = Duration::from_secs(1);
/// Rows are published without waiting any longer for their locks.
const LOCKING_MAX: Duration = Duration::from_secs(3);
/// A second reading may take this much longer than a few of the first. Past that, it is probably
/// queued behind a change of the table, which in turn waits for our own locks.
const REREADING_MAX: Duration = Duration::from_secs(5);
/// A transaction that is idle for a minute is ended by the server.
const PING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Nothing takes rows out of the query, so their marks stay for as long as they do.
    Leaves,
    /// The query changes or locks its rows, in the same transaction as `after`.
    Holds,
    /// The query locks nothing. So `after` locks its rows without committing, and what is published
    /// is a second reading, by another connection, which sees them as they were just before.
    Rereads,
}

pub(super) struct SqlSource {
    config: Arc<Query>,
    port: PortId,
    mode: Mode,
    /// None has an open transaction.
    idle: Vec<Connection>,
    runs: Option<Runs>,
    rows_max: usize,
    /// `after` has been seen to take rows out of the query.
    is_after_proven: bool,
    /// The last second reading has found all its rows. It does not if a table has no transactions.
    is_rereading_proven: bool,
    /// Of the last run.
    last_marks: HashSet<u128>,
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
        (self.idle, self.runs, self.is_after_proven, self.is_rereading_proven) = Default::default();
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
            is_rereading_proven: false,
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
        let spent = if let Some((mut connection, reading)) = open {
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

    /// Publishes the rows and runs `after`. Returns the transaction that is to be committed, if
    /// there is one, and the time that one reading of the query has taken by itself.
    async fn hold(
        &mut self,
        run: &mut Run<'_>,
        login: &Login,
        poll: &mut Poll<'_>,
    ) -> Result<Option<(Connection, Duration)>, Ended> {
        let config = self.config.clone();
        let can_cut = !config.marks_groups() && !config.query.writes_documents();
        let access = match config.query.only_reads() {
            true if config.database.dialect == Dialect::SqlServer => {
                Access::Lock { rows_max: can_cut.then_some(self.rows_max) }
            }
            _ => Access::of([Some(&config.query), config.after.as_ref()].into_iter().flatten()),
        };
        let mut connection = self.publish_query(run, access, login, poll).await?;
        if run.marks.is_empty() {
            return self.end_unused(connection).await.map(|()| None);
        }
        let has_missed =
            run_after(&config, &mut connection, &run.take_afters()).await.map_err(in_after)?;
        if matches!(access, Access::Lock { .. })
            || (config.after.is_some() && config.query.only_locks())
        {
            self.prove_after(run, &mut connection, has_missed).await?;
        }
        Ok(Some((connection, Duration::ZERO)))
    }

    /// The same for [`Mode::Rereads`].
    async fn reread(
        &mut self,
        run: &mut Run<'_>,
        login: &Login,
        poll: &mut Poll<'_>,
    ) -> Result<Option<(Connection, Duration)>, Ended> {
        let (config, limits, began) = (self.config.clone(), poll.limits, Instant::now());
        let mut first = self.read_ahead(run, login, limits).await?;
        if first.is_empty() {
            return Ok(None);
        }
        let (reading, afters, mut writer) =
            (began.elapsed(), run.take_afters(), self.connect(login).await?);
        config.limit(writer.driver.begin(Access::of(&config.after))).await.map_err(in_after)?;

        // If the second reading is in doubt, or the locks are slow to come, the first is published.
        let mut published = HashMap::new();
        let has_missed = {
            let mut locking = pin!(maybe_done(run_after(&config, &mut writer, &afters)));
            let is_locked =
                self.is_rereading_proven && timeout(LOCKING_MAX, &mut locking).await.is_ok();
            if !is_locked {
                published.extend(first.iter().map(|it| (it.mark, it.item.bytes.clone())));
                let publishing = run.publish_all(std::mem::take(&mut first), poll);
                if self.is_rereading_proven {
                    tokio::join!(publishing, &mut locking).0?
                } else {
                    publishing.await?
                }
                (&mut locking).await;
            }
            locking.take_output().expect("it has ended").map_err(in_after)?
        };
        drop(first);
        self.prove_after(run, &mut writer, has_missed).await?;

        let patience = REREADING_MAX + 4 * reading;
        let second = self.read_again(run, login, limits, &mut writer, patience).await?;
        self.is_rereading_proven =
            second.len() == run.marks.len() && second.iter().all(|it| run.marks.contains(&it.mark));
        let (known, joined): (Vec<_>, Vec<_>) =
            second.into_iter().partition(|it| run.marks.contains(&it.mark));
        // Rolling back is always safe. A row that has joined a group may or may not have been marked.
        if !joined.is_empty() || (published.is_empty() && !self.is_rereading_proven) {
            return Ok(None);
        }
        if published.is_empty() {
            run.publish_all(known, poll).await?;
            return Ok(Some((writer, reading)));
        }
        let changed =
            Vec::from_iter(known.into_iter().filter(|it| published[&it.mark] != it.item.bytes));
        if !changed.is_empty() {
            // A row that changes even while it is locked has a column such as now().
            sleep(Duration::from_secs(1)).await;
            let third = self.read_again(run, login, limits, &mut writer, patience).await?;
            let third =
                HashMap::<_, _>::from_iter(third.into_iter().map(|it| (it.mark, it.item.bytes)));
            for row in changed.into_iter().filter(|it| third.get(&it.mark) == Some(&it.item.bytes))
            {
                run.suspend_change(row, poll).await?;
            }
        }
        Ok(Some((writer, reading)))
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
        let mut rows =
            Rows::query(&self.config, &mut connection, poll.limits).await.map_err(in_query)?;
        rows.ignores_times = self.mode == Mode::Holds;
        while let Some(row) = rows.next().await.map_err(in_query)? {
            if run.add(&row, matches!(access, Access::Write | Access::Call))? {
                run.publish(row, poll).await?;
            }
        }
        drop(rows);
        run.flush(poll).await?;
        Ok(connection)
    }

    /// Fills the run. Rows that one `after` marks together are taken together, wherever they are.
    async fn read_ahead(
        &mut self,
        run: &mut Run<'_>,
        login: &Login,
        limits: &Limits,
    ) -> Result<Vec<Found>, Ended> {
        let (rows_max, marks_groups) = (self.rows_max, self.config.marks_groups());
        let choose = |row: &Found, _| match run.is_full(rows_max) && !run.covers(row) {
            true => Ok(marks_groups.then_some(false)),
            false => run.add(row, false).map(Some),
        };
        self.read(login, limits, choose).await
    }

    /// The rows that the run's `after` has marked in the `writer`'s transaction, as others see them.
    /// None are found if that takes too long.
    async fn read_again(
        &mut self,
        run: &Run<'_>,
        login: &Login,
        limits: &Limits,
        writer: &mut Connection,
        patience: Duration,
    ) -> Result<Vec<Found>, Ended> {
        let (config, marks_groups) = (self.config.clone(), self.config.marks_groups());
        let choose = |row: &Found, count| {
            Ok((marks_groups || count < run.marks.len()).then(|| run.covers(row)))
        };
        let mut reading = pin!(timeout(patience, self.read(login, limits, choose)));
        loop {
            match timeout(PING_INTERVAL, &mut reading).await {
                Ok(rows) => return rows.unwrap_or(Ok(Vec::new())),
                Err(_) => config.limit(writer.driver.run("SELECT 1")).await.map_err(in_after)?,
            }
        }
    }

    /// `choose` is given each row and how many it has chosen. With `None`, it cuts the query off.
    async fn read(
        &mut self,
        login: &Login,
        limits: &Limits,
        mut choose: impl FnMut(&Found, usize) -> Result<Option<bool>, String>,
    ) -> Result<Vec<Found>, Ended> {
        let (mut connection, mut chosen) = (self.connect(login).await?, Vec::new());
        self.config.limit(connection.driver.begin(Access::Read)).await.map_err(in_query)?;
        let mut rows =
            Rows::query(&self.config, &mut connection, limits).await.map_err(in_query)?;
        while let Some(row) = rows.next().await.map_err(in_query)? {
            let Some(is_chosen) = choose(&row, chosen.len())? else { return Ok(chosen) };
            chosen.extend(is_chosen.then_some(row));
        }
        drop(rows);
        self.end_unused(connection).await.map(|()| chosen)
    }

    /// That takes a whole reading of the query, so it is done only when there is a doubt.
    async fn prove_after(
        &mut self,
        run: &Run<'_>,
        connection: &mut Connection,
        has_missed: bool,
    ) -> Result<(), Ended> {
        if !self.is_after_proven || has_missed || !run.marks.is_disjoint(&self.last_marks) {
            run.expect_gone(connection).await.map_err(in_after)?;
        }
        self.is_after_proven = true;
        Ok(())
    }

    /// Runs grow while they are quick, or while most of their time goes into the query.
    fn resize(&mut self, run: &Run<'_>, time: Duration, reading: Duration) {
        if run.marks.len() >= self.rows_max {
            let rows =
                if time < RUN_TIME + 4 * reading { 2 * self.rows_max } else { self.rows_max / 2 };
            self.rows_max = rows.clamp(RUN_ROWS.0, RUN_ROWS.2);
        }
    }

    async fn connect(&mut self, login: &Login) -> Result<Connection, Ended> {
        if let Some(mut kept) = self.idle.pop()
            && kept.is_alive_in_time().await
        {
            return Ok(kept);
        }
        self.idle.clear();
        Ok(self.config.database.connect(login).await?)
    }

    /// Ends a transaction that has taken no rows.
    async fn end_unused(&mut self, mut connection: Connection) -> Result<(), Ended> {
        self.config.limit(connection.driver.commit()).await.map_err(in_query)?;
        self.idle.push(connection);
        Ok(())
    }
}
