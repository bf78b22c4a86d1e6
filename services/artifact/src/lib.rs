//! The artifact service: the logs and files that jobs leave, in a directory or on S3, and the reaper.
//!
//! What a process ships for a job is stored as one immutable parcel, named by its batch. So replicas need no lock,
//! S3 needs no append, and a repeated delivery only rewrites the same object. The files that users see (`layout`) are
//! put together from the parcels on request (`merge`), so no path that a user gives ever reaches the storage.

mod archive;
mod folder;
mod grpc;
mod intake;
mod layout;
mod logs;
mod merge;
mod reaper;
mod shelf;
#[cfg(test)]
mod tests;
mod thinning;

use std::sync::Arc;

use parking_lot::Mutex;
use shelf::Shelf;
use tonic::Status;
use tonic::service::RoutesBuilder;
use trawl_proto::v1::artifact_intake_service_server::ArtifactIntakeServiceServer;
use trawl_proto::v1::artifact_service_server::ArtifactServiceServer;
use trawl_proto::v1::{GetJobRecordRequest, Job};
use trawl_runtime::{Peers, roomy};
use trawl_storage::Store;

/// One replica of the service. Cheap to clone.
#[derive(Clone)]
pub struct Artifacts {
    shelf: Shelf,
    peers: Peers,
    /// Spares the later pages of a listing from reading the whole job again.
    last_listing: Arc<Mutex<Option<grpc::Listing>>>,
}

impl Artifacts {
    /// Keeps artifacts under `jobs/` in a folder or at `s3://bucket/prefix`, which is not touched until it is needed.
    pub async fn open(url: &str, peers: Peers) -> Result<Self, Status> {
        let store = Store::at(url).map_err(|error| Status::invalid_argument(format!("artifact URL: {error}")))?;
        Ok(Self { shelf: Shelf::new(store), peers, last_listing: Arc::default() })
    }

    /// Adds the gRPC services to `routes`.
    pub fn mount(&self, routes: &mut RoutesBuilder) {
        routes.add_service(ArtifactServiceServer::new(self.clone()));
        routes.add_service(roomy!(ArtifactIntakeServiceServer::new(self.clone())));
    }

    /// A job whose artifacts have not been removed.
    async fn job(&self, job_id: &str) -> Result<Job, Status> {
        let mut store = self.peers.job_store();
        let found = store.get_job_record(GetJobRecordRequest { job_id: job_id.into() }).await?.into_inner();
        let job = found.record.and_then(|record| record.job).unwrap_or_default();
        match job.reap_time {
            None => Ok(job),
            Some(time) => Err(Status::not_found(format!(
                "the artifacts of job {} were removed at {time}: {}",
                job.id, job.reap_reason
            ))),
        }
    }
}
