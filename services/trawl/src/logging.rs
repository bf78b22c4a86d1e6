//! The process's own log, on stderr.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use trawl_model::LogLevel;

/// The channels that are not named after a crate.
const CHANNELS: [&str; 5] = ["trawl", "Job", "JobArtifactReaper", "Scheduler", "Captain"];

/// Libraries stay silent at any level, since their lines may hold URLs and headers with credentials in them.
/// A server keeps its tasks' lines with their jobs, and a command shows them.
pub fn start(level: LogLevel, shows_tasks: bool) {
    let level = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Silly => LevelFilter::TRACE,
    };
    let targets = Targets::new()
        .with_targets(CHANNELS.into_iter().chain(shows_tasks.then_some("Task")).map(|channel| (channel, level)));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(targets).init();
}
