//! The public LakeService, and the system jobs that keep datasets: retention and rebuilding.

use std::time::Duration;

use serde_json::json;
use tonic::{Request, Response, Status};
use trawl_model::job::Upkeep;
use trawl_model::{Kind, Object, TimeRange};
use trawl_proto::v1::lake_service_server::LakeService;
use trawl_proto::v1::*;
use trawl_proto::{millis, now_ms};
use trawl_runtime::auth::{self, Role};
use trawl_runtime::{objects, request, watch_config};

use crate::Coordinator;
use crate::configs::Runnable;
use crate::spec::{new_job, spec};

/// A server looks for expired files ten times in the shortest retention period, within these limits.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// A system job's configuration: a collector of the dataset that delivers nowhere, and all that this needs.
fn runnable(all: &[Object], upkeep: Upkeep, dataset: &str) -> Result<Runnable, Status> {
    let id = upkeep.collector_id(dataset);
    let body = json!({"collector": {"type": "lake", "conf": {"dataset": dataset}}});
    let collector = Object { kind: Kind::Collector, id: id.clone(), body, origin: "built in".into() };
    let usable = all.iter().filter(|object| !matches!(object.kind, Kind::Collector | Kind::Destination));
    Runnable::new(&usable.cloned().chain([collector]).collect::<Vec<_>>(), &id, "devnull")
}

impl Coordinator {
    async fn datasets(&self, group: &str) -> Result<Vec<DatasetSummary>, Status> {
        let mut store = self.peers.lake_store();
        Ok(store.sum_datasets(SumDatasetsRequest { group: group.to_owned() }).await?.into_inner().datasets)
    }

    /// The group's stored objects under a call's own, which can name any folder and so take an admin.
    async fn objects_for<T>(
        &self,
        call: &Request<T>,
        group: &str,
        files: &[ConfigFile],
    ) -> Result<Vec<Object>, Status> {
        if !files.is_empty() {
            auth::caller(call).require(Role::Admin, "using objects that are not stored")?;
        }
        let inline = objects::from_request(Vec::new(), files, &Default::default())?;
        Ok(self.configs.current(group).await?.under(inline, ""))
    }

    async fn start_upkeep(&self, group: &str, runnable: Runnable, dataset: &str) -> Result<Job, Status> {
        self.orchestrator(group)?;
        let job = new_job(group, &runnable.collector.id, JobCategory::System, JobMode::Run, TimeRange::default());
        let spec = JobSpec {
            output: "devnull".into(),
            inline: true,
            replays: String::new(),
            lane: format!("dataset/{dataset}"),
            lane_limit: 1,
            // The next one takes over, with the settings of its own time.
            skippable: true,
            resumable: false,
            tasks_per_core: 0,
            ..spec(&runnable, &job)
        };
        let new = NewJob { job: Some(job), spec: Some(spec), objects_json: runnable.objects_json };
        let (record, _) = self.create(new, String::new()).await?;
        self.attend(record.job(), Some(runnable.catalog.group));
        Ok(record.job.unwrap_or_default())
    }

    /// Starts retention where files are due. Also returns the shortest retention period.
    async fn expire(&self, group: &str, all: &[Object]) -> Result<(Vec<Job>, Duration), Status> {
        let (mut jobs, mut shortest, mut summaries) = (Vec::new(), Duration::MAX, None);
        for Object { id, .. } in all.iter().filter(|object| object.kind == Kind::Dataset) {
            // Whatever uses a dataset that is unfinished reports that.
            let Ok(runnable) = runnable(all, Upkeep::Retention, id) else { continue };
            let Some(retention) = runnable.catalog.datasets[id].retention() else { continue };
            shortest = shortest.min(retention);
            if summaries.is_none() {
                summaries = Some(self.datasets(group).await?);
            }
            let oldest =
                summaries.iter().flatten().find(|summary| summary.id == *id).and_then(|it| it.oldest_write_time);
            if oldest.is_some_and(|oldest| now_ms() - millis(oldest) > retention.as_millis() as i64) {
                jobs.push(self.start_upkeep(group, runnable, id).await?);
            }
        }
        Ok((jobs, shortest))
    }

    /// Applies the retention of a group's stored datasets for as long as a server leads it.
    pub(crate) async fn keep_expiring(&self, group: &str) -> ! {
        if self.is_one_run() {
            std::future::pending::<()>().await;
        }
        let mut versions = watch_config(self.peers.store.clone());
        loop {
            let round = async { self.expire(group, &self.configs.current(group).await?.under(Vec::new(), "")).await };
            let pause = round.await.map(|(_, shortest)| shortest / 10).unwrap_or_else(|status| {
                tracing::debug!(group, "retention is waiting: {}", status.message());
                10 * SHORTEST_PAUSE
            });
            tokio::time::sleep(SHORTEST_PAUSE).await;
            let rest = pause.min(LONGEST_PAUSE).saturating_sub(SHORTEST_PAUSE);
            let _ = tokio::time::timeout(rest, versions.changed()).await;
        }
    }
}

#[tonic::async_trait]
impl LakeService for Coordinator {
    async fn list_datasets(
        &self,
        call: Request<ListDatasetsRequest>,
    ) -> Result<Response<ListDatasetsResponse>, Status> {
        Ok(Response::new(ListDatasetsResponse {
            datasets: self.datasets(request::group(&call.get_ref().group)?).await?,
        }))
    }

    async fn expire_datasets(
        &self,
        call: Request<ExpireDatasetsRequest>,
    ) -> Result<Response<ExpireDatasetsResponse>, Status> {
        let ExpireDatasetsRequest { group, files } = call.get_ref();
        let group = request::group(group)?;
        let (jobs, _) = self.expire(group, &self.objects_for(&call, group, files).await?).await?;
        Ok(Response::new(ExpireDatasetsResponse { jobs }))
    }

    async fn rebuild_dataset(
        &self,
        call: Request<RebuildDatasetRequest>,
    ) -> Result<Response<RebuildDatasetResponse>, Status> {
        let RebuildDatasetRequest { group, dataset, files } = call.get_ref();
        let group = request::group(group)?;
        let all = self.objects_for(&call, group, files).await?;
        if !all.iter().any(|object| object.kind == Kind::Dataset && object.id == *dataset) {
            return Err(Status::not_found(format!("there is no Dataset `{dataset}`")));
        }
        let job = self.start_upkeep(group, runnable(&all, Upkeep::Rebuild, dataset)?, dataset).await?;
        Ok(Response::new(RebuildDatasetResponse { job: Some(job) }))
    }
}
