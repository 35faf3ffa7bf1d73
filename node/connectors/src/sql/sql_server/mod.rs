//! SQL Server, through `tiberius`.

mod tls;
mod values;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use tiberius::error::Error;
use tiberius::{AuthMethod, Client, Config, EncryptionLevel, Query, QueryItem};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use super::cell::{Cell, Row, column_names};
use super::driver::{Access, Driver, ErrorKind, Event, Events, SqlError};
use super::statement::Statement;
use crate::net::{CHECK_URL, Login, Stream};

/// Names the first column of the row that ends every query, and has its count and outputs.
const COUNT: &str = "fermata_count";

/// Without XACT_ABORT, a batch goes on after most errors. Babelfish has REPEATABLE READ only on request.
const SETTINGS: &str = "SET XACT_ABORT ON; SET NOCOUNT ON; IF @@VERSION LIKE 'Babelfish%' \
    EXEC sp_babelfish_configure 'babelfishpg_tsql.isolation_level_repeatable_read', 'pg_isolation'";
/// In a deadlock with the user's own writers, it is we who try again.
const BEGIN_LOCKING: &str =
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET DEADLOCK_PRIORITY LOW; BEGIN TRANSACTION";

struct SqlServer(Client<Compat<Box<dyn Stream>>>);

pub(super) async fn connect(
    login: &Login,
    database: Option<&str>,
) -> Result<Box<dyn Driver>, String> {
    let mut client = open(login, database).await?;
    // Azure's gateway names the server that has the database.
    if let Err(Error::Routing { host, port }) = client {
        let host = host.split('\\').next().unwrap_or_default().into();
        client = open(&Login { host, port, ..login.clone() }, database).await?;
    }
    let mut driver = SqlServer(client.map_err(|error| match error {
        Error::Server(error) => login.quote(error.message()),
        error => format!("{error}; {CHECK_URL}"),
    })?);
    driver.run(SETTINGS).await.map_err(|it| it.text)?;
    Ok(Box::new(driver))
}

async fn open(
    login: &Login,
    database: Option<&str>,
) -> Result<Result<Client<Compat<Box<dyn Stream>>>, Error>, String> {
    let mut config = Config::new();
    config.host(&login.host);
    config.port(login.port);
    config.application_name("fermata");
    config.authentication(AuthMethod::sql_server(
        &login.user,
        login.password.as_deref().unwrap_or_default(),
    ));
    config.encryption(EncryptionLevel::NotSupported);
    config.command_timeout(None);
    database.inspect(|it| config.database(it));
    Ok(Client::connect(config, tls::connect(login).await?.compat()).await)
}

/// The statement, with what it needs to report its count and its outputs.
fn query<'a>(statement: &Statement, values: &'a [Cell]) -> Result<Query<'a>, SqlError> {
    // A null parameter would need a type, and none converts to all others.
    let bound = Vec::from_iter((0..values.len()).filter(|at| values[*at] != Cell::Null));
    let value =
        |at| bound.binary_search(&at).map_or("NULL".into(), |place| format!("@P{}", place + 1));
    let output = |at: usize| statement.outputs.iter().find(|it| it.0 == statement.names[at]);
    // The limit ends with the query, since the driver sends that as the call of a procedure.
    let limit = statement.rows_max.map(|it| format!("SET ROWCOUNT {it}; "));
    let (mut declarations, mut results) = (limit.unwrap_or_default(), String::new());
    for (at, (name, sql_type)) in (0..values.len()).filter_map(|at| Some((at, output(at)?))) {
        declarations += &format!("DECLARE @fermata_{at} {sql_type} = {}; ", value(at));
        results += &format!(", @fermata_{at} AS [{name}]");
    }
    let text = statement
        .text(|_, at| if output(at).is_some() { format!("@fermata_{at}") } else { value(at) });
    // The line break ends a comment, and MERGE needs the semicolon.
    let mut query =
        Query::new(format!("{declarations}{text}\n;SELECT @@ROWCOUNT AS {COUNT}{results}"));
    for at in bound {
        query.bind(values::bound(&values[at])?);
    }
    Ok(query)
}

#[async_trait]
impl Driver for SqlServer {
    async fn run(&mut self, sql: &str) -> Result<(), SqlError> {
        Ok(self.0.simple_query(sql).await?.into_results().await.map(drop)?)
    }

    async fn begin(&mut self, access: Access) -> Result<(), SqlError> {
        self.run(if access == Access::Lock { BEGIN_LOCKING } else { "BEGIN TRANSACTION" }).await
    }

    async fn query<'a>(
        &'a mut self,
        statement: &'a Statement,
        values: &'a [Cell],
    ) -> Result<Events<'a>, SqlError> {
        let items = query(statement, values)?.query(&mut self.0).await?;
        let mut columns = Arc::<[String]>::default();
        let read = move |item: Result<QueryItem, Error>| {
            let row = match item? {
                QueryItem::Row(row) => row,
                QueryItem::Metadata(result) => {
                    columns = column_names(result.columns().iter().map(|it| it.name()))
                        .map_err(SqlError::refused)?;
                    return Ok(Vec::new());
                }
            };
            let mut cells = row
                .cells()
                .map(|(column, data)| values::cell(column, data))
                .collect::<Result<Vec<_>, _>>()?;
            if columns.first().is_none_or(|it| it != COUNT) {
                return Ok(vec![Event::Row(Row { columns: columns.clone(), cells })]);
            }
            let count = cells.remove(0).text().parse().ok().filter(|_| statement.is_plain_write());
            let output = (!cells.is_empty())
                .then(|| Event::Output(Row { columns: columns[1..].into(), cells }));
            Ok::<_, SqlError>(
                output.into_iter().chain([Event::Count(count.unwrap_or(0))]).collect(),
            )
        };
        Ok(items.map(read).map_ok(|events| stream::iter(events).map(Ok)).try_flatten().boxed())
    }

    async fn check(&mut self, _: &Statement) -> Result<bool, SqlError> {
        Ok(false)
    }
}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        let refusal = match error {
            Error::Server(refusal) => refusal,
            Error::Io { .. } | Error::Protocol(_) => return Self::lost(error.to_string()),
            error => return Self::refused(error),
        };
        let kind = match refusal.code() {
            // From this severity on, the server closes the connection.
            _ if refusal.class() >= 20 => ErrorKind::Lost,
            2601 | 2627 => ErrorKind::Duplicate,
            // A deadlock, a lock's timeout, a snapshot's conflict, a replica that cannot be written.
            1205 | 1222 | 3960 | 3906 | 976 | 983 | 6005 => ErrorKind::Passing,
            // Azure's limits and moves, and the conflicts of tables in memory.
            3947
            | 3948
            | 10928..=10930
            | 40197
            | 40501
            | 40613
            | 41301
            | 41302
            | 41305
            | 41325
            | 41823
            | 41839
            | 41840
            | 49918..=49920 => ErrorKind::Passing,
            // It has run out of something, such as disk or locks.
            _ if refusal.class() >= 17 => ErrorKind::Passing,
            _ => ErrorKind::Refused,
        };
        Self::new(kind, format!("{} (error {})", refusal.message(), refusal.code()))
    }
}
