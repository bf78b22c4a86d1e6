//! A request that is ready to send, and the encodings of its parts.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::Failure;

/// All but RFC 3986's unreserved characters. A space is `%20`, which every server and signature scheme accepts.
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// It holds credentials, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// What the URL setting gave, before parameters and links.
    pub configured_url: Url,
    /// Whether the configuration names the origin, so that credentials may go there.
    pub trusted: bool,
}

pub(super) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Failure> {
    let parsed =
        HeaderName::try_from(name).map_err(|_| Failure::permanent(format!("{name:?} cannot name a header")))?;
    let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| {
        Failure::permanent(format!("the value of header {name} holds a line break or control character"))
    })?;
    Ok((parsed, value))
}

pub(super) fn basic_authorization(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}

pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn encode_pair(name: &str, value: &str) -> String {
    format!("{}={}", encode(name), encode(value))
}

/// One `name=value` of a query or form.
pub(crate) struct QueryPair<'a> {
    pub name: String,
    pub value: String,
    /// Both as they were written, which is how they are passed on.
    pub raw: &'a str,
}

pub(crate) fn query_pairs(query: &str) -> impl Iterator<Item = QueryPair<'_>> {
    query.split('&').filter_map(|raw| {
        let (name, value) = url::form_urlencoded::parse(raw.as_bytes()).next()?;
        Some(QueryPair { name: name.into(), value: value.into(), raw })
    })
}

/// Replaces a URL's query with these encoded pairs.
pub(super) fn set_query(url: &mut Url, pairs: &[String]) {
    url.set_query(Some(pairs.join("&")).filter(|query| !query.is_empty()).as_deref());
}
