//! PostgreSQL. A query's common types come in the binary format, and the others are asked for as text.

use std::mem;

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::postgres::{PgColumn, PgConnectOptions, PgConnection, PgSslMode, PgValueFormat};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Executor, Row, SqlSafeStr, Statement, ValueRef};
use trawl_engine::rows::Cell;
use trawl_engine::tracking::column::Key;

use super::postgres_values::Type;
use super::{Session, failure, starts_result, unreachable};
use crate::Failure;
use crate::sources::database::address::Address;
use crate::sources::database::batches::{Batcher, find_column};
use crate::sources::database::halt;
use crate::sources::database::select::{Select, Spelling, quote};

const OPTIONS: &str =
    "host hostaddr port dbname user password application_name options sslmode sslrootcert sslcert sslkey";

pub struct Postgres {
    connection: PgConnection,
    options: PgConnectOptions,
    process: i32,
    /// Other servers speak its protocol, and not all of them have `COPY`.
    can_copy: bool,
}

fn options(address: &Address) -> Result<PgConnectOptions, Failure> {
    let url = address.url(&["postgres", "postgresql"], OPTIONS)?;
    let states = |option: &str| url.query_pairs().any(|(name, _)| name == option);
    let mut options = PgConnectOptions::from_url(&url).map_err(halt)?;
    if let Some(user) = &address.user {
        options = options.username(user);
    }
    // Left alone, the driver would send the executor's own PGPASSWORD or .pgpass to any host that is named.
    if address.password.is_some() || !(url.password().is_some() || states("password")) {
        options = options.password(address.password.as_deref().unwrap_or_default());
    }
    if matches!(options.get_ssl_mode(), PgSslMode::Require) && !address.policy.allow_insecure_tls {
        options = options.ssl_mode(PgSslMode::VerifyFull);
    }
    if let Some(authorities) = address.authorities()?.filter(|_| !states("sslrootcert")) {
        options = options.ssl_root_cert_from_pem(authorities);
    }
    if options.get_application_name().is_none() {
        options = options.application_name("trawl");
    }
    // Named statements would outlive the transaction on a pooler's connection.
    Ok(options.statement_cache_capacity(0).disable_statement_logging())
}

impl Postgres {
    pub async fn connect(address: &Address, read_only: bool) -> Result<Postgres, Failure> {
        let options = options(address)?;
        let mut connection = options.connect().await.map_err(unreachable)?;
        if read_only {
            connection.execute("BEGIN READ ONLY").await.map_err(failure)?;
        }
        let about = sqlx::query_as::<_, (i32, String)>("SELECT pg_backend_pid(), version()");
        let (process, version) = about.fetch_one(&mut connection).await.map_err(failure)?;
        // Redshift calls itself PostgreSQL 8.
        let can_copy = version.starts_with("PostgreSQL") && connection.server_version_num() >= Some(90_000);
        Ok(Postgres { connection, options, process, can_copy })
    }

    /// The driver hands over a query's rows several times faster this way, but it takes no parameters.
    async fn copy(&mut self, sql: &str, columns: &Columns, rows: &mut Batcher) -> Result<(), Failure> {
        let copy = format!("COPY ({sql}) TO STDOUT (FORMAT binary)");
        let mut messages = self.connection.copy_out_raw(&copy).await.map_err(failure)?;
        let (mut is_first, mut scratch) = (true, Vec::new());
        columns.begin(rows).await?;
        while let Some(message) = messages.try_next().await.map_err(failure)? {
            let row = if mem::take(&mut is_first) { after_header(&message).ok_or_else(garbled)? } else { &message };
            if row == END_OF_ROWS {
                continue;
            }
            columns.put_copied(row, &mut scratch, rows)?;
            if rows.end_row()? {
                rows.send().await;
            }
        }
        Ok(())
    }
}

/// In binary `COPY`, each message is a row: its number of values, or this, and then each value after its length.
const END_OF_ROWS: [u8; 2] = (-1_i16).to_be_bytes();

