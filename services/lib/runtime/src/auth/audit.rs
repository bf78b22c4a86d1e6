//! Writes a change to the audit log: before it is made, so that none goes unrecorded, and again with its outcome.

use bytes::Bytes;
use http::Response;
use tonic::body::Body;
use tonic::{Code, Status};
use trawl_proto::v1::access_store_service_client::AccessStoreServiceClient;
use trawl_proto::v1::{AuditEntry, RecordAuditRequest};

use super::Caller;
use super::policy::Subject;
use crate::body::Whole;
use crate::{Channel, MAX_INTERNAL_MESSAGE};

const MAX_SUBJECT_CHARS: usize = 1000;

/// A call that asks for a change.
pub struct Change {
    store: AccessStoreServiceClient<Channel>,
    entry: AuditEntry,
    subject: Subject,
    request: Bytes,
}

impl Change {
    /// `request` is the encoded message.
    pub fn new(store: Channel, caller: &Caller, path: &str, subject: Subject, request: Bytes) -> Self {
        let entry = AuditEntry {
            caller: caller.name.clone(),
            role: caller.role.into(),
            rpc: path.trim_start_matches("/trawl.v1.").into(),
            ..Default::default()
        };
        Self { store: AccessStoreServiceClient::new(store), entry, subject, request }
    }

    /// Makes the call, unless it cannot be recorded.
    pub async fn make(mut self, call: impl Future<Output = Response<Body>>) -> Result<Response<Body>, Status> {
        self.record(&[]).await?;
        let (head, body) = call.await.into_parts();
        let whole = Whole::read(body, MAX_INTERNAL_MESSAGE).await?;
        let status = Status::from_header_map(whole.trailers.as_ref().unwrap_or(&head.headers));
        self.finish(status.map_or(Code::Unknown, |status| status.code()), &whole.message()).await;
        Ok(Response::from_parts(head, whole.into_body()))
    }

    /// Records the code alone: a refusal's message may quote the request.
    pub async fn finish(mut self, code: Code, response: &[u8]) {
        self.entry.outcome = heck::AsShoutySnakeCase(format!("{code:?}")).to_string();
        if let Err(status) = self.record(response).await {
            tracing::warn!("the outcome of {} is missing from the audit log: {}", self.entry.rpc, status.message());
        }
    }

    async fn record(&mut self, response: &[u8]) -> Result<(), Status> {
        self.entry.subject = (self.subject)(&self.request, response).chars().take(MAX_SUBJECT_CHARS).collect();
        let request = RecordAuditRequest { entry: Some(self.entry.clone()) };
        self.entry.id = self.store.record_audit(request).await?.into_inner().id;
        Ok(())
    }
}
