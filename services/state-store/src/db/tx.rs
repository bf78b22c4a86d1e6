//! Runs SQL, written once for both databases with `$1` parameters and no NULLs.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::sync::Arc;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::{Any, Arguments, AssertSqlSafe, Executor, FromRow};

use super::rows::Rows;
use super::{Result, Sealer};

/// The most rows or list entries in one statement. SQLite looks each parameter up by name.
const CHUNK: usize = 64;

/// A value for a parameter.
#[derive(Clone)]
pub enum Arg {
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Builds a list of [`Arg`]s.
macro_rules! args {
    ($($value:expr),* $(,)?) => { vec![$($crate::db::Arg::from($value)),*] };
}
pub(crate) use args;

macro_rules! integer_args {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Arg {
            fn from(value: $kind) -> Self {
                Self::Int(value as i64)
            }
        }
    )*};
}
integer_args!(i64, u64, i32, u32, usize, bool);

impl From<&str> for Arg {
    fn from(text: &str) -> Self {
        // Postgres refuses NUL in text.
        Self::Text(text.replace('\0', "\u{fffd}"))
    }
}

impl From<&String> for Arg {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Vec<u8>> for Arg {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

fn bind(args: Vec<Arg>) -> Result<AnyArguments> {
    let mut bound = AnyArguments::default();
    for arg in args {
        match arg {
            Arg::Int(value) => bound.add(value),
            Arg::Text(value) => bound.add(value),
            Arg::Bytes(value) => bound.add(value),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(bound)
}

/// `$first, …` for `count` parameters.
fn parameters(first: usize, count: usize) -> String {
    let mut list = format!("${first}");
    (first + 1..first + count).for_each(|number| write!(list, ",${number}").expect("strings take any write"));
    list
}

/// Splits `all` into chunks whose lengths are powers of two, so that few distinct statements are prepared.
fn chunks<T>(all: Vec<T>) -> impl Iterator<Item = Vec<T>> {
    let mut rest = all.into_iter();
    std::iter::from_fn(move || {
        let length = 1 << rest.len().min(CHUNK).checked_ilog2()?;
        Some(rest.by_ref().take(length).collect())
    })
}

/// A row as a tuple.
pub trait Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin> Row for T {}

/// A connection: in a transaction if the writer lent it.
pub struct Tx {
    connection: PoolConnection<Any>,
    in_transaction: bool,
    sealer: Arc<Sealer>,
    pub(super) rows: Rows,
    /// The epochs of the groups that were looked up.
    pub epochs: HashMap<String, u64>,
    /// The one time that everything in the transaction happens at.
    pub now_ms: i64,
}

impl Tx {
    pub(super) fn new(connection: PoolConnection<Any>, sealer: Arc<Sealer>) -> Self {
        let (rows, epochs) = Default::default();
        Self { connection, in_transaction: false, sealer, rows, epochs, now_ms: trawl_proto::now_ms() }
    }

    pub(super) async fn begin(&mut self, sql: &'static str) -> Result<()> {
        self.in_transaction = true;
        self.connection.execute(sql).await?;
        self.now_ms = trawl_proto::now_ms();
        Ok(())
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        self.flush().await?;
        self.end("COMMIT").await
    }

    pub(super) async fn end(mut self, sql: &'static str) -> Result<()> {
        self.connection.execute(sql).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub(super) async fn script(&mut self, sql: String) -> Result<()> {
        Ok(self.connection.execute(AssertSqlSafe(sql)).await.map(drop)?)
    }

    /// Runs a statement, and returns how many rows it changed.
    ///
    /// No statement sees changed jobs and tasks until they are [flushed](Self::flush).
    pub async fn run(&mut self, sql: &str, args: Vec<Arg>) -> Result<u64> {
        Ok(sqlx::query_with(AssertSqlSafe(sql), bind(args)?).execute(&mut *self.connection).await?.rows_affected())
    }

    /// All the rows of a query.
    pub async fn rows<T: Row>(&mut self, sql: &str, args: Vec<Arg>) -> Result<Vec<T>> {
        Ok(sqlx::query_as_with(AssertSqlSafe(sql), bind(args)?).fetch_all(&mut *self.connection).await?)
    }

    /// The row of a query that has at most one.
    pub async fn row<T: Row>(&mut self, sql: &str, args: Vec<Arg>) -> Result<Option<T>> {
        Ok(self.rows(sql, args).await?.pop())
    }

    /// The id for a new row of `table`: the time in microseconds, or else the first one that is free above it.
    pub async fn next_id(&mut self, table: &'static str) -> Result<i64> {
        let last: Option<(i64,)> =
            self.row(&format!("SELECT id FROM {table} ORDER BY id DESC LIMIT 1"), Vec::new()).await?;
        Ok(last.map_or(0, |(id,)| id + 1).max(self.now_ms * 1000))
    }

    /// Runs a statement in which `(…)` stands for `list`, in as many pieces as it takes.
    pub async fn among<T: Row>(&mut self, sql: &str, args: Vec<Arg>, list: Vec<Arg>) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for chunk in chunks(list) {
            let sql = sql.replace('…', &parameters(args.len() + 1, chunk.len()));
            found.extend(self.rows(&sql, [args.clone(), chunk].concat()).await?);
        }
        Ok(found)
    }

    /// Runs an INSERT in which `VALUES …` stands for `rows`, in as many pieces as it takes.
    pub async fn insert(&mut self, sql: &str, rows: Vec<Vec<Arg>>) -> Result<()> {
        for chunk in chunks(rows) {
            let width = chunk[0].len();
            let values: Vec<_> =
                (0..chunk.len()).map(|row| format!("({})", parameters(row * width + 1, width))).collect();
            self.run(&sql.replace('…', &values.join(",")), chunk.into_iter().flatten().collect()).await?;
        }
        Ok(())
    }

    /// Encrypts a value for storage.
    pub fn seal(&self, value: impl Into<Vec<u8>>) -> Vec<u8> {
        self.sealer.seal(value.into())
    }

    /// The inverse of [`seal`](Self::seal).
    pub fn unseal(&self, sealed: Vec<u8>) -> Result<Vec<u8>> {
        Ok(self.sealer.unseal(sealed)?)
    }

    /// Unseals what was sealed as text.
    pub fn unseal_text(&self, sealed: Vec<u8>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.unseal(sealed)?).into_owned())
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        if self.in_transaction {
            self.connection.close_on_drop();
        }
    }
}
