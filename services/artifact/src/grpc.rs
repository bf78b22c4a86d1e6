//! The users' calls.

use std::ops::Bound;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tonic::{Request, Response, Status};
use trawl_proto::v1::artifact_service_server::ArtifactService;
use trawl_proto::v1::*;
use trawl_runtime::request::{self, invalid};

use crate::layout::{FILE_KINDS, File, Sizes};
use crate::shelf::JobFolder;
use crate::{Artifacts, archive, merge};

type Answer<T> = Result<Response<T>, Status>;
type Streamed<T> = BoxStream<'static, Result<T, Status>>;

/// A job's files as its first page found them.
pub struct Listing {
    folder: JobFolder,
    sizes: Sizes,
}

#[tonic::async_trait]
impl ArtifactService for Artifacts {
    type ReadArtifactStream = Streamed<ReadArtifactResponse>;
    type ReadLogsStream = Streamed<ReadLogsResponse>;
    type DownloadArtifactsStream = Streamed<DownloadArtifactsResponse>;

    async fn list_artifacts(&self, request: Request<ListArtifactsRequest>) -> Answer<ListArtifactsResponse> {
        let request = request.into_inner();
        let foreign = || invalid("page_token", "is not a token that this call returned");
        let start = match request.page_token.as_str() {
            "" => Bound::Unbounded,
            path => Bound::Excluded(File::at(path).ok_or_else(foreign)?),
        };
        let folder = JobFolder::of(&self.job(&request.job_id).await?)?;
        let known = self.last_listing.lock().take_if(|last| last.folder == folder && start != Bound::Unbounded);
        let listing = match known {
            Some(listing) => listing,
            None => {
                let sizes = merge::sizes(&self.shelf, &folder, self.shelf.list(&folder, FILE_KINDS).await?).await?;
                Listing { folder, sizes }
            }
        };
        let size = request::page_size(request.page_size);
        let files = listing.sizes.0.range((start, Bound::Unbounded)).take(size + 1);
        let mut artifacts: Vec<_> = files.map(|(file, &size)| Artifact { path: file.to_string(), size }).collect();
        let next_page_token = request::end_page(&mut artifacts, size, |artifact| artifact.path.clone());
        if !next_page_token.is_empty() {
            *self.last_listing.lock() = Some(listing);
        }
        Ok(Response::new(ListArtifactsResponse { artifacts, next_page_token }))
    }

    async fn read_artifact(&self, request: Request<ReadArtifactRequest>) -> Answer<Self::ReadArtifactStream> {
        let ReadArtifactRequest { job_id, path } = request.into_inner();
        let runs = self.file(&job_id, request::required("path", &path)?).await?;
        let text = |run: Vec<ParcelEntry>| run.iter().flat_map(|entry| [&entry.text, "\n"]).collect();
        Ok(Response::new(runs.map_ok(move |run| ReadArtifactResponse { text: text(run) }).boxed()))
    }

    async fn read_logs(&self, request: Request<ReadLogsRequest>) -> Answer<Self::ReadLogsStream> {
        let runs = self.logs(request.into_inner()).await?;
        let lines = |run: Vec<ParcelEntry>| ReadLogsResponse { lines: run.into_iter().map(|line| line.text).collect() };
        Ok(Response::new(runs.map_ok(lines).boxed()))
    }

    async fn download_artifacts(
        &self,
        request: Request<DownloadArtifactsRequest>,
    ) -> Answer<Self::DownloadArtifactsStream> {
        let chunks = archive::stream(&self.shelf, self.job(&request.get_ref().job_id).await?).await?;
        Ok(Response::new(chunks.map_ok(|data| DownloadArtifactsResponse { data }).boxed()))
    }

    async fn delete_artifacts(&self, request: Request<DeleteArtifactsRequest>) -> Answer<DeleteArtifactsResponse> {
        let DeleteArtifactsRequest { job_id, request_id } = request.into_inner();
        let job = self.peers.reap_store().reap_job(ReapJobRequest { job_id, request_id }).await?.into_inner().job;
        if let Some(job) = &job {
            // The answer to a repeated request may date from before the job was retried.
            self.clear_if_reaped(&[(job.id.clone(), JobFolder::of(job)?)]).await?;
        }
        Ok(Response::new(DeleteArtifactsResponse { job }))
    }
}
