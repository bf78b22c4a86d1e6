//! MySQL and MariaDB. The session's zone is UTC, so a `TIMESTAMP` is an instant and a `DATETIME` is as it was written.

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::civil::DateTime;
use sqlx::error::BoxDynError;
use sqlx::mysql::types::MySqlTime;
use sqlx::mysql::{MySql, MySqlColumn, MySqlConnectOptions, MySqlConnection, MySqlSslMode, MySqlValueRef};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Decode, Executor, Row, TypeInfo};
use trawl_engine::DeclaredType;
use trawl_engine::rows::Cell;
use trawl_engine::tracking::column::Key;

use super::{Session, failure, starts_result, unreachable};
use crate::Failure;
use crate::sources::database::address::Address;
use crate::sources::database::batches::Batcher;
use crate::sources::database::halt;
use crate::sources::database::select::{Select, Spelling, quote};

const OPTIONS: &str = "socket collation sslmode ssl-mode sslca ssl-ca sslcert ssl-cert sslkey ssl-key";

pub struct Mysql {
    connection: MySqlConnection,
    options: MySqlConnectOptions,
    thread: u64,
}

fn options(address: &Address) -> Result<MySqlConnectOptions, Failure> {
    let url = address.url(&["mysql", "mysqls", "mariadb"], OPTIONS)?;
    let mut options = MySqlConnectOptions::from_url(&url).map_err(halt)?;
    if let Some(user) = &address.user {
        options = options.username(user);
    }
    if let Some(password) = &address.password {
        options = options.password(password);
    }
    let mode = options.get_ssl_mode();
    if matches!((url.scheme(), mode), ("mysqls", MySqlSslMode::Preferred) | (_, MySqlSslMode::Required)) {
        let verifies = !address.policy.allow_insecure_tls;
        options = options.ssl_mode(if verifies { MySqlSslMode::VerifyIdentity } else { MySqlSslMode::Required });
    }
    let names_authority = url.query_pairs().any(|(name, _)| name.ends_with("ca"));
    if let Some(authorities) = address.authorities()?.filter(|_| !names_authority) {
        options = options.ssl_ca_from_pem(authorities);
    }
    // The query must mean what it does in the server's own client.
    Ok(options.pipes_as_concat(false).no_engine_substitution(false).disable_statement_logging())
}

impl Mysql {
    pub async fn connect(address: &Address, read_only: bool) -> Result<Mysql, Failure> {
        let options = options(address)?;
        let mut connection = options.connect().await.map_err(unreachable)?;
        // The server would hang up after a minute on a read that waits for its destination.
        connection.execute("SET SESSION net_write_timeout = 3600").await.map_err(failure)?;
        if read_only {
            connection.execute("START TRANSACTION READ ONLY").await.map_err(failure)?;
        }
        let thread = sqlx::query_scalar("SELECT CAST(CONNECTION_ID() AS UNSIGNED)").fetch_one(&mut connection).await;
        Ok(Mysql { thread: thread.map_err(failure)?, connection, options })
    }
}

struct Backticks;

impl Spelling for Backticks {
    fn column(&self, name: &str) -> String {
        quote(name, '`', '`')
    }

    fn parameter(&self, _: usize, _: &str, key: &Key) -> String {
        // A number and a string would be compared as doubles.
        let scale = key.as_str().split_once('.').map_or(0, |(_, fraction)| fraction.len().min(30));
        if key.time().is_some() { "?".into() } else { format!("CAST(? AS DECIMAL(65, {scale}))") }
    }
}

#[derive(Clone, Copy)]
enum Type {
    Signed,
    Unsigned { is_wide: bool },
    Real,
    Double,
    Decimal,
    Json,
    Date,
    Timestamp { zoned: bool },
    Time,
    Text,
    Bytes,
}

impl Type {
    fn of(column: &MySqlColumn) -> Type {
        let info = column.type_info();
        match info.name() {
            "BIGINT UNSIGNED" => Type::Unsigned { is_wide: true },
            "YEAR" | "BIT" => Type::Unsigned { is_wide: false },
            // `BOOLEAN` is a `TINYINT(1)`, which can hold any byte.
            _ if <u64 as sqlx::Type<MySql>>::compatible(info) => Type::Unsigned { is_wide: false },
            _ if <i64 as sqlx::Type<MySql>>::compatible(info) => Type::Signed,
            "FLOAT" => Type::Real,
            "DOUBLE" => Type::Double,
            "DECIMAL" => Type::Decimal,
            "JSON" => Type::Json,
            "DATE" => Type::Date,
            "DATETIME" => Type::Timestamp { zoned: false },
            "TIMESTAMP" => Type::Timestamp { zoned: true },
            "TIME" => Type::Time,
            "SET" => Type::Text,
            _ if <str as sqlx::Type<MySql>>::compatible(info) => Type::Text,
            _ => Type::Bytes,
        }
    }

