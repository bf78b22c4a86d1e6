//! All five services in one process, on SQLite, joined by the in-memory transport.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::{Routes, RoutesBuilder};
use tower::Layer;
use trawl_artifact::Artifacts;
use trawl_job_coordinator::Coordinator;
use trawl_proto::v1::Takeover;
use trawl_runtime::auth::Gate;
use trawl_runtime::{Channel, Peers, Shipper, Switchboard};
use trawl_scheduler::Scheduler;
use trawl_state_store::{Database, Store};
use trawl_task_executor::{Executor, Policy};

use crate::cli::Global;
use crate::data_dir::DataDir;

/// What the operator of an executor allows, whatever a configuration says.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Executor")]
pub struct ExecutorArgs {
    /// Honour `rejectUnauthorized: false`
    #[arg(long, env = "TRAWL_ALLOW_INSECURE_TLS")]
    allow_insecure_tls: bool,
    /// Let collectors call link-local and cloud metadata addresses
    #[arg(long, env = "TRAWL_ALLOW_METADATA_ADDRESSES")]
    allow_metadata_addresses: bool,
    /// Trust the certificate authorities in this PEM file too
    #[arg(long, env = "TRAWL_CA_FILE", value_name = "FILE", value_delimiter = ',')]
    ca_file: Vec<PathBuf>,
    /// Show this environment variable to expressions, in `C.env`
    #[arg(long, env = "TRAWL_EXPOSE_ENV", value_name = "NAME", value_delimiter = ',')]
    expose_env: Vec<String>,
}

impl ExecutorArgs {
    /// Whether any of them is set.
    pub fn any(&self) -> bool {
        self.allow_insecure_tls
            || self.allow_metadata_addresses
            || !self.ca_file.is_empty()
            || !self.expose_env.is_empty()
    }

    fn options(&self, data: &DataDir, group: &str, has_stdout: bool) -> trawl_task_executor::Options {
        let policy = Policy {
            allow_insecure_tls: self.allow_insecure_tls,
            allow_metadata_addresses: self.allow_metadata_addresses,
            ca_files: self.ca_file.clone(),
            private_paths: data.private_paths(),
            spill_dir: data.private("spill"),
        };
        let exposed_env =
            self.expose_env.iter().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?.into()))).collect();
        let id = format!("executor-{}-{:06x}", std::process::id(), fastrand::u32(..1 << 24));
        trawl_task_executor::Options { id, group: group.to_owned(), policy: Arc::new(policy), exposed_env, has_stdout }
    }
}

pub struct Node {
    pub routes: Routes,
    pub peers: Peers,
    pub artifacts: Artifacts,
    pub scheduler: Scheduler,
    coordinator: Coordinator,
    shipper: Shipper,
    takeover: Takeover,
}

impl Node {
    /// Opens the services. They answer calls, but run no job until [`work`](Self::work).
    pub async fn open(
        data: &DataDir,
        global: &Global,
        takeover: Takeover,
        artifact_url: Option<&str>,
    ) -> anyhow::Result<Self> {
        let secret_key = std::env::var("TRAWL_SECRET_KEY").or_else(|_| data.secret("secret.key"))?;
        let store = Store::open(&Database::Sqlite(data.private("trawl.db")), &secret_key).await?;
        let store = store.in_environment(global.environment.as_deref().unwrap_or_default());
        let switchboard = Switchboard::default();
        let peers = Peers::together(switchboard.channel());
        let shipper = Shipper::start(peers.artifact.clone(), data.private("unshipped"));
        let artifacts = Artifacts::open(artifact_url.unwrap_or(&data.root().to_string_lossy()), peers.clone()).await?;
        let name = if takeover == Takeover::OneRun { "trawl run" } else { "Leader" }.to_owned();
        let options = trawl_job_coordinator::Options { name, takeover, adoption_grace: Duration::ZERO };
        let coordinator = Coordinator::new(peers.clone(), shipper.clone(), options);
        let scheduler = Scheduler::new(peers.clone());

        let mut routes = RoutesBuilder::default();
        store.mount(&mut routes);
        artifacts.mount(&mut routes);
        coordinator.mount(&mut routes);
        scheduler.mount(&mut routes);
        let routes = routes.routes();
        switchboard.connect(routes.clone());
        Ok(Self { routes, peers, artifacts, scheduler, coordinator, shipper, takeover })
    }

    /// The API for a command in this process, whose changes go to the audit log too.
    pub fn channel(&self) -> Channel {
        Channel::new(Gate::local(self.peers.store.clone()).layer(self.peers.coordinator.clone()))
    }

    /// Starts the group's orchestrator and an executor. The caller must hold the data directory's lock.
    pub async fn work(&self, data: &DataDir, group: &str, executor: &ExecutorArgs) -> anyhow::Result<Workers> {
        let (drain, stop) = (CancellationToken::new(), CancellationToken::new());
        let orchestrator = tokio::spawn(self.coordinator.lead(group, stop.clone()).await?);
        let options = executor.options(data, group, self.takeover == Takeover::OneRun);
        let executor =
            tokio::spawn(Executor::new(self.peers.clone(), self.shipper.clone(), options).run(drain.clone()));
        Ok(Workers { drain, stop, executor, orchestrator: Some(orchestrator) })
    }

    /// Stores the log lines that are still on their way.
    pub async fn flush(&self) {
        self.shipper.flush().await;
    }
}

/// An orchestrator and its executor.
pub struct Workers {
    drain: CancellationToken,
    stop: CancellationToken,
    executor: JoinHandle<()>,
    orchestrator: Option<JoinHandle<Result<(), Status>>>,
}

impl Workers {
    /// Returns only if the orchestrator cannot go on.
    pub async fn failure(&mut self) -> anyhow::Error {
        let Some(orchestrator) = &mut self.orchestrator else { return std::future::pending().await };
        let ended = orchestrator.await;
        self.orchestrator = None;
        match ended {
            Ok(ended) => ended.err().unwrap_or_else(|| Status::cancelled("the orchestrator has stopped")).into(),
            Err(panic) => panic.into(),
        }
    }

    /// The executor checkpoints and hands back its tasks, and then the orchestrator records that.
    pub async fn stop(self) {
        self.drain.cancel();
        let _ = self.executor.await;
        self.stop.cancel();
        if let Some(orchestrator) = self.orchestrator {
            let _ = tokio::time::timeout(Duration::from_millis(500), orchestrator).await;
        }
    }
}
