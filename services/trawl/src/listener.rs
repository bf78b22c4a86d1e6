//! A server's one port: probes, metrics, reflection, the Inspector, and the whole API, whichever process has to
//! answer it.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tower::{ServiceExt, service_fn};
use trawl_inspector::Inspector;
use trawl_runtime::auth::{Gate, ServerTokens};
use trawl_runtime::cluster::admit;
use trawl_runtime::{Capacity, Channel, within_deadlines};

use crate::exit::Usage;
use crate::node::Node;
use crate::port::Port;
use crate::probes::{Probes, READINESS, metrics_before};
use crate::tls::TlsArgs;

/// How long a server that is stopping waits for users' calls to be answered.
const LAST_CALLS: Duration = Duration::from_secs(1);
/// However long the lease, a store asks its database at least this often.
const PING_PERIOD: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Port")]
pub struct ListenerArgs {
    /// The address of the API [default: 127.0.0.1:7700, or a free port without the job-coordinator]
    #[arg(long, env = "TRAWL_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// Listen beyond loopback without TLS, where a mesh provides it
    #[arg(long, env = "TRAWL_PLAINTEXT")]
    plaintext: bool,
    /// Refuse clients without a certificate from --tls-ca
    #[arg(long, env = "TRAWL_TLS_CLIENT_AUTH")]
    tls_client_auth: bool,
    /// Serve /metrics without asking for a token
    #[arg(long, env = "TRAWL_OPEN_METRICS")]
    open_metrics: bool,
    /// Refuse users' calls while this many await their answer
    #[arg(long, env = "TRAWL_MAX_REQUESTS", value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_requests: u32,
    /// After SIGTERM, go on serving for this long while not ready, so that load balancers notice
    #[arg(long, env = "TRAWL_DRAIN_DELAY", value_name = "TIME", default_value = "0s", value_parser = delay)]
    drain_delay: Duration,
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    crate::roles::duration(text).ok_or("expected a time such as 5s")
}

pub struct Listener {
    pub address: SocketAddr,
    /// `None` once connections are being accepted.
    socket: Option<TcpListener>,
    port: Port,
    probes: Probes,
    /// What answers all but the probes, once the services are open.
    served: watch::Sender<Option<Channel>>,
    capacity: Capacity,
    open_metrics: bool,
    drain_delay: Duration,
}

impl Listener {
    /// Takes the port. Callers wait until it [`accept`](Self::accept)s them.
    pub async fn bind(args: &ListenerArgs, tls: &TlsArgs, default_address: &str) -> anyhow::Result<Self> {
        let wanted = args.listen.as_deref().unwrap_or(default_address);
        let cannot = || format!("cannot listen on {wanted}");
        let addresses: Vec<_> = tokio::net::lookup_host(wanted).await.with_context(cannot)?.collect();
        let is_exposed = addresses.iter().any(|address| !address.ip().to_canonical().is_loopback());
        match (tls.has_certificate(), args.plaintext) {
            (true, true) => bail!(Usage("give --tls-cert or --plaintext, not both".into())),
            (false, false) if is_exposed => bail!(Usage(format!(
                "{wanted} is beyond loopback: give --tls-cert and --tls-key, or --plaintext if a mesh encrypts the traffic"
            ))),
            _ => {}
        }
        let tls = tls.load(args.tls_client_auth)?;
        let socket = TcpListener::bind(&addresses[..]).await.with_context(cannot)?;
        let (probes, served) = (Probes::new().await, watch::Sender::new(None::<Channel>));
        let opened = served.subscribe();
        let rest = service_fn(move |request| {
            let mut opened = opened.clone();
            async move {
                let served = opened.wait_for(Option::is_some).await?.clone();
                served.ok_or("the services are not open")?.oneshot(request).await
            }
        });
        Ok(Self {
            address: socket.local_addr()?,
            socket: Some(socket),
            port: Port::new(tls, within_deadlines(probes.before(Channel::new(rest))), probes.alone()),
            probes,
            served,
            capacity: Capacity::new(args.max_requests),
            open_metrics: args.open_metrics,
            drain_delay: args.drain_delay,
        })
    }

    /// Starts to answer probes. Other requests wait for [`start`](Self::start).
    pub fn accept(&mut self) {
        self.socket.take().into_iter().for_each(|socket| self.port.open(socket));
    }

    /// With a group to `inspect`, it serves the Inspector too, and returns it.
    pub async fn start(
        &mut self,
        node: &Node,
        tokens: ServerTokens,
        inspect: Option<&str>,
    ) -> anyhow::Result<Option<Inspector>> {
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(trawl_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let standard = Routes::new(reflection().build_v1()?).add_service(reflection().build_v1alpha()?);
        let standard = Channel::new(standard.prepare());
        let api = admit(node.membership.clone(), node.peers.coordinator.clone());
        let all = service_fn(move |request: http::Request<_>| {
            let channel = if request.uri().path().starts_with("/trawl.") { &api } else { &standard };
            channel.clone().oneshot(request)
        });
        let gated = Gate::new(node.peers.store.clone(), tokens).guard(Channel::new(all));
        let limited = self.capacity.guard(gated.clone());
        let inspector = inspect.map(|group| Inspector::new(limited.clone(), group));
        let served = inspector.as_ref().map_or(limited, Inspector::beside_api);
        self.served.send_replace(Some(metrics_before(served, (!self.open_metrics).then_some(gated))));
        self.report(node, true).await;
        self.accept();
        Ok(inspector)
    }

    async fn report(&self, node: &Node, is_serving: bool) {
        let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in [READINESS, node.membership.id()] {
            self.probes.reporter.set_service_status(service, status).await;
        }
    }

    /// Never returns. A store that cannot reach its database says so to those who watch its health, and they turn
    /// to another.
    pub async fn check_health(&self, node: &Node) {
        let Some((store, ttl)) = node.store.as_ref().zip(node.membership.lease_ttl()) else {
            return std::future::pending().await;
        };
        let mut was_serving = true;
        loop {
            tokio::time::sleep(if was_serving { ttl / 3 } else { ttl / 20 }.min(PING_PERIOD)).await;
            let answer = tokio::time::timeout(ttl, store.ping()).await;
            let answer = answer.unwrap_or_else(|_| Err(tonic::Status::unavailable("the database does not answer")));
            if std::mem::replace(&mut was_serving, answer.is_ok()) == answer.is_ok() {
                continue;
            }
            match answer {
                Ok(()) => tracing::info!("serving again"),
                Err(status) => tracing::warn!("not serving: {}", status.message()),
            }
            self.report(node, was_serving).await;
        }
    }

    /// Tells load balancers to send no more, and gives them time to notice. Calls are still answered.
    pub async fn wind_down(&self) {
        self.probes.reporter.set_service_status(READINESS, ServingStatus::NotServing).await;
        tokio::time::sleep(self.drain_delay).await;
    }

    /// Answers the calls that are under way, and takes no more.
    pub async fn close(&self) {
        let _ = tokio::time::timeout(LAST_CALLS, self.capacity.drain()).await;
        self.port.close().await;
    }
}
