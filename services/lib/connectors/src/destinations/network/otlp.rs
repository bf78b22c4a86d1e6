//! The `open_telemetry` destination: OTLP logs in protobuf, over gRPC or HTTP.

use std::io::Read;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use prost::Message;
use reqwest::header::HeaderValue;
use tonic::Code;
use trawl_expr::Map;
use trawl_model::config::{OpenTelemetry, OtlpCompression, OtlpProtocol};
use url::Url;

use super::endpoint::{Endpoint, Post, Setup, end_path_with, gzip, parse_url, setting};
use super::{Fate, Protocol, Verdict};
use crate::http::{Field, GRPC, Receive, plain_text};
use crate::{Failure, Log, SourceContext};

static PROTOBUF: HeaderValue = HeaderValue::from_static("application/x-protobuf");
const EXPORT: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// A flag for compression, and a length.
const GRPC_PREFIX_BYTES: usize = 5;

#[derive(Message)]
struct ExportRequest {
    #[prost(message, required, tag = "1")]
    resource_logs: ResourceLogs,
}

#[derive(Message)]
struct ResourceLogs {
    #[prost(message, required, tag = "2")]
    scope_logs: ScopeLogs,
}

#[derive(Message)]
struct ScopeLogs {
    /// An encoded message and bytes are the same on the wire.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    log_records: Vec<Bytes>,
}

#[derive(Message)]
struct ExportResponse {
    #[prost(message, required, tag = "1")]
    partial_success: PartialSuccess,
}

#[derive(Message)]
struct PartialSuccess {
    #[prost(int64, tag = "1")]
    rejected_log_records: i64,
    #[prost(string, tag = "2")]
    error_message: String,
}

struct Otlp {
    is_grpc: bool,
    compress: bool,
    timeout: Duration,
}

pub(super) fn open<'a>(conf: &'a OpenTelemetry, context: &SourceContext) -> Result<Setup<'a>, Failure> {
    let is_grpc = conf.protocol == OtlpProtocol::Grpc;
    let compress = if is_grpc { conf.compress } else { conf.http_compress } == OtlpCompression::Gzip;
    let url = match &conf.http_logs_endpoint_override {
        Some(url) => parse_url("httpLogsEndpointOverride", &setting("httpLogsEndpointOverride", url, &context.env)?)?,
        None => logs_url(conf, &setting("endpoint", &conf.endpoint, &context.env)?)?,
    };
    let metadata = conf.metadata.iter().filter(|entry| !entry.key.trim().is_empty());
    let mut headers: Vec<_> = metadata.map(|entry| Field::new(&entry.key, &entry.value)).collect();
    if is_grpc {
        headers.push(Field::literal("te", "trailers"));
        headers.extend(compress.then(|| Field::literal("grpc-encoding", "gzip")));
    }
    let setup = Setup::new(Otlp { is_grpc, compress, timeout: conf.sending.timeout }, &conf.sending, vec![(url, 1.0)]);
    Ok(Setup { headers, authentication: conf.auth.clone().into(), ..setup })
}

fn logs_url(conf: &OpenTelemetry, endpoint: &str) -> Result<Url, Failure> {
    let (endpoint, wants_tls) = (endpoint.trim(), conf.sending.tls.as_ref().is_some_and(|tls| !tls.disabled));
    let (scheme, rest) = endpoint.split_once("://").unwrap_or(("http", endpoint));
    let mut url = parse_url("endpoint", &format!("{}://{rest}", if wants_tls { "https" } else { scheme }))?;
    let (port, path) = if conf.protocol == OtlpProtocol::Grpc { (4317, EXPORT) } else { (4318, "/v1/logs") };
    let states_port_80 = rest.split('/').next().is_some_and(|authority| authority.ends_with(":80"));
    if url.scheme() == "http" && url.port().is_none() && !states_port_80 {
        let _ = url.set_port(Some(port));
    }
    end_path_with(&mut url, path);
    Ok(url)
}

/// The protocol forbids sending a partly accepted request again, and does not say which records were rejected.
/// So all are kept.
fn verdict_on(answer: PartialSuccess, events: usize) -> Verdict {
    let PartialSuccess { rejected_log_records: rejected @ 1.., error_message } = answer else {
        return Verdict::Accepted;
    };
    let reason = format!("the receiver rejected {rejected} of the {events} in this event's request: {error_message}");
    Verdict::Each(vec![Fate::Rejected(reason.into()); events])
}

fn from_protobuf(answer: &[u8]) -> Option<PartialSuccess> {
    ExportResponse::decode(answer).ok().map(|answer| answer.partial_success)
}

/// Some receivers answer in JSON whatever the request was in.
fn from_json(answer: &[u8]) -> Option<PartialSuccess> {
    let partial = serde_json::from_slice::<Map>(answer).ok()?.remove("partialSuccess").unwrap_or_default();
    let rejected_log_records = plain_text(partial["rejectedLogRecords"].clone()).parse().unwrap_or(0);
    Some(PartialSuccess { rejected_log_records, error_message: partial["errorMessage"].as_str().unwrap_or("").into() })
}

