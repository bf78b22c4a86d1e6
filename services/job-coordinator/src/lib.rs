//! The job-coordinator service: the users' API for jobs, and the orchestrator of each worker group that it leads.
//!
//! The API changes jobs in the store and wakes the group's orchestrator, which keeps nothing that the store
//! could not tell its successor.

mod api;
mod board;
mod bundle;
mod configs;
mod control;
mod dispatch;
mod ending;
mod journal;
mod lake;
mod leading;
mod orchestrator;
mod plan;
mod preview;
mod spec;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tonic::Status;
use tonic::service::RoutesBuilder;
use trawl_proto::v1::dispatch_service_server::DispatchServiceServer;
use trawl_proto::v1::job_service_server::JobServiceServer;
use trawl_proto::v1::lake_service_server::LakeServiceServer;
use trawl_proto::v1::{GetJobRecordRequest, JobRecord, Takeover};
use trawl_runtime::{Peers, Shipper, roomy};

/// How a coordinator runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The circumstances in which it comes to lead a group. With `OneRun` it is part of a command on the user's own
    /// machine: it starts only the jobs that it is asked for, and they may print to stdout.
    pub takeover: Takeover,
    /// How long an executor that is not connected keeps its tasks.
    pub adoption_grace: Duration,
}

/// The service. Cheap to clone.
#[derive(Clone)]
pub struct Coordinator(Arc<Shared>);

#[doc(hidden)]
pub struct Shared {
    options: Options,
    peers: Peers,
    shipper: Shipper,
    configs: configs::Configs,
    board: board::Board,
    previews: preview::Previews,
    led: watch::Sender<leading::Led>,
    /// The groups, led elsewhere, whose orchestrators are still to be told of a change.
    unwoken: Mutex<HashSet<String>>,
}

impl std::ops::Deref for Coordinator {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Coordinator {
    /// A coordinator that leads no group yet.
    pub fn new(peers: Peers, shipper: Shipper, options: Options) -> Self {
        let configs = configs::Configs::new(peers.clone());
        let (board, previews, led, unwoken) = Default::default();
        Self(Arc::new(Shared { options, peers, shipper, configs, board, previews, led, unwoken }))
    }

    /// Adds its gRPC services to `routes`.
    pub fn mount(&self, routes: &mut RoutesBuilder) {
        routes.add_service(
            JobServiceServer::new(self.clone()).max_decoding_message_size(trawl_runtime::auth::MAX_PUBLIC_REQUEST),
        );
        routes.add_service(
            LakeServiceServer::new(self.clone()).max_decoding_message_size(trawl_runtime::auth::MAX_PUBLIC_REQUEST),
        );
        routes.add_service(roomy!(DispatchServiceServer::new(self.clone())));
    }

    /// A group's settings, as deployed.
    pub async fn settings(&self, group: &str) -> Result<trawl_model::config::Group, Status> {
        Ok(self.configs.current(group).await?.limits.clone())
    }

    fn is_one_run(&self) -> bool {
        self.options.takeover == Takeover::OneRun
    }

    async fn record(&self, job_id: &str) -> Result<JobRecord, Status> {
        let reply = self.peers.job_store().get_job_record(GetJobRecordRequest { job_id: job_id.to_owned() }).await?;
        Ok(reply.into_inner().record.unwrap_or_default())
    }
}
