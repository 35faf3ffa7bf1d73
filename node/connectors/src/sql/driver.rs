//! What each of the three drivers provides.

use async_trait::async_trait;
use fermata_engine::{Failure, FailureKind};
use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::cell::{Cell, Row};
use super::statement::Statement;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// A write fails with [`ErrorKind::ReadOnly`], except on SQL Server, which has no such transaction.
    Read,
    Write,
    /// The same, and a procedure fails if it tries to end the transaction.
    Call,
    /// On SQL Server: a query locks the rows that it reads.
    Lock,
}

impl Access {
    /// For statements that must commit together with a key.
    pub(super) fn of<'a>(statements: impl IntoIterator<Item = &'a Statement>) -> Self {
        if statements.into_iter().any(Statement::is_call) { Self::Call } else { Self::Write }
    }
}

/// What a statement gives back.
pub(super) enum Event {
    Row(Row),
    /// The output parameters of a procedure.
    Output(Row),
    /// How many rows it has changed.
    Count(u64),
}

pub(super) type Events<'a> = BoxStream<'a, Result<Event, SqlError>>;

/// `values` are in the order of a statement's `names`.
#[async_trait]
pub(super) trait Driver: Send + Sync {
    /// Runs the transport's own SQL, which has no parameters.
    async fn run(&mut self, sql: &str) -> Result<(), SqlError>;

    async fn begin(&mut self, access: Access) -> Result<(), SqlError>;

    async fn commit(&mut self) -> Result<(), SqlError> {
        self.run("COMMIT").await
    }

    /// Unless the stream is read to its end, the connection must be dropped.
    async fn query<'a>(
        &'a mut self,
        statement: &'a Statement,
        values: &'a [Cell],
    ) -> Result<Events<'a>, SqlError>;

    /// Runs a statement with each list of values, and returns how many rows each run has changed.
    async fn execute_each(
        &mut self,
        statement: &Statement,
        lists: &[Vec<Cell>],
    ) -> Result<Vec<u64>, SqlError> {
        let mut counts = Vec::new();
        for values in lists {
            let count = async |sum, event| {
                Ok(if let Event::Count(count) = event { sum + count } else { sum })
            };
            counts.push(self.query(statement, values).await?.try_fold(0, count).await?);
        }
        Ok(counts)
    }

    /// Has the server check a statement without running it. Returns false if it cannot.
    async fn check(&mut self, statement: &Statement) -> Result<bool, SqlError>;
}

#[derive(Clone, Debug)]
pub(super) struct SqlError {
    pub(super) kind: ErrorKind,
    pub(super) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ErrorKind {
    /// The connection has broken.
    Lost,
    /// A deadlock, or something else that may pass.
    Passing,
    /// A write in a transaction that may only read, or on a standby.
    ReadOnly,
    /// A unique key is taken.
    Duplicate,
    /// The statement or its values are wrong.
    Refused,
}

impl SqlError {
    pub(super) fn new(kind: ErrorKind, text: impl ToString) -> Self {
        Self { kind, text: text.to_string() }
    }

    pub(super) fn refused(text: impl ToString) -> Self {
        Self::new(ErrorKind::Refused, text)
    }

    pub(super) fn lost(cause: String) -> Self {
        Self::new(ErrorKind::Lost, format!("lost the connection to the database: {cause}"))
    }

    pub(super) fn is_permanent(&self) -> bool {
        matches!(self.kind, ErrorKind::Duplicate | ErrorKind::Refused)
    }

    /// Of an error before the commit.
    pub(super) fn failure(self) -> Failure {
        Failure::new(
            if self.is_permanent() { FailureKind::Permanent } else { FailureKind::Transient },
            self.text,
        )
    }
}
