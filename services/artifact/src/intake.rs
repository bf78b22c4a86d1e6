//! Takes what coordinators and executors ship.

use std::time::Duration;

use futures::{TryStreamExt, stream};
use tonic::{Request, Response, Status};
use trawl_proto::v1::artifact_intake_service_server::ArtifactIntakeService;
use trawl_proto::v1::{FindReapedRequest, ShipArtifactsRequest, ShipArtifactsResponse};
use trawl_runtime::request::invalid;
use trawl_runtime::telemetry::Span;

use crate::Artifacts;
use crate::shelf::{JobFolder, ParcelName};

const WRITES_AT_ONCE: usize = 16;
/// Logs are taken even while the store is away.
const STORE_PATIENCE: Duration = Duration::from_millis(300);

#[tonic::async_trait]
impl ArtifactIntakeService for Artifacts {
    async fn ship_artifacts(
        &self,
        request: Request<ShipArtifactsRequest>,
    ) -> Result<Response<ShipArtifactsResponse>, Status> {
        let ShipArtifactsRequest { batch, parcels } = request.into_inner();
        if batch.len() > 32 || !batch.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(invalid("batch", "use at most 32 hex digits"));
        }
        let (mut jobs, mut writes, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        for parcel in parcels {
            let folder = JobFolder::new(&parcel.group, &parcel.job_id)?;
            spans.push(Span::within(&parcel.trace, "store artifacts").with("trawl.job", parcel.job_id.clone()));
            jobs.push((parcel.job_id, folder.clone()));
            writes.push(Ok((folder, ParcelName::new(&batch, &parcel.entries), parcel.entries)));
        }
        let put = |(folder, name, entries)| async move { self.shelf.put(&folder, name, entries).await };
        stream::iter(writes).try_for_each_concurrent(WRITES_AT_ONCE, put).await?;
        drop(spans);
        // The reaper marks a job and then clears its folder, so either it or this check removes a late parcel.
        let _ = tokio::time::timeout(STORE_PATIENCE, self.clear_if_reaped(&jobs)).await;
        Ok(Response::new(ShipArtifactsResponse {}))
    }
}

impl Artifacts {
    /// Clears the folders of those of `jobs`, given with their ids, that are reaped or deleted.
    pub(crate) async fn clear_if_reaped(&self, jobs: &[(String, JobFolder)]) -> Result<(), Status> {
        let job_ids = jobs.iter().map(|(id, _)| id.clone()).collect();
        let reaped = self.peers.reap_store().find_reaped(FindReapedRequest { job_ids }).await?.into_inner().job_ids;
        for (id, folder) in jobs {
            if reaped.contains(id) {
                self.shelf.clear(folder).await?;
            }
        }
        Ok(())
    }
}
