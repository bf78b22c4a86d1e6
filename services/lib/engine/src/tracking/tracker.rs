//! The duplicate check and the state update, event by event.

use serde_json::{Value, json};
use trawl_model::config::StateTracking;
use xxhash_rust::xxh3::xxh3_64;

use super::fingerprints::Fingerprints;
use super::share::Share;
use super::{LATEST_TIME, Memory, latest_ms, or_empty, overflow_note, window_ms};
use crate::event::{Event, RAW, TIME};
use crate::formula::{Binder, Expression, Formula};
use crate::json::{Field, Key};

/// A job's tracking settings, and the memory that it started with.
pub(crate) struct Tracker {
    /// `None` is the default expression, whose result follows from the newest time alone.
    update: Option<Expression>,
    key: Option<Expression>,
    window_ms: i64,
    /// Where the dedupe window of the frozen state starts.
    window_start_ms: i64,
    created_ms: i64,
    state: Value,
    known: Fingerprints,
}

impl Tracker {
    pub fn new(conf: &StateTracking, frozen: Memory, created_ms: i64) -> Result<Tracker, String> {
        let compile = |source: &str, field: &str| Expression::compile(source, format!("stateTracking.{field}"));
        let update = conf.state_update_expression.trim();
        let is_default =
            update == StateTracking::DEFAULT_UPDATE && frozen.state.get(LATEST_TIME).is_none_or(Value::is_number);
        let window_ms = window_ms(conf);
        let known = Fingerprints::from_saved(&frozen.fingerprints)?;
        let state_ms = latest_ms(&frozen.state).or_else(|| known.times().max());
        Ok(Tracker {
            update: (!is_default).then(|| compile(update, "stateUpdateExpression")).transpose()?,
            key: conf.dedupe.key.as_ref().map(|key| compile(key, "dedupe.key")).transpose()?,
            window_ms,
            window_start_ms: state_ms.unwrap_or(i64::MIN).saturating_sub(window_ms),
            created_ms,
            known,
            state: or_empty(frozen.state),
        })
    }

    /// Starts changes to `share` that can still be abandoned.
    pub fn draft<'a>(&'a self, share: &'a mut Share) -> Draft<'a> {
        Draft { tracker: self, changes: Share { summary: share.summary.clone(), ..Share::default() }, share }
    }

    /// Cuts `share` to its limit. Gives a warning if it has lost fingerprints that the next run may need.
    pub fn bound(&self, share: &mut Share) -> Option<String> {
        share.trim();
        (share.summary.forgotten_ms? >= share.summary.newest_ms?.saturating_sub(self.window_ms)).then(overflow_note)
    }

    /// What the default expression makes of the frozen state, once it has seen an event of this time.
    fn default_state(&self, newest_ms: i64) -> Value {
        match self.state.get(LATEST_TIME) {
            Some(frozen) if frozen.as_f64() > Some(newest_ms as f64 / 1000.0) => json!({LATEST_TIME: frozen}),
            _ => json!({LATEST_TIME: Field::Time(newest_ms).to_json().parse::<Value>().expect("it is a number")}),
        }
    }
}

/// The changes that a stream's held-back events make to a share. Dropping it abandons them.
pub(crate) struct Draft<'a> {
    tracker: &'a Tracker,
    share: &'a mut Share,
    changes: Share,
}

impl Draft<'_> {
    pub fn commit(self) {
        let Draft { tracker, share, changes } = self;
        share.summary = changes.summary;
        if tracker.update.is_none() {
            share.summary.state = share.summary.newest_ms.map(|newest_ms| tracker.default_state(newest_ms));
        }
        share.delivered.add_all(changes.delivered);
        share.repeated.add_all(changes.repeated);
        share.trim_if_large();
    }

    pub fn start<'a>(&'a mut self, binder: &mut Binder<'a>) -> Ledger<'a> {
        let Draft { tracker, share, changes } = self;
        binder.needs.named.push(TIME);
        let update = tracker.update.as_ref().map(|update| Update {
            formula: binder.formula(update),
            state_key: binder.event.intern("state"),
            state_json: changes.summary.state.as_ref().unwrap_or(&tracker.state).to_string(),
        });
        Ledger { tracker, share, changes, key: tracker.key.as_ref().map(|key| binder.formula(key)), update }
    }
}

/// A draft that is ready for one chunk's events.
pub(crate) struct Ledger<'a> {
    tracker: &'a Tracker,
    share: &'a Share,
    changes: &'a mut Share,
    key: Option<Formula<'a>>,
    update: Option<Update<'a>>,
}

struct Update<'a> {
    formula: Formula<'a>,
    state_key: Key,
    state_json: String,
}

impl Ledger<'_> {
    /// Records the event, and answers false if an earlier run delivered it.
    pub fn admit(&mut self, event: &mut Event<'_>) -> bool {
        // A repeat counts too: the job that delivered it may have been cancelled before it moved the state.
        self.update_state(event);
        if let Some(time_ms) = event.timestamp() {
            let newest_ms = &mut self.changes.summary.newest_ms;
            *newest_ms = (*newest_ms).max(Some(time_ms.min(self.tracker.created_ms)));
            let hash = self.fingerprint(event);
            let known = self.tracker.known.count_at(hash, time_ms, self.tracker.window_start_ms);
            if known > 0 && known > self.share.repeated.count(hash) + self.changes.repeated.count(hash) {
                self.changes.repeated.add(hash, time_ms, 1);
                return false;
            }
            self.changes.delivered.add(hash, time_ms, 1);
            self.changes.trim_if_large();
        }
        true
    }

    /// Events without a key are told apart by their text, or they would all count as one.
    fn fingerprint(&mut self, event: &Event<'_>) -> u64 {
        match self.key.as_mut().and_then(|key| key.value(event)).filter(|key| !key.is_null()) {
            Some(key) => xxh3_64(key.to_string().as_bytes()),
            None => {
                xxh3_64(event.get(RAW).and_then(Field::string).unwrap_or_else(|| event.to_json().into()).as_bytes())
            }
        }
    }

    fn update_state(&mut self, event: &mut Event<'_>) {
        let Some(update) = &mut self.update else { return };
        let original = event.snapshot();
        if let Some(Field::Time(time_ms)) = event.get(TIME) {
            event.set(TIME, Field::Time(time_ms.min(self.tracker.created_ms)));
        }
        event.set_json(update.state_key, update.state_json.clone());
        if let Some(state) = update.formula.value(event).filter(Value::is_object) {
            update.state_json = state.to_string();
            self.changes.summary.state = Some(state);
        }
        event.restore(&original);
    }
}
