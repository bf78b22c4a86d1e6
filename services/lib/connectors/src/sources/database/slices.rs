//! Splits a read into tasks, by ranges of `partitionColumn`.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trawl_engine::tracking::column::{Key, Span};
use trawl_expr::Map;
use trawl_model::LogLevel;

use super::select::{Select, Test};
use super::{DatabaseSource, halt};
use crate::{Failure, Log};

/// The rows of one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "rows", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Slice {
    All,
    /// The outer ends of the first and the last are open.
    Range {
        #[serde(flatten)]
        span: Span,
        /// The tracking column's highest value when the ranges were made. Tasks run at different times, and
        /// none may carry the state past what another has seen.
        until: Option<Key>,
    },
    /// What a tracked read has beside its new rows: the late ones, and those without a value.
    Behind,
    /// There were too few values to go round.
    Empty,
}

impl Slice {
    pub fn to_fields(&self) -> Map {
        serde_json::to_value(self).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
    }

    pub fn from_fields(fields: &Map) -> Result<Slice, Failure> {
        Slice::deserialize(Value::Object(fields.clone())).map_err(halt)
    }

    pub fn span(&self) -> Option<&Span> {
        if let Slice::Range { span, .. } = self { Some(span) } else { None }
    }
}

/// A job's slices. Their number depends on the configuration alone, so that a discovery which is repeated, and
/// finds other bounds, adds nothing to the first one's.
pub async fn plan(source: &DatabaseSource, log: &dyn Log) -> Result<Vec<Slice>, Failure> {
    let Some(column) = &source.conf.partition_column else { return Ok(vec![Slice::All]) };
    let saved = source.tracking.as_ref().and_then(|tracking| tracking.saved.value.as_ref());
    let statement = source.statement(saved)?;
    if !statement.is_query || statement.clone().take_limit().is_some() {
        log.write(LogLevel::Warn, "`partitionColumn` does not split a query that has a limit or may write");
        return Ok(vec![Slice::All]);
    }
    let (mut new_rows, mut until, mut slices) = (Select::of(statement), None, Vec::new());
    if let Some(tracking) = &source.tracking {
        new_rows = new_rows.with(&tracking.column, saved.cloned().map(Test::Above));
        until = source.key_of(new_rows.clone().highest(&tracking.column)).await?;
        slices.push(Slice::Behind);
    }
    let count = slices.len() + source.conf.partitions as usize;
    if source.tracking.is_none() || until.is_some() {
        let lowest = source.key_of(new_rows.clone().ranked(column, 1)).await?;
        let highest = source.key_of(new_rows.highest(column)).await?;
        let cuts = lowest.zip(highest).and_then(|(lowest, highest)| cuts(&lowest, &highest, source.conf.partitions));
        let mut above = None;
        for up_to in cuts.into_iter().flatten().map(Some).chain([None]) {
            let above = std::mem::replace(&mut above, up_to.clone());
            slices.push(Slice::Range { span: Span { column: column.clone(), above, up_to }, until: until.clone() });
        }
    }
    slices.resize(count, Slice::Empty);
    Ok(slices)
}

/// Rising values that split the span into at most `parts` of equal length, spelt as the column's own are.
fn cuts(lowest: &Key, highest: &Key, parts: u32) -> Option<Vec<Key>> {
    const ORIGIN: DateTime = DateTime::ZERO;
    let place = |key: &Key| match key.time() {
        Some(time) => Some(i128::from(time.duration_since(ORIGIN).as_secs())),
        None => key.as_str().split('.').next()?.parse().ok(),
    };
    let spell = |place: i128| match lowest.as_str().get(10..11) {
        _ if lowest.time().is_none() => place.to_string(),
        None => ORIGIN.saturating_add(SignedDuration::from_secs(place as i64)).date().to_string(),
        Some(between) => {
            let time = ORIGIN.saturating_add(SignedDuration::from_secs(place as i64));
            format!("{}{between}{}{}", time.date(), time.time(), if lowest.as_str().ends_with('Z') { "Z" } else { "" })
        }
    };
    let (start, parts) = (place(lowest)?, i128::from(parts));
    let length = place(highest)?.checked_sub(start)?.max(0);
    let cut = |part| Key::new(&spell(start + length.checked_mul(part)? / parts));
    let mut cuts = (1..parts).map(cut).collect::<Option<Vec<_>>>()?;
    cuts.dedup();
    Some(cuts)
}
