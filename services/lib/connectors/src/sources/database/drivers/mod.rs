//! One module for each kind of server: how to connect, how to spell a select, and what its values mean.

mod mysql;
mod postgres;
mod postgres_values;
mod sqlite;
mod sqlserver;

use async_trait::async_trait;
use trawl_model::config::DatabaseType;

use super::address::Address;
use super::batches::Batcher;
use super::halt;
use super::select::Select;
use crate::Failure;

/// A connection, for one select.
#[async_trait]
pub trait Session: Send {
    async fn read(&mut self, select: &Select, rows: &mut Batcher) -> Result<(), Failure>;

    /// Says goodbye after a read that ended well.
    async fn close(self: Box<Self>) -> Result<(), Failure>;

    /// Stops whatever a read that failed or was dropped has left running on the server.
    async fn cancel(self: Box<Self>) -> Result<(), Failure>;
}

pub async fn connect(address: &Address, read_only: bool) -> Result<Box<dyn Session>, Failure> {
    Ok(match address.database {
        DatabaseType::Postgres => Box::new(postgres::Postgres::connect(address, read_only).await?),
        DatabaseType::Mysql => Box::new(mysql::Mysql::connect(address, read_only).await?),
        DatabaseType::Sqlite => Box::new(sqlite::Sqlite::open(address, read_only).await?),
        DatabaseType::Sqlserver => Box::new(sqlserver::SqlServer::connect(address, read_only).await?),
    })
}

/// The database's own message, and whether waiting could help.
fn failure(error: sqlx::Error) -> Failure {
    /// The SQLSTATE classes of connections, deadlocks, resources, locks and an operator's acts.
    const PASSING: [&str; 6] = ["08", "40", "53", "55", "57", "70"];
    match &error {
        sqlx::Error::Database(own) => match own.code() {
            Some(code) if PASSING.iter().any(|class| code.starts_with(class)) => Failure::transient(own.message()),
            _ => halt(own.message()),
        },
        // The driver does not know this kind of type, in Postgres's catalogue.
        sqlx::Error::ColumnDecode { index, .. } if index.contains("typtype") => {
            halt("a column is a multirange, which cannot be read: cast it to text")
        }
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) => Failure::transient(error),
        _ => halt(error),
    }
}

/// An outage and a refused login are both waited out.
fn unreachable(error: sqlx::Error) -> Failure {
    Failure::transient(format!("cannot connect to the database: {}", failure(error)))
}

/// Whether `row` starts another result than that of `previous`. Rows of one result share their columns.
fn starts_result<R: sqlx::Row>(previous: Option<&R>, row: &R) -> bool {
    previous.is_none_or(|previous| !std::ptr::eq(previous.columns(), row.columns()))
}
