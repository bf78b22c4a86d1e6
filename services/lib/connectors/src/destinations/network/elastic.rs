//! The `elastic` destination. The answer to a bulk request has a status for each event.

use std::collections::BTreeMap;
use std::io::BufReader;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use trawl_model::config::{Authentication, Elastic, ElasticAuthMethod, WriteAction};

use super::endpoint::{Endpoint, Post, Setup, end_path_with, secret_authorization, urls_of};
use super::{Fate, Protocol, Verdict};
use crate::http::{Field, Spool};
use crate::{Failure, Log, SourceContext};

static NDJSON: HeaderValue = HeaderValue::from_static("application/x-ndjson");
/// Errors with status 400 that are the state of the cluster: a closed index, a block, and no room for more shards.
const STATES_OF_THE_CLUSTER: [&str; 3] = ["index_closed_exception", "cluster_block_exception", "validation_exception"];

struct Bulk {
    compress: bool,
    /// Whether a conflict means that the event is there already.
    creates: bool,
}

#[derive(Deserialize)]
struct Answer {
    /// Each has one member, named for its action.
    items: Vec<BTreeMap<String, Item>>,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(default)]
    error: Cause,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    r#type: String,
    reason: Option<String>,
}

pub(super) fn open<'a>(conf: &'a Elastic, context: &SourceContext) -> Result<Setup<'a>, Failure> {
    let mut urls = urls_of(&conf.receivers, &context.env)?;
    urls.iter_mut().for_each(|(url, _)| end_path_with(url, "/_bulk"));
    let bulk = Bulk { compress: conf.compress, creates: conf.write_action == WriteAction::Create };
    let mut setup = Setup { params: Field::from_pairs(&conf.extra_params), ..Setup::new(bulk, &conf.sending, urls) };
    match conf.auth.clone().filter(|auth| !auth.disabled).map(|auth| auth.method) {
        None => {}
        Some(ElasticAuthMethod::Manual { username, password }) => {
            setup.authentication = Authentication::Basic { username, password };
        }
        Some(ElasticAuthMethod::Secret { credentials_secret }) => {
            setup.authentication = Authentication::BasicSecret { credentials_secret };
        }
        Some(ElasticAuthMethod::ManualApiKey { key }) => {
            setup.headers.push(Field::literal("Authorization", &format!("ApiKey {}", key.trim())));
        }
        Some(ElasticAuthMethod::TextSecret { text_secret }) => {
            setup.headers.push(secret_authorization("ApiKey", &text_secret));
        }
    }
    Ok(setup)
}

impl Bulk {
    fn fate(&self, Item { status, error }: Item) -> Fate {
        let reason = || format!("status {status}, {}: {}", error.r#type, error.reason.as_deref().unwrap_or_default());
        match status {
            200..300 => Fate::Accepted,
            409 if self.creates => Fate::Accepted,
            400 | 413 if !STATES_OF_THE_CLUSTER.contains(&error.r#type.as_str()) => Fate::Rejected(reason().into()),
            _ => Fate::Deferred(reason().into()),
        }
    }
}

#[async_trait]
impl Protocol for Bulk {
    async fn send(&self, events: &[Bytes], to: &Endpoint, log: &dyn Log) -> Result<Verdict, Failure> {
        let response = to.post(Post::new(events.concat(), &NDJSON, self.compress), log).await?;
        if !response.status.is_success() {
            return Ok(Verdict::Status(Box::new(response)));
        }
        let parse = |body: &Spool| serde_json::from_reader::<_, Answer>(BufReader::new(body.reader()));
        let answer = response.body.examine(parse).await.map_err(|_| {
            Failure::permanent(format!("{} (that is not the answer to a bulk request)", to.describe(&response)))
        })?;
        Ok(Verdict::Each(
            answer.items.into_iter().flat_map(BTreeMap::into_values).map(|item| self.fate(item)).collect(),
        ))
    }
}
