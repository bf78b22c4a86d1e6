//! The process's own log, on stderr: its format, and a level for each channel.

use std::collections::BTreeMap;
use std::fmt;
use std::io::IsTerminal;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, reload};
use trawl_model::LogLevel;

/// `trawl` takes in the lines of all our crates that name no channel. Libraries stay silent at any level, since their
/// lines may hold URLs and headers with credentials in them.
const CHANNELS: [&str; 8] = ["trawl", "Job", "JobArtifactReaper", "Scheduler", "Captain", "Access", "Stats", "Task"];
/// The one exception: its errors say that an export has failed, and quote neither the endpoint nor the reply.
const EXPORTER: &str = "opentelemetry_sdk";

/// `None` is off.
static LEVELS: Mutex<BTreeMap<&str, Option<LogLevel>>> = Mutex::new(BTreeMap::new());
static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A server keeps its tasks' lines with their jobs, and a command shows them.
pub fn start(level: LogLevel, shows_tasks: bool, format: LogFormat) {
    let mut levels = LEVELS.lock();
    *levels = CHANNELS.map(|channel| (channel, (shows_tasks || channel != "Task").then_some(level))).into();
    let (filter, handle) = reload::Layer::new(targets(&levels));
    FILTER.get_or_init(|| handle);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.event_format(JsonLines).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).init();
}

/// Each channel and its level.
pub fn levels() -> impl Iterator<Item = (String, String)> {
    let name = |level: Option<LogLevel>| level.map_or("off".into(), |level| level.to_string());
    LEVELS.lock().clone().into_iter().map(move |(channel, level)| (channel.to_owned(), name(level)))
}

/// Changes a channel's level until the process ends. The error names the field that is wrong, and says why.
pub fn set_level(channel: &str, level: &str) -> Result<(), (&'static str, String)> {
    let channel = CHANNELS.into_iter().find(|known| known.eq_ignore_ascii_case(channel));
    let channel = channel.ok_or_else(|| ("channel", format!("use one of {}", CHANNELS.join(", "))))?;
    let level = (!level.eq_ignore_ascii_case("off")).then(|| level.parse()).transpose();
    let level = level.map_err(|_| ("level", "use off, error, warn, info, debug or silly".to_owned()))?;
    let mut levels = LEVELS.lock();
    levels.insert(channel, level);
    // The subscriber is global, so it cannot have gone.
    FILTER.get().into_iter().for_each(|filter| drop(filter.reload(targets(&levels))));
    Ok(())
}

fn targets(levels: &BTreeMap<&str, Option<LogLevel>>) -> Targets {
    let filter = |level| match level {
        None => LevelFilter::OFF,
        Some(LogLevel::Error) => LevelFilter::ERROR,
        Some(LogLevel::Warn) => LevelFilter::WARN,
        Some(LogLevel::Info) => LevelFilter::INFO,
        Some(LogLevel::Debug) => LevelFilter::DEBUG,
        Some(LogLevel::Silly) => LevelFilter::TRACE,
    };
    let channels: Targets = levels.iter().map(|(channel, level)| (*channel, filter(*level))).collect();
    channels.with_target(EXPORTER, filter(levels["trawl"]).min(LevelFilter::ERROR))
}

/// One object a line, with the names that job logs have.
struct JsonLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonLines {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let (level, target) = (*event.metadata().level(), event.metadata().target());
        let mut line = Fields(json!({
            "time": format!("{:.3}", jiff::Timestamp::now()),
            "level": if level == Level::TRACE { "silly".into() } else { level.as_str().to_lowercase() },
            "channel": if target.starts_with("trawl") || target == EXPORTER { "trawl" } else { target },
        }));
        event.record(&mut line);
        if let Some((trace, span)) = trawl_runtime::telemetry::current_ids() {
            (line.0["trace_id"], line.0["span_id"]) = (trace.into(), span.into());
        }
        writeln!(writer, "{}", line.0)
    }
}

struct Fields(Value);

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0[field.name()] = value.into();
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0[field.name()] = value.into();
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0[field.name()] = format!("{value:?}").into();
    }
}
