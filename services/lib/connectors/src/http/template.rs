//! A configured request, and how it is filled in.

use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;
use trawl_expr::Map;
use trawl_model::Redactor;
use trawl_model::config::{Collect, Http, HttpDiscovery, Method};
use url::Url;

use super::call::Call;
use super::embed::{self, Place};
use super::field::{Field, Scope, plain_text};
use super::request::{self, Request, encode_pair, query_pairs, set_query};
use crate::Failure;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

/// The variables that hold credentials.
const CREDENTIALS: [&str; 3] = ["token", "authToken", "password"];

type Params = Vec<(String, Value)>;

/// The fields of one kind of request.
#[derive(Clone)]
pub(crate) struct Template {
    pub url: Field,
    pub method: Method,
    pub verb: Option<Field>,
    pub params: Vec<Field>,
    pub headers: Vec<Field>,
    pub body: Option<Field>,
    /// Whether `post` sends a form, and not JSON, when no header says.
    pub posts_form: bool,
}

impl Template {
    pub fn collect(collect: &Collect, http: &Http) -> Self {
        Self {
            url: Field::new("collectUrl", &collect.url),
            method: collect.method,
            verb: collect.verb.as_ref().map(|verb| Field::new("collectVerb", verb)),
            params: Field::from_pairs(&http.collect_request_params),
            headers: Field::from_pairs(&http.collect_request_headers),
            body: collect.body.as_ref().map(|body| Field::new("collectBody", body)),
            posts_form: false,
        }
    }

    pub fn discover(conf: &HttpDiscovery) -> Self {
        Self {
            url: Field::new("discoverUrl", &conf.discover_url),
            method: conf.discover_method,
            verb: conf.discover_verb.as_ref().map(|verb| Field::new("discoverVerb", verb)),
            params: Field::from_pairs(&conf.discover_request_params),
            headers: Field::from_pairs(&conf.discover_request_headers),
            body: conf.discover_body.as_ref().map(|body| Field::new("discoverBody", body)),
            posts_form: false,
        }
    }

    /// A POST of the parameters as a form.
    pub fn form(url: Field, params: Vec<Field>, headers: Vec<Field>) -> Self {
        Self { url, method: Method::Post, verb: None, params, headers, body: None, posts_form: true }
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        [&self.url].into_iter().chain(&self.verb).chain(&self.params).chain(&self.headers).chain(&self.body)
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.fields().any(|field| field.reads(variable))
    }
}

/// Makes one request from a call.
pub(super) struct Filling<'a> {
    pub call: &'a Call<'a>,
    pub scope: Scope<'a>,
    pub redactor: &'a Redactor,
    /// Schemes that sign the query want it in the order of its names.
    pub sorts_params: bool,
}

