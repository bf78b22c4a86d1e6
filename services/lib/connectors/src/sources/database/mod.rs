//! The Database collector. A [`statement`] is the user's SQL, and a [`select`] is that with Trawl's own conditions
//! around it. A [`reading`] runs one on a driver, whose rows come in [`batches`]. [`tracked`] decides
//! which selects a stateful run needs, and [`slices`] splits a read into tasks.

mod address;
mod batches;
mod drivers;
mod late;
mod reading;
mod select;
mod slices;
mod statement;
#[cfg(test)]
mod tests;
mod tracked;

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use trawl_engine::rows::Rows;
use trawl_engine::tracking::Memory;
use trawl_engine::tracking::column::{Key, Saved};
use trawl_expr::{Env, Expr, Map};
use trawl_model::Redactor;
use trawl_model::config::{Connection, Database};

use self::address::Address;
use self::reading::{Reading, Readings};
use self::select::Select;
use self::slices::Slice;
use self::statement::Statement;
use self::tracked::Tracking;
use crate::{Failure, Fault, Feed, Found, Item, Log, Policy, Source, SourceContext};

/// What a query's text can hold of a number without JavaScript rounding it.
const EXACT_DIGITS: usize = 15;

pub(super) struct DatabaseSource {
    cx: SourceContext,
    conf: Database,
    connection: Connection,
    query: Expr,
    zone: Option<TimeZone>,
    tracking: Option<Tracking>,
    readings: Readings,
}

/// A fault of the query or the configuration stops the job. Parking the task would leave a gap in the rows.
fn halt(why: impl ToString) -> Failure {
    Failure::new(Fault::Halt, why)
}

/// Connects, logs in and asks for one row. The error is the database's own, without the credentials.
pub async fn test_connection(connection: &Connection, env: &Env, policy: &Policy) -> Result<(), String> {
    let redactor = Redactor::new();
    let test = async {
        let address = Address::new(connection, env, policy, &redactor)?;
        let select = Select::of(Statement::new("SELECT 1".into(), connection.database_type, true)?);
        Readings::default().start(address, select, None).next().await
    };
    test.await.map(drop).map_err(|failure| redactor.clean(&failure.message))
}

impl DatabaseSource {
    pub fn new(conf: &Database, cx: &SourceContext) -> Result<Self, Failure> {
        let connection = cx.catalog.connections.get(&conf.connection_id);
        let zone = conf.timezone.as_ref().map(|name| trawl_expr::time::zone(name, cx.env.timezone()));
        let tracking = cx.collector.tracking_column().zip(cx.fingerprints.clone()).map(|(column, fingerprints)| {
            let saved = Saved::of(column, &Memory { state: cx.state.clone(), fingerprints });
            saved.map(|saved| Tracking { column: column.to_owned(), saved })
        });
        Ok(Self {
            connection: connection.ok_or_else(|| halt("the job's configuration lacks its Connection"))?.clone(),
            query: Expr::or_literal(&conf.query),
            zone: zone.transpose().map_err(halt)?,
            tracking: tracking.transpose().map_err(halt)?,
            readings: Readings::default(),
            conf: conf.clone(),
            cx: cx.clone(),
        })
    }

    /// The user's SQL, for a run whose tracking column stands at `value`.
    fn statement(&self, value: Option<&Key>) -> Result<Statement, Failure> {
        let mut state = self.cx.state.as_object().cloned().unwrap_or_default();
        if let Some(Tracking { column, .. }) = &self.tracking {
            state.remove(column);
            state.extend(value.map(|key| {
                let is_exact = key.is_integer() || key.as_str().len() <= EXACT_DIGITS;
                (column.clone(), json!({"value": if is_exact { key.to_json() } else { key.as_str().into() }}))
            }));
        }
        let mut scope = Map::from_iter([("state".into(), state.into())]);
        for (name, ms) in [("earliest", self.cx.range.earliest_ms), ("latest", self.cx.range.latest_ms)] {
            let time = ms.and_then(|ms| Timestamp::from_millisecond(ms).ok());
            scope.extend(time.map(|time| (name.into(), format!("{time:.3}").into())));
        }
        match self.query.eval(&self.cx.env, &scope) {
            Ok(Some(Value::String(sql))) => {
                Statement::new(sql, self.connection.database_type, self.conf.query_validation_enabled)
            }
            Ok(_) => Err(halt("`query` is an expression that gives no text")),
            Err(thrown) => Err(halt(format!("`query` cannot be evaluated: {thrown}"))),
        }
    }

    async fn start(&self, select: Select) -> Result<Reading<'_>, Failure> {
        if self.connection.string_secret().or(self.connection.creds_secrets.as_deref()).is_some() {
            self.cx.host.refresh_secrets().await?;
        }
        let address = Address::new(&self.connection, &self.cx.env, &self.cx.policy, &self.cx.redactor)?;
        Ok(self.readings.start(address, select, self.zone.clone()))
    }

    /// The key of the one row that `select` picks.
    async fn key_of(&self, select: Select) -> Result<Option<Key>, Failure> {
        let batch = self.start(select).await?.next().await?;
        Ok(batch.and_then(|batch| batch.last_key()))
    }

    async fn deliver(&self, rows: Rows, feed: &mut dyn Feed) -> Result<(), Failure> {
        if rows.count() == 0 {
            return Ok(());
        }
        let read = feed.read_rows(rows, &self.connection.id).await;
        read.map(drop).map_err(|failure| if failure.fault == Fault::Permanent { halt(failure) } else { failure })
    }

    /// Feeds all that `select` gives, and returns whether that was anything. There is nowhere to resume it from.
    async fn deliver_all(&self, select: Select, feed: &mut dyn Feed) -> Result<bool, Failure> {
        let (mut reading, mut any) = (self.start(select).await?, false);
        while let Some(batch) = reading.next().await? {
            self.deliver(batch.rows, feed).await?;
            any = true;
        }
        Ok(any)
    }
}

#[async_trait]
impl Source for DatabaseSource {
    async fn discover(&self, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        for (number, slice) in slices::plan(self, log).await?.into_iter().enumerate() {
            found.push_as(&format!("slice {number}"), Item { fields: slice.to_fields(), object: None }).await?;
        }
        Ok(())
    }

    async fn collect(
        &self,
        item: &Item,
        cursor: Option<Value>,
        feed: &mut dyn Feed,
        log: &dyn Log,
    ) -> Result<(), Failure> {
        match (Slice::from_fields(&item.fields)?, &self.tracking) {
            (Slice::Empty, _) => Ok(()),
            (slice, Some(tracking)) => tracking.collect(self, &slice, cursor, feed, log).await,
            (slice, None) => {
                self.deliver_all(Select::of(self.statement(None)?).within(slice.span()), feed).await.map(drop)
            }
        }
    }

    async fn wind_down(&self) {
        const PATIENCE: Duration = Duration::from_secs(3);
        let _ = tokio::time::timeout(PATIENCE, self.readings.cancelled()).await;
    }
}
