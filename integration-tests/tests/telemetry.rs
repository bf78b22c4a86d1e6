//! Traces and metrics as an OTLP receiver and a scraper get them, and the process's own log.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use trawl_integration_tests::cluster::Cluster;
use trawl_integration_tests::config::{event, files, into_folder, ndjson, paged_api, with};
use trawl_integration_tests::{Reply, Trawl, Vendor, all_files, get, wait_for};
use trawl_proto::v1::job_service_client::JobServiceClient;
use trawl_proto::v1::{Run, RunCollectorRequest};
use trawl_runtime::Channel;

use crate::trawl;

const MARKER: &str = "marker-5ecret-of-this-test";

#[derive(Clone, Default)]
struct Receiver {
    /// Each with the name of its service.
    spans: Arc<Mutex<Vec<(String, Span)>>>,
    /// Every request, as text.
    heard: Arc<Mutex<String>>,
}

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.heard.lock().unwrap().push_str(&format!("{request:?}"));
        for batch in request.into_inner().resource_spans {
            let name = batch.resource.unwrap().attributes.into_iter().find(|pair| pair.key == "service.name");
            let Some(StringValue(service)) = name.unwrap().value.unwrap().value else { panic!("no service") };
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.spans.lock().unwrap().extend(spans.map(|span| (service.clone(), span)));
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.heard.lock().unwrap().push_str(&format!("{request:?}"));
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}

impl Receiver {
    /// Points later commands at it. It listens for as long as the runtime lives.
    fn start(trawl: &mut Trawl) -> (Self, Runtime) {
        let (receiver, runtime) = (Self::default(), Runtime::new().unwrap());
        let socket = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        trawl.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", socket.local_addr().unwrap()));
        trawl.set_env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=blue");
        trawl.set_env("OTEL_BSP_SCHEDULE_DELAY", 100);
        trawl.set_env("OTEL_METRIC_EXPORT_INTERVAL", 1000);
        let server = Server::builder()
            .add_service(TraceServiceServer::new(receiver.clone()))
            .add_service(MetricsServiceServer::new(receiver.clone()));
        runtime.spawn(server.serve_with_incoming(TcpIncoming::from(socket)));
        (receiver, runtime)
    }

    /// The services and the names of a trace's spans.
    fn words_of(&self, trace_id: &[u8]) -> BTreeSet<String> {
        let spans = self.spans.lock().unwrap();
        let of_trace = spans.iter().filter(|(_, span)| span.trace_id == trace_id);
        of_trace.flat_map(|(service, span)| [service.clone(), span.name.clone()]).collect()
    }

    fn has_heard(&self, text: &str) -> bool {
        self.heard.lock().unwrap().contains(text)
    }
}

fn scrape(trawl: &Trawl, url: &str) -> String {
    let (status, text) = get(&format!("{url}/metrics"), &["--oauth2-bearer", &trawl.env["TRAWL_TOKEN"]]);
    assert_eq!(status, 200, "{text}");
    text
}

fn every_second(collector: Value) -> Value {
    with(collector, json!({"schedule": {"enabled": true, "cronSchedule": "* * * * * *", "run": {"logLevel": "silly"}}}))
}