impl Filling<'_> {
    /// An origin that `is_named` denies gets no configured header, and nothing that holds a credential.
    pub fn request(&self, is_named: impl Fn(&Url) -> bool) -> Result<Request, Failure> {
        let Call { template, link, .. } = self.call;
        let mut configured_url = self.url()?;
        let mut headers = self.headers(&mut configured_url)?;
        let mut url = link.clone().unwrap_or_else(|| configured_url.clone());
        let trusted = is_named(&url);
        if !trusted && link.is_none() && self.leaks(&template.url, url.as_str()) {
            return Err(foreign(&url, "URL"));
        }

        let params = self.params(trusted);
        let in_body = template.method == Method::Post;
        if link.is_none() {
            self.add_query(&mut url, if in_body { &[] } else { &params });
        }
        let declared = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
        let as_form = declared.map_or(template.posts_form, |declared| declared.contains(FORM));
        let body = match &template.body {
            _ if in_body => Some(self.params_as_body(params, as_form)),
            Some(field) => self.body(field, as_form)?,
            None => None,
        };
        if !trusted {
            if template.body.iter().zip(&body).any(|(field, (text, _))| self.leaks(field, text)) {
                return Err(foreign(&url, "body"));
            }
            headers = content_type_only(&headers, body.is_some());
        }
        let method = self.method()?;
        match &body {
            Some((_, kind)) => drop(headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind))),
            None if method == reqwest::Method::POST => drop(headers.insert(CONTENT_LENGTH, 0.into())),
            None => {}
        }
        Ok(Request { method, url, headers, body: body.map(|(text, _)| text.into()), configured_url, trusted })
    }

    fn method(&self) -> Result<reqwest::Method, Failure> {
        let template = self.call.template;
        let verb = match (&template.verb, template.method) {
            (Some(verb), _) => self.scope.text(verb).unwrap_or_default().trim().to_uppercase(),
            (None, Method::Get) => return Ok(reqwest::Method::GET),
            (None, _) => return Ok(reqwest::Method::POST),
        };
        verb.parse().map_err(|_| Failure::permanent(format!("{verb:?} is not an HTTP method")))
    }

    fn url(&self) -> Result<Url, Failure> {
        let field = &self.call.template.url;
        let unusable = |why: String| Failure::permanent(self.redactor.clean(&format!("{} {why}", field.name)));
        let text = self.scope.text(field).ok_or_else(|| unusable("gave no value".into()))?;
        let text = embed::escape_values(text.trim(), Place::URL, field, &self.scope)
            .map_err(|why| unusable(format!("is refused: {why}")))?;
        let shown = text.split('?').next().unwrap_or_default();
        match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Ok(_) => Err(unusable(format!("gave {shown:?}, which does not start with http:// or https://"))),
            Err(error) => Err(unusable(format!("gave {shown:?}, which is not a URL: {error}"))),
        }
    }

    /// A user name and password move from the URL to a header, so that no link or message inherits them.
    fn headers(&self, url: &mut Url) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        for field in &self.call.template.headers {
            if let Some(text) = self.scope.text(field) {
                let (name, value) = request::header(&field.name, &text)?;
                headers.append(name, value);
            }
        }
        // The client states the length, and offers only the encodings that it can read.
        headers.remove(CONTENT_LENGTH);
        if headers.get(reqwest::header::ACCEPT_ENCODING).is_some_and(|offer| offer != "identity") {
            headers.remove(reqwest::header::ACCEPT_ENCODING);
        }
        if !url.username().is_empty() || url.password().is_some() {
            let [username, password] = [url.username(), url.password().unwrap_or_default()]
                .map(|part| percent_decode_str(part).decode_utf8_lossy());
            self.redactor.add(&password);
            let (name, value) =
                request::header(AUTHORIZATION.as_str(), &request::basic_authorization(&username, &password))?;
            headers.entry(name).or_insert(value);
            let _ = (url.set_password(None), url.set_username(""));
        }
        Ok(headers)
    }

    fn params(&self, trusted: bool) -> Params {
        let Call { template, params: given, counters, .. } = self.call;
        let is_given = |name: &str| given.iter().chain(counters).any(|(given, _)| given == name);
        let configured = template.params.iter().filter(|field| !is_given(&field.name)).filter_map(|field| {
            let value = self.scope.value(field)?;
            let withheld = !trusted && (field.reads_secrets() || self.holds_secret(&plain_text(value.clone())));
            (!withheld).then(|| (field.name.clone(), value))
        });
        configured.chain(given.iter().cloned()).collect()
    }

    /// Paging counters win over the URL's own parameters, and those over the configured ones.
    fn add_query(&self, url: &mut Url, params: &[(String, Value)]) {
        let counters = &self.call.counters;
        if params.is_empty() && counters.is_empty() {
            return;
        }
        let own = query_pairs(url.query().unwrap_or_default());
        let own: Vec<_> = own.filter(|pair| counters.iter().all(|(name, _)| *name != pair.name)).collect();
        let mut added: Vec<_> =
            params.iter().chain(counters).filter(|(name, _)| own.iter().all(|pair| pair.name != *name)).collect();
        if self.sorts_params {
            added.sort_by_key(|(name, _)| name);
        }
        let added = added.into_iter().flat_map(|(name, value)| encode_each(name, value));
        let pairs: Vec<_> = own.iter().map(|pair| pair.raw.to_owned()).chain(added).collect();
        set_query(url, &pairs);
    }

    fn params_as_body(&self, params: Params, as_form: bool) -> (String, &'static str) {
        let mut members = Map::new();
        for (name, value) in params.into_iter().chain(self.call.counters.iter().cloned()) {
            match members.get_mut(&name) {
                Some(Value::Array(earlier)) => earlier.push(value),
                Some(earlier) => *earlier = Value::Array(vec![earlier.take(), value]),
                None => drop(members.insert(name, value)),
            }
        }
        encode_object(members, as_form)
    }

    fn body(&self, field: &Field, as_form: bool) -> Result<Option<(String, &'static str)>, Failure> {
        let text = match self.scope.value(field) {
            None => return Ok(None),
            Some(Value::Object(members)) => return Ok(Some(encode_object(members, as_form))),
            Some(Value::String(text)) => text,
            Some(other) => return Ok(Some((other.to_string(), JSON))),
        };
        let starts_with_a_name = text.split_once('=').is_some_and(|(name, _)| !name.contains([' ', '<', '\n']));
        let (place, kind) = match text.trim_start().chars().next() {
            Some('{' | '[') => (Place::Json, JSON),
            Some('<') => return Ok(Some((text, "application/xml"))),
            _ if starts_with_a_name => (Place::FORM, FORM),
            _ => return Ok(Some((text, "text/plain"))),
        };
        let text = embed::escape_values(&text, place, field, &self.scope).map_err(Failure::permanent)?;
        Ok(Some((text, kind)))
    }

    fn holds_secret(&self, text: &str) -> bool {
        self.redactor.clean(text) != text
    }

    /// Whether the field itself put a credential into `text`. A signed link that a vendor gave is not one.
    fn leaks(&self, field: &Field, text: &str) -> bool {
        let may_hold_one = field.reads_secrets()
            || CREDENTIALS.iter().any(|name| field.reads(name))
            || self.holds_secret(field.expr.source());
        may_hold_one && self.holds_secret(text)
    }
}

/// The headers that go to an origin which the configuration does not name.
fn content_type_only(headers: &HeaderMap, has_body: bool) -> HeaderMap {
    headers.get(CONTENT_TYPE).filter(|_| has_body).map(|value| (CONTENT_TYPE, value.clone())).into_iter().collect()
}

pub(super) fn foreign(url: &Url, part: &str) -> Failure {
    let origin = url.origin().ascii_serialization();
    Failure::permanent(format!(
        "the request's {part} may hold credentials, and the configuration does not name {origin}"
    ))
}

/// An array repeats its name.
fn encode_each(name: &str, value: &Value) -> Vec<String> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().map(|value| encode_pair(name, &plain_text(value.clone()))).collect()
}

fn encode_object(members: Map, as_form: bool) -> (String, &'static str) {
    if as_form {
        (members.iter().flat_map(|(name, value)| encode_each(name, value)).collect::<Vec<_>>().join("&"), FORM)
    } else {
        (Value::Object(members).to_string(), JSON)
    }
}
