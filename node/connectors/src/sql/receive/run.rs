//! A run: the rows that are taken together, in one transaction of the database.

use std::collections::HashSet;

use bytes::Bytes;
use bytesize::ByteSize;
use fermata_language::Limits;

use super::Query;
use super::rows::{Found, Rows};
use crate::source::{Batch, Poll, Stop};
use crate::sql::cell::Cell;
use crate::sql::database::{Connection, SqlError};

/// A run that is read ahead takes no more once it has this much.
const BYTES_MAX: usize = 16 << 20;
/// Each such group has the port's `timeout`.
const AFTERS_AT_ONCE: usize = 500;

pub(super) struct Run<'a> {
    config: &'a Query,
    limits: &'a Limits,
    /// What its marks hold. Empty if it changes nothing in the database.
    pub(super) id: String,
    /// The key of each row's mark.
    pub(super) marks: HashSet<u128>,
    /// The values for each execution of `after`.
    afters: HashSet<Vec<Cell>>,
    afters_in_order: Vec<Vec<Cell>>,
    bytes: usize,
    batch: Batch,
    /// Why a row has been passed over.
    pub(super) problem: Option<String>,
}

impl<'a> Run<'a> {
    pub(super) fn new(config: &'a Query, limits: &'a Limits, id: String) -> Self {
        let (marks, afters, afters_in_order) = Default::default();
        let batch = Batch::new(&config.database.server.address);
        Self { config, limits, id, marks, afters, afters_in_order, bytes: 0, batch, problem: None }
    }

    pub(super) fn is_full(&self, rows_max: usize) -> bool {
        self.marks.len() >= rows_max || self.bytes >= BYTES_MAX
    }

    /// Whether its `after` marks this row.
    pub(super) fn covers(&self, row: &Found) -> bool {
        self.afters.contains(&row.after)
    }

    /// Returns false for a row that is too large, and that stays in the query.
    pub(super) fn add(&mut self, row: &Found, is_already_taken: bool) -> Result<bool, String> {
        if row.item.bytes.len() > self.limits.message_bytes {
            let limit = ByteSize(self.limits.message_bytes as u64);
            let why =
                format!("{} is over the limit of {limit} for a message (--max-message)", row.name);
            if is_already_taken || (self.config.after.is_some() && self.config.marks_groups()) {
                return Err(why);
            }
            self.problem = Some(format!("RowStuck: {why}"));
            return Ok(false);
        }
        if !self.marks.insert(row.mark) {
            return Err(format!(
                "{} comes twice; give the port a `key` that tells all rows apart",
                row.name
            ));
        }
        if self.afters.insert(row.after.clone()) {
            self.afters_in_order.push(row.after.clone());
        }
        self.bytes += row.item.bytes.len();
        Ok(true)
    }

    /// A row that has a mark has been published, and only gets this run's. The last rows wait for
    /// [`Self::flush`].
    pub(super) async fn publish(&mut self, row: Found, poll: &mut Poll<'_>) -> Result<(), Stop> {
        match poll.marks.get(&row.mark) {
            None => self.batch.push(row.item),
            Some(id) if *id == self.id => return Ok(()),
            Some(_) => {}
        }
        self.batch.marks.push((row.mark, Some(Bytes::from(self.id.clone()))));
        if self.batch.is_full() { self.flush(poll).await } else { Ok(()) }
    }

    pub(super) async fn publish_all(
        &mut self,
        rows: Vec<Found>,
        poll: &mut Poll<'_>,
    ) -> Result<(), Stop> {
        for row in rows {
            self.publish(row, poll).await?;
        }
        self.flush(poll).await
    }

    /// Suspends the new form of a row that has been published. Only a person can tell whether the
    /// change is news.
    pub(super) async fn suspend_change(
        &mut self,
        Found { mut item, name, .. }: Found,
        poll: &mut Poll<'_>,
    ) -> Result<(), Stop> {
        item.needs_repair = Some(format!(
            "RowChanged: {name} changed after it was published, and before `after` could mark it. \
             This holds it as it is now. To publish that too, resume this with its own body"
        ));
        self.batch.push(item);
        self.flush(poll).await
    }

    pub(super) async fn flush(&mut self, poll: &mut Poll<'_>) -> Result<(), Stop> {
        poll.flush(&mut self.batch).await
    }

    /// Its values move out, so that rows can be published while [`run_after`] goes on.
    pub(super) fn take_afters(&mut self) -> Vec<Vec<Cell>> {
        std::mem::take(&mut self.afters_in_order)
    }

    /// Fails if the query still has one of its rows, which would be published without end.
    pub(super) async fn expect_gone(&self, connection: &mut Connection) -> Result<(), SqlError> {
        let mut rows = Rows::query(self.config, connection, self.limits).await?;
        while let Some(Found { mark, name, .. }) = rows.next().await? {
            if self.marks.contains(&mark) {
                return Err(SqlError::refused(format!(
                    "`after` does not take {name} out of the query"
                )));
            }
        }
        Ok(())
    }
}

/// Returns whether it has changed nothing for some row.
pub(super) async fn run_after(
    config: &Query,
    connection: &mut Connection,
    values: &[Vec<Cell>],
) -> Result<bool, SqlError> {
    let (Some(after), mut has_missed) = (&config.after, false) else { return Ok(false) };
    for lists in values.chunks(AFTERS_AT_ONCE) {
        let counts = config.limit(connection.driver.execute_each(after, lists)).await?;
        has_missed |= after.is_plain_write() && counts.contains(&0);
    }
    Ok(has_missed)
}