#[test]
fn one_trace_follows_a_job_from_slot_to_publish_through_all_five_services_and_nothing_holds_a_secret() {
    const PROCESSES: [&str; 5] = ["artifact", "coordinator", "executor", "scheduler", "store"];
    // Every other answer is a refusal that quotes the secret.
    let calls = std::sync::atomic::AtomicU64::new(0);
    let vendor = Vendor::start(move |request| match calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) % 2 {
        0 => Reply::Status(400, format!("bad request: {:?}", request.headers)),
        _ => Reply::Json(json!({"items": [event(0)]})),
    });
    let mut trawl = trawl();
    let (receiver, _runtime) = Receiver::start(&mut trawl);
    trawl.set_env("TRAWL_LOG_LEVEL", "silly");
    let mut cluster = Cluster::new(trawl);
    cluster.start(&PROCESSES);
    cluster.await_orchestrator("store", 1, |name| name == "coordinator");
    cluster.insist("executor", &["log-level", "Task", "silly"]);
    let [api, ruleset] = paged_api(&vendor.url);
    let sent = json!([{"name": "x-key", "value": "C.Secret('key').value"}]);
    let api = with(every_second(api), json!({"collector": {"conf": {"collectRequestHeaders": sent}}}));
    let [api, folder] = into_folder(api, &cluster.trawl.path("out"));
    let secret = json!({"kind": "Secret", "id": "key", "value": MARKER});
    cluster.insist("store", &["apply", &cluster.trawl.config(&[api, ruleset, folder, secret])]);

    let services = ["scheduler", "job-coordinator", "task-executor", "state-store", "artifact"];
    let steps = ["slot", "discover task", "collect task", "TaskStoreService/Checkpoint", "publish", "finish job"];
    let wanted = services.map(|role| format!("trawl-{role}")).into_iter().chain(steps.map(String::from)).collect();
    wait_for("a whole trace", || {
        let slots: Vec<_> =
            receiver.spans.lock().unwrap().iter().filter(|(_, it)| it.name == "slot").cloned().collect();
        slots.iter().any(|(_, slot)| receiver.words_of(&slot.trace_id).is_superset(&wanted))
    });
    wait_for("exported metrics", || receiver.has_heard("trawl.events"));
    assert!(receiver.has_heard("x-tenant"));
    let scraped = || PROCESSES.map(|name| scrape(&cluster.trawl, &cluster.url(name).unwrap())).concat();
    for name in [
        "trawl_events_total{",
        "trawl_bytes_total{",
        "trawl_tasks_started_total{",
        "trawl_tasks_completed_total{",
        "trawl_jobs_finished_total{",
        "trawl_queue_wait_seconds_bucket{",
        "trawl_schedule_lag_seconds_bucket{",
        "trawl_elections_total{",
        "trawl_rpc_duration_seconds_bucket{",
        "trawl_collector_last_success_age_seconds{",
    ] {
        wait_for(name, || scraped().contains(name));
    }

    assert_eq!(vendor.requests()[0].headers["x-key"], MARKER);
    assert!(!vendor.requests()[0].headers.contains_key("traceparent"));
    let logs = cluster.logs().concat();
    assert!(logs.contains("bad request"));
    let artifacts = all_files(&cluster.trawl.home().join("artifacts"));
    let artifacts = String::from_utf8_lossy(&Vec::from_iter(artifacts.iter().flat_map(std::fs::read).flatten())).into();
    let (events, export) = (Value::from(cluster.trawl.events("out")), cluster.insist("store", &["export", "secret"]));
    let heard = receiver.heard.lock().unwrap().clone();
    let everything = [logs, scraped(), heard, artifacts, events.to_string(), export.stdout].concat();
    let own = ["TRAWL_TOKEN", "TRAWL_CLUSTER_TOKEN", "TRAWL_SECRET_KEY"].map(|name| &*cluster.trawl.env[name]);
    for secret in own.into_iter().chain([MARKER]) {
        assert!(!everything.contains(secret), "{secret}");
    }
}

