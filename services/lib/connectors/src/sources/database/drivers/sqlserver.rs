//! Microsoft SQL Server. It has no read-only transaction, so a validated query runs in one that is never committed.

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use tiberius::error::Error;
use tiberius::time::{DateTime2, Time};
use tiberius::{AuthMethod, Client, ColumnData, ColumnType as Wire, Config, QueryItem, ToSql};
use tokio::net::TcpStream;
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};
use trawl_engine::rows::Cell;
use trawl_engine::tracking::column::Key;
use trawl_engine::{DeclaredType, decimal_text};

use super::Session;
use crate::Failure;
use crate::sources::database::address::Address;
use crate::sources::database::batches::Batcher;
use crate::sources::database::halt;
use crate::sources::database::select::{Select, Spelling, quote};

/// Where `datetime` and `smalldatetime` count from, and where the newer types do.
const YEAR_1900: DateTime = date(1900, 1, 1).at(0, 0, 0, 0);
const YEAR_1: DateTime = date(1, 1, 1).at(0, 0, 0, 0);
/// The driver gives `money` as a double, which holds all four decimals only below this.
const EXACT_MONEY: f64 = 2e11;

pub struct SqlServer(Client<Compat<TcpStream>>);

fn failure(error: Error) -> Failure {
    match error {
        Error::Server(own) => halt(own.message()),
        Error::Io { .. } | Error::Tls(_) => Failure::transient(error),
        _ => halt(error),
    }
}

fn config(address: &Address) -> Result<Config, Failure> {
    // The parser's message can quote the string.
    let mut config = Config::from_ado_string(&address.string).map_err(|_| {
        halt(
            "the connection string is not of the form Server=host,port; Database=name; User Id=user; Password=password",
        )
    })?;
    let plain: String = address.string.to_lowercase().chars().filter(|&c| c.is_alphanumeric() || c == '=').collect();
    if ["true", "yes"].iter().any(|truth| plain.contains(&format!("trustservercertificate={truth}"))) {
        if !address.policy.allow_insecure_tls {
            return Err(halt("TrustServerCertificate needs an executor with --allow-insecure-tls; or use --ca-file"));
        }
    } else if let Some(authorities) = address.authorities()? {
        config.trust_cert_ca_bundle(authorities);
    }
    if let Some(user) = &address.user {
        config.authentication(AuthMethod::sql_server(user, address.password.as_deref().unwrap_or_default()));
    }
    // The reading has timeouts of its own.
    config.handshake_timeout(None);
    config.command_timeout(None);
    Ok(config)
}

async fn log_in(config: Config) -> Result<Client<Compat<TcpStream>>, Error> {
    let socket = TcpStream::connect(config.get_addr()).await?;
    socket.set_nodelay(true)?;
    Client::connect(config, socket.compat_write()).await
}

impl SqlServer {
    pub async fn connect(address: &Address, read_only: bool) -> Result<SqlServer, Failure> {
        let mut config = config(address)?;
        let client = match log_in(config.clone()).await {
            // Azure's gateway names the server that has the database.
            Err(Error::Routing { host, port }) => {
                config.host(host);
                config.port(port);
                log_in(config).await
            }
            client => client,
        };
        let mut client = client
            .map_err(|error| Failure::transient(format!("cannot connect to the database: {}", failure(error))))?;
        if read_only {
            client.begin_transaction().await.map_err(failure)?;
        }
        Ok(SqlServer(client))
    }
}

struct Brackets;

impl Spelling for Brackets {
    fn column(&self, name: &str) -> String {
        quote(name, '[', ']')
    }

    /// It is sent as text, which the server converts to the column's type.
    fn parameter(&self, number: usize, _: &str, _: &Key) -> String {
        format!("@P{number}")
    }
}

fn declared(wire: Wire) -> Option<DeclaredType> {
    match wire {
        Wire::Decimaln | Wire::Numericn | Wire::Money | Wire::Money4 => Some(DeclaredType::Decimal),
        Wire::Daten => Some(DeclaredType::Date),
        Wire::Datetime | Wire::Datetime4 | Wire::Datetimen => {
            Some(DeclaredType::Timestamp { zoned: false, nanos: false })
        }
        Wire::Datetime2 => Some(DeclaredType::Timestamp { zoned: false, nanos: true }),
        Wire::DatetimeOffsetn => Some(DeclaredType::Timestamp { zoned: true, nanos: true }),
        _ => None,
    }
}

