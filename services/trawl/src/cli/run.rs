//! `trawl run`.

use std::path::PathBuf;

use clap::ValueEnum;
use tokio_util::sync::CancellationToken;
use trawl_model::config::Schedule;
use trawl_model::{Kind, Object, collector_from, needed_by};
use trawl_proto::v1::{self, CancelJobRequest, JobMode, JobState, PreviewCollectorRequest, RunCollectorRequest};

use super::files::{self, Placeholders};
use super::follow::{follow, verdict};
use super::{Global, dataset, print, summary};
use crate::connection::Connection;
use crate::executor_args::ExecutorArgs;
use crate::exit::{Reported, Usage};
use crate::say;

/// Run a collector once
#[derive(clap::Args)]
#[command(override_usage = "trawl run [OPTIONS] <PATH>...
       trawl run [OPTIONS] --from <WHERE>
       trawl run [OPTIONS] --collector <ID>")]
pub struct Run {
    /// Files or folders of JSON or YAML: a collector and what it uses
    #[arg(value_name = "PATH", required_unless_present_any = ["from", "collector"])]
    paths: Vec<PathBuf>,
    /// The collector to run, if the files hold several or it is a stored one
    #[arg(long, value_name = "ID", conflicts_with = "from")]
    collector: Option<String>,
    /// Collect from a folder, a file, s3://bucket/prefix or a URL, with no configuration
    #[arg(long, value_name = "WHERE")]
    from: Option<String>,
    /// What to do [default: run]
    #[arg(long, ignore_case = true)]
    mode: Option<Mode>,
    /// In a preview, show events as they enter the collector's pipeline, not as they leave it
    #[arg(long)]
    before_pipeline: bool,
    /// The start of the range: epoch seconds, ISO 8601, `now`, or relative, such as -5m@m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    earliest: Option<String>,
    /// The end of the range, which is left out
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    latest: Option<String>,
    /// A JavaScript expression that events must satisfy
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// In place of the routes: -, a folder, s3://bucket/prefix or a destination's id
    #[arg(long, short, value_name = "WHERE")]
    output: Option<String>,
    /// How events are written [default: json]
    #[arg(long, ignore_case = true, value_parser = ["json", "raw", "parquet"])]
    format: Option<String>,
    #[command(flatten)]
    placeholders: Placeholders,
    /// Track state, whatever the configuration and the other options say
    #[arg(long, conflicts_with = "no_state")]
    state: bool,
    /// Neither read nor move state
    #[arg(long)]
    no_state: bool,
    #[command(flatten)]
    executor: ExecutorArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// Collect and deliver
    Run,
    /// Print 100 events, and deliver nothing
    Preview,
    /// Print the items that would be collected
    #[value(alias = "list")]
    Discover,
}

