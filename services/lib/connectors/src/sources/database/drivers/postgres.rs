//! PostgreSQL. A query's common types come in the binary format, and the others are asked for as text.

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::postgres::{PgColumn, PgConnectOptions, PgConnection, PgSslMode, PgValueFormat};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Executor, Row, SqlSafeStr, Statement, ValueRef};
use trawl_engine::tracking::column::Key;

use super::postgres_values::Type;
use super::{Session, failure, starts_result, unreachable};
use crate::Failure;
use crate::sources::database::address::Address;
use crate::sources::database::halt;
use crate::sources::database::rows::{Cell, Rows, find_column};
use crate::sources::database::select::{Select, Spelling, quote};

const OPTIONS: &str =
    "host hostaddr port dbname user password application_name options sslmode sslrootcert sslcert sslkey";

pub struct Postgres {
    connection: PgConnection,
    options: PgConnectOptions,
    process: i32,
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
        let process = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut connection).await;
        Ok(Postgres { process: process.map_err(failure)?, connection, options })
    }
}

/// The columns of the user's query. Trawl's names them by position, since their own names may repeat.
struct Columns(Vec<(String, Type)>);

impl Columns {
    fn of(columns: &[PgColumn]) -> Columns {
        Columns(columns.iter().map(|column| (column.name().to_owned(), Type::of(column.type_info()))).collect())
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
    async fn read(&mut self, select: &Select, rows: &mut Rows) -> Result<(), Failure> {
        let (text, mut columns) = (AssertSqlSafe(select.statement.text()), Columns(Vec::new()));
        let mut stream = if select.statement.is_query {
            columns = Columns::of(self.connection.prepare(text.into_sql_str()).await.map_err(failure)?.columns());
            let (sql, keys) = select.to_sql(&columns);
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
                rows.begin(columns.0.iter().map(|(name, of)| (name.as_str(), of.declared())).collect()).await?;
            }
            for (index, (name, of)) in columns.0.iter().enumerate() {
                let value = row.try_get_raw(index).map_err(failure)?;
                let cell = match (!value.is_null()).then(|| value.as_bytes().ok()).flatten() {
                    None => Some(Cell::Null),
                    Some(bytes) if value.format() == PgValueFormat::Binary && of.is_read_in_binary() => {
                        of.read_binary(bytes, &mut scratch)
                    }
                    Some(bytes) => str::from_utf8(bytes).ok().and_then(|text| of.read_text(text, &mut scratch)),
                };
                rows.put(
                    index,
                    cell.ok_or_else(|| halt(format!("column `{name}` has a value that is not of its type")))?,
                );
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
