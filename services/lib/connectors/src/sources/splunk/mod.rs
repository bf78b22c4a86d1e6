//! The Splunk search collector: one search, through the export endpoint.
//!
//! A search over a fixed span is received whole, like any response. A real-time search never ends by
//! itself, so it is delivered as it arrives.

mod rows;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use trawl_engine::Body;
use trawl_expr::{Expr, Map};
use trawl_model::config::{OutputMode, Splunk};

use self::rows::Rows;
use crate::http::{Call, Client, Field, Receive, Request, Response, Scope, SpoolWriter, Template, next_piece, say};
use crate::{Failure, Feed, Found, Item, Log, Source, SourceContext};

/// Splunk sends nothing while it searches for the first result.
const SILENCE: Duration = Duration::from_secs(30 * 60);
/// How many pieces of a real-time search may wait for the engine.
const LIVE_BACKLOG: usize = 16;

pub(super) struct SplunkSource {
    client: Arc<Client>,
    template: Template,
    endpoint: Field,
    search: Field,
    earliest: Option<Field>,
    latest: Option<Field>,
    mode: OutputMode,
    timeout: Option<Duration>,
}

impl SplunkSource {
    pub fn new(conf: &Splunk, context: &SourceContext) -> Result<Self, Failure> {
        let http = &conf.http;
        let (params, headers) =
            (Field::from_pairs(&http.collect_request_params), Field::from_pairs(&http.collect_request_headers));
        let template = Template::form(Field::new("searchHead", &conf.search_head), params, headers);
        Ok(Self {
            client: Client::new(context, http, [&template])?,
            template,
            endpoint: Field::new("endpoint", &conf.endpoint),
            search: search_field(conf.search.trim()),
            earliest: conf.earliest.as_ref().map(|time| Field::new("earliest", time)),
            latest: conf.latest.as_ref().map(|time| Field::new("latest", time)),
            mode: conf.output_mode,
            timeout: http.timeout,
        })
    }

    /// The fields of the form, and whether they ask for a real-time search.
    fn form(&self, scope: Scope) -> Result<(Vec<(String, Value)>, bool), Failure> {
        let search = scope.text(&self.search).ok_or_else(|| Failure::permanent("search gave no value"))?;
        let extra =
            |name| self.template.params.iter().find(|field| field.name == name).and_then(|field| scope.text(field));
        let bound = |own: &Option<Field>, name, of_job| {
            let own = own.as_ref().and_then(|field| scope.text(field)).or_else(|| extra(name));
            own.or_else(|| scope.variables.get(of_job).map(Value::to_string))
        };
        let (earliest, latest) =
            (bound(&self.earliest, "earliest_time", "earliest"), bound(&self.latest, "latest_time", "latest"));
        let starts_live = earliest.as_ref().is_some_and(|time| time.starts_with("rt"));
        let live = starts_live || extra("search_mode").is_some_and(|mode| mode == "realtime");

        let mode = if self.mode == OutputMode::Csv { "csv" } else { "json" };
        let mut form = vec![("search", with_command(search.trim())), ("output_mode", mode.into())];
        if live {
            let real_time = |time: Option<String>| time.filter(|time| time.starts_with("rt")).unwrap_or("rt".into());
            form.extend([("earliest_time", real_time(earliest)), ("latest_time", real_time(latest))]);
            form.push(("search_mode", "realtime".into()));
        } else {
            form.extend(
                earliest
                    .map(|time| ("earliest_time", time))
                    .into_iter()
                    .chain(latest.map(|time| ("latest_time", time))),
            );
            // CSV does not mark previews, so they could not be told from results.
            form.push(("preview", "false".into()));
        }
        Ok((form.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect(), live))
    }

    fn failed(&self, response: &Response, failure: Failure) -> Failure {
        let message = format!("{}: {failure}", self.client.report.request(&response.request));
        Failure::new(failure.fault, self.client.context.redactor.clean(&message))
    }

    /// The results alone. Splunk reports a failure after its status line, so all is checked before any is delivered.
    async fn results(&self, response: &Response, log: &dyn Log) -> Result<Body, Failure> {
        if self.mode == OutputMode::Csv {
            return Ok(Body::Seekable(Box::new(response.body.reader())));
        }
        let mut rows = Rows::new(self.mode, false);
        let (mut body, mut kept) = (response.body.reader(), SpoolWriter::new(&self.client.context.policy.spill_dir));
        while let piece @ [_, ..] = body.fill_buf().map_err(Failure::transient)? {
            let (length, whole) = (piece.len(), rows.push(piece, log)?);
            body.consume(length);
            kept.push(whole).await?;
            tokio::task::consume_budget().await;
        }
        kept.push(rows.finish(log)?).await?;
        Ok(Body::Seekable(Box::new(kept.finish().await?.reader())))
    }

