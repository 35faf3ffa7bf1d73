//! Takes the rows of a query that locks nothing.
//!
//! A first reading chooses the rows, and `after` locks them without committing. What is published
//! is a second reading, by another connection, which sees them as they were just before. So nobody
//! can change a row between that reading and its marking.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::{Duration, Instant};

use fermata_language::Limits;
use futures::future::maybe_done;
use tokio::time::timeout;

use super::rows::{Found, Rows};
use super::run::{Run, run_after};
use super::source::{Open, Rereading, SqlSource};
use super::{Ended, in_after, in_query};
use crate::net::Login;
use crate::source::Poll;
use crate::sql::database::Connection;
use crate::sql::driver::Access;

/// Rows are published without waiting any longer for their locks.
const LOCKING_MAX: Duration = Duration::from_secs(3);
/// A second reading may take this much longer than a few of the first. Past that, it is probably
/// queued behind a change of the table, which in turn waits for our own locks.
const REREADING_MAX: Duration = Duration::from_secs(5);
/// A transaction that is idle for a minute is ended by the server.
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// After so many runs whose readings differ, that is taken to be the way of the query.
const MISSES_MAX: u32 = 3;

/// The first reading.
struct Chosen {
    rows: Vec<Found>,
    /// How many have been read, with those that are passed over.
    count: usize,
    time: Duration,
}

impl SqlSource {
    /// Returns nothing if there are no rows, or if it has rolled back in order to try again.
    pub(super) async fn reread(
        &mut self,
        run: &mut Run<'_>,
        login: &Login,
        poll: &mut Poll<'_>,
    ) -> Result<Option<Open>, Ended> {
        let (config, limits) = (self.config.clone(), poll.limits);
        let first = self.choose(run, login, limits).await?;
        if first.rows.is_empty() {
            return Ok(None);
        }
        let mut writer = self.connect(login).await?;
        config.limit(writer.driver.begin(Access::of(&config.after))).await.map_err(in_after)?;
        self.lock(run, &first.rows, &mut writer, poll).await?;

        let second = self.read_again(run, &first, login, limits, &mut writer).await?;
        let marks = HashSet::from_iter(second.iter().map(|it| it.mark));
        let is_same = marks == run.marks && marks.len() == second.len();
        let unmarked = self.find_unmarked(run, &mut writer, first.count - first.rows.len()).await?;
        if is_same && unmarked.is_none() {
            self.rereading = Rereading { works: true, misses: 0 };
        } else {
            self.rereading.misses += 1;
            // With no key, a row that reads differently would not be known again.
            let may_retry = self.rereading.misses < MISSES_MAX
                && (self.rereading.works || !config.key.is_empty());
            // A row that has joined a group may or may not have been marked.
            if may_retry || !marks.is_subset(&run.marks) || marks.len() < second.len() {
                return Ok(None);
            }
            unmarked.map_or(Ok(()), Err)?;
            self.rereading.works = false;
            run.publish_all(&first.rows, poll).await?;
        }

        // A row that changes even while it is locked has a column such as random().
        let mut steady = HashMap::new();
        if second.iter().any(|it| run.has_changed(it, poll.marks)) {
            let third = self.read_again(run, &first, login, limits, &mut writer).await?;
            steady.extend(third.iter().map(|it| (it.mark, it.digest)));
        }
        for row in &second {
            run.publish(row, steady.get(&row.mark).is_none_or(|it| *it == row.digest), poll)
                .await?;
        }
        run.flush(poll).await?;
        Ok(Some(Open { connection: writer, reading: first.time }))
    }

    /// Fills the run. Rows that one `after` marks together are taken together, wherever they are.
    async fn choose(
        &mut self,
        run: &mut Run<'_>,
        login: &Login,
        limits: &Limits,
    ) -> Result<Chosen, Ended> {
        let (rows_max, marks_groups, began, mut count) =
            (self.rows_max, self.config.marks_groups(), Instant::now(), 0);
        let choose = |row: &Found| {
            if (run.marks.len() >= rows_max || run.is_heavy()) && !run.covers(row) {
                return Ok(marks_groups.then_some(false));
            }
            count += 1;
            run.add(row, false).map(Some)
        };
        let rows = self.read(login, limits, rows_max, choose).await?;
        Ok(Chosen { rows, count, time: began.elapsed() })
    }

    /// Runs `after`. If a second reading is in doubt, or the locks are slow to come, it publishes the first.
    async fn lock(
        &mut self,
        run: &mut Run<'_>,
        first: &[Found],
        writer: &mut Connection,
        poll: &mut Poll<'_>,
    ) -> Result<(), Ended> {
        let afters = run.take_afters();
        let mut locking = pin!(maybe_done(run_after(&self.config, writer, &afters)));
        if !self.rereading.works {
            run.publish_all(first, poll).await?;
        } else if timeout(LOCKING_MAX, &mut locking).await.is_err() {
            tokio::join!(run.publish_all(first, poll), &mut locking).0?;
        }
        (&mut locking).await;
        locking.take_output().expect("it has ended").map_err(in_after)
    }

    /// The rows that `after` has marked in the `writer`'s transaction, as others see them. None are
    /// found if that takes too long.
    async fn read_again(
        &mut self,
        run: &Run<'_>,
        first: &Chosen,
        login: &Login,
        limits: &Limits,
        writer: &mut Connection,
    ) -> Result<Vec<Found>, Ended> {
        // With room for rows that have come in ahead.
        let (config, rows_max) = (self.config.clone(), first.count + first.count / 16 + 10);
        let choose = |row: &Found| Ok(Some(run.marks.contains(&row.mark) || run.covers(row)));
        let mut reading = pin!(timeout(
            REREADING_MAX + 4 * first.time,
            self.read(login, limits, rows_max, choose)
        ));
        loop {
            match timeout(PING_INTERVAL, &mut reading).await {
                Ok(rows) => return rows.unwrap_or(Ok(Vec::new())),
                Err(_) => config.limit(writer.driver.run("SELECT 1")).await.map_err(in_after)?,
            }
        }
    }

    /// With `None`, `choose` cuts the query off.
    async fn read(
        &mut self,
        login: &Login,
        limits: &Limits,
        rows_max: usize,
        mut choose: impl FnMut(&Found) -> Result<Option<bool>, String>,
    ) -> Result<Vec<Found>, Ended> {
        let (mut connection, mut chosen) = (self.connect(login).await?, Vec::new());
        self.config.limit(connection.driver.begin(Access::Read)).await.map_err(in_query)?;
        let query = self.config.limited(Some(rows_max));
        let mut rows =
            Rows::query((&self.config, &query), &mut connection, limits).await.map_err(in_query)?;
        while let Some(row) = rows.next().await.map_err(in_query)? {
            let Some(is_chosen) = choose(&row)? else { return Ok(chosen) };
            chosen.extend(is_chosen.then_some(row));
        }
        drop(rows);
        self.end_unused(connection).await.map(|()| chosen)
    }
}
