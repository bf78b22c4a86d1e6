//! `trawl serve`: the services behind one listener, until a signal.

use std::net::SocketAddr;

use anyhow::{Context, bail};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use trawl_proto::v1::Takeover;
use trawl_runtime::auth::{Gate, ServerTokens};

use crate::cli::Global;
use crate::connection::given_token;
use crate::data_dir::{DataDir, Holder};
use crate::exit::Usage;
use crate::node::{ExecutorArgs, Node};

/// Run schedules and jobs, and serve the gRPC API
#[derive(clap::Args)]
pub struct Serve {
    /// The address of the API
    #[arg(long, env = "TRAWL_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7700")]
    listen: String,
    /// A folder or s3://bucket/prefix for job logs [default: the data directory]
    #[arg(long, env = "TRAWL_ARTIFACT_URL", value_name = "URL")]
    artifact_url: Option<String>,
    #[command(flatten)]
    executor: ExecutorArgs,
}

impl Serve {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let shutdown = crate::signal::shutdown()?;
        let data = DataDir::open(global.data_dir.as_deref())?;
        let mut lock = match data.try_lock()? {
            Ok(lock) => lock,
            Err(Holder::Server(holder) | Holder::Command(holder)) => {
                bail!("another trawl ({holder}) is running jobs from the data directory {}", data.root().display())
            }
        };
        let tokens = tokens(&data)?;
        let listener =
            TcpListener::bind(&self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))?;
        let address = listener.local_addr()?;
        let node = Node::open(&data, global, Takeover::Boot, self.artifact_url.as_deref()).await?;
        let mut workers = node.work(&data, &global.group, &self.executor).await?;

        let (health, health_service) = tonic_health::server::health_reporter();
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(trawl_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = node
            .routes
            .clone()
            .add_service(health_service)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        let gate = Gate::new(node.peers.store.clone(), tokens);
        let serving = Server::builder()
            .layer(gate)
            .serve_with_incoming(routes, TcpIncoming::from(listener).with_nodelay(Some(true)));
        let mut serving = tokio::spawn(serving);
        lock.sign(&local_url(address))?;
        tracing::info!("listening on {address}, with data in {}", data.root().display());

        let stop = CancellationToken::new();
        let background = async {
            tokio::join!(
                node.scheduler.run(Some(global.group.clone()), stop.clone()),
                node.artifacts.reap(stop.clone())
            )
        };
        let result = tokio::select! {
            () = shutdown.cancelled() => Ok(()),
            error = workers.failure() => Err(error),
            served = &mut serving => served?.context("the listener failed"),
            _ = background => Ok(()),
        };
        tracing::info!("stopping");
        health.set_service_status("", tonic_health::ServingStatus::NotServing).await;
        workers.stop().await;
        let _ = tokio::time::timeout(std::time::Duration::from_millis(500), node.flush()).await;
        result
    }
}

/// The first admin token is in the environment, or else in the data directory, where commands look for it too.
fn tokens(data: &DataDir) -> anyhow::Result<ServerTokens> {
    let admin = given_token().map_or_else(
        || {
            data.secret("token")
                .inspect(|_| tracing::info!("the admin token is in {}", data.private("token").display()))
        },
        Ok,
    )?;
    let cluster = std::env::var("TRAWL_CLUSTER_TOKEN").ok();
    Ok(ServerTokens::new(Some(&admin), cluster.as_deref()).map_err(Usage)?)
}

/// How a command on this machine reaches the listener.
fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { [127, 0, 0, 1].into() } else { std::net::Ipv6Addr::LOCALHOST.into() });
    }
    format!("http://{address}")
}