    /// Passes whole rows on until the search ends, the timeout passes or the engine stops reading.
    async fn relay(
        &self,
        mut stream: reqwest::Response,
        engine: &SyncSender<io::Result<Bytes>>,
        log: &dyn Log,
    ) -> Result<(), Failure> {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut rows = Rows::new(self.mode, true);
        loop {
            let piece = match deadline {
                Some(deadline) if Instant::now() >= deadline => None,
                Some(deadline) => timeout_at(deadline, next_piece(&mut stream)).await.ok(),
                None => Some(next_piece(&mut stream).await),
            };
            let Some(piece) = piece.transpose()? else {
                say!(log, Info, "the real-time search has run for its timeout");
                return Ok(());
            };
            let whole = piece.as_ref().map_or_else(|| Ok(None), |piece| rows.push(piece, log).map(Some))?;
            let whole = whole.map_or_else(|| rows.finish(log), Ok)?;
            if !hand_over(engine, Ok(whole)).await || piece.is_none() {
                return Ok(());
            }
        }
    }
}

#[async_trait]
impl Source for SplunkSource {
    fn is_real_time(&self) -> bool {
        true
    }

    async fn discover(&self, found: &mut dyn Found, _: &dyn Log) -> Result<(), Failure> {
        found.push(Item::default()).await
    }

    async fn collect(&self, _: &Item, _: Option<Value>, feed: &mut dyn Feed, log: &dyn Log) -> Result<(), Failure> {
        let context = &self.client.context;
        let mut call = Call::new(&self.template, self.client.context.range_variables());
        call.received.insert("state".into(), context.state.clone());
        let variables: Map = call.configured.clone().into_iter().chain(call.received.clone()).collect();
        let scope = Scope { env: &context.env, variables: &variables, log: Some(log) };
        let (form, live) = self.form(scope)?;
        let endpoint = scope.text(&self.endpoint).unwrap_or_default();
        let add_endpoint = |request: &mut Request| {
            let path =
                format!("{}/{}", request.url.path().trim_end_matches('/'), endpoint.trim().trim_start_matches('/'));
            request.url.set_path(&path);
            request.configured_url.set_path(&path);
        };
        (call.params, call.silence) = (form, SILENCE);
        call.amend = Some(&add_endpoint);
        call.receive = if live { Receive::HeadersOnly } else { Receive::Whole };

        let mut response = self.client.send(&call, log).await?;
        let stream = response.stream.take();
        let part = |body| self.client.report.part(&response.request, response.elapsed, body);
        let Some(stream) = stream else {
            let results = self.results(&response, log).await.map_err(|failure| self.failed(&response, failure))?;
            return feed.read(part(results)).await.map(drop);
        };

        let (engine, pieces) = mpsc::sync_channel(LIVE_BACKLOG);
        let relay = async {
            // Dropping the sender ends the body.
            let engine = engine;
            if let Err(failure) = self.relay(stream, &engine, log).await {
                hand_over(&engine, Err(io::Error::other(self.failed(&response, failure)))).await;
            }
        };
        let mut reading = feed.read(part(Body::Live(pieces)));
        tokio::select! {
            read = &mut reading => read,
            () = relay => reading.await,
        }
        .map(drop)
    }
}

/// Waits for room without holding up Tokio. False if the engine has stopped reading.
async fn hand_over(engine: &SyncSender<io::Result<Bytes>>, piece: io::Result<Bytes>) -> bool {
    let engine = engine.clone();
    tokio::task::spawn_blocking(move || engine.send(piece).is_ok()).await.unwrap_or(false)
}

/// Splunk's language has quotes and backticks of its own, so a search is JavaScript only where it cannot be Splunk's.
fn search_field(search: &str) -> Field {
    let is_javascript = match search.chars().next() {
        Some('\'') => true,
        // Otherwise a macro, or a phrase to look for.
        Some('`' | '"') => search.contains(['=', '|']) || search.contains("${") || search[1..].starts_with("search "),
        _ => false,
    };
    let is_one_string = |expr: &Expr| {
        search.ends_with(&search[..1]) && expr.constant().is_none_or(Value::is_string) || search.starts_with('\'')
    };
    match Expr::compile(search).ok().filter(|expr| is_javascript && is_one_string(expr)) {
        Some(expr) => Field { name: "search".into(), expr },
        None => Field::literal("search", search),
    }
}

/// The API wants the `search` command that Splunk's search bar implies.
fn with_command(search: &str) -> String {
    let has_command = search.starts_with('|') || search.split_whitespace().next() == Some("search");
    if has_command { search.to_owned() } else { format!("search {search}") }
}
