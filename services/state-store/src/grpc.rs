//! Joins each RPC to the transaction or query that answers it.

use trawl_proto::v1::job_store_service_server::JobStoreService;
use trawl_proto::v1::state_service_server::StateService;
use trawl_proto::v1::task_store_service_server::TaskStoreService;
use trawl_proto::v1::*;

use crate::db::JobKey;
use crate::jobs::{self, query};
use crate::{Store, state};

/// Implements a service whose writes are their requests' `Write`s. Each read is given a connection.
macro_rules! serve {
    ($service:ident
        writes { $($write:ident($asked:ty),)* }
        reads { $($read:ident($question:ty) -> $answer:ty = |$store:pat, $tx:ident, $request:ident| $body:expr,)* }
    ) => {
        #[tonic::async_trait]
        impl $service for $crate::Store {
            $(async fn $write(
                &self,
                request: tonic::Request<$asked>,
            ) -> std::result::Result<tonic::Response<<$asked as $crate::db::Write>::Reply>, tonic::Status> {
                Ok(tonic::Response::new(self.db.write(request.into_inner()).await?))
            })*
            $(async fn $read(&self, request: tonic::Request<$question>) -> std::result::Result<tonic::Response<$answer>, tonic::Status> {
                let ($store, $tx, $request) = (self, &mut self.db.read().await?, request.into_inner());
                Ok(tonic::Response::new($body))
            })*
        }
    };
}
pub(crate) use serve;

serve!(JobStoreService
    writes {
        create_jobs(CreateJobsRequest),
        change_job(ChangeJobRequest),
        lead(LeadRequest),
        survey(SurveyRequest),
        advance(AdvanceRequest),
        add_tasks(AddTasksRequest),
        finish_job(FinishJobRequest),
    }
    reads {
        get_job_record(GetJobRecordRequest) -> GetJobRecordResponse = |_, tx, request| {
            GetJobRecordResponse { record: Some(tx.job(JobKey::parse(&request.job_id)?).await?.clone()) }
        },
        find_jobs(FindJobsRequest) -> FindJobsResponse = |_, tx, request| {
            FindJobsResponse { page: Some(query::jobs(tx, &request.query.unwrap_or_default()).await?) }
        },
        find_tasks(FindTasksRequest) -> FindTasksResponse = |_, tx, request| {
            FindTasksResponse { page: Some(query::tasks(tx, &request.query.unwrap_or_default()).await?) }
        },
        sift_items(SiftItemsRequest) -> SiftItemsResponse = |_, tx, request| jobs::sift(tx, request).await?,
        read_shares(ReadSharesRequest) -> ReadSharesResponse = |_, tx, request| query::shares(tx, &request).await?,
    }
);

serve!(TaskStoreService
    writes {
        checkpoint(CheckpointRequest),
        take_credential(TakeCredentialRequest),
        put_credential(PutCredentialRequest),
        reserve(ReserveRequest),
    }
    reads {
        get_plan(GetPlanRequest) -> GetPlanResponse = |Store { db, .. }, tx, request| {
            query::plan(tx, &request.job_id, db.installation()).await?
        },
    }
);

serve!(StateService
    writes {
        set_state(SetStateRequest),
        delete_state(DeleteStateRequest),
    }
    reads {
        get_state(GetStateRequest) -> GetStateResponse = |_, tx, request| state::get(tx, &request).await?,
        list_state_history(ListStateHistoryRequest) -> ListStateHistoryResponse = |_, tx, request| {
            state::history(tx, &request).await?
        },
    }
);
