//! Describes requests and responses for logs, failures and events, with secrets hidden.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::json;
use trawl_engine::Body;
use trawl_expr::Map;
use trawl_model::Redactor;
use url::{Position, Url};

use super::request::{Request, query_pairs};
use super::response::Response;
use crate::Part;

const HIDDEN: &str = "***";
/// How much of a body is cleaned, so that a secret which straddles the end of the excerpt is still recognised.
const CLEANED_BYTES: usize = 64 << 10;
const EXCERPT_BYTES: usize = 500;
/// A shorter header value would be found in ordinary words.
const SHORTEST_HIDDEN: usize = 6;

const HARMLESS_REQUEST_HEADERS: [&str; 7] =
    ["accept", "accept-encoding", "cache-control", "content-length", "content-type", "host", "user-agent"];
const SECRET_NAME_ENDINGS: [&str; 9] =
    ["authorization", "cookie", "credential", "key", "password", "secret", "sig", "signature", "token"];

/// Whether a parameter or response header is named like a credential, such as the signature of a download link.
fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_cursor = ["page", "next", "continuation", "skip"].iter().any(|word| name.contains(word));
    !is_cursor && SECRET_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub(crate) struct Report {
    pub(super) redactor: Arc<Redactor>,
    pub(super) safe_headers: Vec<String>,
    /// Whether all that follows the origin in a URL may be a credential, as in that of a webhook.
    pub(super) hides_paths: bool,
}

impl Report {
    /// Without its query: an event's `source`.
    pub fn source(&self, url: &Url) -> String {
        let path = if self.hides_paths && url.path() != "/" { &format!("/{HIDDEN}") } else { url.path() };
        self.redactor.clean(&format!("{}{path}", url.origin().ascii_serialization()))
    }

    pub fn url(&self, url: &Url) -> String {
        let Some(query) = url.query().filter(|_| !self.hides_paths) else { return self.source(url) };
        let shown = query_pairs(query).map(|pair| match pair.raw.split_once('=') {
            Some((name, _)) if sounds_secret(&pair.name) => format!("{name}={HIDDEN}"),
            _ => pair.raw.to_owned(),
        });
        let origin = url.origin().ascii_serialization();
        let path = &url[Position::BeforePath..Position::AfterPath];
        self.redactor.clean(&format!("{origin}{path}?{}", shown.collect::<Vec<_>>().join("&")))
    }

    /// The method and URL.
    pub fn request(&self, request: &Request) -> String {
        format!("{} {}", request.method, self.url(&request.url))
    }

    /// The request, the status and the start of the body.
    pub fn answer(&self, response: &Response) -> String {
        let (request, status, excerpt) = (self.request(&response.request), response.status, self.excerpt(response));
        let mut place = String::new();
        if response.url != response.request.url {
            place = format!(", redirected to {},", self.url(&response.url));
        }
        format!("{request}{place} answered {status}: {excerpt}")
    }

    /// The start of the body, on one line.
    pub fn excerpt(&self, response: &Response) -> String {
        excerpt(&self.body_start(response, CLEANED_BYTES))
    }

    /// About `limit` bytes of the body.
    pub fn body_start(&self, response: &Response, limit: usize) -> String {
        let text = response.body.start(limit + CLEANED_BYTES).unwrap_or_else(|error| format!("({error})"));
        let mut text = self.clean(text, &response.request);
        text.truncate(text.floor_char_boundary(limit));
        text
    }

    /// The events in `body`, with the `source` and `__collectStats` of this request.
    pub fn part(&self, request: &Request, elapsed: Duration, body: Body) -> Part {
        let method = request.method.as_str().to_lowercase();
        let stats = json!({"method": method, "url": self.url(&request.configured_url), "elapsedMS": elapsed.as_millis() as u64});
        let fields = Map::from_iter([("__collectStats".to_owned(), stats)]);
        Part { body, source: self.source(&request.url), fields, reference_ms: None, may_grow: false }
    }

    pub(super) fn request_body(&self, request: &Request) -> String {
        let body = String::from_utf8_lossy(request.body.as_deref().unwrap_or_default());
        excerpt(&self.clean(body.into_owned(), request))
    }

    pub(super) fn request_headers(&self, request: &Request) -> String {
        self.headers(&request.headers, |name| self.hides_in_request(name))
    }

    pub(super) fn response_headers(&self, response: &Response) -> String {
        // A location may be a signed link, which the next line shows without its signature.
        self.headers(&response.headers, |name| {
            !self.is_safe(name) && (sounds_secret(name.as_str()) || name == "location")
        })
    }

    fn headers(&self, headers: &HeaderMap, hides: impl Fn(&HeaderName) -> bool) -> String {
        let shown = headers.iter().map(|(name, value)| match hides(name) {
            true => format!("{name}: {HIDDEN}"),
            false => format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())),
        });
        self.redactor.clean(&shown.collect::<Vec<_>>().join("; "))
    }

    fn is_safe(&self, header: &HeaderName) -> bool {
        self.safe_headers.iter().any(|safe| safe.trim().eq_ignore_ascii_case(header.as_str()))
    }

    fn hides_in_request(&self, header: &HeaderName) -> bool {
        !self.is_safe(header) && !HARMLESS_REQUEST_HEADERS.contains(&header.as_str())
    }

    /// Also hides what only this request carried, such as a signature, in case the server repeats it.
    /// The redactor is not told of those, or it would grow with every request.
    fn clean(&self, text: String, request: &Request) -> String {
        let headers = request.headers.iter().filter(|(name, _)| self.hides_in_request(name));
        let headers = headers.filter_map(|(_, value)| value.to_str().ok());
        let mut own: Vec<String> =
            headers.map(|value| value.split_once(' ').map_or(value, |(_scheme, rest)| rest).to_owned()).collect();
        if self.hides_paths {
            // The steps go one by one, since a server may escape the slashes or repeat only a part.
            for step in request.url.path().split('/') {
                own.extend([step.to_owned(), percent_decode_str(step).decode_utf8_lossy().into_owned()]);
            }
        }
        let pairs = query_pairs(request.url.query().unwrap_or_default());
        for pair in pairs.filter(|pair| self.hides_paths || sounds_secret(&pair.name)) {
            own.extend(pair.raw.split_once('=').map(|(_, encoded)| encoded.to_owned()));
            own.push(pair.value);
        }
        own.retain(|value| value.len() >= SHORTEST_HIDDEN);
        // Either kind may hold the other, so each is hidden in both before they are compared.
        own.iter().fold(self.redactor.clean(&text), |text, value| text.replace(&self.redactor.clean(value), HIDDEN))
    }
}

fn excerpt(text: &str) -> String {
    let text = text.trim();
    let shown = &text[..text.floor_char_boundary(EXCERPT_BYTES)];
    let words: Vec<_> = shown
        .split(|character: char| character.is_control() || character == ' ')
        .filter(|word| !word.is_empty())
        .collect();
    match words.join(" ") {
        line if line.is_empty() => "(no body)".into(),
        line if shown.len() < text.len() => line + "…",
        line => line,
    }
}
