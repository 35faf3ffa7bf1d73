//! Tells after a crash whether a run has committed in the database.
//!
//! A run publishes each row with a mark that names the run. Its transaction in the database inserts
//! its id into the table of keys, and only after that commit are the marks deleted. So a row that
//! comes with the mark of a run that never committed is not published again. One that comes after
//! its run has committed has been marked as new since.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use fermata_engine::PortId;
use prost::Message;
use ulid::Ulid;

use super::{Ended, Query, in_after};
use crate::net::Login;
use crate::source::Poll;
use crate::sql::database::Connection;
use crate::sql::driver::{Access, ErrorKind, SqlError};
use crate::sql::keys_table::Key;

const PREFIX: &str = "poll-";
const TRIM_INTERVAL: Duration = Duration::from_secs(60);
/// How long the session of a node that has gone is taken to keep its locks, at most.
const LOCKS_MAX: Duration = Duration::from_secs(60 * 60);

pub(super) struct Runs {
    /// Of its rows in the table of keys.
    owner: String,
    /// Whether it may use that table. Without it, no run can be shown to have committed.
    has_table: bool,
    trimmed_at: Option<Instant>,
}

/// What a row's mark holds. It is stored, so its tags never change.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Note {
    /// Empty if the run changes nothing in the database.
    #[prost(string, tag = "1")]
    pub(super) run: String,
    /// Of the row as it was published.
    #[prost(fixed64, tag = "2")]
    pub(super) digest: u64,
}

impl Note {
    pub(super) fn of(mark: &[u8]) -> Self {
        Self::decode(mark).unwrap_or_default()
    }
}

pub(super) fn new_id() -> String {
    format!("{PREFIX}{}", Ulid::new())
}

impl Runs {
    /// Deletes the marks of the runs that have committed, and keeps the others from ever doing so.
    pub(super) async fn recover(
        config: &Query,
        port: &PortId,
        login: &Login,
        poll: &mut Poll<'_>,
    ) -> Result<Self, Ended> {
        let owner =
            format!("{PREFIX}{}", &blake3::hash(port.to_string().as_bytes()).to_hex()[..16]);
        let mut connection = config.database.connect(login).await?;
        let has_table = match config.limit(connection.try_keys_table()).await {
            Err(error) if error.kind == ErrorKind::Lost => return Err(in_after(error)),
            tried => tried.is_ok(),
        };
        let runs = Self { owner, has_table, trimmed_at: None };
        let ids = HashSet::<_>::from_iter(poll.marks.values().map(|it| Note::of(it).run));
        for id in ids.into_iter().filter(|it| has_table && !it.is_empty()) {
            if config.limit(runs.settle(&mut connection, &id)).await.map_err(in_after)? {
                let spent =
                    poll.marks.iter().filter(|it| Note::of(it.1).run == id).map(|it| (*it.0, None));
                poll.change_marks(spent.collect()).await?;
            }
        }
        Ok(runs)
    }

    /// Returns whether a run has committed. If not, this takes its id, so that a node which has only
    /// been frozen cannot commit it later. A second key shows that the id was taken in this way.
    async fn settle(&self, connection: &mut Connection, id: &str) -> Result<bool, SqlError> {
        let ids = [id.to_owned(), format!("{id}-void")];
        connection.driver.begin(Access::Write).await?;
        match connection.insert_keys(&[self.key(&ids[0]), self.key(&ids[1])]).await {
            Ok(()) => connection.driver.commit().await.map(|()| false),
            Err(error) if error.kind == ErrorKind::Duplicate => {
                connection.roll_back().await?;
                Ok(!connection.find_keys(&ids).await?.contains_key(&ids[1]))
            }
            Err(error) => Err(error),
        }
    }

    /// Commits the open transaction as this run.
    pub(super) async fn commit(
        &mut self,
        connection: &mut Connection,
        id: &str,
    ) -> Result<(), SqlError> {
        if self.has_table {
            if self.trimmed_at.is_none_or(|it| it.elapsed() > TRIM_INTERVAL) {
                self.trimmed_at = Some(Instant::now());
                connection.trim_all_keys(&self.owner).await?;
            }
            connection.insert_keys(&[self.key(id)]).await?;
        }
        connection.driver.commit().await
    }

    /// Whether the run of a mark, which never committed, may still lock its rows, which a query may then skip.
    pub(super) fn may_lock(&self, mark: &[u8]) -> bool {
        let began =
            Note::of(mark).run.strip_prefix(PREFIX).and_then(|it| Ulid::from_string(it).ok());
        self.has_table
            && began.is_some_and(|it| it.datetime().elapsed().unwrap_or_default() < LOCKS_MAX)
    }

    fn key<'a>(&'a self, id: &'a str) -> Key<'a> {
        Key { id, owner: &self.owner, token: "", reply: None }
    }
}
