//! Stores on Azure Blob Storage and Google Cloud Storage, which are collected from and never written to.
//!
//! `object_store` obtains tokens and signs requests. The requests are made here, since its own cannot delete only one
//! version, and its listings fail at a key with `//` and leave out a blob whose name is the prefix.

mod azure;
mod google;
mod session;

use std::sync::Arc;

use async_stream::try_stream;
use async_trait::async_trait;
pub(crate) use azure::Azure;
pub use azure::{AzureAccount, AzureOptions};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
pub(crate) use google::Google;
pub use google::GoogleOptions;
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, HeaderMap, LAST_MODIFIED};
use reqwest::{Method, Response, StatusCode};
use roxmltree::{Document, Node};
pub use session::SecretSource;
use session::{Ask, Session, Sessions};

use crate::download::{Body, Pinned, Version};
use crate::error::causes;
use crate::store::Backend;
use crate::{Connector, Depth, Entry, Error, ErrorKind, FileName, Labels, Object, Reader, Result, Staged, Writer};

/// What differs between the two services.
#[async_trait]
pub(crate) trait Service: Send + Sync + 'static {
    /// The header that names an object's version, and the one that makes a request depend on it.
    const VERSION: &str;
    const IF_VERSION: &str;
    /// The query of a listing, and the name of its parameter for the next page.
    const LIST: &[(&str, &str)];
    const NEXT_PAGE: &str;

    /// The scheme of its URLs, and the container or bucket.
    fn place(&self) -> (&str, &str);
    fn secret(&self) -> Option<&SecretSource>;
    fn connect(&self, secret: Option<&str>, connector: &Connector) -> Result<Session>;
    /// A listing's entries, and what leads to its next page. `None` if it is not a listing.
    fn page(listing: Node<'_, '_>) -> Option<(Vec<Entry>, Option<String>)>;

    /// A version as a condition spells it.
    fn condition(version: &str) -> String {
        version.to_owned()
    }

    /// What is attached to an object, given the headers that came with it.
    async fn labels(&self, _session: &Session, _key: &str, _headers: &HeaderMap) -> Result<Labels> {
        Ok(Labels::new())
    }
}

/// A container or bucket.
pub(crate) struct Cloud<S>(Arc<Shared<S>>);

struct Shared<S> {
    service: S,
    root: String,
    sessions: Sessions,
}

impl<S: Service> Cloud<S> {
    pub fn new(service: S, connector: Connector) -> Result<Self> {
        let (scheme, name) = service.place();
        if name.is_empty() || name.starts_with('.') || name.contains('/') {
            return Err(Error::permanent(format!("`{name}` cannot name a container or bucket")));
        }
        Ok(Self(Arc::new(Shared { root: format!("{scheme}://{name}/"), service, sessions: Sessions::new(connector) })))
    }

    fn read_only<T>(&self) -> Result<T> {
        Err(Error::permanent(format!("{} can only be collected from", self.0.root)))
    }
}

impl<S: Service> Shared<S> {
    async fn session(&self) -> Result<Arc<Session>> {
        self.sessions.current(&self.service, &self.root).await
    }

    /// `None` if the object is not that version, or has no byte at a non-zero `offset`.
    async fn request(&self, method: Method, key: &str, version: Option<&str>, offset: u64) -> Result<Option<Response>> {
        let mut ask = Ask::new(if method == Method::DELETE { "delete" } else { "read" }, method, key);
        ask.headers.extend(version.map(|version| (S::IF_VERSION, S::condition(version))));
        ask.headers.extend((offset > 0).then(|| ("range", format!("bytes={offset}-"))));
        let response = self.session().await?.send(&ask).await?;
        if matches!(response.status(), StatusCode::PRECONDITION_FAILED | StatusCode::RANGE_NOT_SATISFIABLE) {
            return Ok(None);
        }
        let range = header(response.headers(), CONTENT_RANGE.as_str()).unwrap_or_default();
        if offset > 0 && !range.starts_with(&format!("bytes {offset}-")) {
            return Err(Error::transient(format!("cannot read {}{key}: the server ignored a byte range", self.root)));
        }
        Ok(Some(response))
    }