#[test]
fn a_job_joins_its_callers_trace_and_json_lines_carry_the_id() {
    const TRACE: &str = "11111111111111111111111111111111";
    let mut trawl = trawl();
    let (receiver, runtime) = Receiver::start(&mut trawl);
    let server = trawl.serve(&["--log-format", "json"]);
    let source = files(&trawl.write("in/a.json", ndjson(0..7)));
    trawl.call(&["apply", &trawl.config(&into_folder(source, &trawl.path("out")))]).exits(0);
    trawl.call(&["log-level", "nothing", "debug"]).exits(2).says("Captain");
    assert!(trawl.call(&["log-level", "job", "debug"]).exits(0).stdout.contains("debug"));

    let run = Run { collector: "case".into(), ..Default::default() };
    let mut request = Request::new(RunCollectorRequest { run: Some(run), ..Default::default() });
    request.metadata_mut().insert("traceparent", format!("00-{TRACE}-2222222222222222-01").parse().unwrap());
    let url = &trawl.env["TRAWL_SERVER"];
    runtime.block_on(async {
        let channel = Channel::remote(url, &trawl.env["TRAWL_TOKEN"]).unwrap();
        JobServiceClient::new(channel).run_collector(request).await.unwrap();
    });
    wait_for("the job's end", || receiver.words_of(&[0x11; 16]).contains("finish job"));

    let lines: Vec<Value> = server.stderr().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let traced: Vec<_> = lines.iter().filter(|line| line["trace_id"] == TRACE).collect();
    assert!(traced.iter().any(|line| line["channel"] == "Job" && line["level"] == "debug"), "{lines:?}");
    let access = traced.iter().find(|line| line["channel"] == "Access").unwrap();
    assert_eq!(
        (&access["message"], &access["status"]),
        (&json!("POST /trawl.v1.JobService/RunCollector"), &json!(200))
    );
    assert!(
        scrape(&trawl, url).contains(r#"trawl_events_total{collector="case",group="default",outcome="delivered"} 7"#)
    );
    assert_eq!([&[][..], &["--oauth2-bearer", "wrong"]].map(|token| get(&format!("{url}/metrics"), token).0), [401; 2]);
}

#[test]
fn a_run_exports_over_http_to_the_paths_that_the_variables_give() {
    let (mut trawl, receiver) = (trawl(), Vendor::start(|_| Reply::Status(200, String::new())));
    trawl.write("in/a.json", ndjson(0..7));
    trawl.set_env("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf");
    trawl.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url);
    // With a path, and no protocol, an endpoint is not gRPC's.
    trawl.set_env("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", format!("{}/own", receiver.url));
    trawl.set_env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=blue");
    let sent_to = |path| receiver.requests().into_iter().rfind(|request| request.path == path);
    // An exit waits only so long for the receiver.
    wait_for("both exports", || {
        trawl.run(&[files("in")], &[]).exits(0);
        sent_to("/v1/traces").and(sent_to("/own")).is_some()
    });
    let [traces, metrics] = ["/v1/traces", "/own"].map(|path| sent_to(path).unwrap());
    assert_eq!([&traces.headers["content-type"], &traces.headers["x-tenant"]], ["application/x-protobuf", "blue"]);
    assert!(format!("{:?}", ExportTraceServiceRequest::decode(traces.body).unwrap()).contains("service.name"));
    assert!(format!("{:?}", ExportMetricsServiceRequest::decode(metrics.body).unwrap()).contains("trawl.events"));
}

#[test]
fn a_refused_export_is_logged_without_what_was_sent_or_answered() {
    let (mut trawl, receiver) = (trawl(), Vendor::start(|_| Reply::Status(401, "bad key marker".into())));
    trawl.write("in/a.json", ndjson(0..7));
    trawl.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("{}/marker", receiver.url));
    trawl.set_env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=marker");
    // An exit waits only so long for the receiver.
    wait_for("the error", || {
        let log = trawl.run(&[files("in")], &[]).exits(0).stderr;
        assert!(!log.contains("marker"), "{log}");
        log.contains("ExportError") && log.contains("401")
    });
}

#[test]
fn parked_tasks_are_still_counted_after_a_restart() {
    let (mut trawl, vendor) = (trawl(), Vendor::start(|_| Reply::Status(404, String::new())));
    trawl.run(&paged_api(&vendor.url), &[]).exits(1);
    let _server = trawl.serve(&["--open-metrics"]);
    let url = format!("{}/metrics", trawl.env["TRAWL_SERVER"]);
    wait_for("the gauge", || get(&url, &[]).1.contains(r#"trawl_parked_tasks{collector="case",group="default"} 1"#));
}

#[test]
fn the_manuals_collector_keeps_a_servers_own_log_in_a_dataset() {
    let mut trawl = trawl();
    let server = trawl.serve(&["--log-format", "json"]);
    let log = server.stderr();
    trawl.write("logs/trawl.log", &log);
    let manual = crate::docs::Page::read("docs/observability.md");
    let yaml = manual.block("trawl_logs").replace("/var/log/trawl", &trawl.path("logs"));
    trawl.call(&["apply", &trawl.write("own.yaml", yaml.replace("*/5 * * * *", "* * * * * *"))]).exits(0);
    let kept = |job: &Value| job["collector"] == "trawl_logs" && job["status"] == "succeeded";
    wait_for("two runs", || trawl.jobs().into_iter().filter(kept).count() >= 2);
    let events = trawl.events("data/lake/trawl_logs");
    assert_eq!(events.len(), log.lines().count());
    assert!(events.iter().any(|event| event["channel"] == "Access"), "{events:?}");
}
