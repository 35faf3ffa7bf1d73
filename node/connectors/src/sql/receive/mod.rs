//! A receive port's query: its options, and what follows from them.

mod fragments;
mod reread;
mod rows;
mod run;
mod runs;
mod source;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fermata_engine::PortId;
use fermata_language::Name;
use tokio::time::timeout;

use self::source::SqlSource;
use super::database::Database;
use super::document::Layout;
use super::driver::{ErrorKind, SqlError};
use super::statement::Statement;
use crate::own_files::NodeFiles;
use crate::probe::Probe;
use crate::source::{Labels, Source, SourceConfig, Stop};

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
        Box::new(SqlSource::new(self.clone(), port))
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
            let is_checked = connection.driver.check(statement).await;
            if is_checked.map_err(|it| format!("`{key}`: {}", it.text))? {
                found += &format!("; `{key}` is valid SQL");
            }
        }
        Ok(found)
    }
}

impl Query {
    /// Whether one `after` may mark several rows, as when it names an order and they are its lines.
    pub(super) fn marks_groups(&self) -> bool {
        let names = self.after.as_ref().map_or(&[][..], |it| &it.names);
        !self.key.iter().all(|key| names.iter().any(|it| it.eq_ignore_ascii_case(key)))
    }

    /// The query, which the server may end after `rows_max` unless that could cut a group or a document.
    fn limited(&self, rows_max: Option<usize>) -> Statement {
        let mut query = self.query.clone();
        let is_select = query.only_reads() || query.only_locks();
        query.rows_max =
            rows_max.filter(|_| is_select && !self.marks_groups() && !query.writes_documents());
        query
    }

    /// Limits a wait for the database to the port's `timeout`.
    async fn limit<T>(
        &self,
        work: impl Future<Output = Result<T, SqlError>>,
    ) -> Result<T, SqlError> {
        let late = |_| {
            format!(
                "the database has not answered in {:?}; raise `timeout` if it needs longer",
                self.timeout
            )
        };
        timeout(self.timeout, work)
            .await
            .map_err(late)
            .unwrap_or_else(|why| Err(SqlError::new(ErrorKind::Lost, why)))
    }
}

/// Why a poll has ended early.
enum Ended {
    /// With what the port was doing.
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