fn garbled() -> Failure {
    halt("the server's reply to COPY is garbled")
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// The inner `None` is a null.
#[inline(always)]
fn take_value<'a>(row: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(i32::from_be_bytes(take(row)?)) {
        Ok(length) => row.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

/// The first message starts with a signature, flags, and extensions after their length.
fn after_header(message: &[u8]) -> Option<&[u8]> {
    let mut rest = message.strip_prefix(b"PGCOPY\n\xff\r\n\0")?.get(4..)?;
    take_value(&mut rest).map(|_| rest)
}

/// The columns of the user's query. Trawl's names them by position, since their own names may repeat.
struct Columns(Vec<(String, Type)>);

impl Columns {
    fn of(columns: &[PgColumn]) -> Columns {
        Columns(columns.iter().map(|column| (column.name().to_owned(), Type::of(column.type_info()))).collect())
    }

    async fn begin(&self, rows: &mut Batcher) -> Result<(), Failure> {
        rows.begin(self.0.iter().map(|(name, of)| (name.as_str(), of.declared())).collect()).await
    }

    /// Apart from the future that calls it, so that its place in the row stays in a register.
    #[inline(never)]
    fn put_copied(&self, mut row: &[u8], scratch: &mut Vec<u8>, rows: &mut Batcher) -> Result<(), Failure> {
        take::<2>(&mut row).ok_or_else(garbled)?;
        for index in 0..self.0.len() {
            self.put(index, take_value(&mut row).ok_or_else(garbled)?, true, scratch, rows)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn put(
        &self,
        index: usize,
        value: Option<&[u8]>,
        is_binary: bool,
        scratch: &mut Vec<u8>,
        rows: &mut Batcher,
    ) -> Result<(), Failure> {
        let (name, of) = &self.0[index];
        let put = match value {
            None => {
                rows.put(index, Cell::Null);
                Some(())
            }
            Some(bytes) if is_binary && of.is_read_in_binary() => of.read_binary(
                bytes,
                #[inline(always)]
                |cell| rows.put(index, cell),
            ),
            Some(bytes) => {
                let cell = str::from_utf8(bytes).ok().and_then(|text| of.read_text(text, scratch));
                cell.map(|cell| rows.put(index, cell))
            }
        };
        put.ok_or_else(|| halt(format!("column `{name}` has a value that is not of its type")))
    }

    fn find(&self, name: &str) -> Option<usize> {
        find_column(&self.0.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>(), name).ok()
    }
}

impl Spelling for Columns {
    fn column(&self, name: &str) -> String {
        // The server says best that a column is missing.
        self.find(name).map_or_else(|| quote(name, '"', '"'), |index| format!("q.trawl_{index}"))
    }

    fn parameter(&self, number: usize, column: &str, _: &Key) -> String {
        format!("CAST(${number} AS {})", self.find(column).map_or("text", |index| self.0[index].1.sql_name()))
    }

    fn lists(&self) -> Option<(String, String)> {
        let names: Vec<_> = (0..self.0.len()).map(|index| format!("trawl_{index}")).collect();
        // `concat` prints as psql does, which a cast to text does not for every type.
        let list = names.iter().zip(&self.0).map(|(name, (_, of))| match of.is_read_in_binary() {
            true => name.clone(),
            false => format!("CASE WHEN num_nulls({name}) = 0 THEN concat({name}) END"),
        });
        (!names.is_empty()).then(|| (list.collect::<Vec<_>>().join(", "), format!("({})", names.join(", "))))
    }
}

#[async_trait]
impl Session for Postgres {
    async fn read(&mut self, select: &Select, rows: &mut Batcher) -> Result<(), Failure> {
        let (text, mut columns) = (AssertSqlSafe(select.statement.text()), Columns(Vec::new()));
        let mut stream = if select.statement.is_query {
            columns = Columns::of(self.connection.prepare(text.into_sql_str()).await.map_err(failure)?.columns());
            let (sql, keys) = select.to_sql(&columns);
            if self.can_copy && keys.is_empty() && !columns.0.is_empty() {
                return self.copy(&sql, &columns, rows).await;
            }
            let query = keys.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, key| query.bind(key.to_string()));
            query.fetch(&mut self.connection)
        } else {
            sqlx::raw_sql(text).fetch(&mut self.connection)
        };
        let (mut first, mut scratch) = (None, Vec::new());
        while let Some(row) = stream.try_next().await.map_err(failure)? {
            let is_first = starts_result(first.as_ref(), &row);
            if is_first {
                if !select.statement.is_query {
                    columns = Columns::of(row.columns());
                }
                columns.begin(rows).await?;
            }
            for index in 0..columns.0.len() {
                let value = row.try_get_raw(index).map_err(failure)?;
                let bytes = (!value.is_null()).then(|| value.as_bytes().ok()).flatten();
                columns.put(index, bytes, value.format() == PgValueFormat::Binary, &mut scratch, rows)?;
            }
            if is_first {
                first = Some(row);
            }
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
        // The first connection stays open meanwhile, so that its process cannot be serving anyone else.
        let mut other = self.options.connect().await.map_err(unreachable)?;
        let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND state = 'active'";
        sqlx::query(cancel).bind(self.process).execute(&mut other).await.map_err(failure)?;
        other.close().await.map_err(failure)
    }
}