fn days(count: impl Into<i64>) -> SignedDuration {
    SignedDuration::from_hours(24 * count.into())
}

fn since_midnight(time: Time) -> SignedDuration {
    let unit = 10_i128.pow(9_u32.saturating_sub(time.scale().into()));
    SignedDuration::from_nanos_i128(i128::from(time.increments()) * unit)
}

fn date_time(value: DateTime2) -> DateTime {
    YEAR_1.saturating_add(days(value.date().days()) + since_midnight(value.time()))
}

/// The layouts are those of MS-TDS, section 2.2.5.5.1.
fn cell<'a>(wire: Wire, data: &'a ColumnData<'_>, scratch: &'a mut String) -> Result<Cell<'a>, &'static str> {
    let keep = move |text: String| -> &'a str {
        let scratch = scratch;
        *scratch = text;
        scratch.as_str()
    };
    let cell = match data {
        ColumnData::U8(number) => number.map(|number| Cell::Int(number.into())),
        ColumnData::I16(number) => number.map(|number| Cell::Int(number.into())),
        ColumnData::I32(number) => number.map(|number| Cell::Int(number.into())),
        ColumnData::I64(number) => number.map(Cell::Int),
        ColumnData::F32(number) => number.map(Cell::Real),
        ColumnData::F64(Some(amount)) if matches!(wire, Wire::Money | Wire::Money4) => {
            if amount.abs() >= EXACT_MONEY {
                return Err("an amount of money this large would lose digits: select it AS decimal(19, 4)");
            }
            Some(Cell::Digits(keep(format!("{amount:.4}"))))
        }
        ColumnData::F64(number) => number.map(Cell::Double),
        ColumnData::Bit(truth) => truth.map(Cell::Bool),
        ColumnData::String(text) => text.as_deref().map(Cell::Text),
        ColumnData::Guid(id) => id.map(|id| Cell::Text(keep(id.to_string()))),
        ColumnData::Binary(bytes) => bytes.as_deref().map(Cell::Bytes),
        ColumnData::Numeric(number) => number.map(|n| Cell::Digits(keep(decimal_text(n.value(), n.scale())))),
        ColumnData::Xml(xml) => xml.as_deref().map(|xml| Cell::Text(xml.as_ref())),
        // Three-hundredths of a second, which the server shows and takes back as the nearest millisecond.
        ColumnData::DateTime(time) => time.map(|time| {
            let ms = (i64::from(time.seconds_fragments()) * 10 + 1) / 3;
            Cell::time(YEAR_1900.saturating_add(days(time.days()) + SignedDuration::from_millis(ms)), false)
        }),
        ColumnData::SmallDateTime(time) => time.map(|time| {
            let minutes = SignedDuration::from_mins(time.seconds_fragments().into());
            Cell::time(YEAR_1900.saturating_add(days(time.days()) + minutes), false)
        }),
        ColumnData::Time(time) => {
            time.map(|time| Cell::Text(keep(YEAR_1.saturating_add(since_midnight(time)).time().to_string())))
        }
        ColumnData::Date(day) => {
            day.map(|day| Cell::Text(keep(YEAR_1.saturating_add(days(day.days())).date().to_string())))
        }
        ColumnData::DateTime2(time) => time.map(|time| Cell::time(date_time(time), false)),
        // The date and time are those of UTC, whatever the offset beside them.
        ColumnData::DateTimeOffset(time) => time.map(|time| Cell::time(date_time(time.datetime2()), true)),
    };
    Ok(cell.unwrap_or(Cell::Null))
}

#[async_trait]
impl Session for SqlServer {
    async fn read(&mut self, select: &Select, rows: &mut Batcher) -> Result<(), Failure> {
        let (sql, keys) = select.to_sql(&Brackets);
        let keys: Vec<_> = keys.into_iter().map(Key::as_str).collect();
        let parameters: Vec<_> = keys.iter().map(|key| key as &dyn ToSql).collect();
        let (mut stream, mut scratch) = (self.0.query(sql, &parameters).await.map_err(failure)?, String::new());
        while let Some(item) = stream.try_next().await.map_err(failure)? {
            match item {
                QueryItem::Metadata(result) => {
                    let columns = result.columns().iter().map(|column| (column.name(), declared(column.column_type())));
                    rows.begin(columns.collect()).await?;
                }
                QueryItem::Row(row) => {
                    for (index, (column, data)) in row.cells().enumerate() {
                        let cell = cell(column.column_type(), data, &mut scratch);
                        rows.put(index, cell.map_err(|why| halt(format!("column `{}`: {why}", column.name())))?);
                    }
                    if rows.end_row()? {
                        rows.send().await;
                    }
                }
            }
        }
        Ok(())
    }

