//! The API's clients, calling as one user.

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderValue, Request};
use tonic::Status;
use tower::util::MapRequest;
use trawl_proto::v1::*;
use trawl_runtime::Channel;
use trawl_runtime::auth::Caller;
use trawl_runtime::request::{FULL_PAGE, pages};

#[derive(Clone)]
pub struct Api(Channel);

impl Api {
    pub fn new(gated: &Channel, token: &str) -> Result<Self, Status> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Status::unauthenticated("a token holds only letters, digits and punctuation"))?;
        bearer.set_sensitive(true);
        Ok(Self(Channel::new(MapRequest::new(gated.clone(), move |mut request: Request<tonic::body::Body>| {
            request.headers_mut().insert(AUTHORIZATION, bearer.clone());
            request
        }))))
    }

    trawl_runtime::clients!(0);

    /// Whose token this is, or UNAUTHENTICATED.
    pub async fn caller(&self) -> Result<Caller, Status> {
        let caller = self.access().get_caller(GetCallerRequest {}).await?.into_inner();
        Ok(Caller { role: caller.role(), name: caller.name })
    }

    /// One page of jobs.
    pub async fn list_jobs(&self, request: ListJobsRequest) -> Result<ListJobsResponse, Status> {
        Ok(self.jobs().list_jobs(request).await?.into_inner())
    }

    /// An object in a group's draft.
    pub async fn object(&self, group: &str, kind: &str, id: &str) -> Result<ConfigObject, Status> {
        let request = GetObjectRequest { group: group.into(), kind: kind.into(), id: id.into(), version: 0 };
        Ok(self.config().get_object(request).await?.into_inner().object.unwrap_or_default())
    }

    /// All the objects of a kind in a group's draft, or of every kind if it is empty.
    pub async fn objects(&self, group: &str, kind: &str) -> Result<Vec<ConfigObject>, Status> {
        let request =
            ListObjectsRequest { group: group.into(), kind: kind.into(), page_size: FULL_PAGE, ..Default::default() };
        let fetch = |page_token| async {
            let request = ListObjectsRequest { page_token, ..request.clone() };
            let page = self.config().list_objects(request).await?.into_inner();
            Ok((page.objects, page.next_page_token))
        };
        pages(usize::MAX, fetch).await
    }
}
