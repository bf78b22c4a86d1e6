//! A server's one port: health, reflection, the Inspector, and the whole API, whichever process has to answer it.

use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use tower::{Layer, ServiceExt, service_fn};
use trawl_inspector::Inspector;
use trawl_runtime::Channel;
use trawl_runtime::auth::{Gate, ServerTokens};
use trawl_runtime::cluster::admit;

use crate::node::Node;

/// Closes the connections of callers that have vanished.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

pub struct Listener {
    pub inspector: Option<Inspector>,
    health: HealthReporter,
    serving: JoinHandle<Result<(), tonic::transport::Error>>,
}

impl Listener {
    /// With a group to `inspect`, it serves the Inspector too.
    pub async fn start(
        socket: TcpListener,
        node: &Node,
        tokens: ServerTokens,
        inspect: Option<&str>,
    ) -> anyhow::Result<Self> {
        let (health, health_service) = tonic_health::server::health_reporter();
        health.set_service_status(node.membership.id(), ServingStatus::Serving).await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(trawl_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let standard = Routes::new(health_service)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        let standard = Channel::new(standard.prepare());
        let api = admit(node.membership.clone(), node.peers.coordinator.clone());
        let all = service_fn(move |request: tonic::codegen::http::Request<_>| {
            let channel = if request.uri().path().starts_with("/trawl.") { &api } else { &standard };
            channel.clone().oneshot(request)
        });
        let gated = Channel::new(Gate::new(node.peers.store.clone(), tokens).layer(all));
        let inspector = inspect.map(|group| Inspector::new(gated.clone(), group));
        let served = inspector.as_ref().map_or(gated, Inspector::beside_api);
        let incoming = TcpIncoming::from(socket).with_nodelay(Some(true));
        let server =
            Server::builder().http2_keepalive_interval(Some(KEEP_ALIVE)).http2_keepalive_timeout(Some(KEEP_ALIVE));
        let serving = tokio::spawn(server.accept_http1(inspector.is_some()).serve_with_incoming(served, incoming));
        Ok(Self { inspector, health, serving })
    }

    /// Returns only if the listener fails. Meanwhile, a store that cannot reach its database says so to those who
    /// watch its health, and they turn to another.
    pub async fn serve(&mut self, node: &Node) -> anyhow::Result<()> {
        let checking = async {
            let Some((store, ttl)) = node.store.as_ref().zip(node.membership.lease_ttl()) else {
                return std::future::pending().await;
            };
            let mut was_serving = true;
            loop {
                tokio::time::sleep(if was_serving { ttl / 3 } else { ttl / 20 }).await;
                let answer = tokio::time::timeout(ttl, store.ping()).await;
                let answer = answer.unwrap_or_else(|_| Err(tonic::Status::unavailable("the database does not answer")));
                if std::mem::replace(&mut was_serving, answer.is_ok()) == answer.is_ok() {
                    continue;
                }
                match answer {
                    Ok(()) => tracing::info!("serving again"),
                    Err(status) => tracing::warn!("not serving: {}", status.message()),
                }
                let status = if was_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
                for service in ["", node.membership.id()] {
                    self.health.set_service_status(service, status).await;
                }
            }
        };
        tokio::select! {
            served = &mut self.serving => served?.context("the listener failed"),
            never = checking => never,
        }
    }

    /// Tells load balancers to send no more. Calls are still answered.
    pub async fn wind_down(&self) {
        self.health.set_service_status("", ServingStatus::NotServing).await;
    }
}
