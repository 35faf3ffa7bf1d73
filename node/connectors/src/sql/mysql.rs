//! MySQL and MariaDB, through `mysql_async`.
//!
//! The session's time zone is UTC, since a TIMESTAMP comes with no offset.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use jiff::civil::DateTime;
use mysql_async::consts::ColumnType;
use mysql_async::prelude::Queryable;
use mysql_async::{
    BinaryProtocol, ClientIdentity, Column, Conn, DriverError, Error, OptsBuilder, QueryResult,
    SslOpts, Value,
};

use super::cell::{Cell, Row, column_names};
use super::driver::{Access, Driver, ErrorKind, Event, Events, SqlError};
use super::statement::Statement;
use crate::net::{KEEPALIVE, Login, explain};
use crate::tls::TlsKeys;

/// The character set of columns that hold bytes.
const BINARY: u16 = 63;
/// The most digits of a DECIMAL, and the most after its point.
const DIGITS_MAX: (usize, usize) = (65, 30);
const ZONE_ADVICE: &str = "for a time with a zone, bind timestamp(…)";
/// The fewest bytes that go with a value in its packet.
const VALUE_HEADER_BYTES: usize = 7;
/// The driver wraps this error as one of I/O and does not export its type, so only its text tells.
const PACKET_TOO_LARGE: &str = "Packet is larger than max_allowed_packet";

struct MySql {
    connection: Conn,
    /// The id of the open transaction, if it is for a procedure. It is then of XA, which a procedure
    /// cannot commit. It is never prepared, so it cannot outlast the connection.
    call: Option<ulid::Ulid>,
    /// As the session has it.
    rows_max: Option<usize>,
    /// The server's `max_allowed_packet`.
    packet_bytes_max: usize,
}

pub(super) async fn connect(
    login: &Login,
    database: Option<&str>,
) -> Result<Box<dyn Driver>, String> {
    let options = OptsBuilder::default()
        .ip_or_hostname(&login.host)
        .tcp_port(login.port)
        .user(Some(&login.user))
        .pass(login.password.as_ref())
        .db_name(database)
        .prefer_socket(false)
        .client_found_rows(true)
        .tcp_keepalive(Some(KEEPALIVE))
        .ssl_opts(login.tls.as_ref().map(tls))
        // Outside strict mode, the server cuts a value that does not fit. The timeout frees the
        // locks of a node that has frozen.
        .init(vec![
            "SET NAMES utf8mb4, time_zone = '+00:00', wait_timeout = 60, autocommit = 1, \
             sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')",
        ]);
    let mut connection = Conn::new(options).await.map_err(|error| match error {
        Error::Server(error) => login.quote(&error.message),
        Error::Driver(DriverError::NoClientSslFlagFromServer) => Login::lacks_tls(),
        error => explain(&error),
    })?;
    let limit: Option<usize> =
        connection.query_first("SELECT @@max_allowed_packet").await.map_err(|it| explain(&it))?;
    let packet_bytes_max = limit.unwrap_or(usize::MAX);
    Ok(Box::new(MySql { connection, call: None, rows_max: None, packet_bytes_max }))
}

/// This driver makes its own TLS client.
fn tls(keys: &TlsKeys) -> SslOpts {
    let authorities = match &keys.ca {
        Some(pem) => vec![pem.clone().into_bytes().into()],
        None => (rustls_native_certs::load_native_certs().certs.iter())
            .filter(|it| webpki::anchor_from_trusted_cert(it).is_ok())
            .map(|it| it.to_vec().into())
            .collect(),
    };
    let identity = keys.identity.clone().map(String::into_bytes);
    SslOpts::default()
        .with_disable_built_in_roots(true)
        .with_root_certs(authorities)
        .with_client_identity(
            identity.map(|pem| ClientIdentity::new(pem.clone().into(), pem.into())),
        )
}

#[async_trait]
impl Driver for MySql {
    async fn run(&mut self, sql: &str) -> Result<(), SqlError> {
        Ok(self.connection.query_drop(sql).await?)
    }

    async fn begin(&mut self, access: Access) -> Result<(), SqlError> {
        self.call = matches!(access, Access::Call).then(ulid::Ulid::new);
        // The session's mode also holds for a procedure that starts a transaction of its own.
        let begin = match (access, self.call) {
            (Access::Read, _) => {
                "READ ONLY; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION"
            }
            (_, Some(id)) => &format!("READ WRITE; XA START '{id}'"),
            _ => "READ WRITE; START TRANSACTION",
        };
        self.run(&format!("SET SESSION TRANSACTION {begin}")).await
    }

    async fn commit(&mut self) -> Result<(), SqlError> {
        match self.call.take() {
            Some(id) => self.run(&format!("XA END '{id}'; XA COMMIT '{id}' ONE PHASE")).await,
            None => self.run("COMMIT").await,
        }
    }

