//! Sees a batch through: retries what can be retried, and finds the events that a receiver will never take.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Semaphore;
use trawl_engine::Frame;
use trawl_model::Redactor;
use trawl_model::config::{RetryRules, RetryType, Sending};

use super::endpoint::{Endpoint, Setup};
use super::{Fate, Protocol, Verdict};
use crate::http::{Retries, say};
use crate::{Failure, Fault, Log, SourceContext};

/// Retries in a row that get no event any further. Then the task fails, and is taken up again later.
const RETRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// An event that a receiver will not take, and why.
pub(super) struct Rejected {
    pub frame: Frame,
    pub reason: Arc<str>,
}

/// An open network destination, which all of a job's tasks on one executor share.
pub struct Sender {
    pub(super) id: String,
    /// Where its dead letters go, for the log.
    pub(super) dead_letter_root: String,
    pub(super) max_bytes: usize,
    pub(super) max_events: usize,
    /// One for each batch that may be under way.
    pub(super) slots: Arc<Semaphore>,
    pub(super) redactor: Arc<Redactor>,
    protocol: Box<dyn Protocol>,
    endpoints: Vec<Endpoint>,
    rules: RetryRules,
}

fn retry_rules(sending: &Sending) -> RetryRules {
    let listed = &sending.response_retry_settings;
    let first = listed.first();
    RetryRules {
        kind: RetryType::Backoff,
        interval: first.map_or(FIRST_WAIT, |retry| retry.initial_backoff),
        limit: RETRIES,
        multiplier: first.map_or(2.0, |retry| retry.backoff_rate),
        max_interval: first.map_or(LONGEST_WAIT, |retry| retry.max_backoff),
        codes: listed.iter().map(|retry| retry.http_status).chain([408, 429]).chain(500..600).collect(),
        enable_header: sending.response_honor_retry_after_header,
        retry_header_name: "retry-after".into(),
        retry_connect_timeout: true,
        retry_connect_reset: true,
    }
}

impl Sender {
    pub(super) fn new(
        id: &str,
        dead_letter_root: String,
        setup: Setup<'_>,
        context: &SourceContext,
    ) -> Result<Self, Failure> {
        let rules = retry_rules(setup.sending);
        Ok(Self {
            id: id.to_owned(),
            dead_letter_root,
            max_bytes: setup.sending.max_payload_size_kb << 10,
            max_events: setup.sending.max_payload_events.unwrap_or(usize::MAX),
            slots: Arc::new(Semaphore::new(setup.sending.concurrency)),
            redactor: context.redactor.clone(),
            endpoints: setup.endpoints(&rules, context)?,
            protocol: setup.protocol,
            rules,
        })
    }

    /// Returns once every event is accepted or rejected. No fault of a destination is the item's, so all are transient.
    pub(super) async fn deliver(&self, batch: Vec<Frame>, log: &dyn Log) -> Result<Vec<Rejected>, Failure> {
        let (mut parts, mut rejected) = (vec![batch], Vec::new());
        let (mut retries, mut turn) = (Retries::new(&self.rules), self.draw());
        while let Some(part) = parts.pop() {
            let endpoint = &self.endpoints[turn % self.endpoints.len()];
            let events: Vec<Bytes> = part.iter().filter_map(|frame| frame.wire.clone().ok()).collect();
            let verdict = match self.protocol.send(&events, endpoint, log).await {
                Ok(verdict) => verdict,
                Err(Failure { fault: Fault::Transient, message }) => Verdict::Unavailable(message),
                Err(failure) => return Err(self.failure(&failure.message)),
            };
            let (fates, asked) = match verdict {
                Verdict::Accepted => (vec![Fate::Accepted; part.len()], None),
                Verdict::Each(fates) => (fates, None),
                Verdict::Refused(reason) => (refusal(reason, part.len()), None),
                Verdict::Unavailable(reason) => (vec![Fate::Deferred(reason.into()); part.len()], None),
                Verdict::Status(response) => match (response.status.as_u16(), endpoint.describe(&response)) {
                    (status, reason) if self.rules.codes.contains(&status) => {
                        (vec![Fate::Deferred(reason.into()); part.len()], retries.asked_for(&response.headers))
                    }
                    (status, reason) if self.protocol.blames_events(status) => (refusal(reason, part.len()), None),
                    (_, reason) => return Err(self.failure(&reason)),
                },
            };

            let (count, mut again, mut unread, mut setback) = (part.len(), Vec::new(), Vec::new(), None);
            if fates.len() != count {
                return Err(
                    self.failure(&format!("the answer speaks of {} events, and {count} were sent", fates.len()))
                );
            }
            for (frame, fate) in part.into_iter().zip(fates) {
                match fate {
                    Fate::Accepted => {}
                    Fate::Rejected(reason) => rejected.push(Rejected { frame, reason }),
                    Fate::Unread => unread.push(frame),
                    Fate::Deferred(reason) => {
                        setback.get_or_insert(reason);
                        again.push(frame);
                    }
                }
            }
            // In halves, so that many bad events do not have the rest sent over and over.
            let second_half = unread.split_off(unread.len() / 2);
            if again.len() < count {
                retries = Retries::new(&self.rules);
            }
            parts.extend([second_half, unread, again].into_iter().filter(|part| !part.is_empty()));
            if let Some(reason) = setback {
                let wait = retries.after_asking(asked).ok_or_else(|| self.failure(&reason))?;
                say!(log, Warn, "destination {}: {reason}; trying again in {:.1} s", self.id, wait.as_secs_f64());
                tokio::time::sleep(wait).await;
                turn += 1;
            }
        }
        Ok(rejected)
    }

    /// Picks an endpoint by weight.
    fn draw(&self) -> usize {
        let mut left = fastrand::f64() * self.endpoints.iter().map(|endpoint| endpoint.weight).sum::<f64>();
        let is_drawn = |endpoint: &Endpoint| {
            left -= endpoint.weight;
            left < 0.0
        };
        self.endpoints.iter().position(is_drawn).unwrap_or_default()
    }

    pub(super) fn failure(&self, reason: &str) -> Failure {
        Failure::transient(self.redactor.clean(&format!("destination {}: {reason}", self.id)))
    }
}

/// Only an event that is refused alone is known to be at fault.
fn refusal(reason: String, events: usize) -> Vec<Fate> {
    if events == 1 { vec![Fate::Rejected(reason.into())] } else { vec![Fate::Unread; events] }
}
