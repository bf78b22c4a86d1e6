//! A store that knows one job, and finds due whatever a test says.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::{Mutex, MutexGuard};
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use trawl_proto::timestamp;
use trawl_proto::v1::config_store_service_server::{ConfigStoreService, ConfigStoreServiceServer};
use trawl_proto::v1::job_store_service_server::{JobStoreService, JobStoreServiceServer};
use trawl_proto::v1::reap_store_service_server::{ReapStoreService, ReapStoreServiceServer};
use trawl_proto::v1::*;
use trawl_runtime::{Peers, Switchboard, objects};

use super::JOB;

type Answer<T> = Result<Response<T>, Status>;

#[derive(Default)]
pub struct Held {
    pub job: Job,
    pub objects: Vec<trawl_model::Object>,
    pub due: ReapDueResponse,
    pub asked: Vec<ReapDueRequest>,
}

#[derive(Clone)]
pub struct Records(Arc<Mutex<Held>>);

impl Default for Records {
    fn default() -> Self {
        let (state, tasks) = (JobState::Running.into(), Some(TaskCounts { done: 100_000, ..Default::default() }));
        let job = Job { id: JOB.into(), group: "default".into(), state, tasks, ..Default::default() };
        Self(Arc::new(Mutex::new(Held { job, ..Default::default() })))
    }
}

impl Records {
    pub fn lock(&self) -> MutexGuard<'_, Held> {
        self.0.lock()
    }

    pub fn peers(&self) -> Peers {
        let board = Switchboard::default();
        let routes = Routes::new(JobStoreServiceServer::new(self.clone()));
        let routes = routes.add_service(ConfigStoreServiceServer::new(self.clone()));
        board.connect(routes.add_service(ReapStoreServiceServer::new(self.clone())));
        Peers::together(board.channel())
    }
}

/// Implements a service with the calls given, and refuses the rest.
macro_rules! partly {
    ($service:ident { $($given:tt)* } $($call:ident($asked:ty) -> $answer:ty,)*) => {
        #[tonic::async_trait]
        impl $service for Records {
            $($given)*
            $(async fn $call(&self, _: Request<$asked>) -> Answer<$answer> {
                Err(Status::permission_denied("the artifact service has no business with this call"))
            })*
        }
    };
}

partly!(JobStoreService {
        async fn get_job_record(&self, _: Request<GetJobRecordRequest>) -> Answer<GetJobRecordResponse> {
            let record = JobRecord { job: Some(self.lock().job.clone()), ..Default::default() };
            Ok(Response::new(GetJobRecordResponse { record: Some(record) }))
        }
    }
    create_jobs(CreateJobsRequest) -> CreateJobsResponse,
    find_jobs(FindJobsRequest) -> FindJobsResponse,
    find_tasks(FindTasksRequest) -> FindTasksResponse,
    change_job(ChangeJobRequest) -> ChangeJobResponse,
    lead(LeadRequest) -> LeadResponse,
    survey(SurveyRequest) -> SurveyResponse,
    advance(AdvanceRequest) -> AdvanceResponse,
    sift_items(SiftItemsRequest) -> SiftItemsResponse,
    add_tasks(AddTasksRequest) -> AddTasksResponse,
    read_shares(ReadSharesRequest) -> ReadSharesResponse,
    finish_job(FinishJobRequest) -> FinishJobResponse,
);

partly!(ConfigStoreService {
        type WatchConfigStream = BoxStream<'static, Result<WatchConfigResponse, Status>>;

        async fn watch_config(&self, _: Request<WatchConfigRequest>) -> Answer<Self::WatchConfigStream> {
            Ok(Response::new(stream::pending().boxed()))
        }

        async fn resolve_config(&self, _: Request<ResolveConfigRequest>) -> Answer<ResolveConfigResponse> {
            Ok(Response::new(ResolveConfigResponse { version: 1, objects_json: objects::encode(&self.lock().objects) }))
        }
    }
    read_secrets(ReadSecretsRequest) -> ReadSecretsResponse,
);

#[tonic::async_trait]
impl ReapStoreService for Records {
    async fn list_reap_groups(&self, _: Request<ListReapGroupsRequest>) -> Answer<ListReapGroupsResponse> {
        Ok(Response::new(ListReapGroupsResponse { groups: vec!["default".into()] }))
    }

    async fn reap_due(&self, request: Request<ReapDueRequest>) -> Answer<ReapDueResponse> {
        let mut held = self.lock();
        held.asked.push(request.into_inner());
        Ok(Response::new(std::mem::take(&mut held.due)))
    }

    async fn reap_job(&self, _: Request<ReapJobRequest>) -> Answer<ReapJobResponse> {
        let job = &mut self.lock().job;
        (job.reap_time, job.reap_reason) = (Some(timestamp(1_718_150_400_000)), "a user deleted them".into());
        Ok(Response::new(ReapJobResponse { job: Some(job.clone()) }))
    }

    async fn find_reaped(&self, _: Request<FindReapedRequest>) -> Answer<FindReapedResponse> {
        let job_ids = self.lock().job.reap_time.map(|_| JOB.into()).into_iter().collect();
        Ok(Response::new(FindReapedResponse { job_ids }))
    }
}
