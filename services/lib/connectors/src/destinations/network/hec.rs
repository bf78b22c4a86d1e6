//! The `splunk_hec` destination. Splunk reads a request in order and stops at the first event that it cannot take.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use trawl_model::config::{HecToken, SplunkHec};
use url::Url;

use super::endpoint::{Endpoint, Post, Setup, secret_authorization, urls_of};
use super::{Fate, Protocol, Verdict};
use crate::http::Field;
use crate::{Failure, Log, SourceContext};

const COLLECTOR: &str = "/services/collector";
static JSON: HeaderValue = HeaderValue::from_static("application/json");
const FIRST_POLL: Duration = Duration::from_millis(50);
const LONGEST_POLL: Duration = Duration::from_secs(5);

/// HEC's own status codes.
const INCORRECT_INDEX: i64 = 7;
const CHANNEL_IS_MISSING: i64 = 10;
/// Invalid format, incorrect index, no event, a blank event, and bad indexed fields.
const FAULTS_OF_AN_EVENT: [i64; 5] = [6, INCORRECT_INDEX, 12, 13, 15];

struct Hec {
    compress: bool,
    /// Set if indexing is to be confirmed.
    ack_timeout: Option<Duration>,
}

#[derive(Deserialize)]
struct Answer {
    code: i64,
    #[serde(rename = "invalid-event-number")]
    invalid_event: Option<usize>,
    #[serde(rename = "ackId", alias = "ackID")]
    ack_id: Option<u64>,
}

pub(super) fn open<'a>(conf: &'a SplunkHec, context: &SourceContext) -> Result<Setup<'a>, Failure> {
    let mut urls = urls_of(&conf.receivers, &context.env)?;
    for (url, _) in &mut urls {
        if url.path() == "/" {
            url.set_path(&format!("{COLLECTOR}/event"));
        } else if ["raw", "s2s"].iter().any(|other| url.path().contains(&format!("{COLLECTOR}/{other}"))) {
            return Err(Failure::transient(format!("url must be that of {COLLECTOR}/event")));
        }
    }
    let mut headers = vec![match &conf.token {
        HecToken::Manual { token } => Field::literal("Authorization", &format!("Splunk {}", token.trim())),
        HecToken::Secret { text_secret } => secret_authorization("Splunk", text_secret),
    }];
    if conf.use_ack {
        headers.push(Field::literal("X-Splunk-Request-Channel", &uuid::Uuid::new_v4().to_string()));
    }
    let hec = Hec { compress: conf.compress, ack_timeout: conf.use_ack.then_some(conf.ack_timeout) };
    Ok(Setup { headers, ..Setup::new(hec, &conf.sending, urls) })
}

fn to_ack(url: &mut Url) {
    let base = url.path().split_once(COLLECTOR).map_or("", |(base, _)| base);
    url.set_path(&format!("{base}{COLLECTOR}/ack"));
}

impl Hec {
    /// Whether what a request delivered is known to be indexed, or need not be.
    async fn is_confirmed(&self, ack_id: Option<u64>, to: &Endpoint, log: &dyn Log) -> Result<bool, Failure> {
        let Some(timeout) = self.ack_timeout else { return Ok(true) };
        let Some(ack_id) = ack_id else { return Ok(false) };
        let (started, mut wait, mut last) = (Instant::now(), FIRST_POLL, String::new());
        while started.elapsed() < timeout {
            sleep(wait).await;
            wait = (wait * 2).min(LONGEST_POLL);
            let question = Post::new(json!({"acks": [ack_id]}).to_string().into(), &JSON, false);
            // A poll that fails says nothing of the events, so sending them again is the last resort.
            last = match to.post(Post { reroute: Some(to_ack), ..question }, log).await {
                Ok(response) => {
                    let answer: Value = serde_json::from_reader(response.body.reader()).unwrap_or_default();
                    if response.status.is_success() && answer["acks"][ack_id.to_string()] == true {
                        return Ok(true);
                    }
                    to.describe(&response)
                }
                Err(failure) => failure.message,
            };
        }
        Err(Failure::permanent(format!("indexing was not confirmed within {} s: {last}", timeout.as_secs_f64())))
    }
}

#[async_trait]
impl Protocol for Hec {
    async fn send(&self, events: &[Bytes], to: &Endpoint, log: &dyn Log) -> Result<Verdict, Failure> {
        let response = to.post(Post::new(events.join(&b'\n'), &JSON, self.compress), log).await?;
        let answer = serde_json::from_reader::<_, Answer>(response.body.reader()).ok();
        let fault = |advice: &str| Err(Failure::permanent(format!("{} ({advice})", to.describe(&response))));
        match answer {
            Some(Answer { code: 0, ack_id, .. }) if response.status.is_success() => {
                match self.is_confirmed(ack_id, to, log).await? {
                    true => Ok(Verdict::Accepted),
                    false => fault("useAck is set, but the token has no indexer acknowledgement"),
                }
            }
            // Splunk's web port, or a proxy's login page, answers 200 too.
            _ if response.status.is_success() => fault("that is not the answer of an HTTP Event Collector"),
            Some(Answer { code: CHANNEL_IS_MISSING, .. }) => fault("the token has indexer acknowledgement: set useAck"),
            Some(Answer { code, invalid_event, ack_id })
                if response.status == StatusCode::BAD_REQUEST && FAULTS_OF_AN_EVENT.contains(&code) =>
            {
                let reason = to.describe(&response);
                let Some(number) = invalid_event.filter(|number| events.len() > 1 && *number <= events.len()) else {
                    return Ok(Verdict::Refused(reason));
                };
                let mut fates = vec![Fate::Unread; events.len()];
                // Splunk is known to count from 1 for this fault, so both suspects are tried again.
                let taken = if code == INCORRECT_INDEX { number.saturating_sub(1) } else { number };
                match fates.get_mut(number) {
                    _ if code == INCORRECT_INDEX => {}
                    Some(fate) => *fate = Fate::Rejected(reason.into()),
                    None => return Ok(Verdict::Refused(reason)),
                }
                if taken > 0 && self.is_confirmed(ack_id, to, log).await? {
                    fates[..taken].fill(Fate::Accepted);
                }
                Ok(Verdict::Each(fates))
            }
            _ => Ok(Verdict::Status(Box::new(response))),
        }
    }
}