    async fn close(self: Box<Self>) -> Result<(), Failure> {
        self.0.close().await.map_err(failure)
    }

    async fn cancel(mut self: Box<Self>) -> Result<(), Failure> {
        self.0.cancel_query().await.map_err(failure)
    }
}

#[cfg(test)]
mod tests {
    use tiberius::numeric::Numeric;
    use tiberius::time::{self, Date, DateTimeOffset, SmallDateTime};

    use super::*;
    use crate::sources::database::statement::Statement;

    fn json(wire: Wire, data: ColumnData<'_>) -> String {
        let mut out = Vec::new();
        cell(wire, &data, &mut String::new()).unwrap().write(None, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn times_are_read_as_the_protocol_lays_them_out() {
        let old = |days, ticks| json(Wire::Datetime, ColumnData::DateTime(Some(time::DateTime::new(days, ticks))));
        assert_eq!(old(-53690, 1), r#""1753-01-01T00:00:00.003""#);
        assert_eq!(old(0, 2), r#""1900-01-01T00:00:00.007""#);
        assert_eq!(old(2_958_463, 25_919_999), r#""9999-12-31T23:59:59.997""#);
        let small = ColumnData::SmallDateTime(Some(SmallDateTime::new(65535, 1439)));
        assert_eq!(json(Wire::Datetime4, small), r#""2079-06-06T23:59:00""#);

        let (last_day, last_tick) = (Date::new(3_652_058), Time::new(863_999_999_999, 7));
        assert_eq!(json(Wire::Daten, ColumnData::Date(Some(Date::new(0)))), r#""0001-01-01""#);
        assert_eq!(json(Wire::Timen, ColumnData::Time(Some(Time::new(3_723_004, 3)))), r#""01:02:03.004""#);
        let last = ColumnData::DateTime2(Some(DateTime2::new(last_day, last_tick)));
        assert_eq!(json(Wire::Datetime2, last), r#""9999-12-31T23:59:59.9999999""#);
        let noon = DateTimeOffset::new(DateTime2::new(Date::new(719_162), Time::new(43_200, 0)), -300);
        assert_eq!(json(Wire::DatetimeOffsetn, ColumnData::DateTimeOffset(Some(noon))), r#""1970-01-01T12:00:00Z""#);
    }

    #[test]
    fn numbers_keep_their_digits_or_are_refused() {
        let decimal =
            |units, scale| json(Wire::Decimaln, ColumnData::Numeric(Some(Numeric::new_with_scale(units, scale))));
        assert_eq!(decimal(-5, 3), "-0.005");
        assert_eq!(decimal(10_i128.pow(38) - 1, 0), "9".repeat(38));
        assert_eq!(json(Wire::Money, ColumnData::F64(Some(1_999_999_999_999_999.0 / 1e4))), "199999999999.9999");
        assert!(cell(Wire::Money, &ColumnData::F64(Some(9e14)), &mut String::new()).is_err());
        assert_eq!(json(Wire::Int1, ColumnData::U8(Some(255))), "255");
        assert_eq!(json(Wire::Intn, ColumnData::I64(None)), "null");
    }

    #[test]
    fn a_query_is_enclosed_as_the_dialect_demands() {
        let sql = ";WITH a AS (SELECT * FROM t) SELECT TOP (5) * FROM a ORDER BY id;";
        let mut statement = Statement::new(sql.into(), trawl_model::config::DatabaseType::Sqlserver, true).unwrap();
        assert_eq!(statement.take_limit(), Some(5));
        let (sql, _) = Select::of(statement).ranked("i]d", 5).to_sql(&Brackets);
        assert_eq!(
            sql.split_whitespace().collect::<Vec<_>>().join(" "),
            "WITH a AS (SELECT * FROM t) SELECT * FROM (SELECT * FROM a) AS q WHERE (q.[i]]d] IS NOT NULL) \
             ORDER BY q.[i]]d] ASC OFFSET 4 ROWS FETCH NEXT 1 ROWS ONLY"
        );
    }
}
