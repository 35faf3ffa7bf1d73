//! A database, and a connection to it by the driver of its dialect.

use async_trait::async_trait;
use fermata_engine::Failure;

use super::driver::{Driver, SqlError};
use super::statement::Dialect;
use super::{mysql, postgres, sql_server};
use crate::net::{Login, Reusable, Server};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Database {
    pub(super) dialect: Dialect,
    pub(super) server: Server,
}

impl Database {
    pub(super) async fn connect(&self, login: &Login) -> Result<Connection, Failure> {
        let name = self.server.path.strip_prefix('/').filter(|it| !it.is_empty());
        let driver = match self.dialect {
            Dialect::Postgres => login.attempt(postgres::connect(login, name)).await?,
            Dialect::MySql => login.attempt(mysql::connect(login, name)).await?,
            Dialect::SqlServer => login.attempt(sql_server::connect(login, name)).await?,
        };
        Ok(Connection { driver, dialect: self.dialect, has_keys_table: false })
    }
}

/// Dropping it rolls back its transaction.
pub(super) struct Connection {
    pub(super) driver: Box<dyn Driver>,
    pub(super) dialect: Dialect,
    pub(super) has_keys_table: bool,
}

impl Connection {
    /// Ends a transaction of [`Access::Write`](super::driver::Access::Write). After an error, SQL
    /// Server has done so already.
    pub(super) async fn roll_back(&mut self) -> Result<(), SqlError> {
        let guard = if self.dialect == Dialect::SqlServer { "IF @@TRANCOUNT > 0 " } else { "" };
        self.driver.run(&format!("{guard}ROLLBACK")).await
    }
}

#[async_trait]
impl Reusable for Connection {
    async fn is_alive(&mut self) -> bool {
        self.driver.run("SELECT 1").await.is_ok()
    }
}
