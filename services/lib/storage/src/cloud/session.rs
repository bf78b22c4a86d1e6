//! Signed requests to a container or bucket, and what their failures mean.

use std::sync::Arc;
use std::time::Duration;

use object_store::azure::{AzureAuthorizer, AzureCredentialProvider};
use object_store::client::HttpRequestBody;
use object_store::gcp::GcpCredentialProvider;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Response, Url};
use roxmltree::Document;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::{Service, header, text};
use crate::error::causes;
use crate::{Connector, Error, ErrorKind, Result};

/// For a request up to the start of its answer, and for the rest of a listing.
const REQUEST_LIMIT: Duration = Duration::from_secs(120);
/// Before each retry of a request that met an outage.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
/// A key's slashes too, or `..` in it would lead to another key.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Azure's codes for what stays as it is until someone changes the blob or the name.
const LASTING: [&str; 4] = ["BlobArchived", "SnapshotsPresent", "BlobImmutableDueToPolicy", "InvalidResourceName"];

/// Gives a credential's text for each request, so that a replaced secret applies at once, or says why there is none.
pub type SecretSource = Arc<dyn Fn() -> std::result::Result<String, String> + Send + Sync>;

/// The session for the latest text of a store's credential.
pub(super) struct Sessions {
    connector: Connector,
    latest: Mutex<Option<(Option<String>, Arc<Session>)>>,
}

impl Sessions {
    pub fn new(connector: Connector) -> Self {
        Self { connector, latest: Mutex::default() }
    }

    pub async fn current(&self, service: &impl Service, root: &str) -> Result<Arc<Session>> {
        let unreachable = |why: String| Error::transient(format!("cannot reach {root}: {why}"));
        let secret = service.secret().map(|source| source()).transpose().map_err(unreachable)?;
        let mut latest = self.latest.lock().await;
        if let Some((_, session)) = latest.as_ref().filter(|(known, _)| *known == secret) {
            return Ok(session.clone());
        }
        let session =
            service.connect(secret.as_deref(), &self.connector).map_err(|error| unreachable(error.message))?;
        let session = Arc::new(Session { root: root.to_owned(), ..session });
        *latest = Some((secret, session.clone()));
        Ok(session)
    }
}

pub(crate) enum Signer {
    Azure { account: String, credentials: AzureCredentialProvider },
    Google(GcpCredentialProvider),
}

/// A way into one container or bucket.
pub(crate) struct Session {
    client: reqwest::Client,
    /// The URL that is called, with no slash at its end.
    base: String,
    /// The URL that is shown.
    root: String,
    signer: Signer,
}

/// One request, to an object or, with an empty key, to the container.
pub(super) struct Ask<'a> {
    /// As in "cannot `verb`".
    verb: &'static str,
    method: Method,
    key: &'a str,
    pub query: Vec<(&'a str, &'a str)>,
    pub headers: Vec<(&'static str, String)>,
}

impl<'a> Ask<'a> {
    pub fn new(verb: &'static str, method: Method, key: &'a str) -> Self {
        Self { verb, method, key, query: Vec::new(), headers: Vec::new() }
    }
}

impl Session {
    pub(super) fn new((endpoint, client): (Url, reqwest::Client), container: &str, signer: Signer) -> Self {
        let (origin, path) = (endpoint.origin().ascii_serialization(), endpoint.path().trim_end_matches('/'));
        let base = format!("{origin}{path}/{}", utf8_percent_encode(container, ESCAPED));
        Self { client, base, root: String::new(), signer }
    }

