//! A run: the rows that are taken together, in one transaction of the database.

use std::collections::HashSet;

use bytesize::ByteSize;
use fermata_language::Limits;
use prost::Message;

use super::Query;
use super::rows::{Found, Rows};
use super::runs::Note;
use crate::source::{Batch, Item, Marks, Poll, Stop};
use crate::sql::cell::Cell;
use crate::sql::database::Connection;
use crate::sql::driver::SqlError;

/// A run that is read ahead takes no more once it has this much.
const BYTES_MAX: usize = 16 << 20;
/// Each such group has the port's `timeout`.
const AFTERS_AT_ONCE: usize = 500;

pub(super) struct Run<'a> {
    config: &'a Query,
    limits: &'a Limits,
    /// Empty if it changes nothing in the database.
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

    /// Whether it takes as much memory as it may, if its rows are kept.
    pub(super) fn is_heavy(&self) -> bool {
        self.bytes >= BYTES_MAX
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

    /// Whether a row is no longer as an uncommitted run has published it.
    pub(super) fn has_changed(&self, row: &Found, marks: &Marks) -> bool {
        !self.id.is_empty()
            && marks.get(&row.mark).is_some_and(|it| Note::of(it).digest != row.digest)
    }

    /// Publishes a row unless it has a mark, and gives it this run's. The last rows wait for
    /// [`Self::flush`].
    ///
    /// With `suspends_change`, one that has changed since is suspended, since only a person can tell
    /// whether that is news.
    pub(super) async fn publish(
        &mut self,
        row: &Found,
        suspends_change: bool,
        poll: &mut Poll<'_>,
    ) -> Result<(), Stop> {
        let (earlier, mut digest) = (poll.marks.get(&row.mark).map(|it| Note::of(it)), row.digest);
        match &earlier {
            None => self.batch.push(row.item.clone()),
            Some(_) if suspends_change && self.has_changed(row, poll.marks) => {
                let needs_repair = Some(format!(
                    "RowChanged: {} changed after it was published, and before it was marked as taken. \
                     This holds it as it is now. To publish that too, resume this with its own body",
                    row.name
                ));
                self.batch.push(Item { needs_repair, ..row.item.clone() });
            }
            Some(earlier) => digest = earlier.digest,
        }
        let note = Note { run: self.id.clone(), digest };
        if earlier.as_ref() != Some(&note) {
            self.batch.marks.push((row.mark, Some(note.encode_to_vec().into())));
        }
        if poll.is_full(&self.batch) { self.flush(poll).await } else { Ok(()) }
    }

    pub(super) async fn publish_all(
        &mut self,
        rows: &[Found],
        poll: &mut Poll<'_>,
    ) -> Result<(), Stop> {
        for row in rows {
            self.publish(row, false, poll).await?;
        }
        self.flush(poll).await
    }

    pub(super) async fn flush(&mut self, poll: &mut Poll<'_>) -> Result<(), Stop> {
        poll.flush(&mut self.batch).await
    }

    /// Its values move out, so that rows can be published while [`run_after`] goes on.
    pub(super) fn take_afters(&mut self) -> Vec<Vec<Cell>> {
        std::mem::take(&mut self.afters_in_order)
    }

    /// The error for one of its rows that the query still has, and that would be published again.
    pub(super) async fn find_unmarked(
        &self,
        connection: &mut Connection,
        rows_max: Option<usize>,
    ) -> Result<Option<String>, SqlError> {
        let (query, mut unmarked) = (self.config.limited(rows_max), None);
        let mut rows = Rows::query((self.config, &query), connection, self.limits).await?;
        while let Some(Found { mark, name, .. }) = rows.next().await? {
            unmarked = unmarked.or(self.marks.contains(&mark).then_some(name));
        }
        Ok(unmarked.map(|name| format!("`after` does not take {name} out of the query")))
    }
}

pub(super) async fn run_after(
    config: &Query,
    connection: &mut Connection,
    values: &[Vec<Cell>],
) -> Result<(), SqlError> {
    let Some(after) = &config.after else { return Ok(()) };
    for lists in values.chunks(AFTERS_AT_ONCE) {
        config.limit(connection.driver.execute_each(after, lists)).await?;
    }
    Ok(())
}