    /// Asks for whichever version is there.
    async fn current(&self, method: Method, key: &str) -> Result<(Object, Response)> {
        let odd = || Error::transient(format!("cannot read {}{key}: the answer describes no object", self.root));
        let response = self.request(method, key, None, 0).await?.ok_or_else(odd)?;
        let text = |name: &str| header(response.headers(), name);
        if text("x-ms-resource-type") == Some("directory") {
            return Err(Error::new(ErrorKind::Missing, format!("{}{key} is a folder", self.root)));
        }
        let size = text(CONTENT_LENGTH.as_str()).or(text("x-goog-stored-content-length"));
        Ok((object(key, text(S::VERSION), size, text(LAST_MODIFIED.as_str())).ok_or_else(odd)?, response))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The text of the element `name` in `parent`.
fn text<'a>(parent: Node<'a, '_>, name: &str) -> Option<&'a str> {
    child(parent, name)?.text()
}

fn child<'a, 'i>(parent: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    parent.children().find(|node| node.tag_name().name() == name)
}

fn object(key: &str, version: Option<&str>, size: Option<&str>, modified: Option<&str>) -> Option<Object> {
    let time = |text: &str| jiff::fmt::rfc2822::parse(text).map(|date| date.timestamp()).or_else(|_| text.parse()).ok();
    Some(Object {
        key: key.to_owned(),
        version: version?.trim_matches('"').to_owned(),
        size: size?.parse().ok()?,
        modified_ms: modified.and_then(time).map_or(0, |time| time.as_millisecond()),
        created_ms: None,
    })
}

fn body(response: Response) -> Body {
    response.bytes_stream().map_err(|error| causes(&error.without_url())).boxed()
}

struct Opened<S> {
    cloud: Arc<Shared<S>>,
    object: Object,
}

#[async_trait]
impl<S: Service> Version for Opened<S> {
    async fn resume(&self, offset: u64) -> Result<Option<Body>> {
        let Object { key, version, .. } = &self.object;
        Ok(self.cloud.request(Method::GET, key, Some(version), offset).await?.map(body))
    }
}

#[async_trait]
impl<S: Service> Backend for Cloud<S> {
    fn root(&self) -> &str {
        &self.0.root
    }

    fn entries(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Entry>> {
        let (cloud, prefix) = (self.0.clone(), prefix.to_owned());
        try_stream! {
            let mut next_page: Option<String> = None;
            loop {
                let mut ask = Ask::new("list", Method::GET, "");
                ask.query.extend(S::LIST);
                ask.query.extend((!prefix.is_empty()).then_some(("prefix", prefix.as_str())));
                ask.query.extend((depth == Depth::Level).then_some(("delimiter", "/")));
                ask.query.extend(next_page.as_deref().map(|token| (S::NEXT_PAGE, token)));
                let xml = cloud.session().await?.text(&ask).await?;
                let page = Document::parse(&xml).ok().and_then(|listing| S::page(listing.root_element()));
                let odd = || Error::transient(format!("cannot list {}{prefix}: the answer is not a listing", cloud.root));
                let (entries, next) = page.filter(|(_, next)| next.is_none() || *next != next_page).ok_or_else(odd)?;
                for entry in entries {
                    let marks_a_folder = matches!(&entry, Entry::Object(it) if it.size == 0 && it.key.ends_with('/'));
                    if !marks_a_folder {
                        yield entry;
                    }
                }
                next_page = next;
                if next_page.is_none() {
                    break;
                }
            }
        }
        .boxed()
    }

    async fn stat(&self, key: &str) -> Result<Entry> {
        Ok(Entry::Object(self.0.current(Method::HEAD, key).await?.0))
    }

    async fn open(&self, key: &str) -> Result<Reader> {
        let (object, response) = self.0.current(Method::GET, key).await?;
        let labels = self.0.service.labels(&*self.0.session().await?, key, response.headers()).await?;
        let version = Arc::new(Opened { cloud: self.0.clone(), object: object.clone() });
        let pinned = Pinned { version, url: format!("{}{key}", self.0.root), size: object.size };
        let mut reader = pinned.reader(object, body(response));
        reader.labels = labels;
        Ok(reader)
    }

    async fn delete_version(&self, key: &str, version: &str) -> Result<bool> {
        Ok(self.0.request(Method::DELETE, key, Some(version), 0).await?.is_some())
    }

    fn stage(&self, _: &FileName<'_>) -> Result<Box<dyn Writer>> {
        self.read_only()
    }

    async fn publish(&self, _: &[Staged]) -> Result<()> {
        self.read_only()
    }

    async fn discard(&self, _: &[Staged]) -> Result<()> {
        self.read_only()
    }

    async fn sweep(&self, _: &str, _: u32) -> Result<()> {
        self.read_only()
    }

    async fn put(&self, _: &str, _: Bytes) -> Result<()> {
        self.read_only()
    }

    async fn get(&self, _: &str) -> Result<BoxStream<'static, Result<Bytes>>> {
        self.read_only()
    }

    async fn delete_folder(&self, _: &str) -> Result<()> {
        self.read_only()
    }
}
