//! Spans, and the W3C trace context as it travels and is stored.

use std::collections::HashMap;

use http::HeaderMap;
use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, Value, global};
use trawl_proto::v1::JobRecord;

/// The W3C headers, in the order in which stored text has their values, with a space between them.
pub(super) const HEADERS: [&str; 2] = ["traceparent", "tracestate"];
/// The W3C lets a longer `tracestate` be dropped.
const MAX_HEADER_BYTES: usize = 512;

/// A span, which ends when it is dropped.
pub struct Span(Context);

/// The trace id and the span id of the work under way.
pub fn current_ids() -> Option<(String, String)> {
    Context::map_current(|context| {
        let span = context.span();
        let ids = span.span_context();
        ids.is_valid().then(|| (ids.trace_id().to_string(), ids.span_id().to_string()))
    })
}

fn parse<'a>(values: impl Iterator<Item = &'a str>) -> Context {
    let carrier: HashMap<_, _> = HEADERS.map(String::from).into_iter().zip(values.map(String::from)).collect();
    global::get_text_map_propagator(|w3c| w3c.extract_with_context(&Context::new(), &carrier))
}

/// The context that a request bears, or else that of its caller in this process.
pub(super) fn sent_with(headers: &HeaderMap) -> Context {
    if !headers.contains_key(HEADERS[0]) {
        return Context::current();
    }
    let value = |name| headers.get(name)?.to_str().ok().filter(|value| value.len() <= MAX_HEADER_BYTES);
    parse(HEADERS.into_iter().map_while(value))
}

pub(super) fn header_values(context: &Context) -> impl Iterator<Item = String> + use<> {
    let mut carrier = HashMap::new();
    global::get_text_map_propagator(|w3c| w3c.inject_context(context, &mut carrier));
    HEADERS.into_iter().map_while(move |name| carrier.remove(name).filter(|value: &String| !value.is_empty()))
}

impl Span {
    pub(super) fn under(parent: &Context, name: String, kind: SpanKind) -> Self {
        let tracer = global::tracer("trawl");
        Self(parent.with_span(tracer.span_builder(name).with_kind(kind).start_with_context(&tracer, parent)))
    }

    /// A part of the work under way, or else the start of a trace.
    pub fn start(name: &str) -> Self {
        Self::under(&Context::current(), name.into(), SpanKind::Internal)
    }

    /// A part of the trace whose [`text`](Self::text) this is. If that is empty, nothing is recorded.
    pub fn within(trace: &str, name: &str) -> Self {
        if trace.is_empty() {
            return Self(Context::new());
        }
        Self::under(&parse(trace.splitn(2, ' ')), name.into(), SpanKind::Internal)
    }

    /// A part of a job's trace.
    pub fn of_job(record: &JobRecord, name: &str) -> Self {
        let job = record.job();
        Self::within(&record.spec().trace, name)
            .with("trawl.job", job.id.clone())
            .with("trawl.group", job.group.clone())
            .with("trawl.collector", job.collector.clone())
    }

    /// Stands for the span of a request's sender, and records nothing.
    pub fn of_sender(headers: &HeaderMap) -> Self {
        Self(sent_with(headers))
    }

    /// A part of this span.
    pub fn child(&self, name: &str) -> Self {
        Self::within(&self.text(), name)
    }

    /// Adds an attribute.
    pub fn with(self, key: &'static str, value: impl Into<Value>) -> Self {
        self.0.span().set_attribute(KeyValue::new(key, value));
        self
    }

    /// Ends it now. `outcome` is one word.
    pub fn end(&self, outcome: String, has_failed: bool) {
        let span = self.0.span();
        if has_failed {
            span.set_status(Status::error(outcome.clone()));
        }
        span.set_attribute(KeyValue::new("trawl.outcome", outcome));
        span.end();
    }

    /// Its context, to be stored or sent in a message. Empty if there is no trace.
    pub fn text(&self) -> String {
        header_values(&self.0).collect::<Vec<_>>().join(" ")
    }

    /// Makes it the parent of the calls that `work` makes, and gives its ids to the lines that `work` logs.
    pub fn cover<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        work.with_context(self.0.clone())
    }

    /// Like [`cover`](Self::cover), until the guard is dropped.
    pub fn enter(&self) -> opentelemetry::ContextGuard {
        self.0.clone().attach()
    }
}
