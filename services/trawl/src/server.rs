//! `trawl serve`: a process's life, from its flags to a signal. An embedded server is a cluster of one.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::bail;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use trawl_proto::v1::MemberRole::{Inspector, JobCoordinator, TaskExecutor};
use trawl_runtime::auth::ServerTokens;

use crate::cli::Global;
use crate::data_dir::{DataDir, Holder, Lock};
use crate::executor_args::ExecutorArgs;
use crate::exit::Usage;
use crate::listener::{Listener, ListenerArgs};
use crate::node::Node;
use crate::roles::{RoleArgs, variable};

/// In a cluster, how long a process that is stopping keeps its offices for the sake of its own executor's drain.
const LAST_ORDERS: Duration = Duration::from_millis(200);
const LAST_LOGS: Duration = Duration::from_millis(500);

/// Run schedules and jobs, and serve the gRPC API
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    listener: ListenerArgs,
    #[command(flatten)]
    executor: ExecutorArgs,
}

impl Serve {
    /// What traces and metrics call this process.
    pub fn service_name(&self) -> String {
        let kind = self.roles.kind();
        if kind == "trawl" { kind } else { format!("trawl-{kind}") }
    }

    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        self.roles.check()?;
        let shutdown = crate::signal::shutdown()?;
        let data = DataDir::open(global.data_dir.as_deref())?;
        let mut lock = self.roles.is_embedded().then(|| lock(&data)).transpose()?;
        let admin = self.admin_token(&data)?;
        let tokens = ServerTokens::new(admin.as_deref(), variable("TRAWL_CLUSTER_TOKEN").as_deref())
            .and_then(|tokens| tokens.with_old_cluster(variable("TRAWL_OLD_CLUSTER_TOKEN").as_deref()))
            .map_err(Usage)?;
        let default_address = if self.roles.has(JobCoordinator) { "127.0.0.1:7700" } else { "127.0.0.1:0" };
        let mut listener = Listener::bind(&self.listener, &global.tls, default_address).await?;
        let address = listener.address;
        let url = match self.roles.advertise.clone() {
            None if lock.is_none() && address.ip().is_unspecified() => {
                bail!(Usage(format!("give --advertise: other processes cannot call {address}")))
            }
            given => given.unwrap_or_else(|| local_url(address)),
        };
        let is_secure = global.tls.has_certificate();
        let url = if is_secure { url.replacen("http://", "https://", 1) } else { url };
        // The certificate may be for the advertised name alone.
        let nearby = if is_secure { url.clone() } else { local_url(address) };
        if lock.is_none() {
            // The process is alive, however long it waits for Postgres.
            listener.accept();
        }
        let opening = Node::open(&data, global, &self.roles, Some(url));
        let Some(node) = shutdown.run_until_cancelled(opening).await.transpose()? else { return Ok(()) };

        let (drain, stop) = (CancellationToken::new(), CancellationToken::new());
        let executor =
            self.roles.has(TaskExecutor).then(|| node.execute(&data, &global.group, &self.executor, drain.clone()));
        let serving = async {
            // A job that came in sooner would be taken for one that the last shutdown interrupted.
            if node.is_embedded() && shutdown.run_until_cancelled(node.coordinator.leads(&global.group)).await.is_none()
            {
                return Ok(());
            }
            let inspect = self.roles.has(Inspector).then_some(global.group.as_str());
            let inspector = listener.start(&node, tokens, inspect).await?;
            node.membership.start();
            lock.iter_mut().try_for_each(|lock| lock.sign(&nearby))?;
            tracing::info!(
                "{} is listening on {address}, with data in {}",
                node.membership.id(),
                data.root().display()
            );
            if let Some(inspector) = &inspector {
                tracing::info!("the Job Inspector is at {nearby}");
                // The link is a credential, and the log may be collected. Nobody has to be reading stdout.
                if let Some(token) = admin {
                    let _ = writeln!(std::io::stdout(), "Sign in at {nearby}{}", inspector.invite(&token));
                }
            }
            shutdown.run_until_cancelled(listener.check_health(&node)).await;
            listener.wind_down().await;
            anyhow::Ok(())
        };
        let life = async {
            let served = serving.await;
            tracing::info!("stopping");
            drain.cancel();
            let mut drained = futures::future::maybe_done(futures::future::OptionFuture::from(executor));
            let _ = timeout(if node.is_embedded() { Duration::MAX } else { LAST_ORDERS }, &mut drained).await;
            node.membership.describe(|own| own.leaving = true);
            stop.cancel();
            drained.await;
            served
        };
        let (served, ()) = tokio::join!(life, node.do_duties(&stop));
        let _ = tokio::join!(node.membership.leave(), timeout(LAST_LOGS, node.flush()));
        listener.close().await;
        served
    }

    /// The first admin token is in the environment, or else in a coordinator's data directory, where commands look
    /// for it too.
    fn admin_token(&self, data: &DataDir) -> anyhow::Result<Option<String>> {
        let mut admin = variable("TRAWL_TOKEN");
        if admin.is_none() && self.roles.has(JobCoordinator) {
            admin = Some(data.secret("token")?);
            tracing::info!("the admin token is in {}", data.private("token").display());
        }
        Ok(admin)
    }
}

fn lock(data: &DataDir) -> anyhow::Result<Lock> {
    data.try_lock()?.or_else(|(Holder::Server(holder) | Holder::Command(holder))| {
        bail!("another trawl ({holder}) is running jobs from the data directory {}", data.root().display())
    })
}

/// How a command on this machine reaches the listener.
fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { [127, 0, 0, 1].into() } else { std::net::Ipv6Addr::LOCALHOST.into() });
    }
    format!("http://{address}")
}