impl Run {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (objects, id) = self.objects()?;
        let collector = objects.iter().find(|object| object.kind == Kind::Collector && object.id == id);
        let configured = collector
            .and_then(|object| Mode::from_str(object.body.pointer("/schedule/run/mode")?.as_str()?, true).ok());
        let routes_items = collector.and_then(Schedule::of).is_some_and(|schedule| schedule.run.discover_to_routes);
        if self.before_pipeline && self.mode.or(configured) != Some(Mode::Preview) {
            return Err(Usage("--before-pipeline goes with --mode preview".into()).into());
        }
        let absent = self.output.as_ref().map(PathBuf::from).filter(|folder| !folder.exists());
        let run = v1::Run {
            group: global.group.clone(),
            collector: id,
            files: files::for_request(&objects),
            earliest: self.earliest,
            latest: self.latest,
            filter: self.filter,
            output: self.output.unwrap_or_default(),
            format: self.format.unwrap_or_default(),
            track_state: (self.state || self.no_state).then_some(self.state),
            log_level: global.log_level.map_or_default(|level| level.to_string()),
            ..Default::default()
        };
        let shutdown = crate::signal::shutdown()?;
        let mut connection = Connection::with_executor(global, &self.executor).await?;
        let result = match self.mode.or(configured) {
            None => deliver(&mut connection, run, JobMode::Unspecified, &shutdown).await,
            Some(Mode::Run) => deliver(&mut connection, run, JobMode::Run, &shutdown).await,
            Some(Mode::Discover) if routes_items => deliver(&mut connection, run, JobMode::Discover, &shutdown).await,
            Some(mode) => shutdown
                .run_until_cancelled(preview(&connection, run, mode, self.before_pipeline))
                .await
                .unwrap_or_else(|| Err(anyhow::anyhow!("interrupted"))),
        };
        connection.stop_work().await;
        // A destination's id that is mistyped is taken for a folder.
        if let Some(folder) = absent.and_then(|folder| folder.canonicalize().ok()) {
            say!("  output   the new folder {}", folder.display());
        }
        result
    }

    /// The run's objects with their placeholders filled, and its collector's id if that is known.
    fn objects(&self) -> anyhow::Result<(Vec<Object>, String)> {
        let mut objects = files::read(&self.paths).map_err(|problems| {
            let may_be_events = self.from.is_none() && files::read_all(&self.paths).0.is_empty();
            let hint = "\nA PATH is configuration. To collect the events in a file or folder, give it with --from.";
            Usage(format!("{problems}{}", if may_be_events { hint } else { "" }))
        })?;
        self.placeholders.fill(&mut objects)?;
        let mut id = self.collector.clone();
        if let Some(from) = &self.from {
            let place = if from.contains("://") {
                from.clone()
            } else {
                std::path::absolute(from)?.to_string_lossy().into_owned()
            };
            objects.push(collector_from(&place));
            id = objects.last().map(|collector| collector.id.clone());
        }
        let ids: Vec<_> =
            objects.iter().filter(|object| object.kind == Kind::Collector).map(|object| object.id.clone()).collect();
        let id = match (id, ids.as_slice()) {
            (Some(id), _) => id,
            (None, [only]) => only.clone(),
            (None, []) => {
                return Err(Usage("the files hold no collector: add one, or give --collector or --from".into()).into());
            }
            (None, _) => return Err(Usage(format!("choose a collector with --collector: {}", ids.join(", "))).into()),
        };
        let only_shows = self.mode.is_some_and(|mode| mode != Mode::Run).then_some("-");
        let needed = needed_by(&objects, &id, self.output.as_deref().or(only_shows));
        files::prompt(&mut objects, &needed)?;
        Ok((objects, id))
    }
}

async fn deliver(
    connection: &mut Connection,
    run: v1::Run,
    mode: JobMode,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let files = run.files.clone();
    let request = RunCollectorRequest { run: Some(run), mode: mode.into(), ..Default::default() };
    let started = connection.jobs().run_collector(request).await?.into_inner();
    let job_id = started.job.unwrap_or_default().id;
    let mut earlier = Ok(());
    if let Some(ahead) = started.ahead {
        say!("job {} of this collector is unfinished, and goes first", ahead.id);
        let ahead = follow(connection, &ahead.id, shutdown).await?;
        if matches!(ahead.state(), JobState::Failed | JobState::Paused) {
            connection.jobs().cancel_job(CancelJobRequest { job_id, ..Default::default() }).await?;
            say!(
                "no new run starts until that job is done: `trawl job resume {0}` goes on with it, and `trawl job cancel {0}` gives it up",
                ahead.id
            );
            return Err(Reported.into());
        }
        // Its user has given up all of a cancelled job but the files that it had checkpointed.
        if ahead.state() != JobState::Cancelled || ahead.tasks.is_some_and(|tasks| tasks.parked > 0) {
            earlier = verdict(&ahead);
        }
    }
    let job = follow(connection, &job_id, shutdown).await?;
    // A server sees to retention by itself.
    if !connection.is_remote() && job.state() == JobState::Succeeded && job.mode() == JobMode::Run {
        earlier = earlier.and(dataset::expire_if_set(connection, files, shutdown).await);
    }
    verdict(&job).and(earlier)
}

async fn preview(connection: &Connection, run: v1::Run, mode: Mode, before_pipeline: bool) -> anyhow::Result<()> {
    let request =
        PreviewCollectorRequest { run: Some(run), discover: mode == Mode::Discover, max_events: 0, before_pipeline };
    let mut messages = connection.jobs().preview_collector(request).await?.into_inner();
    let (mut job, mut shown) = (v1::Job::default(), 0);
    while let Some(message) = messages.message().await? {
        shown += message.lines.len() as u64;
        print::lines(message.lines)?;
        job = message.job.unwrap_or(job);
    }
    let status = match (mode, job.state()) {
        (Mode::Preview, JobState::Succeeded) => format!("previewed {}", print::count(shown, "event")),
        (_, state) => state.name(),
    };
    say!("{}", summary::summary(&job, &status));
    verdict(&job)
}
