//! Joins each configuration RPC to the edit or query that answers it.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;

use tokio_stream::Stream;
use tonic::{Request, Response, Status};
use trawl_proto::v1::config_service_server::ConfigService;
use trawl_proto::v1::config_store_service_server::ConfigStoreService;
use trawl_proto::v1::*;
use trawl_runtime::{auth, objects};

use super::edit::Edit;
use super::plan::{OVERTAKEN, Reply, Verdict};
use super::rows::Reader;
use super::save::Submission;
use super::{aside, browse, effect};
use crate::Store;
use crate::db::{Error, Result};

/// How often an edit is worked out before it gives way to other replicas' edits.
const TRIES: usize = 10;

type Answer<T> = std::result::Result<Response<T>, Status>;

/// A request that changes a group's configuration.
trait Change: Send + Sync + 'static {
    type Reply: Reply;

    /// The group, and the request's id.
    fn address(&self) -> (&str, &str);

    fn work_out(&self, edit: &mut Edit) -> impl Future<Output = Result<()>> + Send;
}

macro_rules! changes {
    ($($asked:ident -> $reply:ident = |$request:ident, $edit:ident| $body:expr,)*) => {$(
        impl Reply for $reply {
            fn new(outcome: ConfigOutcome) -> Self {
                Self { outcome: Some(outcome) }
            }
        }

        impl Change for $asked {
            type Reply = $reply;

            fn address(&self) -> (&str, &str) {
                (&self.group, &self.request_id)
            }

            async fn work_out(&self, $edit: &mut Edit) -> Result<()> {
                let $request = self;
                $body
            }
        }
    )*};
}

macro_rules! submission {
    ($request:ident) => {
        Submission {
            objects: objects::from_request($request.objects.clone(), &$request.files, &$request.placeholders)?,
            import_state: $request.import_state,
            etag: $request.etag.clone(),
        }
    };
}

changes! {
    SaveObjectsRequest -> SaveObjectsResponse = |request, edit| edit.save(submission!(request)).await,
    ApplyObjectsRequest -> ApplyObjectsResponse = |request, edit| edit.apply(submission!(request), &request.message).await,
    DeleteObjectRequest -> DeleteObjectResponse = |request, edit| edit.delete(request).await,
    UndoConfigRequest -> UndoConfigResponse = |request, edit| edit.expecting(&request.etag)?.undo().await,
    CommitConfigRequest -> CommitConfigResponse = |request, edit| edit.expecting(&request.etag)?.commit(&request.message).await,
    DeployConfigRequest -> DeployConfigResponse = |request, edit| edit.expecting(&request.etag)?.deploy_committed().await,
    RollBackConfigRequest -> RollBackConfigResponse = |request, edit| edit.expecting(&request.etag)?.roll_back(request.version).await,
}

impl Store {
    async fn change<C: Change>(&self, request: Request<C>) -> Answer<C::Reply> {
        let (author, change) = (auth::caller(&request).name, Arc::new(request.into_inner()));
        let _turn = self.config.turn.lock().await;
        for _ in 0..TRIES {
            let reader = Reader::open(&self.db, change.address().0).await?;
            let (group, before) = (reader.group.clone(), reader.head);
            let request_id = match change.address().1 {
                "" => String::new(),
                id => format!("{group} {id}"),
            };
            let (mut edit, change) = (Edit::new(reader, author.clone(), self.environment.clone()), change.clone());
            let plan = aside(async move { change.work_out(&mut edit).await.map(|()| edit.into_plan()) }).await;
            let verdict = Verdict {
                group,
                environment: self.environment.clone(),
                request_id,
                before,
                plan: plan.map_err(Status::from),
                response: PhantomData,
            };
            match self.db.write(verdict).await {
                Err(Error::Refused(status)) if status.message() == OVERTAKEN => {}
                written => {
                    self.config.changed.send_replace(());
                    return Ok(Response::new(written?));
                }
            }
        }
        Err(Status::aborted(OVERTAKEN))
    }
}

#[tonic::async_trait]
impl ConfigService for Store {
    async fn save_objects(&self, request: Request<SaveObjectsRequest>) -> Answer<SaveObjectsResponse> {
        self.change(request).await
    }

    async fn apply_objects(&self, request: Request<ApplyObjectsRequest>) -> Answer<ApplyObjectsResponse> {
        self.change(request).await
    }

    async fn delete_object(&self, request: Request<DeleteObjectRequest>) -> Answer<DeleteObjectResponse> {
        self.change(request).await
    }

    async fn undo_config(&self, request: Request<UndoConfigRequest>) -> Answer<UndoConfigResponse> {
        self.change(request).await
    }

    async fn commit_config(&self, request: Request<CommitConfigRequest>) -> Answer<CommitConfigResponse> {
        self.change(request).await
    }

    async fn deploy_config(&self, request: Request<DeployConfigRequest>) -> Answer<DeployConfigResponse> {
        self.change(request).await
    }

    async fn roll_back_config(&self, request: Request<RollBackConfigRequest>) -> Answer<RollBackConfigResponse> {
        self.change(request).await
    }

    async fn get_object(&self, request: Request<GetObjectRequest>) -> Answer<GetObjectResponse> {
        let reader = Reader::open(&self.db, &request.get_ref().group).await?;
        Ok(Response::new(aside(browse::get(reader, request.into_inner())).await?))
    }

    async fn list_objects(&self, request: Request<ListObjectsRequest>) -> Answer<ListObjectsResponse> {
        let reader = Reader::open(&self.db, &request.get_ref().group).await?;
        Ok(Response::new(aside(browse::list(reader, request.into_inner())).await?))
    }

    async fn diff_config(&self, request: Request<DiffConfigRequest>) -> Answer<DiffConfigResponse> {
        let reader = Reader::open(&self.db, &request.get_ref().group).await?;
        Ok(Response::new(aside(browse::diff(reader, request.into_inner())).await?))
    }

    async fn list_config_versions(
        &self,
        request: Request<ListConfigVersionsRequest>,
    ) -> Answer<ListConfigVersionsResponse> {
        let reader = Reader::open(&self.db, &request.get_ref().group).await?;
        Ok(Response::new(browse::log(reader, request.into_inner()).await?))
    }
}

#[tonic::async_trait]
impl ConfigStoreService for Store {
    type WatchConfigStream = Pin<Box<dyn Stream<Item = std::result::Result<WatchConfigResponse, Status>> + Send>>;

    async fn resolve_config(&self, request: Request<ResolveConfigRequest>) -> Answer<ResolveConfigResponse> {
        let ResolveConfigRequest { group, known_version } = request.into_inner();
        let (reader, environment) = (Reader::open(&self.db, &group).await?, self.environment.clone());
        if reader.head.effect as u64 == known_version {
            return Ok(Response::new(ResolveConfigResponse { version: known_version, objects_json: String::new() }));
        }
        Ok(Response::new(aside(async move { effect::resolve(reader, &environment).await }).await?))
    }

    async fn watch_config(&self, _: Request<WatchConfigRequest>) -> Answer<Self::WatchConfigStream> {
        Ok(Response::new(Box::pin(effect::watch(self.clone()))))
    }

    async fn read_secrets(&self, request: Request<ReadSecretsRequest>) -> Answer<ReadSecretsResponse> {
        Ok(Response::new(effect::secrets(&self.db, &request.get_ref().group).await?))
    }
}
