//! The Job Inspector: Trawl's web pages, rendered on the server.
//!
//! It is a client of the public API and has no rights of its own. Each request becomes a `Visit`, whose calls carry
//! the signed-in user's token through the gate, so roles and the audit log apply as they do to any client. `routes`
//! lists the pages, `view` holds what they share, and `guard` protects them from other sites.

mod api;
mod cluster;
mod collectors;
mod config;
mod fields;
mod guard;
mod jobs;
mod lake;
mod routes;
mod session;
mod sign_in;
mod view;
mod visit;

use std::sync::Arc;

use axum::http::Request;
use axum::http::header::CONTENT_TYPE;
use session::Sessions;
use tower::ServiceExt;
use trawl_runtime::Channel;

/// One replica of the service. Cheap to clone.
#[derive(Clone)]
pub struct Inspector {
    /// The public API, behind its gate.
    gated: Channel,
    /// The worker group that is shown first.
    home_group: Arc<str>,
    sessions: Arc<Sessions>,
}

impl Inspector {
    /// An Inspector that calls `gated`, which must check each call's token.
    pub fn new(gated: Channel, home_group: &str) -> Self {
        Self { gated, home_group: home_group.into(), sessions: Arc::default() }
    }

    /// A path that signs one browser in with `token`, once and soon. It does not hold the token.
    pub fn invite(&self, token: &str) -> String {
        format!("{}?code={}", sign_in::PATH, self.sessions.invite(token))
    }

    /// What to serve on the API's port: gRPC calls go to the API, and all other requests to the pages.
    pub fn beside_api(&self) -> Channel {
        let pages = tower::util::MapResponse::new(routes::all(self.clone()), |page: axum::response::Response| {
            page.map(tonic::body::Body::new)
        });
        let (api, pages) = (self.gated.clone(), Channel::new(pages));
        Channel::new(tower::service_fn(move |request: Request<_>| {
            let kind = request.headers().get(CONTENT_TYPE);
            let is_call = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
            if is_call { &api } else { &pages }.clone().oneshot(request)
        }))
    }
}
