//! PostgreSQL, through `tokio-postgres`.

mod values;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::Severity;
use tokio_postgres::{Client, Config, Error, NoTls};
use tokio_util::task::AbortOnDropHandle;

use super::cell::{Cell, Row, column_names};
use super::driver::{Access, Driver, ErrorKind, Event, Events, SqlError};
use super::statement::Statement;
use crate::net::{Login, explain};

/// Statements that are sent ahead of their answers.
const PIPELINED_MAX: usize = 256;

struct Postgres {
    client: Client,
    /// Left to itself, the task would wait for a statement that nobody wants any more.
    _task: AbortOnDropHandle<Result<(), Error>>,
}

pub(super) async fn connect(
    login: &Login,
    database: Option<&str>,
) -> Result<Box<dyn Driver>, String> {
    let mut stream = login.tcp().await?;
    if login.tls.is_some() {
        let mut request = bytes::BytesMut::new();
        postgres_protocol::message::frontend::ssl_request(&mut request);
        stream.write_all(&request).await.map_err(|it| explain(&it))?;
        if stream.read_u8().await.map_err(|it| explain(&it))? != b'S' {
            return Err(Login::lacks_tls());
        }
    }
    let mut config = Config::new();
    config.user(&login.user).application_name("fermata").ssl_mode(SslMode::Disable);
    login.password.as_ref().map(|it| config.password(it));
    database.map(|it| config.dbname(it));
    let connected = config.connect_raw(login.secure(stream).await?, NoTls).await;
    let (client, connection) = connected.map_err(|error| match error.as_db_error() {
        Some(error) => login.quote(error.message()),
        None => explain(&error),
    })?;
    let _task = AbortOnDropHandle::new(tokio::spawn(connection));
    Ok(Box::new(Postgres { client, _task }))
}

impl Postgres {
    /// Each use of a parameter is bound by itself, since the server may infer another type for it.
    ///
    /// No statement is kept. It would keep the types of its parameters when a table is altered, and
    /// so cut their values. It would also keep a plan that was made for an empty table.
    async fn prepare(&self, statement: &Statement) -> Result<tokio_postgres::Statement, SqlError> {
        let mut text = statement.text(|place, _| format!("${}", place + 1));
        if let Some(rows_max) = statement.rows_max {
            // The line break ends a comment.
            text = format!("SELECT * FROM ({text}\n) AS query LIMIT {rows_max}");
        }
        Ok(self.client.prepare(&text).await?)
    }
}

fn bound<'a>(statement: &'a Statement, values: &'a [Cell]) -> Vec<&'a Cell> {
    statement.slots.iter().map(|at| &values[*at]).collect()
}

#[async_trait]
impl Driver for Postgres {
    async fn run(&mut self, sql: &str) -> Result<(), SqlError> {
        Ok(self.client.batch_execute(sql).await?)
    }

    async fn begin(&mut self, access: Access) -> Result<(), SqlError> {
        let access = if let Access::Read = access { " READ ONLY" } else { "" };
        // So that a node that freezes does not hold its locks for ever.
        self.run(&format!("BEGIN{access}; SET LOCAL idle_in_transaction_session_timeout = '60s'"))
            .await
    }

    async fn query<'a>(
        &'a mut self,
        statement: &'a Statement,
        values: &'a [Cell],
    ) -> Result<Events<'a>, SqlError> {
        let prepared = self.prepare(statement).await?;
        let columns = column_names(prepared.columns().iter().map(|it| it.name()))
            .map_err(SqlError::refused)?;
        let rows = Box::pin(self.client.query_raw(&prepared, bound(statement, values)).await?);
        let events = stream::try_unfold((Some(rows), columns), async move |(rows, columns)| {
            let Some(mut rows) = rows else { return Ok(None) };
            let Some(row) = rows.try_next().await? else {
                let count = rows.rows_affected().filter(|_| statement.is_plain_write());
                return Ok(Some((Event::Count(count.unwrap_or(0)), (None, columns))));
            };
            let cell = |at: usize| {
                let unread = |error: Error| {
                    format!("cannot read the column {}: {}", columns[at], explain(&error))
                };
                row.try_get(at).map_err(|it| SqlError::refused(unread(it)))
            };
            let row = Row {
                cells: (0..row.len()).map(cell).collect::<Result<_, _>>()?,
                columns: columns.clone(),
            };
            let event = if statement.is_call() { Event::Output(row) } else { Event::Row(row) };
            Ok(Some((event, (Some(rows), columns))))
        });
        Ok(events.boxed())
    }

    /// The first error in their order is the cause of the others.
    async fn execute_each(
        &mut self,
        statement: &Statement,
        lists: &[Vec<Cell>],
    ) -> Result<Vec<u64>, SqlError> {
        let (prepared, mut counts) = (self.prepare(statement).await?, Vec::new());
        for lists in lists.chunks(PIPELINED_MAX) {
            let runs = lists
                .iter()
                .map(|values| self.client.execute_raw(&prepared, bound(statement, values)));
            let runs = futures::future::join_all(Vec::from_iter(runs)).await;
            counts.extend(runs.into_iter().collect::<Result<Vec<_>, _>>()?);
        }
        Ok(counts)
    }

    async fn check(&mut self, statement: &Statement) -> Result<bool, SqlError> {
        self.prepare(statement).await.map(|_| true)
    }
}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let is_of_value =
                std::error::Error::source(&error).is_some_and(|it| it.is::<values::Unfit>());
            return if is_of_value {
                Self::refused(explain(&error))
            } else {
                Self::lost(explain(&error))
            };
        };
        let code = refusal.code().code();
        let ends_session =
            matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
        let kind = match (code, &code[..2]) {
            _ if ends_session => ErrorKind::Lost,
            (_, "08") => ErrorKind::Lost,
            ("25006", _) => ErrorKind::ReadOnly,
            ("23505", _) => ErrorKind::Duplicate,
            (_, "40" | "53" | "57" | "58") | ("55P03" | "55006", _) => ErrorKind::Passing,
            // A table has changed since the statement was prepared.
            _ if refusal.routine() == Some("RevalidateCachedQuery") => ErrorKind::Passing,
            _ => ErrorKind::Refused,
        };
        let advice = match code {
            "42P18" => Some("give it one, as in CAST(:name AS text)"),
            _ => refusal.detail().or(refusal.hint()),
        };
        let advice = advice.map(|it| format!("; {it}")).unwrap_or_default();
        Self::new(kind, format!("{} (SQLSTATE {code}){advice}", refusal.message()))
    }
}
