//! Users' tokens and the audit log. The gate that enforces and fills them is `trawl_runtime::auth`.

mod audit;
mod tokens;

use tonic::{Request, Response, Status};
use trawl_proto::v1::access_service_server::AccessService;
use trawl_proto::v1::access_store_service_server::AccessStoreService;
use trawl_proto::v1::*;
use trawl_runtime::auth;

use crate::Store;

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl AccessService for Store {
    async fn get_caller(&self, request: Request<GetCallerRequest>) -> Answer<GetCallerResponse> {
        let auth::Caller { name, role } = auth::caller(&request);
        Ok(Response::new(GetCallerResponse { name, role: role.into() }))
    }

    async fn create_token(&self, request: Request<CreateTokenRequest>) -> Answer<CreateTokenResponse> {
        let creator = auth::caller(&request).name;
        Ok(Response::new(tokens::create(&self.db, request.into_inner(), creator).await?))
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Answer<ListTokensResponse> {
        Ok(Response::new(tokens::list(&mut self.db.read().await?, request.into_inner()).await?))
    }

    async fn revoke_token(&self, request: Request<RevokeTokenRequest>) -> Answer<RevokeTokenResponse> {
        Ok(Response::new(self.db.write(request.into_inner()).await?))
    }

    async fn list_audit_entries(&self, request: Request<ListAuditEntriesRequest>) -> Answer<ListAuditEntriesResponse> {
        Ok(Response::new(audit::list(&mut self.db.read().await?, request.into_inner()).await?))
    }
}

#[tonic::async_trait]
impl AccessStoreService for Store {
    async fn find_token(&self, request: Request<FindTokenRequest>) -> Answer<FindTokenResponse> {
        Ok(Response::new(tokens::find(&mut self.db.read().await?, request.into_inner()).await?))
    }

    async fn record_audit(&self, request: Request<RecordAuditRequest>) -> Answer<RecordAuditResponse> {
        Ok(Response::new(self.db.write(request.into_inner()).await?))
    }
}
