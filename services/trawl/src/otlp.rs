//! The OTLP receivers that the `OTEL_*` variables name. Unlike in the SDK, there is no default one.

use std::path::PathBuf;
use std::time::Duration;

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use tonic::transport::{Channel, Endpoint};
use trawl_runtime::{Tls, TlsFiles};

use crate::exit::Usage;
use crate::roles::variable;

/// The port that OTLP over HTTP is registered for.
const HTTP_PORT: u16 = 4318;

enum Receiver {
    Grpc(Channel),
    Http(String, Poster),
}

/// The two exporters' builders have the same methods, and no trait in common.
macro_rules! exporter {
    ($kind:ident, $signal:literal) => {
        Ok(match receiver($signal)? {
            None => None,
            Some(Receiver::Grpc(channel)) => {
                Some($kind::builder().with_tonic().with_protocol(Protocol::Grpc).with_channel(channel).build()?)
            }
            Some(Receiver::Http(url, poster)) => {
                let http = $kind::builder().with_http().with_protocol(Protocol::HttpBinary);
                Some(http.with_endpoint(url).with_http_client(poster).build()?)
            }
        })
    };
}

pub fn span_exporter() -> anyhow::Result<Option<SpanExporter>> {
    exporter!(SpanExporter, "TRACES")
}

pub fn metric_exporter() -> anyhow::Result<Option<MetricExporter>> {
    exporter!(MetricExporter, "METRICS")
}

/// The receiver of `TRACES` or `METRICS`.
fn receiver(signal: &str) -> Result<Option<Receiver>, Usage> {
    let own = |name: &str| variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"));
    let setting = |name: &str| own(name).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")));
    let says = |value: Option<String>, word| value.is_some_and(|value| value.trim().eq_ignore_ascii_case(word));
    let is_off =
        says(variable("OTEL_SDK_DISABLED"), "true") || says(variable(&format!("OTEL_{signal}_EXPORTER")), "none");
    let Some(url) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
    let scheme = if says(setting("INSECURE"), "true") { "http" } else { "https" };
    let url = if url.contains("://") { url.trim().to_owned() } else { format!("{scheme}://{}", url.trim()) };
    let endpoint =
        Endpoint::from_shared(url.clone()).map_err(|_| Usage("OTEL_EXPORTER_OTLP_ENDPOINT is not a URL".into()))?;
    let is_http = match setting("PROTOCOL").map(|name| name.trim().to_lowercase()).as_deref() {
        None => endpoint.uri().port_u16() == Some(HTTP_PORT) || endpoint.uri().path() != "/",
        Some("grpc") => false,
        Some("http/protobuf") => true,
        Some(_) => {
            let signal = signal.to_lowercase();
            tracing::warn!("not exporting {signal}: OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf");
            return Ok(None);
        }
    };
    let timeout = Duration::from_millis(setting("TIMEOUT").and_then(|ms| ms.parse().ok()).unwrap_or(10_000));
    let file = |name| setting(name).map(PathBuf::from);
    let identity = file("CLIENT_CERTIFICATE").zip(file("CLIENT_KEY"));
    let tls = Tls::new(TlsFiles { identity, authorities: file("CERTIFICATE"), client_auth: false })
        .map_err(|error| Usage(error.to_string()))?;
    if !is_http {
        return Ok(Some(Receiver::Grpc(tls.connect(&endpoint.connect_timeout(timeout).timeout(timeout)))));
    }
    // A signal's own endpoint is the whole URL, and the common one its beginning.
    let url = match own("ENDPOINT") {
        Some(_) => url,
        None => format!("{}/v1/{}", url.trim_end_matches('/'), signal.to_lowercase()),
    };
    Ok(Some(Receiver::Http(url, Poster { tls, timeout, runtime: tokio::runtime::Handle::current() })))
}

/// Posts on Tokio's threads for the SDK's own. Each export has a new connection, and so the certificates of the moment.
struct Poster {
    tls: Tls,
    timeout: Duration,
    runtime: tokio::runtime::Handle,
}

impl std::fmt::Debug for Poster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Poster")
    }
}

#[tonic::async_trait]
impl HttpClient for Poster {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        // A redirect would take the headers, and a credential among them, elsewhere.
        let client = reqwest::Client::builder().timeout(self.timeout).redirect(reqwest::redirect::Policy::none());
        let client = if request.uri().scheme_str() == Some("https") {
            let mut config = rustls::ClientConfig::clone(&*self.tls.client_config()?);
            config.alpn_protocols.push(b"http/1.1".into());
            client.tls_backend_preconfigured(config)
        } else {
            client.tls_certs_only([])
        };
        self.runtime.spawn(async { client.build()?.send_bytes(request).await }).await?
    }
}
