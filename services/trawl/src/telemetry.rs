//! Where traces and metrics go: to the OTLP endpoint that the `OTEL_*` variables name, and to `/metrics`.

use std::sync::LazyLock;
use std::time::Duration;

use opentelemetry::{KeyValue, global};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use prometheus::{Registry, TextEncoder};

use crate::otlp;

/// The series of one metric. The SDK's own limit of 2,000 is too few for a thousand collectors.
const MAX_SERIES: usize = 100_000;
/// How long an exit waits for the last export.
const LAST_EXPORT: Duration = Duration::from_secs(2);

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);

/// The metrics, as Prometheus reads them.
pub fn prometheus_text() -> prometheus::Result<String> {
    TextEncoder::new().encode_to_string(&REGISTRY.gather())
}

pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

impl Telemetry {
    /// Installs the providers. A server has a `service` name, and keeps metrics even if none are exported.
    pub fn start(service: Option<String>) -> anyhow::Result<Self> {
        global::set_text_map_propagator(TraceContextPropagator::new());
        let (to_traces, to_metrics) = (otlp::span_exporter()?, otlp::metric_exporter()?);
        let mut telemetry = Self { traces: None, metrics: None };
        if let Some(exporter) = to_traces {
            let provider = SdkTracerProvider::builder().with_resource(resource(&service)).with_batch_exporter(exporter);
            global::set_tracer_provider(telemetry.traces.insert(provider.build()).clone());
        }
        if service.is_some() || to_metrics.is_some() {
            let roomy = |_: &Instrument| Stream::builder().with_cardinality_limit(MAX_SERIES).build().ok();
            let scraped =
                opentelemetry_prometheus::exporter().with_registry(REGISTRY.clone()).scope_info_enabled(false);
            let mut provider = SdkMeterProvider::builder()
                .with_resource(resource(&service))
                .with_view(roomy)
                .with_reader(scraped.build()?);
            if let Some(exporter) = to_metrics {
                provider = provider.with_periodic_exporter(exporter);
            }
            global::set_meter_provider(telemetry.metrics.insert(provider.build()).clone());
        }
        Ok(telemetry)
    }

    /// Exports what is left.
    pub async fn stop(self) {
        let traces = self.traces.map(|provider| tokio::task::spawn_blocking(move || provider.shutdown()));
        let metrics = self.metrics.map(|provider| tokio::task::spawn_blocking(move || provider.shutdown()));
        let _ = tokio::time::timeout(LAST_EXPORT, futures::future::join_all(traces.into_iter().chain(metrics))).await;
    }
}

fn resource(service: &Option<String>) -> Resource {
    static INSTANCE: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());
    let own = [
        KeyValue::new("service.name", service.clone().unwrap_or_else(|| "trawl".into())),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", INSTANCE.as_str()),
    ];
    // What the variables say wins, but the SDK's stand-in for a missing name does not.
    let given = Resource::builder().build();
    let given = given.iter().filter(|(_, value)| !value.as_str().starts_with("unknown_service"));
    let given = given.map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    Resource::builder_empty().with_attributes(own).with_attributes(given).build()
}
