//! Connections: TLS, proxies, the address guard, and what a broken connection means.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Certificate, ClientBuilder, redirect};
use tokio::sync::OnceCell;
use url::Url;

use super::address::{self, Forbidden, GuardedResolver};
use super::request::Request;
use crate::{Failure, Policy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The media type of requests that must go over HTTP/2, with or without TLS.
pub(crate) static GRPC: HeaderValue = HeaderValue::from_static("application/grpc");

/// Why an attempt gave no whole answer.
#[derive(Debug)]
pub(super) enum Broken {
    TimedOut(String),
    /// The connection was refused, reset or cut short.
    Reset(String),
    /// Asking again at once would not help.
    Fatal(Failure),
}

impl From<Failure> for Broken {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure)
    }
}

impl From<Broken> for Failure {
    fn from(broken: Broken) -> Self {
        match broken {
            Broken::TimedOut(reason) | Broken::Reset(reason) => Self::transient(reason),
            Broken::Fatal(failure) => failure,
        }
    }
}

impl From<reqwest::Error> for Broken {
    fn from(error: reqwest::Error) -> Self {
        let causes = || std::iter::successors(Some(&error as &(dyn Error + 'static)), |&cause| cause.source());
        if let Some(forbidden) = causes().find(|cause| cause.is::<Forbidden>()) {
            return Failure::permanent(forbidden).into();
        }
        // The outer errors repeat the URL, and say little else.
        let reason =
            error.source().and_then(|_| causes().last()).map_or("the request failed".into(), ToString::to_string);
        let refused_by_tls = || causes().filter_map(|cause| cause.downcast_ref()).any(is_invalid_data);
        if error.is_timeout() {
            Self::TimedOut(format!("timed out connecting: {reason}"))
        } else if error.is_builder() {
            Failure::permanent(reason).into()
        } else if error.is_connect() && refused_by_tls() {
            let advice =
                if reason.contains("certificate") { " (give the executor its authority with --ca-file)" } else { "" };
            Failure::transient(format!("TLS failed: {reason}{advice}")).into()
        } else if error.is_connect() {
            Self::Reset(format!("cannot connect: {reason}"))
        } else {
            Self::Reset(format!("the response broke off: {reason}"))
        }
    }
}

/// The next piece of a body that the caller reads itself, or `None` at its end.
pub(crate) async fn next_piece(stream: &mut reqwest::Response) -> Result<Option<bytes::Bytes>, Failure> {
    stream.chunk().await.map_err(|error| Broken::from(error).into())
}

/// rustls's errors arrive as invalid data, wrapped in further I/O errors.
fn is_invalid_data(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
        || error.get_ref().and_then(|inner| inner.downcast_ref()).is_some_and(is_invalid_data)
}

/// Connections to object stores, under the same rules as any other.
pub(crate) fn storage_connector(policy: &Policy, reject_unauthorized: bool) -> trawl_storage::Connector {
    let transport = Transport::new(Arc::new(policy.clone()), reject_unauthorized);
    Arc::new(move |url| {
        // One HTTP/2 connection for all downloads would be slower than one for each.
        let as_stored = |builder: ClientBuilder| builder.no_gzip().no_deflate().http1_only();
        let client = transport.check(url).and_then(|()| transport.build(transport.uses_tls(url), as_stored));
        client.map_err(|failure| failure.message)
    })
}

/// A collector's connection pools. Each is built at its first use, as loading the system's certificates is slow.
pub(super) struct Transport {
    policy: Arc<Policy>,
    verify: bool,
    proxy_speaks_tls: bool,
    /// By whether they use TLS, and then by whether they speak only HTTP/2.
    pools: [[OnceCell<reqwest::Client>; 2]; 2],
}

impl Transport {
    pub fn new(policy: Arc<Policy>, reject_unauthorized: bool) -> Self {
        let mut proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"].into_iter().flat_map(std::env::var);
        Self {
            verify: reject_unauthorized || !policy.allow_insecure_tls,
            proxy_speaks_tls: proxies.any(|proxy| proxy.starts_with("https:")),
            policy,
            pools: Default::default(),
        }
    }

    /// Sends one request, and returns when its headers are back. Redirects are the caller's to follow.
    pub async fn send(&self, request: &Request) -> Result<reqwest::Response, Broken> {
        self.check(&request.url)?;
        let client = self.client_for(&request.url, request.headers.get(CONTENT_TYPE) == Some(&GRPC)).await?;
        let mut builder = client.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        Ok(builder.send().await?)
    }

    fn check(&self, url: &Url) -> Result<(), Failure> {
        if self.policy.allow_metadata_addresses { Ok(()) } else { address::check_url(url).map_err(Failure::permanent) }
    }

    fn uses_tls(&self, url: &Url) -> bool {
        url.scheme() == "https" || self.proxy_speaks_tls
    }

    async fn client_for(&self, url: &Url, http2: bool) -> Result<&reqwest::Client, Failure> {
        let tls = self.uses_tls(url);
        self.pools[usize::from(tls)][usize::from(http2)]
            .get_or_try_init(|| async {
                self.build(tls, |builder| if http2 { builder.http2_prior_knowledge() } else { builder })
            })
            .await
    }

    fn build(&self, tls: bool, adapt: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<reqwest::Client, Failure> {
        let mut builder = adapt(reqwest::Client::builder())
            .user_agent(concat!("trawl/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if !self.policy.allow_metadata_addresses {
            builder = builder.dns_resolver(GuardedResolver);
        }
        builder = if tls {
            builder.tls_certs_merge(self.authorities()?).tls_danger_accept_invalid_certs(!self.verify)
        } else {
            builder.tls_certs_only([])
        };
        builder
            .build()
            .map_err(|error| Failure::transient(format!("cannot set up TLS: {}", error.source().unwrap_or(&error))))
    }

    fn authorities(&self) -> Result<Vec<Certificate>, Failure> {
        let mut authorities = Vec::new();
        for path in &self.policy.ca_files {
            let unusable = |reason: &dyn std::fmt::Display| {
                Failure::transient(format!("cannot use the certificate authority in {}: {reason}", path.display()))
            };
            let pem = std::fs::read(path).map_err(|error| unusable(&error))?;
            let bundle = Certificate::from_pem_bundle(&pem).ok().filter(|bundle| !bundle.is_empty());
            authorities.extend(bundle.ok_or_else(|| unusable(&"it holds no PEM certificate"))?);
        }
        Ok(authorities)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_store_gets_no_client_for_a_link_local_endpoint() {
        // Making a client sends nothing.
        let connector = storage_connector(&Policy::default(), true);
        assert!(connector(&"http://169.254.0.1:9000".parse().unwrap()).unwrap_err().contains("link-local"));
        assert!(connector(&"http://127.0.0.1:9000".parse().unwrap()).is_ok());
    }
}
