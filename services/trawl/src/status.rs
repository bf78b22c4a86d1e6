//! The ClusterService: this process's view, with the word of the database and of each orchestrator, and its log levels.

use std::time::Duration;

use tonic::{Request, Response, Status};
use trawl_proto::v1::access_store_service_client::AccessStoreServiceClient;
use trawl_proto::v1::cluster_service_server::ClusterService;
use trawl_proto::v1::dispatch_service_client::DispatchServiceClient;
use trawl_proto::v1::{
    DescribeGroupRequest, ExecutorStatus, FindTokenRequest, GetLogLevelsRequest, GetLogLevelsResponse,
    GetStatusRequest, GetStatusResponse, GroupStatus, SetLogLevelRequest, SetLogLevelResponse,
};
use trawl_runtime::Peers;
use trawl_runtime::cluster::{Membership, Office, View, to_group};
use trawl_runtime::request::invalid;

use crate::logging;

/// The status is wanted most when something does not answer.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Reporter {
    pub membership: Membership,
    pub peers: Peers,
}

#[tonic::async_trait]
impl ClusterService for Reporter {
    async fn get_status(&self, _: Request<GetStatusRequest>) -> Result<Response<GetStatusResponse>, Status> {
        let view = self.membership.view();
        let holder = |office| view.holder(&office).map_or_default(|holder| holder.member.clone());
        let groups: Vec<_> = view.groups().into_iter().map(|group| self.group(&view, group)).collect();
        let (groups, database_fault) = tokio::join!(futures::future::join_all(groups), self.database_fault());
        Ok(Response::new(GetStatusResponse {
            scheduler: holder(Office::Scheduler),
            coordinator: holder(Office::Coordinator),
            leader_absence: self.membership.leader_absence(None).unwrap_or_default(),
            members: view.members().cloned().collect(),
            groups,
            database_fault,
        }))
    }

    async fn get_log_levels(&self, _: Request<GetLogLevelsRequest>) -> Result<Response<GetLogLevelsResponse>, Status> {
        Ok(Response::new(GetLogLevelsResponse { levels: logging::levels().collect() }))
    }

    async fn set_log_level(
        &self,
        request: Request<SetLogLevelRequest>,
    ) -> Result<Response<SetLogLevelResponse>, Status> {
        let SetLogLevelRequest { channel, level } = request.into_inner();
        logging::set_level(&channel, &level).map_err(|(field, why)| invalid(field, why))?;
        Ok(Response::new(SetLogLevelResponse {}))
    }
}

impl Reporter {
    /// Leases and offices outlast the database, so it is asked itself. Any read would do, and this is the cheapest.
    async fn database_fault(&self) -> String {
        let mut store = AccessStoreServiceClient::new(self.peers.store.clone());
        match tokio::time::timeout(PATIENCE, store.find_token(FindTokenRequest::default())).await {
            Ok(Ok(_)) => String::new(),
            Ok(Err(status)) => status.message().into(),
            Err(_) => "no state-store has had an answer from it within a second".into(),
        }
    }

    async fn group(&self, view: &View, group: &str) -> GroupStatus {
        let orchestrator = view.holder(&Office::Orchestrator(group.to_owned())).cloned();
        let mut client = DispatchServiceClient::new(to_group(self.peers.coordinator.clone(), group));
        let patience = if orchestrator.is_some() { PATIENCE } else { Duration::ZERO };
        let answer =
            tokio::time::timeout(patience, client.describe_group(DescribeGroupRequest { group: group.to_owned() }));
        let described = answer.await.ok().and_then(Result::ok).map_or_default(Response::into_inner);
        let executors = view.executors(group).map(|executor| ExecutorStatus {
            id: executor.id.clone(),
            version: executor.version.clone(),
            load: described.executors.get(&executor.id).copied(),
            passed_over: view.passed_over(executor).unwrap_or_default(),
        });
        GroupStatus {
            name: group.to_owned(),
            orchestrator,
            epoch: described.epoch,
            leader_absence: self.membership.leader_absence(Some(group)).unwrap_or_default(),
            executors: executors.collect(),
        }
    }
}
