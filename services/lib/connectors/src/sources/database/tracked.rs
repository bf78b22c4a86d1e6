//! A stateful read: late rows first, then the new ones in order, and on a first run those without a value.

use std::mem;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trawl_engine::tracking::column::{ColumnShare, Key, ROW_LIMIT, Saved, Span};
use trawl_model::LogLevel;

use super::late::Sieve;
use super::select::{Select, Test};
use super::slices::Slice;
use super::{DatabaseSource, halt};
use crate::{Failure, Feed, Log};

pub struct Tracking {
    pub column: String,
    pub saved: Saved,
}

/// The cursor: what a task has still to read. Where it stands among the new rows is in its share.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    Late,
    New,
    Nulls,
    Done,
}

/// One attempt at a slice.
struct Attempt<'a> {
    source: &'a DatabaseSource,
    column: &'a str,
    saved: &'a Saved,
    share: ColumnShare,
    feed: &'a mut dyn Feed,
    log: &'a dyn Log,
}

fn now() -> u32 {
    Timestamp::now().as_second() as u32
}

impl Tracking {
    pub async fn collect(
        &self,
        source: &DatabaseSource,
        slice: &Slice,
        cursor: Option<Value>,
        feed: &mut dyn Feed,
        log: &dyn Log,
    ) -> Result<(), Failure> {
        let step = cursor.and_then(|cursor| Step::deserialize(&cursor["step"]).ok()).unwrap_or(Step::Late);
        let mut share = ColumnShare::from_bytes(&self.column, feed.share()).map_err(halt)?;
        let all = || Span { column: self.column.clone(), above: None, up_to: None };
        share.summary.span = Some(slice.span().cloned().unwrap_or_else(all));
        let mut attempt = Attempt { source, column: &self.column, saved: &self.saved, share, feed, log };
        let statement = source.statement(self.saved.furthest_ahead().as_ref().or(self.saved.value.as_ref()))?;
        if !statement.is_query {
            return if step == Step::Done { Ok(()) } else { attempt.as_written(Select::of(statement)).await };
        }
        let looks_behind = matches!(slice, Slice::All | Slice::Behind);
        if step == Step::Late && looks_behind {
            attempt.late_rows().await?;
            attempt.reached(Step::New).await?;
        }
        if step <= Step::New && *slice != Slice::Behind {
            attempt.new_rows(slice).await?;
            attempt.reached(Step::Nulls).await?;
        }
        if step <= Step::Nulls && looks_behind && !self.saved.has_read_nulls {
            attempt.nulls().await?;
            attempt.reached(Step::Done).await?;
        }
        attempt.note_row_limit();
        Ok(())
    }
}

impl Attempt<'_> {
    async fn reached(&mut self, step: Step) -> Result<(), Failure> {
        let cursor = json!({"step": step, "after": self.share.summary.value});
        self.feed.reached_with(cursor, self.share.to_bytes()).await
    }

    /// The rows above `value`, and the limit that the user's query put on them.
    fn above(&self, value: Option<&Key>) -> Result<(Select, Option<u64>), Failure> {
        let mut statement = self.source.statement(value)?;
        let limit = statement.take_limit();
        Ok((Select::of(statement).with(self.column, value.cloned().map(Test::Above)), limit))
    }

    /// Reads the remembered stretch again. A limit deep in the user's query ends that early, so it goes on from
    /// where it got to.
    async fn late_rows(&mut self) -> Result<(), Failure> {
        let (read_at, mut sieve) = (now(), Sieve::new(&self.saved.stretch));
        let mut from = self.saved.stretch.floor().cloned();
        while from < self.saved.value {
            let select = self.above(from.as_ref())?.0.with(self.column, self.saved.value.clone().map(Test::UpTo));
            let (mut reading, mut last) = (self.source.start(select.rising(self.column)).await?, None);
            while let Some(mut batch) = reading.next().await? {
                last = batch.last_key();
                sieve.sift(&mut batch, read_at);
                sieve.late.drain(..).for_each(|mark| self.share.delivered.push(mark));
                self.source.deliver(mem::take(&mut sieve.rows), self.feed).await?;
            }
            if last <= from {
                break;
            }
            from = last;
        }
        self.share.summary.looked_back_at = Some(read_at);
        Ok(())
    }

    /// A limit becomes a bound on the value, so that it never parts rows that share one.
    async fn new_rows(&mut self, slice: &Slice) -> Result<(), Failure> {
        let (select, limit) = self.above(self.share.summary.value.as_ref().or(self.saved.value.as_ref()))?;
        let select = self.saved.ahead.iter().fold(select, |select, ahead| select.without(self.column, ahead));
        let until = match (slice, limit) {
            (Slice::Range { until, .. }, _) => until.clone(),
            (_, Some(limit)) => self.source.key_of(select.clone().ranked(self.column, limit)).await?,
            _ => None,
        };
        let until = until.and_then(|until| self.saved.furthest_ahead().max(Some(until)));
        let select = select.within(slice.span()).with(self.column, until.map(Test::UpTo)).rising(self.column);
        let (mut reading, mut is_first) = (self.source.start(select).await?, true);
        while let Some(mut batch) = reading.next().await? {
            if mem::take(&mut is_first) && batch.has_local_key {
                self.note_clock_changes();
            }
            self.share.summary.value = batch.last_key();
            batch.take_marks(now()).for_each(|(mark, _)| self.share.delivered.push(mark));
            self.source.deliver(batch.rows, self.feed).await?;
            if batch.ends_value {
                self.reached(Step::New).await?;
            }
        }
        Ok(())
    }

    async fn nulls(&mut self) -> Result<(), Failure> {
        let select = self.above(None)?.0.with(self.column, Some(Test::Null));
        if self.source.deliver_all(select, self.feed).await? {
            let note = format!("some rows have no `{}`: only the first run collects such rows", self.column);
            self.log.write(LogLevel::Warn, &note);
        }
        self.share.summary.has_read_nulls = true;
        Ok(())
    }

    /// A statement that may write is run once, as it is. Its rows come in any order, so only its end is a cursor.
    async fn as_written(&mut self, mut select: Select) -> Result<(), Failure> {
        select.key_column = Some(self.column.to_owned());
        let (mut reading, mut highest) = (self.source.start(select).await?, self.saved.value.clone());
        while let Some(batch) = reading.next().await? {
            highest = highest.max(batch.keys.into_iter().flatten().max());
            self.source.deliver(batch.rows, self.feed).await?;
        }
        self.share.delivered.raise_floor(highest.clone());
        self.share.summary.value = highest;
        self.reached(Step::Done).await
    }

    fn note_clock_changes(&self) {
        if self.source.zone.as_ref().is_some_and(|zone| zone.following(Timestamp::now()).next().is_some()) {
            let note = format!(
                "`{}` holds local times, which run backwards when the clocks do: rows of the repeated hour are \
                 collected only if `stateTracking.lookback` is over an hour",
                self.column
            );
            self.log.write(LogLevel::Warn, &note);
        }
    }

    fn note_row_limit(&self) {
        let (own, earlier) = (&self.share.delivered, self.saved.stretch.marks().len());
        if own.floor().is_some() || own.marks().len() + earlier > ROW_LIMIT {
            let note = format!(
                "more than {ROW_LIMIT} rows fall in `stateTracking.lookback`: a row that commits late is collected \
                 only if it is among the newest {ROW_LIMIT}"
            );
            self.log.write(LogLevel::Warn, &note);
        }
    }
}
