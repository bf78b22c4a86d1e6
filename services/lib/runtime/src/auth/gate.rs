//! The layer that admits calls.

use std::time::Duration;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, Request, Response};
use tonic::Status;
use tonic::body::Body;
use trawl_proto::v1::FindTokenRequest;
use trawl_proto::v1::access_store_service_client::AccessStoreServiceClient;

use super::audit::Change;
use super::caller::{CLUSTER, FIRST_ADMIN, LOCAL};
use super::policy::{self, Rule};
use super::{Caller, MAX_PUBLIC_REQUEST, Role, ServerTokens, token};
use crate::body::{self, Whole};
use crate::{Channel, MAX_INTERNAL_MESSAGE};

/// How often an open stream's token is looked up again.
const RECHECK: Duration = Duration::from_secs(3);

/// Refuses calls that their token does not allow, and records those that change something.
#[derive(Clone)]
pub struct Gate {
    store: Channel,
    /// `None` if no token is asked for.
    tokens: Option<ServerTokens>,
}

/// Where a request comes from.
enum Sender {
    /// A service, or the owner of this process, under the name to use if the request bears none.
    Trusted(&'static str),
    /// A user, with the hash of their token if it can be revoked.
    User(Caller, Option<Vec<u8>>),
}

impl Gate {
    /// The gate of a network listener. `store` reaches the state-store without passing this gate.
    pub fn new(store: Channel, tokens: ServerTokens) -> Self {
        Self { store, tokens: Some(tokens) }
    }

    /// A gate for a command that runs the services in its own process: it asks for no token, and only records.
    pub fn local(store: Channel) -> Self {
        Self { store, tokens: None }
    }

    /// Stands in front of `inner`.
    pub fn guard(self, inner: Channel) -> Channel {
        inner.behind(move |request, inner| self.clone().pass(request, inner))
    }

    async fn pass(self, request: Request<Body>, inner: Channel) -> Result<Response<Body>, Status> {
        let rule = policy::rule(request.uri().path());
        if let Some(Rule::Open) = rule {
            return Ok(inner.send(request).await);
        }
        let (mut head, body) = request.into_parts();
        let sender = self.identify(&head.headers).await?;
        head.headers.remove(AUTHORIZATION);
        let refused = |why| Status::permission_denied(format!("{} {why}", head.uri.path()));
        let rule = rule.ok_or_else(|| refused("is not an RPC of this server"))?;
        let (caller, revocable) = match (sender, rule) {
            (Sender::User(..), Rule::Internal) => return Err(refused("is for Trawl's own services only")),
            (Sender::User(caller, hash), _) => (caller, hash),
            // The gate at which it first arrived has checked and recorded it.
            (Sender::Trusted(_), _) if Caller::read(&head.headers).is_some() => {
                return Ok(inner.send(Request::from_parts(head, body)).await);
            }
            (Sender::Trusted(name), _) => (Caller::admin(name), None),
        };
        caller.write(&mut head.headers)?;
        let request = Request::from_parts(head, body);
        let response = match rule {
            Rule::Change(role, subject) => return self.change(&caller, role, subject, request, inner).await,
            Rule::Read(role) => {
                caller.require(role, method(request.uri().path()))?;
                inner.send(self.receive(request).await?.0).await
            }
            Rule::Open | Rule::Reflection | Rule::Internal => inner.send(request).await,
        };
        Ok(match revocable {
            Some(hash) => response.map(|body| body::until(body, self.revoked(hash))),
            None => response,
        })
    }

    async fn identify(&self, headers: &HeaderMap) -> Result<Sender, Status> {
        let Some(tokens) = &self.tokens else { return Ok(Sender::Trusted(LOCAL)) };
        let missing = || Status::unauthenticated("a token is needed: send `authorization: Bearer TOKEN`");
        let hash = token::presented(headers).ok_or_else(missing)?;
        if tokens.is_cluster(&hash) {
            Ok(Sender::Trusted(CLUSTER))
        } else if tokens.is_admin(&hash) {
            Ok(Sender::User(Caller::admin(FIRST_ADMIN), None))
        } else {
            Ok(Sender::User(self.holder(&hash).await?.ok_or_else(unknown_token)?, Some(hash)))
        }
    }

    /// Nothing is cached, so a revocation holds on every replica at once.
    async fn holder(&self, hash: &[u8]) -> Result<Option<Caller>, Status> {
        let mut store = AccessStoreServiceClient::new(self.store.clone());
        // The caller is not known yet, and is told nothing about the database.
        let found = store.find_token(FindTokenRequest { hash: hash.to_vec() }).await.map_err(|status| {
            tracing::warn!("cannot look a token up: {}", status.message());
            Status::unavailable("tokens cannot be checked at present")
        })?;
        Ok(found.into_inner().token.map(|token| Caller { role: token.role(), name: token.name }))
    }

    /// Waits until a token is no longer known. An outage of the store ends no stream.
    async fn revoked(self, hash: Vec<u8>) -> Status {
        loop {
            tokio::time::sleep(RECHECK).await;
            if let Ok(None) = self.holder(&hash).await {
                return unknown_token();
            }
        }
    }

    /// Reads a public request, unless it is too large. Returns it, and its encoded message.
    async fn receive(&self, request: Request<Body>) -> Result<(Request<Body>, Bytes), Status> {
        let (head, body) = request.into_parts();
        let limit = if self.tokens.is_some() { MAX_PUBLIC_REQUEST } else { MAX_INTERNAL_MESSAGE };
        let whole = Whole::read(body, limit).await?;
        let message = whole.message();
        Ok((Request::from_parts(head, whole.into_body()), message))
    }

    async fn change(
        self,
        caller: &Caller,
        role: Role,
        subject: policy::Subject,
        request: Request<Body>,
        inner: Channel,
    ) -> Result<Response<Body>, Status> {
        let (request, message) = self.receive(request).await?;
        let change = Change::new(self.store, caller, request.uri().path(), subject, message);
        if let Err(refusal) = caller.require(role, method(request.uri().path())) {
            change.finish(refusal.code(), &[]).await;
            return Err(refusal);
        }
        // In a task of its own, so that the outcome is recorded even if the caller hangs up.
        let made = tokio::spawn(change.make(inner.send(request))).await;
        made.unwrap_or_else(|_| Err(Status::internal("the call was cut short")))
    }
}

fn unknown_token() -> Status {
    Status::unauthenticated("the token is not known, or has been revoked")
}

fn method(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
