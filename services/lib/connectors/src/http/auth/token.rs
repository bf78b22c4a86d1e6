//! One token for all tasks: kept here, shared through the host, and renewed by one caller at a time.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::pbkdf2;
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;
use trawl_model::config::LogLevel;

use super::grant::Grant;
use crate::http::{Client, say};
use crate::{Credential, Failure, Log};

/// How long a token is used when nothing says when it expires, since not every API answers 401 when it has.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(15 * 60);
const LONGEST_LIFETIME: Duration = Duration::from_secs(30 * 86_400);
const LONGEST_MARGIN: Duration = Duration::from_secs(60);
/// A refusal answers every task that asks within this time, or many tasks with one bad password would lock the account.
const REFUSAL_HOLDS: Duration = Duration::from_secs(1);
const KEY_ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();

/// What the host keeps, encrypted.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    /// Of the grant that obtained the token.
    identity: String,
    token: String,
    renew_at_ms: i64,
    refresh_token: Option<String>,
}

impl Stored {
    fn serves(&self, identity: &str) -> bool {
        self.identity == identity && Timestamp::now().as_millisecond() < self.renew_at_ms
    }
}

#[derive(Default)]
struct Slot {
    held: Option<(u64, Stored)>,
    /// The identity whose login failed, when, and why.
    refusal: Option<(String, Instant, Failure)>,
}

pub(super) struct Tokens {
    pub grant: Grant,
    slot: Arc<Mutex<Slot>>,
}

impl Tokens {
    pub fn new(grant: Grant) -> Self {
        Self { grant, slot: Arc::default() }
    }

    /// A token that is good for a while yet and is not of the `refused` version, with its version.
    pub async fn current(
        self: &Arc<Self>,
        client: &Arc<Client>,
        refused: Option<u64>,
        log: &dyn Log,
    ) -> Result<(u64, String), Failure> {
        let identity = self.grant.identity(&client.context.env)?;
        let slot = self.slot.clone().lock_owned().await;
        if let Some((version, held)) = &slot.held
            && held.serves(&identity)
            && refused != Some(*version)
        {
            return Ok((*version, held.token.clone()));
        }
        if let Some((_, _, failure)) =
            slot.refusal.as_ref().filter(|(of, at, _)| *of == identity && at.elapsed() < REFUSAL_HOLDS)
        {
            return Err(failure.clone());
        }

        // On a task of its own, so that cancelling this one cannot lose a refresh token that has just been rotated.
        let notes = Arc::new(Notes::default());
        let renewal = Renewal { tokens: self.clone(), client: client.clone(), identity, notes: notes.clone() };
        let outcome = tokio::spawn(renewal.fill(slot, refused)).await;
        notes.pass_on(log);
        outcome.map_err(|error| Failure::transient(format!("the login stopped: {error}")))?
    }
}

struct Renewal {
    tokens: Arc<Tokens>,
    client: Arc<Client>,
    identity: String,
    notes: Arc<Notes>,
}

impl Renewal {
    /// Boxed, because a login is itself sent by the client that awaits it.
    fn fill(
        self,
        mut slot: OwnedMutexGuard<Slot>,
        refused: Option<u64>,
    ) -> BoxFuture<'static, Result<(u64, String), Failure>> {
        async move {
            let outcome = self.obtain(refused).await;
            slot.refusal = outcome.as_ref().err().map(|failure| (self.identity, Instant::now(), failure.clone()));
            slot.held = None;
            let (version, stored) = slot.held.insert(outcome?);
            Ok((*version, stored.token.clone()))
        }
        .boxed()
    }

    async fn obtain(&self, mut stale: Option<u64>) -> Result<(u64, Stored), Failure> {
        let first_refresh_token = self.tokens.grant.first_refresh_token(&self.client)?;
        // A chain of refresh tokens is known by its first link alone, so that it outlives a new client secret.
        let key = match &first_refresh_token {
            Some((url, token)) => {
                self.client.context.redactor.add(token);
                key_for(&format!("{url} {token}"))
            }
            None => key_for(&self.identity),
        };
        loop {
            match self.client.context.host.credential(&key, stale).await? {
                Credential::Current { version, value } => {
                    let stored = self.learn(serde_json::from_value(value).unwrap_or_default());
                    if stored.serves(&self.identity) {
                        say!(self.notes, Debug, "using the stored token");
                        return Ok((version, stored));
                    }
                    stale = Some(version);
                }
                Credential::Renew { turn, previous } => {
                    let previous =
                        self.learn(previous.and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default());
                    return self.renew(&key, turn, previous.refresh_token, first_refresh_token.is_some()).await;
                }
            }
        }
    }

    async fn renew(
        &self,
        key: &str,
        turn: u64,
        refresh_token: Option<String>,
        rotates: bool,
    ) -> Result<(u64, Stored), Failure> {
        let asked_at = Timestamp::now().as_millisecond();
        let granted = match self.tokens.grant.request(&self.client, refresh_token.as_deref(), &*self.notes).await {
            Ok(granted) => granted,
            Err(failure) => {
                // If this fails too, the turn lapses by itself, and the login's failure is the one to report.
                let _ = self.client.context.host.renewed(key, turn, None).await;
                return Err(failure);
            }
        };
        let lifetime = granted.lifetime.unwrap_or(ASSUMED_LIFETIME).min(LONGEST_LIFETIME);
        let usable = lifetime - (lifetime / 5).min(LONGEST_MARGIN);
        // Stored even if the answer held no token that can be used, since the refresh token in it is the only one left.
        let stored = self.learn(Stored {
            identity: self.identity.clone(),
            token: granted.token.clone().unwrap_or_default(),
            renew_at_ms: if granted.token.is_ok() { asked_at + usable.as_millis() as i64 } else { 0 },
            refresh_token: granted.refresh_token.or(refresh_token).filter(|_| rotates),
        });
        let version = self.client.context.host.renewed(key, turn, Some(json!(stored))).await?;
        granted.token?;
        say!(self.notes, Debug, "logged in; the token will be used for {} s", usable.as_secs());
        Ok((version, stored))
    }

    fn learn(&self, stored: Stored) -> Stored {
        for secret in [&stored.token].into_iter().chain(&stored.refresh_token).filter(|secret| !secret.is_empty()) {
            self.client.context.redactor.add(secret);
        }
        stored
    }
}

/// Keys are stored in the clear, so the digest is made slow to test guesses against.
fn key_for(secret: &str) -> String {
    let mut key = [0; 16];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, KEY_ROUNDS, b"trawl token key", secret.as_bytes(), &mut key);
    format!("token-{}", hex::encode(key))
}

/// Holds a renewal's log lines, as it may outlive the task that began it.
#[derive(Default)]
struct Notes(parking_lot::Mutex<Vec<(LogLevel, String)>>);

impl Notes {
    fn pass_on(&self, log: &dyn Log) {
        for (level, line) in self.0.lock().drain(..).filter(|(level, _)| log.enabled(*level)) {
            log.write(level, &line);
        }
    }
}

impl Log for Notes {
    fn enabled(&self, _: LogLevel) -> bool {
        true
    }

    fn write(&self, level: LogLevel, message: &str) {
        self.0.lock().push((level, message.to_owned()));
    }
}
