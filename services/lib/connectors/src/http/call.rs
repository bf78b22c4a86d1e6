//! What a caller asks of the client, and what it hears when that fails.

use std::collections::BTreeSet;
use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;
use trawl_expr::Map;
use url::Url;

use super::request::Request;
use super::template::Template;
use crate::Failure;

/// How long a server may send nothing, unless the collector's `timeout` is longer.
const SILENCE: Duration = Duration::from_secs(120);
/// Variables that are Trawl's to set, even when it has no value for them.
const PROVIDED: [&str; 6] = ["earliest", "latest", "token", "authToken", "username", "password"];

/// How much of a successful response to receive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receive {
    Whole,
    Start,
    /// The caller reads [`Response::stream`].
    HeadersOnly,
}

/// One request to make, as often as the retry rules allow.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub template: &'a Template,
    /// Variables that the configuration provides, which may choose the origin.
    pub configured: Map,
    /// Variables that came from a server, which may not.
    pub received: Map,
    /// Names that mean a pagination attribute even while it has no value, and so never a credential.
    pub reserved: Vec<String>,
    /// The URL to call as it is, in place of the template's URL and query.
    pub link: Option<Url>,
    /// Parameters that replace or join the template's.
    pub params: Vec<(String, Value)>,
    /// Paging parameters, which go in the query and also in the body of a `post`.
    pub counters: Vec<(String, Value)>,
    /// A last change to the finished request.
    pub amend: Option<&'a (dyn Fn(&mut Request) + Sync)>,
    pub authenticate: bool,
    pub receive: Receive,
    pub silence: Duration,
    /// Keeps both bodies out of the debug log.
    pub confidential: bool,
    /// The request carries events: the caller judges any status, and no redirect is followed, as one can lose the body.
    pub delivers: bool,
}

impl<'a> Call<'a> {
    pub fn new(template: &'a Template, configured: Map) -> Self {
        Self {
            template,
            configured,
            received: Map::new(),
            reserved: Vec::new(),
            link: None,
            params: Vec::new(),
            counters: Vec::new(),
            amend: None,
            authenticate: true,
            receive: Receive::Whole,
            silence: SILENCE,
            confidential: false,
            delivers: false,
        }
    }

    /// The variables that the template reads and that nothing provides.
    pub fn unbound_names(&self) -> Vec<String> {
        let is_bound = |name: &str| {
            PROVIDED.contains(&name) || self.configured.contains_key(name) || self.received.contains_key(name)
        };
        let names = self.template.fields().flat_map(|field| field.expr.fields()).filter(|name| !is_bound(name));
        names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Why a call failed.
pub(crate) struct SendError {
    pub failure: Failure,
    /// The last attempt, if it was the endpoint or the way to it that failed.
    pub attempt: Option<Box<Attempt>>,
}

pub(crate) struct Attempt {
    pub request: Request,
    pub status: Option<StatusCode>,
    pub elapsed: Duration,
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        Self { failure, attempt: None }
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Self {
        error.failure
    }
}
