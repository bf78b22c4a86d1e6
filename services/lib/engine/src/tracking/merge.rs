//! Joins a job's shares into the collector's next memory.

use serde_json::Value;
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::StateTracking;

use super::fingerprints::{Fingerprints, LIMIT};
use super::share::Share;
use super::{Memory, latest_ms, or_empty, overflow_note, window_ms};
use crate::formula::Expression;

/// The next memory, in the making.
pub struct Merge {
    expr: Expr,
    env: Env,
    window_ms: i64,
    state: Value,
    /// Of this, only the delivered and the forgotten count.
    all: Share,
    /// The least of the finished tasks' newest times.
    slowest_ms: Option<i64>,
    failure: Option<String>,
    shortfall: Option<String>,
}

impl Merge {
    /// Starts from the memory that the job was created with.
    pub fn new(conf: &StateTracking, env: &Env, frozen: Memory) -> Result<Merge, String> {
        let place = "stateTracking.stateMergeExpression".to_owned();
        Ok(Merge {
            expr: Expression::compile(&conf.state_merge_expression, place)?.expr,
            env: env.clone(),
            window_ms: window_ms(conf),
            all: Share { delivered: Fingerprints::from_saved(&frozen.fingerprints)?, ..Share::default() },
            state: or_empty(frozen.state),
            slowest_ms: None,
            failure: None,
            shortfall: None,
        })
    }

    /// Adds a task's last share. A task that has not `finished` gives only its fingerprints.
    pub fn add(&mut self, share: Share, finished: bool) {
        let Share { summary, delivered, .. } = share;
        self.all.delivered.add_all(delivered);
        self.all.summary.forgotten_ms = self.all.summary.forgotten_ms.max(summary.forgotten_ms);
        self.all.trim();
        if !finished {
            return;
        }
        self.slowest_ms = self.slowest_ms.into_iter().chain(summary.newest_ms).min();
        let Some(state) = summary.state else { return };
        let scope = Map::from_iter([("prevState".into(), self.state.clone()), ("newState".into(), state)]);
        match self.expr.eval(&self.env, &scope) {
            Ok(Some(merged)) if merged.is_object() => self.state = merged,
            Ok(_) => {}
            Err(thrown) => self.failure = Some(format!("stateTracking.stateMergeExpression threw: {thrown}")),
        }
    }

    /// Adds fingerprints that were saved after the job first finished, and so may hold some of its shares already.
    pub fn unite(&mut self, saved: &[u8]) -> Result<(), String> {
        let saved = Fingerprints::from_saved(saved)?;
        if saved.len() >= LIMIT && saved.times().all(|time_ms| time_ms > self.window_start_ms()) {
            self.shortfall = Some(format!(
                "more than {LIMIT} events were delivered after a task was parked, and only the newest are remembered: \
                 its retry has repeated any of the others that it read"
            ));
        }
        self.all.delivered.unite(saved);
        self.all.trim();
        Ok(())
    }

    /// Where the dedupe window starts. A state of another shape may hold a time for each task, so the slowest counts.
    fn window_start_ms(&self) -> i64 {
        latest_ms(&self.state).or(self.slowest_ms).map_or(i64::MIN, |state_ms| state_ms.saturating_sub(self.window_ms))
    }

    /// Warnings for the job's log, about the shares added so far.
    pub fn notes(&self) -> Vec<String> {
        let has_overflowed = self.all.summary.forgotten_ms >= Some(self.window_start_ms());
        self.failure.iter().chain(&self.shortfall).cloned().chain(has_overflowed.then(overflow_note)).collect()
    }

    /// The memory to save.
    pub fn finish(mut self) -> Memory {
        self.all.delivered.forget_before(self.window_start_ms());
        self.finish_forgetting_nothing()
    }

    /// The same with the fingerprints from before the dedupe window, for a run that will go further back.
    pub fn finish_forgetting_nothing(self) -> Memory {
        let mut fingerprints = Vec::new();
        self.all.delivered.write(&mut fingerprints);
        Memory { state: self.state, fingerprints }
    }
}
