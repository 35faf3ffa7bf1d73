//! The table in a user's database that shows which of our transactions have committed there.
//!
//! Invariant: a key is inserted in the transaction that it stands for. It is deleted only when it is
//! old and no delivery can come back to it.

use std::collections::HashMap;

use futures::TryStreamExt;

use super::cell::{Cell, Row};
use super::database::Connection;
use super::driver::{Access, ErrorKind, Event, SqlError};
use super::statement::{Dialect, Statement};
use crate::sink::Host;

pub(super) const TABLE: &str = "fermata_deliveries";
/// Long enough for a restore from a daily backup to find what it is about to write again.
const KEPT_DAYS: u32 = 2;
/// For the keys of another cluster, which may be gone.
const FOREIGN_KEPT_DAYS: u32 = 90;
/// More than a batch inserts, so that trimming keeps up.
const TRIMMED_AT_ONCE: usize = 256;

pub(super) struct Key<'a> {
    pub(super) id: &'a str,
    /// Who trims it.
    pub(super) owner: &'a str,
    /// By which the owner can ask whether the delivery is still pending.
    pub(super) token: &'a str,
    pub(super) reply: Option<&'a str>,
}

fn ddl(dialect: Dialect) -> String {
    let (time, text, rest) = match dialect {
        Dialect::Postgres => ("timestamptz", "text", ""),
        Dialect::MySql => ("datetime", "longtext CHARACTER SET utf8mb4", ", INDEX (written_at)"),
        Dialect::SqlServer => ("datetime2", "nvarchar(max)", ""),
    };
    let end = match dialect {
        Dialect::MySql => " ENGINE = InnoDB".into(),
        _ => format!("; CREATE INDEX {TABLE}_written_at ON {TABLE} (written_at)"),
    };
    format!(
        "CREATE TABLE {TABLE} (id varchar(64) NOT NULL PRIMARY KEY, owner varchar(64) NOT NULL, \
         token varchar(64) NOT NULL, written_at {time} NOT NULL, reply {text} NULL{rest}){end}"
    )
}

impl Connection {
    /// Whether the table is there, and may be read.
    async fn find_keys_table(&mut self) -> Result<(), SqlError> {
        self.driver
            .run(&format!("SELECT id, owner, token, written_at, reply FROM {TABLE} WHERE 1 = 0"))
            .await
    }

    /// Makes the table unless it is there. No transaction may be open.
    pub(super) async fn expect_keys_table(&mut self) -> Result<(), SqlError> {
        if !self.has_keys_table && self.find_keys_table().await.is_err() {
            let made = self.driver.run(&ddl(self.dialect)).await;
            // Another connection may have been quicker.
            if let Err(unread) = self.find_keys_table().await {
                let cause = made.err().unwrap_or(unread);
                let text = if cause.kind == ErrorKind::Lost {
                    cause.text
                } else {
                    self.advice(&cause.text)
                };
                return Err(SqlError { text, ..cause });
            }
        }
        self.has_keys_table = true;
        Ok(())
    }

    /// The same, and fails unless this user may add and delete keys.
    pub(super) async fn try_keys_table(&mut self) -> Result<(), SqlError> {
        self.expect_keys_table().await?;
        self.try_key(&ulid::Ulid::new().to_string()).await?;
        self.trim_all_keys("").await
    }

    /// Inserts a key, and rolls back. Unlike a search, this waits for one that is about to commit.
    pub(super) async fn try_key(&mut self, id: &str) -> Result<(), SqlError> {
        self.driver.begin(Access::Write).await?;
        let inserted = self.insert_keys(&[Key { id, owner: "", token: "", reply: None }]).await;
        inserted.and(self.roll_back().await)
    }

    fn advice(&self, cause: &str) -> String {
        format!(
            "cannot make or use the table {TABLE}, which keeps a write from happening twice: {cause}. \
             Set `delivery: at_least_once` to do without it, or have it made, with SELECT, INSERT, \
             UPDATE and DELETE for this user: {}",
            ddl(self.dialect)
        )
    }

    /// Those of `ids` that are in the table, each with its reply.
    pub(super) async fn find_keys(
        &mut self,
        ids: &[String],
    ) -> Result<HashMap<String, Option<String>>, SqlError> {
        let list =
            Vec::from_iter((0..ids.len()).map(|at| self.short_text(&format!("id{at}")))).join(", ");
        let select = format!("SELECT id, reply FROM {TABLE} WHERE id IN ({list})");
        let rows = self.rows(&select, Vec::from_iter(ids.iter().cloned().map(Cell::Text))).await?;
        let reply = |cell: &Cell| (*cell != Cell::Null).then(|| cell.text().into());
        Ok(rows.iter().map(|it| (it.cells[0].text().into(), reply(&it.cells[1]))).collect())
    }