impl Otlp {
    async fn over_http(
        &self,
        message: Vec<u8>,
        events: usize,
        to: &Endpoint,
        log: &dyn Log,
    ) -> Result<Verdict, Failure> {
        let response = to.post(Post::new(message, &PROTOBUF, self.compress), log).await?;
        if !response.status.is_success() {
            return Ok(Verdict::Status(Box::new(response)));
        }
        let mut answer = Vec::new();
        response.body.reader().take(MAX_ANSWER_BYTES as u64).read_to_end(&mut answer).map_err(Failure::from_io)?;
        let answer = from_json(&answer).or_else(|| from_protobuf(&answer));
        let not_otlp = || Failure::permanent(format!("{} (that is not an OTLP answer)", to.describe(&response)));
        Ok(verdict_on(answer.ok_or_else(not_otlp)?, events))
    }

    async fn over_grpc(
        &self,
        message: Vec<u8>,
        events: usize,
        to: &Endpoint,
        log: &dyn Log,
    ) -> Result<Verdict, Failure> {
        let message = if self.compress { gzip(message).await? } else { message };
        let length = u32::try_from(message.len()).map_err(Failure::permanent)?;
        let framed = [&[self.compress.into()][..], &length.to_be_bytes(), &message].concat();
        let mut response =
            to.post(Post { receive: Receive::HeadersOnly, ..Post::new(framed, &GRPC, false) }, log).await?;
        let Some(stream) = response.stream.take() else { return Ok(Verdict::Status(Box::new(response))) };
        let place = to.client.report.source(&response.url);
        let body = Limited::new(reqwest::Body::from(stream), MAX_ANSWER_BYTES).collect();
        let body = tokio::time::timeout(self.timeout, body).await.map_err(Into::into).flatten();
        let body = body.map_err(|cause| Failure::transient(format!("the answer of {place} broke off: {cause}")))?;

        let status = tonic::Status::from_header_map(body.trailers().unwrap_or(&response.headers));
        let not_otlp = || Failure::permanent(format!("the answer of {place} is not OTLP"));
        let status = status.ok_or_else(not_otlp)?;
        let reason = format!("{place} answered {:?}: {}", status.code(), status.message());
        match status.code() {
            Code::Ok => Ok(verdict_on(from_protobuf(&unframe(&body.to_bytes())?).ok_or_else(not_otlp)?, events)),
            Code::InvalidArgument => Ok(Verdict::Refused(reason)),
            // Servers report a message that is too large under either code, beside their other meanings.
            Code::ResourceExhausted | Code::OutOfRange if status.message().contains("large") => {
                Ok(Verdict::Refused(reason))
            }
            Code::Unauthenticated | Code::PermissionDenied | Code::Unimplemented => Err(Failure::permanent(reason)),
            _ => Ok(Verdict::Unavailable(reason)),
        }
    }
}

/// The message of a gRPC answer. Servers may compress it as the request was.
fn unframe(body: &[u8]) -> Result<Vec<u8>, Failure> {
    let (prefix, message) = body.split_at_checked(GRPC_PREFIX_BYTES).unwrap_or((&[0], &[]));
    if prefix[0] == 0 {
        return Ok(message.to_vec());
    }
    let mut plain = Vec::new();
    let reader = sirocco::inflate::Reader::new(sirocco::Format::Gzip, message);
    reader.take(MAX_ANSWER_BYTES as u64).read_to_end(&mut plain).map_err(Failure::from_io)?;
    Ok(plain)
}

#[async_trait]
impl Protocol for Otlp {
    async fn send(&self, events: &[Bytes], to: &Endpoint, log: &dyn Log) -> Result<Verdict, Failure> {
        let resource_logs = ResourceLogs { scope_logs: ScopeLogs { log_records: events.to_vec() } };
        let message = ExportRequest { resource_logs }.encode_to_vec();
        match self.is_grpc {
            true => self.over_grpc(message, events.len(), to, log).await,
            false => self.over_http(message, events.len(), to, log).await,
        }
    }

    fn blames_events(&self, status: u16) -> bool {
        status == 413 || (status == 400 && !self.is_grpc)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_endpoint_gets_the_scheme_port_and_path_that_it_lacks() {
        for (endpoint, protocol, tls, url) in [
            ("otel", "grpc", false, format!("http://otel:4317{EXPORT}")),
            ("otel", "grpc", true, format!("https://otel{EXPORT}")),
            ("[::1]", "http", false, "http://[::1]:4318/v1/logs".into()),
            ("http://otel:80/in/", "http", false, "http://otel/in/v1/logs".into()),
            ("https://otel:8443/v1/logs", "http", false, "https://otel:8443/v1/logs".into()),
        ] {
            let conf = json!({"endpoint": endpoint, "protocol": protocol, "tls": {"disabled": !tls}});
            assert_eq!(logs_url(&trawl_model::config::parse(conf).unwrap(), endpoint).unwrap().as_str(), url);
        }
    }
}