    /// Gives a success, or the answer that a condition or range does not hold. An error never quotes the answer,
    /// which can echo a signature.
    pub(super) async fn send(&self, ask: &Ask<'_>) -> Result<Response> {
        if matches!(ask.key, "." | "..") {
            return Err(self.failed(ask, ErrorKind::Permanent, "no URL can name it"));
        }
        let mut pauses = PAUSES.into_iter();
        let response = loop {
            let sent = timeout(REQUEST_LIMIT, self.attempt(ask)).await.unwrap_or_else(|_| Err("timed out".into()));
            let is_outage = |answer: &Response| matches!(answer.status().as_u16(), 408 | 429 | 500..);
            match pauses.next().filter(|_| sent.as_ref().map_or(true, is_outage)) {
                Some(pause) => sleep(pause).await,
                None => break sent.map_err(|cause| self.failed(ask, ErrorKind::Transient, &cause))?,
            }
        };
        let (status, stated) = (response.status().as_u16(), header(response.headers(), "x-ms-error-code"));
        // Azure also answers 412 for a blob that someone holds a lease on.
        let is_leased = stated.is_some_and(|code| code.starts_with("Lease"));
        if matches!(status, 200..300 | 412 | 416) && !is_leased {
            return Ok(response);
        }
        let code = match stated {
            Some(code) => code.to_owned(),
            None => {
                let xml = read(response).await.unwrap_or_default();
                let code = |error: Document<'_>| text(error.root_element(), "Code").map(str::to_owned);
                Document::parse(&xml).ok().and_then(code).unwrap_or_default()
            }
        };
        let kind = match status {
            404 => ErrorKind::Missing,
            _ if LASTING.contains(&code.as_str()) => ErrorKind::Permanent,
            _ => ErrorKind::Transient,
        };
        Err(self.failed(ask, kind, format!("status {status} {code}").trim_end()))
    }

    /// The whole body of an answer.
    pub(super) async fn text(&self, ask: &Ask<'_>) -> Result<String> {
        read(self.send(ask).await?).await.map_err(|cause| self.failed(ask, ErrorKind::Transient, &cause))
    }

    fn failed(&self, ask: &Ask<'_>, kind: ErrorKind, cause: &str) -> Error {
        Error::new(kind, format!("cannot {} {}{}: {cause}", ask.verb, self.root, ask.key))
    }

    async fn attempt(&self, ask: &Ask<'_>) -> std::result::Result<Response, String> {
        let mut url = self.base.clone();
        if !ask.key.is_empty() {
            url += &format!("/{}", utf8_percent_encode(ask.key, ESCAPED));
        }
        for (index, (name, value)) in ask.query.iter().enumerate() {
            url += &format!("{}{name}={}", if index == 0 { '?' } else { '&' }, utf8_percent_encode(value, ESCAPED));
        }
        let mut request = http::Request::builder().method(ask.method.clone()).uri(url);
        for (name, value) in &ask.headers {
            request = request.header(*name, value);
        }
        let no_credential = |error: object_store::Error| format!("no credential: {error}");
        if let Signer::Google(credentials) = &self.signer {
            request = request.header(
                "authorization",
                format!("Bearer {}", credentials.get_credential().await.map_err(no_credential)?.bearer),
            );
            // Google unpacks an object that is stored as gzip for anyone else, and then ignores ranges.
            if !ask.key.is_empty() {
                request = request.header("accept-encoding", "gzip");
            }
            if ask.method == Method::DELETE {
                request = request.header("content-length", "0");
            }
        }
        let mut request = request.body(HttpRequestBody::empty()).map_err(|error| causes(&error))?;
        if let Signer::Azure { account, credentials } = &self.signer {
            let credential = credentials.get_credential().await.map_err(no_credential)?;
            AzureAuthorizer::new(&credential, account).try_authorize(&mut request).map_err(no_credential)?;
        }
        let (head, _) = request.into_parts();
        let sent = self.client.request(head.method, head.uri.to_string()).headers(head.headers).send().await;
        // The URL may hold a shared access signature.
        sent.map_err(|error| causes(&error.without_url()))
    }
}

async fn read(response: Response) -> std::result::Result<String, String> {
    let bytes = timeout(REQUEST_LIMIT, response.bytes()).await.map_err(|_| "timed out")?;
    Ok(String::from_utf8_lossy(&bytes.map_err(|error| causes(&error.without_url()))?).into_owned())
}