    /// Fails with [`ErrorKind::Duplicate`] if one is there, or is about to commit.
    pub(super) async fn insert_keys(&mut self, keys: &[Key<'_>]) -> Result<(), SqlError> {
        let now = self.days_ago(0);
        let rows = (0..keys.len())
            .map(|at| format!("(:id{at}, :owner{at}, :token{at}, {now}, :reply{at})"));
        let insert = format!(
            "INSERT INTO {TABLE} (id, owner, token, written_at, reply) VALUES {}",
            Vec::from_iter(rows).join(", ")
        );
        let values =
            keys.iter().flat_map(|it| [Some(it.id), Some(it.owner), Some(it.token), it.reply]);
        let values = values.map(|it| it.map_or(Cell::Null, |it| Cell::Text(it.into())));
        self.rows(&insert, values.collect()).await.map(drop).map_err(|error| match error.kind {
            ErrorKind::Refused => SqlError::new(ErrorKind::Passing, self.advice(&error.text)),
            _ => error,
        })
    }

    /// Deletes some of the old keys that this partition has written. Returns whether there may be more.
    pub(super) async fn trim_keys(&mut self, host: &dyn Host) -> Result<bool, SqlError> {
        let (top, limit) = match self.dialect {
            Dialect::SqlServer => (format!("TOP {TRIMMED_AT_ONCE} "), String::new()),
            _ => (String::new(), format!(" LIMIT {TRIMMED_AT_ONCE}")),
        };
        let (old, very_old) = (self.days_ago(KEPT_DAYS), self.days_ago(FOREIGN_KEPT_DAYS));
        let select = format!(
            "SELECT {top}id, token FROM {TABLE} WHERE written_at < {old} \
             AND (owner = :owner OR (written_at < {very_old} AND owner NOT LIKE :cluster)) ORDER BY written_at{limit}"
        );
        let cluster = format!("{:016x}-%", host.term().cluster);
        let rows = self.rows(&select, vec![Cell::Text(owner(host)), Cell::Text(cluster)]).await?;
        if rows.is_empty() {
            return Ok(false);
        }
        let pending =
            host.are_pending(rows.iter().map(|it| it.cells[1].text().into()).collect()).await;
        let pending = pending.map_err(|it| SqlError::new(ErrorKind::Passing, it.reason))?;
        let renew = format!("UPDATE {TABLE} SET written_at = {}", self.days_ago(0));
        self.driver.begin(Access::Write).await?;
        for (action, is_pending) in [(renew, true), (format!("DELETE FROM {TABLE}"), false)] {
            let statement = Statement::own(
                &format!("{action} WHERE id = {}", self.short_text("id")),
                self.dialect,
            );
            let chosen = rows.iter().zip(&pending).filter(|it| *it.1 == is_pending);
            self.driver
                .execute_each(&statement, &Vec::from_iter(chosen.map(|it| it.0.cells[..1].into())))
                .await?;
        }
        self.driver.commit().await.map(|()| rows.len() == TRIMMED_AT_ONCE)
    }

    /// Deletes all the old keys of an owner that needs none of them.
    pub(super) async fn trim_all_keys(&mut self, owner: &str) -> Result<(), SqlError> {
        let delete = format!(
            "DELETE FROM {TABLE} WHERE written_at < {} AND owner = :owner",
            self.days_ago(KEPT_DAYS)
        );
        self.rows(&delete, vec![Cell::Text(owner.into())]).await.map(drop)
    }

    async fn rows(&mut self, sql: &str, values: Vec<Cell>) -> Result<Vec<Row>, SqlError> {
        let statement = Statement::own(sql, self.dialect);
        let row = async |event| Ok(if let Event::Row(row) = event { Some(row) } else { None });
        self.driver.query(&statement, &values).await?.try_filter_map(row).try_collect().await
    }

    /// SQL Server would not use the index to compare with a parameter, which is `nvarchar`.
    fn short_text(&self, parameter: &str) -> String {
        match self.dialect {
            Dialect::SqlServer => format!("CAST(:{parameter} AS varchar(64))"),
            _ => format!(":{parameter}"),
        }
    }

    /// By the database's clock.
    fn days_ago(&self, days: u32) -> String {
        match self.dialect {
            Dialect::Postgres => format!("now() - interval '{days} days'"),
            Dialect::MySql => format!("UTC_TIMESTAMP() - INTERVAL {days} DAY"),
            Dialect::SqlServer => format!("DATEADD(day, -{days}, SYSUTCDATETIME())"),
        }
    }
}

/// The owner of the keys of a partition's deliveries.
pub(super) fn owner(host: &dyn Host) -> String {
    format!("{:016x}-{}", host.term().cluster, host.term().partition)
}