    fn declared(self) -> Option<DeclaredType> {
        match self {
            Type::Unsigned { is_wide: true } => Some(DeclaredType::Unsigned),
            Type::Decimal => Some(DeclaredType::Decimal),
            Type::Date => Some(DeclaredType::Date),
            Type::Timestamp { zoned } => Some(DeclaredType::Timestamp { zoned, nanos: false }),
            _ => None,
        }
    }

    fn read<'a>(self, value: MySqlValueRef<'a>, scratch: &'a mut String) -> Result<Cell<'a>, BoxDynError> {
        // The driver's own test would take a date of zeroes for a null.
        let Ok(bytes) = <&[u8] as Decode<MySql>>::decode(value.clone()) else { return Ok(Cell::Null) };
        let mut keep = |text: String| *scratch = text;
        Ok(match self {
            Type::Signed => Cell::Int(Decode::<MySql>::decode(value)?),
            Type::Unsigned { .. } => {
                keep(<u64 as Decode<MySql>>::decode(value)?.to_string());
                Cell::Digits(scratch)
            }
            Type::Real => Cell::Real(Decode::<MySql>::decode(value)?),
            Type::Double => Cell::Double(Decode::<MySql>::decode(value)?),
            Type::Decimal => Cell::Digits(without_zerofill(str::from_utf8(bytes)?)),
            Type::Json => Cell::Json(str::from_utf8(bytes)?),
            Type::Date => {
                keep(date_text(bytes).chars().take(10).collect());
                Cell::Text(scratch)
            }
            Type::Timestamp { zoned } => {
                keep(date_text(bytes));
                scratch.parse::<DateTime>().map_or(Cell::Text(scratch), |time| Cell::time(time, zoned))
            }
            Type::Time => {
                let time = <MySqlTime as Decode<MySql>>::decode(value)?;
                let sign = if time.sign().is_negative() { "-" } else { "" };
                let clock = format!("{sign}{:02}:{:02}:{:02}", time.hours(), time.minutes(), time.seconds());
                keep(clock + &fraction(time.microseconds()));
                Cell::Text(scratch)
            }
            Type::Text => str::from_utf8(bytes).map_or(Cell::Bytes(bytes), Cell::Text),
            Type::Bytes => Cell::Bytes(bytes),
        })
    }
}

/// JSON allows no leading zeroes.
fn without_zerofill(number: &str) -> &str {
    let zeroes = number.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
    &number[zeroes..]
}

fn fraction(micros: u32) -> String {
    if micros == 0 { String::new() } else { format!(".{micros:06}") }
}

/// A date as the text protocol has it. In the binary one it is a length, and as many of its fields as are not zero.
fn date_text(bytes: &[u8]) -> String {
    let [0..=11, given @ ..] = bytes else { return String::from_utf8_lossy(bytes).into_owned() };
    let mut fields = [0; 11];
    fields.iter_mut().zip(given).for_each(|(field, byte)| *field = *byte);
    let [low, high, month, day, hour, minute, second, micros @ ..] = fields;
    let (year, fraction) = (u16::from_le_bytes([low, high]), fraction(u32::from_le_bytes(micros)));
    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}")
}

#[async_trait]
impl Session for Mysql {
    async fn read(&mut self, select: &Select, rows: &mut Batcher) -> Result<(), Failure> {
        let (sql, keys) = select.to_sql(&Backticks);
        let mut stream = if select.statement.is_query {
            let query = keys.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, key| query.bind(key.to_string()));
            query.fetch(&mut self.connection)
        } else {
            sqlx::raw_sql(AssertSqlSafe(sql)).fetch(&mut self.connection)
        };
        let (mut previous, mut types, mut scratch) = (None, Vec::new(), String::new());
        while let Some(row) = stream.try_next().await.map_err(failure)? {
            if starts_result(previous.as_ref(), &row) {
                types = row.columns().iter().map(Type::of).collect();
                let columns = row.columns().iter().zip(&types).map(|(column, of)| (column.name(), of.declared()));
                rows.begin(columns.collect()).await?;
            }
            for (index, of) in types.iter().enumerate() {
                let cell = of.read(row.try_get_raw(index).map_err(failure)?, &mut scratch);
                rows.put(index, cell.map_err(|why| halt(format!("column `{}`: {why}", row.column(index).name())))?);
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
        let mut other = self.options.connect().await.map_err(unreachable)?;
        // `KILL` takes no parameter everywhere, and this is the server's own number.
        other.execute(AssertSqlSafe(format!("KILL QUERY {}", self.thread))).await.map_err(failure)?;
        other.close().await.map_err(failure)
    }
}
