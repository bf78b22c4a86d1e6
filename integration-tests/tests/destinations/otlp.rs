//! OTLP logs, decoded and served by the OpenTelemetry project's own generated code.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::logs::v1::logs_service_server::{LogsService, LogsServiceServer};
use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsPartialSuccess, ExportLogsServiceRequest, ExportLogsServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::AnyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Kind;
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use prost::Message;
use serde_json::{Value, json};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use trawl_integration_tests::config::T0;
use trawl_integration_tests::{Reply, Vendor, ids};

use super::{body, dead_letters, destination, gunzip, reason, run, send, trusting_ids, with_events};
use crate::trawl;

fn records(request: ExportLogsServiceRequest) -> Vec<LogRecord> {
    request.resource_logs.into_iter().flat_map(|it| it.scope_logs).flat_map(|it| it.log_records).collect()
}

fn plain(value: Option<AnyValue>) -> Value {
    match value.and_then(|value| value.value) {
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::BoolValue(flag)) => flag.into(),
        Some(Kind::IntValue(number)) => number.into(),
        Some(Kind::DoubleValue(number)) => number.into(),
        Some(Kind::ArrayValue(array)) => array.values.into_iter().map(Some).map(plain).collect(),
        Some(Kind::KvlistValue(list)) => list.values.into_iter().map(|pair| (pair.key, plain(pair.value))).collect(),
        _ => Value::Null,
    }
}

fn attributes(record: LogRecord) -> Value {
    record.attributes.into_iter().map(|pair| (pair.key, plain(pair.value))).collect()
}

#[test]
fn an_event_is_a_log_record_with_typed_attributes() {
    let (trawl, receiver) = (trawl(), Vendor::start(|_| Reply::Status(200, String::new())));
    let fields = r#""n":-5,"x":1.5,"big":30000000000000000001,"user":{"tags":[true,null]},"source":"s","__id":"e1""#;
    trawl.write("in/a.json", format!(r#"{{"_raw":"line","_time":{T0}.5,"severity_text":"WARN",{fields}}}"#));
    let settings = json!({"type": "open_telemetry", "protocol": "http", "endpoint": receiver.url});
    run(&trawl, &[trusting_ids(), destination(settings)]).exits(0);
    let request = &receiver.requests()[0];
    assert_eq!((&*request.path, &*request.headers["content-type"]), ("/v1/logs", "application/x-protobuf"));
    let record = records(Message::decode(&body(request)[..]).unwrap()).remove(0);
    assert_eq!((record.time_unix_nano, &*record.severity_text), (T0 * 1_000_000_000 + 500_000_000, "WARN"));
    assert_eq!(plain(record.body.clone()), "line");
    let expected = json!({
        "n": -5, "x": 1.5, "big": "30000000000000000001", "user": {"tags": [true, null]}, "source": "s",
        "log.record.uid": "e1",
    });
    assert_eq!(attributes(record), expected);
}

/// Is unavailable at first, finds event 1 invalid, and rejects one record of a request that holds event 4.
struct Receiver(Arc<Mutex<Vec<Vec<u64>>>>);

#[tonic::async_trait]
impl LogsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportLogsServiceRequest>,
    ) -> Result<Response<ExportLogsServiceResponse>, Status> {
        assert_eq!(request.metadata().get("x-key").unwrap(), "k3y");
        let sent = ids(&records(request.into_inner()).into_iter().map(attributes).collect::<Vec<_>>());
        let mut seen = self.0.lock().unwrap();
        seen.push(sent.clone());
        if seen.len() == 1 {
            return Err(Status::unavailable("starting"));
        }
        if sent.contains(&1) {
            return Err(Status::invalid_argument("malformed"));
        }
        let partial = ExportLogsPartialSuccess { rejected_log_records: 1, error_message: "too old".into() };
        Ok(Response::new(ExportLogsServiceResponse { partial_success: sent.contains(&4).then_some(partial) }))
    }
}

#[test]
fn grpc_statuses_decide_what_is_retried_and_a_partial_success_never_is() {
    let (runtime, seen) = (tokio::runtime::Runtime::new().unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = listener.local_addr().unwrap().to_string();
    let service = LogsServiceServer::new(Receiver(seen.clone()));
    runtime.spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));

    let trawl = with_events(5);
    let settings = json!({
        "type": "open_telemetry", "endpoint": endpoint, "compress": "none", "concurrency": 1, "maxPayloadEvents": 3,
        "metadata": [{"key": "x-key", "value": "'k3y'"}],
    });
    send(&trawl, settings).exits(0).says("2 delivered").says("3 by dead letter");
    let requests: [&[u64]; 7] = [&[0, 1, 2], &[0, 1, 2], &[0], &[1, 2], &[1], &[2], &[3, 4]];
    assert_eq!(*seen.lock().unwrap(), requests);
    let kept = dead_letters(&trawl);
    assert!(ids(&kept) == [1, 3, 4] && reason(&kept[2]).contains("rejected 1 of the 2"), "{kept:?}");
}

#[test]
fn a_grpc_message_is_compressed_and_a_200_without_a_status_is_no_acknowledgement() {
    let (trawl, receiver) = (with_events(2), Vendor::start(|_| Reply::Status(200, String::new())));
    send(&trawl, json!({"type": "open_telemetry", "endpoint": receiver.url})).exits(1).says("is not OTLP");
    let request = &receiver.requests()[0];
    let (prefix, message) = request.body.split_at(5);
    assert_eq!(prefix, [&[1][..], &(message.len() as u32).to_be_bytes()].concat());
    assert_eq!(request.headers["grpc-encoding"], "gzip");
    assert_eq!(records(Message::decode(&gunzip(message)[..]).unwrap()).len(), 2);
}
