//! `trawl dataset`, and the figures that `trawl get dataset` shows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use trawl_model::Kind;
use trawl_model::job::Upkeep;
use trawl_proto::v1::{
    ConfigFile, DatasetSummary, ExpireDatasetsRequest, Job, ListDatasetsRequest, ListObjectsRequest,
    RebuildDatasetRequest,
};
use trawl_runtime::request::FULL_PAGE;

use super::follow::{follow, verdict};
use super::print::size;
use super::{Global, files, print};
use crate::connection::Connection;
use crate::executor_args::ExecutorArgs;
use crate::say;

/// Look after the Lake's datasets
#[derive(clap::Subcommand)]
pub enum DatasetCommand {
    /// Add the files that the catalogue lacks, and forget those that are gone
    Rebuild {
        /// The dataset's id
        id: String,
        /// Files or folders that define it, unless it is stored
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Remove the files that are past their dataset's retention
    Expire {
        /// Files or folders that define datasets, beside the stored ones
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
}

impl DatasetCommand {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (Self::Rebuild { paths, .. } | Self::Expire { paths }) = &self;
        let (files, shutdown) = (files::for_request(&files::read(paths)?), crate::signal::shutdown()?);
        let mut connection = Connection::with_executor(global, &ExecutorArgs::default()).await?;
        let result = match self {
            Self::Rebuild { id, .. } => rebuild(&mut connection, id, files, &shutdown).await,
            Self::Expire { .. } => expire(&mut connection, files, &shutdown).await,
        };
        connection.stop_work().await;
        result
    }
}

async fn rebuild(
    connection: &mut Connection,
    dataset: String,
    files: Vec<ConfigFile>,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let request = RebuildDatasetRequest { group: connection.group.clone(), dataset, files };
    let job = connection.lake().rebuild_dataset(request).await?.into_inner().job;
    follow_all(connection, Vec::from_iter(job), shutdown).await
}

/// Applies retention after a run, unless no dataset can have any: most runs should pay nothing for it.
pub async fn expire_if_set(
    connection: &mut Connection,
    files: Vec<ConfigFile>,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let (group, kind) = (connection.group.clone(), Kind::Dataset.to_string());
    let request = ListObjectsRequest { group, kind, page_size: FULL_PAGE, ..Default::default() };
    let stored = connection.config().list_objects(request).await?.into_inner().objects;
    let mut texts = files.iter().map(|file| &file.text).chain(stored.iter().map(|object| &object.json));
    if texts.any(|text| text.contains("retentionPeriodInDays")) {
        expire(connection, files, shutdown).await
    } else {
        Ok(())
    }
}

async fn expire(
    connection: &mut Connection,
    files: Vec<ConfigFile>,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let request = ExpireDatasetsRequest { group: connection.group.clone(), files };
    let jobs = connection.lake().expire_datasets(request).await?.into_inner().jobs;
    follow_all(connection, jobs, shutdown).await
}

async fn follow_all(connection: &mut Connection, jobs: Vec<Job>, shutdown: &CancellationToken) -> anyhow::Result<()> {
    let mut result = Ok(());
    for job in jobs {
        result = result.and(verdict(&follow(connection, &job.id, shutdown).await?));
        let id = Upkeep::of(&job.collector).map(|(_, dataset)| dataset);
        if let Some(left) = summaries(connection).await?.into_iter().find(|summary| Some(summary.id.as_str()) == id) {
            let (events, files) = (print::count(left.events, "event"), print::count(left.files, "file"));
            say!("  dataset  {events} in {files}, {}", size(left.bytes));
        }
    }
    result
}

async fn summaries(connection: &Connection) -> anyhow::Result<Vec<DatasetSummary>> {
    let request = ListDatasetsRequest { group: connection.group.clone() };
    Ok(connection.lake().list_datasets(request).await?.into_inner().datasets)
}

/// Lists the stored datasets, given as their ids and bodies, and those that only runs have named.
pub async fn list(
    connection: &Connection,
    stored: Vec<(String, Value)>,
    only: Option<&str>,
    json: bool,
) -> anyhow::Result<()> {
    let mut all: BTreeMap<_, _> =
        stored.into_iter().map(|(id, body)| (id, (body, DatasetSummary::default()))).collect();
    for summary in summaries(connection).await? {
        let id = summary.id.clone();
        all.entry(id).or_default().1 = summary;
    }
    all.retain(|id, _| only.is_none_or(|only| only == id));
    if let Some(id) = only.filter(|_| all.is_empty()) {
        return Err(tonic::Status::not_found(format!("there is no Dataset `{id}`")).into());
    }
    let rows = all.into_iter().map(|(id, (body, summary))| {
        let mut row = json!({"kind": "Dataset", "id": id});
        let figures = json!({
            "files": summary.files,
            "events": summary.events,
            "bytes": if json { json!(summary.bytes) } else { json!(size(summary.bytes)) },
            "earliest": summary.earliest.map(|time| time.to_string()),
            "latest": summary.latest.map(|time| time.to_string()),
            "url": Some(summary.url).filter(|url| !url.is_empty()),
        });
        for (name, value) in [body, figures].iter().filter_map(Value::as_object).flatten() {
            row[name] = value.clone();
        }
        row
    });
    let columns = [
        ("ID", "/id"),
        ("FILES", "/files"),
        ("EVENTS", "/events"),
        ("SIZE", "/bytes"),
        ("EARLIEST", "/earliest"),
        ("LATEST", "/latest"),
        ("URL", "/url"),
    ];
    Ok(print::listing(json, &rows.collect::<Vec<_>>(), &columns)?)
}