    async fn query<'a>(
        &'a mut self,
        statement: &'a Statement,
        values: &'a [Cell],
    ) -> Result<Events<'a>, SqlError> {
        if std::mem::replace(&mut self.rows_max, statement.rows_max) != statement.rows_max {
            let limit = statement.rows_max.map_or("DEFAULT".into(), |it| it.to_string());
            self.run(&format!("SET sql_select_limit = {limit}")).await?;
        }
        let prepared =
            self.connection.prep(statement.text(|_, at| placeholder(&values[at]))).await?;
        let is_zoned =
            |it: &Cell| matches!(it, Cell::Text(text) if text.parse::<Timestamp>().is_ok());
        let has_zone = statement.only_reads() && values.iter().any(is_zoned);
        let values = Vec::from_iter(statement.slots.iter().map(|at| bound(&values[*at])));
        // The driver sends a long value in pieces of 16 MiB, which pass its own check. A server with
        // that limit hangs up on the first, and its error can be lost with the connection.
        let longest = self.packet_bytes_max.saturating_sub(VALUE_HEADER_BYTES);
        if values.iter().any(|it| matches!(it, Value::Bytes(bytes) if bytes.len() >= longest)) {
            return Err(too_large());
        }
        let results = self.connection.exec_iter(prepared, values).await?;
        let has_count = statement.is_plain_write() && results.columns_ref().is_empty();
        let count = if has_count { results.affected_rows() } else { 0 };
        let rows = Rows { results, names: None, ahead: None, has_zone };
        let events = stream::try_unfold(rows, |rows| rows.into_next(!statement.outputs.is_empty()));
        Ok(events.chain(stream::iter([Ok(Event::Count(count))])).boxed())
    }

    async fn check(&mut self, statement: &Statement) -> Result<bool, SqlError> {
        Ok(self.connection.prep(statement.text(|_, _| "?".into())).await.map(|_| true)?)
    }
}

/// The rows of all the results of a statement.
struct Rows<'a> {
    results: QueryResult<'a, 'static, BinaryProtocol>,
    /// Of the columns of the current result.
    names: Option<Arc<[String]>>,
    ahead: Option<Row>,
    /// A parameter is text that spells a time with a zone. Where it is compared with a time, the
    /// server drops the zone, and only warns.
    has_zone: bool,
}

impl Rows<'_> {
    /// A procedure's output parameters are its last row.
    async fn into_next(mut self, has_outputs: bool) -> Result<Option<(Event, Self)>, SqlError> {
        let row = match self.ahead.take() {
            Some(row) => Some(row),
            None => self.read().await?,
        };
        if has_outputs && row.is_some() {
            self.ahead = self.read().await?;
        }
        let event = if has_outputs && self.ahead.is_none() { Event::Output } else { Event::Row };
        Ok(row.map(|row| (event(row), self)))
    }

    async fn read(&mut self) -> Result<Option<Row>, SqlError> {
        let row = loop {
            match self.results.next().await? {
                Some(row) => break row,
                None if !self.results.is_empty() => self.names = None,
                None => {
                    // `is_empty` also holds when the next result is an error, which only this returns.
                    self.results.next().await?;
                    if self.has_zone && self.results.warnings() > 0 {
                        return Err(SqlError::refused(format!(
                            "the server has warned of a value; {ZONE_ADVICE}"
                        )));
                    }
                    return Ok(None);
                }
            }
        };
        let types = row.columns();
        let columns = match self.names.take() {
            Some(names) => names,
            None => column_names(types.iter().map(Column::name_str)).map_err(SqlError::refused)?,
        };
        self.names = Some(columns.clone());
        let cells =
            row.unwrap().into_iter().zip(&*types).map(|(value, column)| cell(value, column));
        Ok(Some(Row { cells: cells.collect::<Result<_, _>>()?, columns }))
    }
}

/// The driver sends a decimal as text, with which the server would compute as with a float.
fn placeholder(cell: &Cell) -> String {
    let ((digits_max, scale_max), digits) = (DIGITS_MAX, cell.plain_number());
    match digits.as_deref().map(|it| it.split_once('.').unwrap_or((it, ""))) {
        Some((whole, part))
            if whole.len() + part.len() <= digits_max && part.len() <= scale_max =>
        {
            format!("CAST(? AS DECIMAL({digits_max}, {}))", part.len())
        }
        _ => "?".into(),
    }
}

