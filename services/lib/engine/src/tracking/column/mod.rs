//! State for a source whose rows rise in one column: `{"column": {"value": …}}`, and the [`Stretch`] of rows just
//! below that value, among which a late row is told from one that was delivered.
//!
//! The source does the tracking itself. Each of its tasks gives a [`ColumnShare`], and a [`ColumnMerge`] joins those.

mod key;
mod stretch;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::key::Key;
pub use self::stretch::{Mark, ROW_LIMIT, Stretch};
use super::{Memory, or_empty};

/// What a job starts from.
#[derive(Default)]
pub struct Saved {
    /// The greatest value delivered. `None` before the first row.
    pub value: Option<Key>,
    /// The rows at and below it.
    pub stretch: Stretch,
    /// Whether the rows that have no value have had their one turn.
    pub has_read_nulls: bool,
    /// What cancelled jobs have delivered above `value`.
    pub ahead: Vec<Ahead>,
}

/// Some of the values of a partition column. One that has no lower end also has the rows without a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    /// The partition column.
    pub column: String,
    /// Its lower end, which it does not include.
    pub above: Option<Key>,
    /// Its upper end.
    pub up_to: Option<Key>,
}

/// The rows that one task of a cancelled job delivered.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ahead {
    /// The rows that the task had.
    pub span: Span,
    /// The greatest value in the tracking column.
    pub through: Key,
}

/// Stored ahead of the rows of the stretch.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedHeader {
    column: String,
    value: Option<Key>,
    #[serde(default)]
    owes_nulls: bool,
    #[serde(default)]
    ahead: Vec<Ahead>,
}

impl Saved {
    /// The memory of `column`. A state that was set by hand has no stretch.
    pub fn of(column: &str, memory: &Memory) -> Result<Saved, String> {
        let value = match &memory.state[column]["value"] {
            Value::Null if memory.state[column].is_null() => None,
            value => Some(Key::from_json(value).ok_or_else(|| {
                format!("the saved state is not of the form {{\"{column}\": {{\"value\": a number or a time}}}}")
            })?),
        };
        let stored = (!memory.fingerprints.is_empty()).then(|| Stretch::read::<SavedHeader>(&memory.fingerprints));
        Ok(match stored.transpose()? {
            Some((header, stretch)) if header.column == column && header.value == value => {
                Saved { value, stretch, has_read_nulls: !header.owes_nulls, ahead: header.ahead }
            }
            _ => Saved {
                stretch: Stretch::above(value.clone()),
                has_read_nulls: value.is_some(),
                value,
                ahead: Vec::new(),
            },
        })
    }

    /// The greatest value that a cancelled job has delivered. The next job reads at least so far.
    pub fn furthest_ahead(&self) -> Option<Key> {
        self.ahead.iter().map(|ahead| &ahead.through).max().cloned()
    }

    fn into_bytes(self, column: String) -> Vec<u8> {
        let Saved { value, stretch, has_read_nulls, ahead } = self;
        stretch.write(&SavedHeader { column, value, owes_nulls: !has_read_nulls, ahead })
    }
}

/// All that one task has learnt so far.
#[derive(Default)]
pub struct ColumnShare {
    /// What it says of itself.
    pub summary: ShareSummary,
    /// The newest rows that it delivered.
    pub delivered: Stretch,
}

/// A [`ColumnShare`] without its rows.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShareSummary {
    /// A job can be resumed with another column, and then its shares mean nothing.
    pub column: String,
    /// The greatest value delivered.
    pub value: Option<Key>,
    /// When it began to look for late rows, in epoch seconds, once it has looked everywhere.
    pub looked_back_at: Option<u32>,
    /// The rows that it has: a span without ends, unless the read is split. A stored share may not say.
    pub span: Option<Span>,
    /// Whether it has delivered the rows that have no value.
    #[serde(default)]
    pub has_read_nulls: bool,
}

impl ColumnShare {
    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.delivered.write(&self.summary)
    }

    /// The share of `column` in what [`to_bytes`](Self::to_bytes) wrote. No bytes are an empty share.
    pub fn from_bytes(column: &str, bytes: &[u8]) -> Result<ColumnShare, String> {
        let stored = (!bytes.is_empty()).then(|| Stretch::read::<ShareSummary>(bytes)).transpose()?;
        let fresh = || (ShareSummary { column: column.into(), ..Default::default() }, Stretch::default());
        let (summary, delivered) = stored.filter(|(summary, _)| summary.column == column).unwrap_or_else(fresh);
        Ok(ColumnShare { summary, delivered })
    }
}

/// The next memory, in the making.
pub struct ColumnMerge {
    column: String,
    lookback: Duration,
    state: Value,
    saved: Saved,
    /// How far each task came, which the database has found to be above the saved value.
    reached: Vec<(Option<Span>, Key)>,
    looked_back_at: Option<u32>,
}

impl ColumnMerge {
    /// Starts from the memory that the job was created with.
    pub fn new(column: &str, lookback: Duration, frozen: Memory) -> Result<ColumnMerge, String> {
        let saved = Saved::of(column, &frozen)?;
        Ok(ColumnMerge {
            column: column.into(),
            lookback,
            state: or_empty(frozen.state),
            saved,
            reached: Vec::new(),
            looked_back_at: None,
        })
    }

    /// Adds a task's last share. One that is unfinished counts too: a share covers only what was delivered.
    pub fn add(&mut self, share: &[u8]) -> Result<(), String> {
        let ColumnShare { summary, delivered } = ColumnShare::from_bytes(&self.column, share)?;
        self.reached.extend(summary.value.map(|through| (summary.span, through)));
        self.saved.has_read_nulls |= summary.has_read_nulls;
        self.looked_back_at = self.looked_back_at.max(summary.looked_back_at);
        self.saved.stretch.join(delivered);
        Ok(())
    }

    /// The memory to save.
    pub fn finish(self) -> Memory {
        let ColumnMerge { column, lookback, mut state, saved, reached, looked_back_at } = self;
        // Nobody has looked for late rows among those of a cancelled job.
        let looked_back_at = looked_back_at.filter(|_| saved.ahead.is_empty());
        let value = reached.into_iter().map(|(_, through)| through).max().max(saved.furthest_ahead());
        let (value, mut stretch) = (value.or(saved.value), saved.stretch);
        if let Some(value) = &value {
            stretch.forget_settled(value, lookback, looked_back_at);
            if !state.is_object() {
                state = json!({});
            }
            state[&column] = json!({"value": value.to_json()});
        }
        let saved = Saved { value, stretch, has_read_nulls: true, ahead: Vec::new() };
        Memory { state, fingerprints: saved.into_bytes(column) }
    }

    /// The memory of a cancelled job: the state stays, and the next job leaves out what this one delivered.
    pub fn cancel(mut self) -> Memory {
        let ahead = self.reached.into_iter().filter_map(|(span, through)| Some(Ahead { span: span?, through }));
        self.saved.ahead.extend(ahead);
        Memory { state: self.state, fingerprints: self.saved.into_bytes(self.column) }
    }
}
