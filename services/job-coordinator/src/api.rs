//! The public JobService.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tonic::{Request, Response, Status};
use trawl_proto::v1::change_job_request::Change;
use trawl_proto::v1::job_service_server::JobService;
use trawl_proto::v1::*;
use trawl_runtime::auth::{self, Role};
use trawl_runtime::request::invalid;

use crate::Coordinator;

/// A run's own objects, and its own filter, can reach any stored secret, and an output of its own any folder.
fn check_rights<T>(request: &Request<T>, run: &Option<Run>) -> Result<(), Status> {
    let what = match run {
        Some(run) if !run.objects.is_empty() || !run.files.is_empty() => "running objects that are not stored",
        Some(run) if run.output.contains('/') => "naming a folder or bucket as the output",
        Some(run) if run.filter.as_ref().is_some_and(|filter| !filter.is_empty()) => "a filter of the run's own",
        _ => return Ok(()),
    };
    auth::caller(request).require(Role::Admin, what)
}

#[tonic::async_trait]
impl JobService for Coordinator {
    type PreviewCollectorStream = BoxStream<'static, Result<PreviewCollectorResponse, Status>>;
    type WatchJobStream = BoxStream<'static, Result<WatchJobResponse, Status>>;

    async fn run_collector(
        &self,
        request: Request<RunCollectorRequest>,
    ) -> Result<Response<RunCollectorResponse>, Status> {
        check_rights(&request, &request.get_ref().run)?;
        let request = request.into_inner();
        let mode = request.mode();
        if mode == JobMode::Preview {
            return Err(invalid("mode", "use PreviewCollector for a preview"));
        }
        let (new, limits) = self.plan_run(request.run.unwrap_or_default(), mode, false).await?;
        let (record, ahead) = self.create(new.clone(), request.request_id).await?;
        let ahead = match ahead {
            Some(ahead) => Some(self.clear_the_way(ahead.job(), new).await?),
            None => None,
        };
        self.attend(record.job(), Some(limits));
        Ok(Response::new(RunCollectorResponse { job: record.job, ahead }))
    }

    async fn preview_collector(
        &self,
        request: Request<PreviewCollectorRequest>,
    ) -> Result<Response<Self::PreviewCollectorStream>, Status> {
        check_rights(&request, &request.get_ref().run)?;
        Ok(Response::new(self.preview(request.into_inner()).await?.boxed()))
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Result<Response<GetJobResponse>, Status> {
        Ok(Response::new(GetJobResponse { job: self.record(&request.get_ref().job_id).await?.job }))
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Result<Response<ListJobsResponse>, Status> {
        let found = self.peers.job_store().find_jobs(FindJobsRequest { query: Some(request.into_inner()) }).await?;
        Ok(Response::new(found.into_inner().page.unwrap_or_default()))
    }

    async fn watch_job(&self, request: Request<WatchJobRequest>) -> Result<Response<Self::WatchJobStream>, Status> {
        Ok(Response::new(
            self.watch(request.into_inner().job_id).map_ok(|job| WatchJobResponse { job: Some(job) }).boxed(),
        ))
    }

    async fn list_tasks(&self, request: Request<ListTasksRequest>) -> Result<Response<ListTasksResponse>, Status> {
        let found = self.peers.job_store().find_tasks(FindTasksRequest { query: Some(request.into_inner()) }).await?;
        Ok(Response::new(found.into_inner().page.unwrap_or_default()))
    }

    async fn pause_job(&self, request: Request<PauseJobRequest>) -> Result<Response<PauseJobResponse>, Status> {
        let PauseJobRequest { job_id, request_id } = request.get_ref();
        Ok(Response::new(PauseJobResponse { job: self.stop(job_id, request_id, JobState::Paused).await? }))
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Result<Response<CancelJobResponse>, Status> {
        let CancelJobRequest { job_id, request_id } = request.get_ref();
        Ok(Response::new(CancelJobResponse { job: self.stop(job_id, request_id, JobState::Cancelled).await? }))
    }

    async fn resume_job(&self, request: Request<ResumeJobRequest>) -> Result<Response<ResumeJobResponse>, Status> {
        let ResumeJobRequest { job_id, request_id } = request.get_ref();
        Ok(Response::new(ResumeJobResponse { job: self.resume(job_id, request_id, false).await? }))
    }

    async fn retry_job(&self, request: Request<RetryJobRequest>) -> Result<Response<RetryJobResponse>, Status> {
        let RetryJobRequest { job_id, request_id } = request.get_ref();
        Ok(Response::new(RetryJobResponse { job: self.resume(job_id, request_id, true).await? }))
    }

    async fn rerun_job(&self, request: Request<RerunJobRequest>) -> Result<Response<RerunJobResponse>, Status> {
        let RerunJobRequest { job_id, request_id } = request.into_inner();
        let (record, _) = self.create(self.plan_rerun(&self.record(&job_id).await?).await?, request_id).await?;
        self.attend(record.job(), None);
        Ok(Response::new(RerunJobResponse { job: record.job }))
    }

    async fn keep_job(&self, request: Request<KeepJobRequest>) -> Result<Response<KeepJobResponse>, Status> {
        let KeepJobRequest { job_id, request_id, release } = request.get_ref();
        Ok(Response::new(KeepJobResponse { job: Some(self.change(job_id, request_id, Change::Keep(!release)).await?) }))
    }

    async fn delete_job(&self, request: Request<DeleteJobRequest>) -> Result<Response<DeleteJobResponse>, Status> {
        let DeleteJobRequest { job_id, request_id } = request.get_ref();
        // The artifacts go first, since nothing would lead to them afterwards.
        let artifacts = DeleteArtifactsRequest { job_id: job_id.clone(), ..Default::default() };
        match self.peers.artifacts().delete_artifacts(artifacts).await {
            Err(status) if status.code() != tonic::Code::NotFound => Err(status),
            _ => Ok(Response::new(DeleteJobResponse {
                job: Some(self.change(job_id, request_id, Change::Delete(true)).await?),
            })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_runs_only_what_is_stored() {
        let mut operator = Request::new(());
        operator.metadata_mut().insert("trawl-caller", "otto".parse().unwrap());
        operator.metadata_mut().insert("trawl-role", "ROLE_OPERATOR".parse().unwrap());
        let stored = Run { collector: "api".into(), output: "lake".into(), ..Default::default() };
        assert!(check_rights(&operator, &Some(stored.clone())).is_ok());
        for run in [
            Run { objects: vec![Default::default()], ..stored.clone() },
            Run { files: vec![Default::default()], ..stored.clone() },
            Run { output: "/out".into(), ..stored.clone() },
            Run { filter: Some("C.Secret('key', 'text').value < 'm'".into()), ..stored },
        ] {
            assert_eq!(check_rights(&operator, &Some(run.clone())).unwrap_err().code(), tonic::Code::PermissionDenied);
            assert!(check_rights(&Request::new(()), &Some(run)).is_ok());
        }
    }
}
