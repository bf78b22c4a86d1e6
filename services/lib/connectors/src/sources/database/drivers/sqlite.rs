//! SQLite. Each value has a type of its own, whatever its column declares.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::TryStreamExt;
use libsqlite3_sys::{SQLITE_LIMIT_ATTACHED, sqlite3_limit};
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteRow};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Row, TypeInfo, ValueRef};
use trawl_engine::rows::Cell;
use trawl_engine::tracking::column::Key;

use super::{Session, failure, starts_result, unreachable};
use crate::Failure;
use crate::location::{check_not_private, real_path};
use crate::sources::database::address::Address;
use crate::sources::database::batches::Batcher;
use crate::sources::database::halt;
use crate::sources::database::select::{Select, Spelling, quote};

/// How many of SQLite's steps pass between two looks for a cancellation.
const STEPS: i32 = 10_000;

pub struct Sqlite {
    connection: SqliteConnection,
    is_cancelled: Arc<AtomicBool>,
}

impl Sqlite {
    pub async fn open(address: &Address, read_only: bool) -> Result<Sqlite, Failure> {
        let text = address.string.expose();
        let url_path = ["sqlite://", "sqlite:", "file://", "file:"].iter().find_map(|scheme| text.strip_prefix(scheme));
        let path = real_path(Path::new(url_path.and_then(|rest| rest.split('?').next()).unwrap_or(text)));
        check_not_private(&path, &address.policy).map_err(halt)?;
        let options = SqliteConnectOptions::new().filename(path).read_only(read_only);
        let options = options.busy_timeout(address.request_timeout).disable_statement_logging();
        let mut connection = options.connect().await.map_err(unreachable)?;

        let is_cancelled = Arc::new(AtomicBool::new(false));
        let (mut handle, flag) = (connection.lock_handle().await.map_err(failure)?, is_cancelled.clone());
        handle.set_progress_handler(STEPS, move || !flag.load(Ordering::Relaxed));
        // `ATTACH` and `VACUUM INTO` would reach files that have not been checked.
        // SAFETY: the handle is of an open connection, which nothing else uses while it is locked.
        unsafe { sqlite3_limit(handle.as_raw_handle().as_ptr(), SQLITE_LIMIT_ATTACHED, 0) };
        drop(handle);
        Ok(Sqlite { connection, is_cancelled })
    }
}

struct Quotes;

impl Spelling for Quotes {
    fn column(&self, name: &str) -> String {
        quote(name, '"', '"')
    }

    fn parameter(&self, number: usize, _: &str, _: &Key) -> String {
        format!("?{number}")
    }
}

fn cell(row: &SqliteRow, index: usize) -> Result<Cell<'_>, sqlx::Error> {
    let value = row.try_get_raw(index)?;
    Ok(match value.type_info().name() {
        _ if value.is_null() => Cell::Null,
        "INTEGER" => Cell::Int(row.try_get_unchecked(index)?),
        "REAL" => Cell::Double(row.try_get_unchecked(index)?),
        name => {
            let bytes = row.try_get_unchecked(index)?;
            str::from_utf8(bytes).ok().filter(|_| name == "TEXT").map_or(Cell::Bytes(bytes), Cell::Text)
        }
    })
}

#[async_trait]
impl Session for Sqlite {
    async fn read(&mut self, select: &Select, rows: &mut Batcher) -> Result<(), Failure> {
        let (sql, keys) = select.to_sql(&Quotes);
        let query = keys.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, key| {
            match (key.as_str().parse::<i64>(), key.as_str().parse::<f64>()) {
                (Ok(integer), _) => query.bind(integer),
                (_, Ok(real)) => query.bind(real),
                _ => query.bind(key.to_string()),
            }
        });
        let (mut stream, mut previous) = (query.fetch(&mut self.connection), None);
        while let Some(row) = stream.try_next().await.map_err(failure)? {
            if starts_result(previous.as_ref(), &row) {
                rows.begin(row.columns().iter().map(|column| (column.name(), None)).collect()).await?;
            }
            for index in 0..row.len() {
                rows.put(index, cell(&row, index).map_err(failure)?);
            }
            previous = Some(row);
            if rows.end_row()? {
                rows.send().await;
            }
        }
        Ok(())
    }

    async fn close(self: Box<Self>) -> Result<(), Failure> {
        self.connection.close().await.map_err(failure)
    }

    async fn cancel(self: Box<Self>) -> Result<(), Failure> {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.close().await
    }
}
