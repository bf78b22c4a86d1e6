//! The `webhook` destination: any 2xx answer accepts a request's events.

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::header::HeaderValue;
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::{Webhook, WebhookFormat};

use super::endpoint::{Endpoint, Post, Setup, urls_of};
use super::{Protocol, Verdict};
use crate::http::{Receive, plain_text};
use crate::{Failure, Log, SourceContext};

struct Hook {
    /// What stands before the events, between each two, and after them.
    joints: [String; 3],
    payload: Option<Expr>,
    env: Env,
    content_type: HeaderValue,
    compress: bool,
}

pub(super) fn open<'a>(conf: &'a Webhook, context: &SourceContext) -> Result<Setup<'a>, Failure> {
    const NDJSON: &str = "application/x-ndjson";
    // Cribl's form holds a line break as its two characters.
    let delimiter = conf.custom_event_delimiter.as_deref().unwrap_or("\n").replace("\\n", "\n");
    let (joints, content_type) = match conf.format {
        WebhookFormat::Ndjson => (["", "\n", "\n"], NDJSON),
        WebhookFormat::JsonArray => (["[", ",", "]"], "application/json"),
        WebhookFormat::Custom => (["", &delimiter, ""], conf.custom_content_type.as_deref().unwrap_or(NDJSON)),
    };
    let hook = Hook {
        joints: joints.map(str::to_owned),
        payload: conf
            .custom_payload_expression
            .as_deref()
            .map(Expr::compile)
            .transpose()
            .map_err(Failure::transient)?,
        env: context.env.clone(),
        content_type: content_type.parse().map_err(|_| Failure::transient("customContentType is no media type"))?,
        compress: conf.compress,
    };
    let setup = Setup::new(hook, &conf.sending, urls_of(&conf.receivers, &context.env)?);
    Ok(Setup { verb: conf.method.to_string(), authentication: conf.auth.clone().into(), ..setup })
}

impl Hook {
    fn body(&self, events: &[Bytes]) -> Result<Vec<u8>, Failure> {
        let [before, between, after] = self.joints.each_ref().map(String::as_bytes);
        let body = [before, &events.join(between), after].concat();
        let Some(payload) = &self.payload else { return Ok(body) };
        let scope = Map::from_iter([("events".to_owned(), String::from_utf8_lossy(&body).into())]);
        match payload.eval(&self.env, &scope) {
            Ok(Some(value)) if !value.is_null() => Ok(plain_text(value).into()),
            Ok(_) => Err(Failure::transient("customPayloadExpression gave no value")),
            Err(thrown) => Err(Failure::transient(format!("customPayloadExpression threw: {thrown}"))),
        }
    }
}

#[async_trait]
impl Protocol for Hook {
    async fn send(&self, events: &[Bytes], to: &Endpoint, log: &dyn Log) -> Result<Verdict, Failure> {
        let post = Post { receive: Receive::Start, ..Post::new(self.body(events)?, &self.content_type, self.compress) };
        let response = to.post(post, log).await?;
        Ok(if response.status.is_success() { Verdict::Accepted } else { Verdict::Status(Box::new(response)) })
    }

    fn blames_events(&self, status: u16) -> bool {
        matches!(status, 400 | 413 | 422)
    }

    fn has_secret_paths(&self) -> bool {
        true
    }
}
