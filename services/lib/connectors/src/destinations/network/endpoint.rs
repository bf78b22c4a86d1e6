//! One URL of a network destination, and the requests to it.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use sirocco::deflate::Level;
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::{Authentication, Http, Method, Receivers, RetryRules, RetryType, Sending};
use url::Url;

use super::Protocol;
use crate::http::{Call, Client, Field, Receive, Request, Response, Template};
use crate::location::text_of;
use crate::{Failure, Log, SourceContext};

/// What a type of destination makes of its settings.
pub(super) struct Setup<'a> {
    pub protocol: Box<dyn Protocol>,
    pub sending: &'a Sending,
    /// Each with its weight.
    pub urls: Vec<(Url, f64)>,
    pub verb: String,
    pub authentication: Authentication,
    /// Beside `extraHttpHeaders`, which win.
    pub headers: Vec<Field>,
    pub params: Vec<Field>,
}

impl<'a> Setup<'a> {
    /// For POSTs without credentials.
    pub fn new(protocol: impl Protocol + 'static, sending: &'a Sending, urls: Vec<(Url, f64)>) -> Self {
        let (protocol, authentication) = (Box::new(protocol), Authentication::None);
        Self { protocol, sending, urls, verb: "POST".into(), authentication, headers: Vec::new(), params: Vec::new() }
    }

    /// Their client retries nothing: the sender does, and may turn to another endpoint.
    pub fn endpoints(&self, rules: &RetryRules, context: &SourceContext) -> Result<Vec<Endpoint>, Failure> {
        let mut headers = Field::from_pairs(&self.sending.extra_http_headers);
        let is_new = |own: &&Field| headers.iter().all(|given| !given.name.eq_ignore_ascii_case(&own.name));
        headers.extend(self.headers.iter().filter(is_new).cloned().collect::<Vec<_>>());
        let template = |url: &Url| Template {
            url: Field::literal("url", url.as_str()),
            method: Method::Other,
            verb: Some(Field::literal("method", &self.verb)),
            params: self.params.clone(),
            headers: headers.clone(),
            body: None,
            posts_form: false,
        };
        let templates: Vec<_> = self.urls.iter().map(|(url, _)| template(url)).collect();
        let http = Http {
            authentication: self.authentication.clone(),
            collect_request_params: Vec::new(),
            collect_request_headers: Vec::new(),
            safe_headers: self.sending.safe_headers.clone(),
            timeout: Some(self.sending.timeout),
            retry_rules: RetryRules { kind: RetryType::None, ..rules.clone() },
            max_requests_per_second: None,
            reject_unauthorized: self.sending.reject_unauthorized,
            disable_time_filter: false,
        };
        let client = Client::with_secrecy(context, &http, &templates, self.protocol.has_secret_paths())?;
        let weighted = templates.into_iter().zip(&self.urls);
        Ok(weighted.map(|(template, &(_, weight))| Endpoint { client: client.clone(), template, weight }).collect())
    }
}

/// The HTTP URL that `text` spells.
pub(super) fn parse_url(field: &str, text: &str) -> Result<Url, Failure> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Failure::transient(format!("{field} is not a URL that starts with http:// or https://")))
}

/// The value of a request field that sees no event.
pub(super) fn setting(field: &str, source: &str, env: &Env) -> Result<String, Failure> {
    text_of(field, &Expr::request_field(source), env).map_err(Failure::transient)
}

pub(super) fn urls_of(receivers: &Receivers, env: &Env) -> Result<Vec<(Url, f64)>, Failure> {
    let url = |source: &str| parse_url("url", &setting("url", source, env)?);
    receivers.in_use().iter().map(|receiver| Ok((url(&receiver.url)?, receiver.weight))).collect()
}

/// Adds `suffix` to a URL's path, unless it ends that way.
pub(super) fn end_path_with(url: &mut Url, suffix: &str) {
    let path = url.path().trim_end_matches('/');
    url.set_path(&format!("{}{suffix}", path.trim_suffix(suffix)));
}

/// An `Authorization` header of this scheme, with the current value of a Secret.
pub(super) fn secret_authorization(scheme: &str, secret_id: &str) -> Field {
    let id = serde_json::Value::from(secret_id);
    Field::new("Authorization", &format!("'{scheme} ' + C.Secret({id}).value.trim()"))
}

pub(super) async fn gzip(body: Vec<u8>) -> Result<Vec<u8>, Failure> {
    let compress = move || sirocco::compress(sirocco::Format::Gzip, Level::FASTEST, &body);
    tokio::task::spawn_blocking(compress).await.map_err(Failure::transient)
}

/// One request's own parts.
pub(super) struct Post<'a> {
    pub body: Vec<u8>,
    /// Unless a configured header says otherwise.
    pub content_type: &'a HeaderValue,
    pub compress: bool,
    pub receive: Receive,
    /// Changes the URL, within its origin.
    pub reroute: Option<fn(&mut Url)>,
}

impl<'a> Post<'a> {
    pub fn new(body: Vec<u8>, content_type: &'a HeaderValue, compress: bool) -> Self {
        Self { body, content_type, compress, receive: Receive::Whole, reroute: None }
    }
}

pub(super) struct Endpoint {
    pub client: Arc<Client>,
    template: Template,
    pub weight: f64,
}

impl Endpoint {
    /// Makes one attempt, and gives its response whatever the status.
    pub async fn post(&self, post: Post<'_>, log: &dyn Log) -> Result<Response, Failure> {
        let Post { body, content_type, compress, receive, reroute } = post;
        let body = Bytes::from(if compress { gzip(body).await? } else { body });
        let amend = |request: &mut Request| {
            request.body = Some(body.clone());
            request.headers.remove(reqwest::header::CONTENT_LENGTH);
            request.headers.entry(CONTENT_TYPE).or_insert(content_type.clone());
            if compress {
                request.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            }
            reroute.into_iter().for_each(|reroute| reroute(&mut request.url));
        };
        let mut call = Call::new(&self.template, Map::new());
        call.amend = Some(&amend);
        (call.receive, call.confidential, call.delivers) = (receive, true, true);
        Ok(self.client.send(&call, log).await?)
    }

    /// The request, the status and the start of the body, with secrets hidden.
    pub fn describe(&self, response: &Response) -> String {
        self.client.report.answer(response)
    }
}
