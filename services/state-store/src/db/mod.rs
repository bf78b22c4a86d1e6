//! Connections, transactions and sealing: all that the store's rules stand on.

mod dialect;
mod migrate;
mod rows;
mod seal;
mod tx;
mod writer;

use std::sync::Arc;

pub use dialect::Database;
pub use rows::{JobKey, TaskKey};
use seal::Sealer;
pub use seal::digest;
use sqlx::AnyPool;
use tonic::Status;
pub(crate) use tx::args;
pub use tx::{Arg, Tx};
pub use writer::Write;

const READERS: u32 = 8;

/// Why a call to the store did nothing.
#[derive(Debug)]
pub enum Error {
    /// The rules refuse it.
    Refused(Status),
    /// The database failed, and the call can be made again.
    Database(sqlx::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Refused(status)
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Refused(Status::data_loss(format!("a record in the database is damaged: {error}")))
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(status) => status,
            Error::Database(error) => dialect::status(&error),
        }
    }
}

/// Why the store could not be opened: UNAVAILABLE if it is worth trying again.
pub type OpenError = Status;

/// The database. Cheap to clone.
#[derive(Clone)]
pub struct Db {
    source: Source,
    writer: writer::Writer,
    installation: Arc<str>,
}

/// Where transactions come from.
#[derive(Clone)]
struct Source {
    pool: AnyPool,
    dialect: dialect::Dialect,
    sealer: Arc<Sealer>,
}

impl Source {
    async fn connect(&self) -> Result<Tx> {
        Ok(Tx::new(self.pool.acquire().await?, self.sealer.clone()))
    }

    /// Starts the one write transaction that the database has at a time.
    async fn begin(&self) -> Result<Tx> {
        let mut tx = self.connect().await?;
        tx.begin(self.dialect.begin()).await?;
        Ok(tx)
    }
}

impl Db {
    pub async fn open(database: &Database, secret_key: &str, old_key: Option<&str>) -> Result<Self> {
        let sealer = Arc::new(Sealer::new(secret_key.as_bytes()));
        let source = |connections| {
            database.connect(connections).map(|(pool, dialect)| Source { pool, dialect, sealer: sealer.clone() })
        };
        // The writer has a connection to itself, so that readers never hold it up and its statements stay prepared.
        let (mut writing, mut reading) = (source(1)?, source(READERS)?);
        let (name, data_key) = migrate::migrate(&writing, old_key).await?;
        writing.sealer = Arc::new(Sealer::new(&data_key));
        reading.sealer = writing.sealer.clone();
        Ok(Self { writer: writer::Writer::start(writing), source: reading, installation: name.into() })
    }

    /// A connection for queries that change nothing.
    pub async fn read(&self) -> Result<Tx> {
        self.source.connect().await
    }

    /// Applies a request, and returns once it is durable.
    pub async fn write<W: Write>(&self, request: W) -> Result<W::Reply> {
        self.writer.submit(request).await
    }

    /// The random name that this database was given when it was created.
    pub fn installation(&self) -> &str {
        &self.installation
    }
}