fn bound(cell: &Cell) -> Value {
    match cell {
        Cell::Null => Value::NULL,
        Cell::Bool(it) => Value::Int((*it).into()),
        Cell::Int(it) => Value::Int(*it),
        Cell::Bytes(it) => Value::Bytes(it.to_vec()),
        Cell::Instant(utc, _) => {
            let [month, day, hour, minute, second] =
                [utc.month(), utc.day(), utc.hour(), utc.minute(), utc.second()].map(|it| it as u8);
            Value::Date(
                utc.year() as u16,
                month,
                day,
                hour,
                minute,
                second,
                utc.subsec_nanosecond() as u32 / 1_000,
            )
        }
        other => Value::Bytes(other.text().into_owned().into()),
    }
}

fn cell(value: Value, column: &Column) -> Result<Cell, SqlError> {
    use ColumnType::*;
    let fraction = |micros: u32| {
        format!(".{micros:06}").trim_end_matches(['0']).trim_end_matches('.').to_owned()
    };
    Ok(match (value, column.column_type()) {
        (Value::NULL, _) => Cell::Null,
        (Value::Int(it), _) => Cell::Int(it),
        (Value::UInt(it), _) => {
            i64::try_from(it).map_or_else(|_| Cell::Number(it.to_string()), Cell::Int)
        }
        (Value::Float(it), _) => Cell::float(it),
        (Value::Double(it), _) => Cell::float(it),
        (Value::Date(year, month, day, ..), MYSQL_TYPE_DATE) => {
            Cell::Text(format!("{year:04}-{month:02}-{day:02}"))
        }
        (Value::Date(year, month, day, hour, minute, second, micros), of) => {
            let text = format!(
                "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{}",
                fraction(micros)
            );
            match text.parse::<DateTime>() {
                Ok(utc) if of == MYSQL_TYPE_TIMESTAMP => Cell::Instant(utc, 0),
                _ => Cell::Text(text),
            }
        }
        (Value::Time(is_negative, days, hours, minutes, seconds, micros), _) => {
            let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
            Cell::Text(format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(micros)))
        }
        (Value::Bytes(bytes), MYSQL_TYPE_BIT) => {
            return cell(
                Value::UInt(bytes.iter().fold(0, |sum, it| sum << 8 | u64::from(*it))),
                column,
            );
        }
        (Value::Bytes(bytes), MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL) => {
            // ZEROFILL pads a number in a way that JSON does not allow.
            let text = String::from_utf8_lossy(&bytes);
            let digits = text.trim_start_matches('0');
            Cell::Number(format!(
                "{}{digits}",
                if digits.is_empty() || digits.starts_with('.') { "0" } else { "" }
            ))
        }
        (Value::Bytes(bytes), of) if of != MYSQL_TYPE_JSON && column.character_set() == BINARY => {
            Cell::Bytes(bytes.into())
        }
        (Value::Bytes(bytes), of) => {
            let unread = |_| {
                SqlError::refused(format!(
                    "the column {} holds text that is not UTF-8",
                    column.name_str()
                ))
            };
            let text = String::from_utf8(bytes).map_err(unread)?;
            if of == MYSQL_TYPE_JSON { Cell::Json(text) } else { Cell::Text(text) }
        }
    })
}

fn too_large() -> SqlError {
    SqlError::refused(
        "the statement with its values, or a row of its result, is over the server's \
         max_allowed_packet; raise that setting, or use smaller values",
    )
}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        let refusal = match error {
            Error::Server(refusal) => refusal,
            Error::Io(cause) if explain(&cause) == PACKET_TOO_LARGE => return too_large(),
            Error::Driver(DriverError::ConnectionClosed | DriverError::PacketOutOfOrder)
            | Error::Io(_) => {
                return Self::lost(explain(&error));
            }
            error => return Self::refused(explain(&error)),
        };
        let kind = match refusal.code {
            // Its state is that of a lost connection.
            1153 => return too_large(),
            // Killed, or closed for being idle.
            1927 | 4031 => ErrorKind::Lost,
            _ if refusal.state.starts_with("08") => ErrorKind::Lost,
            1792 => ErrorKind::ReadOnly,
            1062 => ErrorKind::Duplicate,
            // Changed rows, a full disk, locks, a replica, an interruption, and limits on time.
            1020 | 1021 | 1114 | 1205 | 1213 | 1290 | 1317 | 1615 | 1836 | 1969 | 3024 | 3572 => {
                ErrorKind::Passing
            }
            _ if refusal.state.starts_with("40") => ErrorKind::Passing,
            _ => ErrorKind::Refused,
        };
        let advice = match refusal.code {
            1292 => &format!("; {ZONE_ADVICE}"),
            1399 => {
                "; the port commits, so take START TRANSACTION, COMMIT and DDL out of the procedure"
            }
            _ => "",
        };
        Self::new(kind, format!("{} (error {}){advice}", refusal.message, refusal.code))
    }
}
