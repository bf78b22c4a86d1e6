//! The health check collector: one event for each endpoint, whether it answered or not.

#[cfg(test)]
mod tests;

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use trawl_engine::Body;
use trawl_model::config::HealthCheck;

use super::rest::discovery::Discoverer;
use crate::http::{Attempt, Client, Receive, SendError, Template};
use crate::{Failure, Feed, Found, Item, Log, Source, SourceContext};

/// How much of a healthy endpoint's answer its event holds.
const BODY_BYTES: usize = 32 << 10;
/// An endpoint that is silent for this long is not healthy.
const SILENCE: Duration = Duration::from_secs(30);

pub(super) struct HealthCheckSource {
    client: Arc<Client>,
    discoverer: Discoverer,
    template: Template,
    authenticate: bool,
}

impl HealthCheckSource {
    pub fn new(conf: &HealthCheck, context: &SourceContext) -> Result<Self, Failure> {
        let discoverer = Discoverer::new(&conf.discovery)?;
        let template = Template::collect(&conf.collect, &conf.http);
        let client = Client::new(context, &conf.http, discoverer.template().into_iter().chain([&template]))?;
        Ok(Self { client, discoverer, template, authenticate: conf.authenticate_collect })
    }
}

#[async_trait]
impl Source for HealthCheckSource {
    async fn discover(&self, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        self.discoverer.discover(&self.client, found, log).await
    }

    async fn collect(&self, item: &Item, _: Option<Value>, feed: &mut dyn Feed, log: &dyn Log) -> Result<(), Failure> {
        let report = &self.client.report;
        let mut call = self.discoverer.call_for(&self.client, &self.template, item);
        (call.authenticate, call.receive, call.silence) = (self.authenticate, Receive::Start, SILENCE);
        let (attempt, key, detail) = match self.client.send(&call, log).await {
            Ok(response) => {
                let body = report.body_start(&response, BODY_BYTES);
                (
                    Attempt { request: response.request, status: Some(response.status), elapsed: response.elapsed },
                    "body",
                    body,
                )
            }
            Err(SendError { failure, attempt: Some(attempt) }) => (*attempt, "error", failure.message),
            // Nothing was learnt of the endpoint.
            Err(SendError { failure, attempt: None }) => return Err(failure),
        };

        let Attempt { request, status, elapsed } = attempt;
        let mut event = json!({
            // Stated, or a date in the body would be taken for the time of the check.
            "_time": jiff::Timestamp::now().as_millisecond() as f64 / 1000.0,
            "url": report.url(&request.url),
            "method": request.method.as_str().to_lowercase(),
            "elapsedMS": elapsed.as_millis() as u64,
        });
        if let Some(status) = status {
            event["statusCode"] = status.as_u16().into();
        }
        event[key] = detail.into();
        let body = Body::Seekable(Box::new(Cursor::new(format!("{event}\n"))));
        feed.read(report.part(&request, elapsed, body)).await.map(drop)
    }
}
