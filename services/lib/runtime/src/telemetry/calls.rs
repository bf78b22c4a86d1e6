//! The two ends of a call: the trace context that it takes along, and its span and metrics where it is answered.

use std::time::Instant;

use http::{HeaderMap, HeaderValue};
use opentelemetry::Context;
use opentelemetry::trace::{SpanKind, TraceContextExt};
use tonic::{Code, Status};

use super::span::{HEADERS, header_values, sent_with};
use super::{Span, metrics};
use crate::Channel;
use crate::auth::policy::{self, Rule};

/// Gives an outgoing call the context of the work under way. A call that is being forwarded keeps its own.
pub fn propagate(headers: &mut HeaderMap) {
    if !headers.contains_key(HEADERS[0]) {
        for (name, value) in HEADERS.into_iter().zip(header_values(&Context::current())) {
            HeaderValue::try_from(value).into_iter().for_each(|value| drop(headers.insert(name, value)));
        }
    }
}

/// Goes in front of a process's own services. A change starts a trace; any other call only joins one.
pub fn answering(services: Channel) -> Channel {
    services.behind(|request, services| {
        let began = Instant::now();
        let (rule, parent) = (policy::rule(request.uri().path()), sent_with(request.headers()));
        let rpc = request.uri().path().trim_start_matches("/trawl.v1.").to_owned();
        let is_traced = parent.has_active_span() || matches!(rule, Some(Rule::Change(..)));
        let span = is_traced.then(|| Span::under(&parent, rpc.clone(), SpanKind::Server).with("rpc.system", "grpc"));
        async move {
            let response = match &span {
                Some(span) => span.cover(services.send(request)).await,
                None => services.send(request).await,
            };
            let code = Status::from_header_map(response.headers()).map_or(Code::Ok, |status| status.code());
            if code == Code::Aborted && matches!(rule, Some(Rule::Internal)) {
                metrics::fenced_write(&rpc);
            }
            let outcome = format!("{code:?}");
            metrics::call_answered(&rpc, &outcome, began.elapsed());
            span.iter().for_each(|span| span.end(outcome.clone(), code != Code::Ok));
            Ok(response)
        }
    })
}
