//! All that differs between SQLite and Postgres.

use std::path::PathBuf;
use std::time::Duration;

use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;
use tonic::Status;

use super::Result;

/// Where the store keeps its data.
#[derive(Clone)]
pub enum Database {
    /// A SQLite file, at an absolute path. It is created if need be.
    Sqlite(PathBuf),
    /// A `postgres://` URL.
    Postgres(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Database {
    pub(super) fn connect(&self, connections: u32) -> Result<(AnyPool, Dialect)> {
        sqlx::any::install_default_drivers();
        let (url, dialect) = match self {
            Self::Sqlite(path) => {
                let file = url::Url::from_file_path(path)
                    .map_err(|()| Status::invalid_argument(format!("{} is not an absolute path", path.display())))?;
                (format!("sqlite://{}?mode=rwc", file.path()), Dialect::Sqlite)
            }
            Self::Postgres(url) => (url.clone(), Dialect::Postgres),
        };
        let pool = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(Duration::from_secs(5))
            .test_before_acquire(false)
            .after_connect(move |connection, _| {
                Box::pin(async move { sqlx::Executor::execute(connection, dialect.session()).await.map(drop) })
            })
            .connect_lazy(&url)
            .map_err(|_| Status::invalid_argument("the database URL is not of the form postgres://user@host/name"))?;
        Ok((pool, dialect))
    }
}

impl Dialect {
    fn session(self) -> &'static str {
        match self {
            // Files are published on the strength of a commit, so it has to survive a power cut.
            Self::Sqlite => "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
            // A replica that froze or was cut off while it held the write lock must not hold up the others.
            // A plan that was cached while a job had few tasks would scan them all once it has many.
            Self::Postgres => {
                "SET idle_in_transaction_session_timeout = '2s'; SET tcp_user_timeout = '5s'; \
                SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET client_min_messages = warning; \
                SET plan_cache_mode = force_custom_plan"
            }
        }
    }

    /// How long a batch of writes may take. A connection to a server that has vanished would wait for ever.
    pub fn patience(self) -> Duration {
        match self {
            Self::Sqlite => Duration::MAX,
            Self::Postgres => Duration::from_secs(60),
        }
    }

    /// One writer at a time on both databases, so that the rules need no locks of their own.
    pub fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => "BEGIN; SELECT 1 FROM (SELECT pg_advisory_xact_lock(500068349804)) AS locked",
        }
    }

    /// Schemas are written for Postgres.
    pub fn schema(self, sql: &str) -> String {
        match self {
            Self::Sqlite => sql.replace("BYTEA", "BLOB"),
            Self::Postgres => sql.to_owned(),
        }
    }
}

/// A full disk under SQLite will not mend itself while a run waits; any other fault may.
pub fn status(error: &sqlx::Error) -> Status {
    const SQLITE_FULL: &str = "13";
    match error.as_database_error().and_then(|error| error.code()).as_deref() {
        Some(SQLITE_FULL) => Status::resource_exhausted("the disk of the data directory is full"),
        _ => Status::unavailable(format!("the database failed: {error}")),
    }
}
