//! The job-coordinator service: the users' API for jobs, and the orchestrator of each worker group that it leads.
//!
//! The API changes jobs in the store and wakes the group's orchestrator, which keeps nothing that the store
//! could not tell its successor.

mod api;
mod board;
mod bundle;
mod configs;
mod dispatch;
mod journal;
mod orchestrator;
mod plan;
mod preview;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::RoutesBuilder;
use trawl_proto::v1::dispatch_service_server::DispatchServiceServer;
use trawl_proto::v1::job_service_server::JobServiceServer;
use trawl_proto::v1::job_store_service_client::JobStoreServiceClient;
use trawl_proto::v1::{GetJobRecordRequest, JobRecord, Takeover};
use trawl_runtime::{Channel, Peers, Shipper, roomy};

/// How a coordinator runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// What jobs record as having run them.
    pub name: String,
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
    /// The groups that it leads.
    led: Mutex<HashMap<String, orchestrator::Handle>>,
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
        let configs = configs::Configs::new(peers.store.clone());
        let (board, previews, led) = Default::default();
        Self(Arc::new(Shared { options, peers, shipper, configs, board, previews, led }))
    }

    /// Adds its gRPC services to `routes`.
    pub fn mount(&self, routes: &mut RoutesBuilder) {
        routes.add_service(
            JobServiceServer::new(self.clone()).max_decoding_message_size(trawl_runtime::auth::MAX_PUBLIC_REQUEST),
        );
        routes.add_service(roomy!(DispatchServiceServer::new(self.clone())));
    }

    /// Becomes a group's orchestrator, fencing any other. The future returned does the work, until `stop` or
    /// until it is fenced in turn.
    pub async fn lead(
        &self,
        group: &str,
        stop: CancellationToken,
    ) -> Result<impl Future<Output = Result<(), Status>> + use<>, Status> {
        orchestrator::start(self.clone(), group, stop).await
    }

    fn is_one_run(&self) -> bool {
        self.options.takeover == Takeover::OneRun
    }

    fn store(&self) -> JobStoreServiceClient<Channel> {
        roomy!(JobStoreServiceClient::new(self.peers.store.clone()))
    }

    async fn record(&self, job_id: &str) -> Result<JobRecord, Status> {
        let reply = self.store().get_job_record(GetJobRecordRequest { job_id: job_id.to_owned() }).await?;
        Ok(reply.into_inner().record.unwrap_or_default())
    }

    fn orchestrator(&self, group: &str) -> Result<orchestrator::Handle, Status> {
        self.led.lock().get(group).cloned().ok_or_else(|| {
            Status::unavailable(format!("group `{group}` has no executors here: start one with `--group {group}`"))
        })
    }

    /// Has a group's orchestrator look at the store again. A group that is not led here is surveyed when it is.
    fn wake(&self, group: &str) {
        if let Ok(orchestrator) = self.orchestrator(group) {
            orchestrator.send(orchestrator::Message::Wake);
        }
    }
}
