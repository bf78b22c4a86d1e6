//! The services of one process, and their way to one another and to the rest of a cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::service::RoutesBuilder;
use tonic::{Response, Status};
use trawl_artifact::Artifacts;
use trawl_job_coordinator::{Coordinator, Options as CoordinatorOptions};
use trawl_proto::v1::cluster_service_server::ClusterServiceServer;
use trawl_proto::v1::{Member, MemberRole, Takeover};
use trawl_runtime::auth::Gate;
use trawl_runtime::cluster::{Membership, Router, to_group};
use trawl_runtime::{Channel, Peers, Shipper, Switchboard, persist};
use trawl_scheduler::Scheduler;
use trawl_state_store::{Database, Store};
use trawl_task_executor::{Executor, Policy};

use crate::cli::Global;
use crate::data_dir::DataDir;
use crate::roles::{RoleArgs, variable};
use crate::status::Reporter;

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
    /// Let a server run script collectors and custom commands, as its own user. `trawl run` always does
    #[arg(long, env = "TRAWL_ALLOW_SCRIPTS")]
    allow_scripts: bool,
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
            || self.allow_scripts
            || !self.ca_file.is_empty()
            || !self.expose_env.is_empty()
    }

    pub fn options(
        &self,
        id: &str,
        data: &DataDir,
        group: &str,
        has_stdout: bool,
        is_embedded: bool,
    ) -> trawl_task_executor::Options {
        let policy = Policy {
            allow_insecure_tls: self.allow_insecure_tls,
            allow_metadata_addresses: self.allow_metadata_addresses,
            allow_scripts: self.allow_scripts || has_stdout,
            ca_files: self.ca_file.clone(),
            private_paths: data.private_paths(),
            spill_dir: data.private("spill"),
            // A cluster's executors do not share their data directories.
            default_lake: is_embedded.then(|| data.root().join("lake").to_string_lossy().into()),
            dead_letter_dir: is_embedded.then(|| data.root().join("dead-letters")),
        };
        let exposed_env =
            self.expose_env.iter().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?.into()))).collect();
        trawl_task_executor::Options {
            id: id.to_owned(),
            group: group.to_owned(),
            policy: Arc::new(policy),
            exposed_env,
            has_stdout,
        }
    }
}

pub struct Node {
    pub membership: Membership,
    /// Every service, in this process or not.
    pub peers: Peers,
    pub store: Option<Store>,
    pub artifacts: Option<Artifacts>,
    pub scheduler: Scheduler,
    /// Every process has one, since any can answer questions about jobs, and an executor may become Captain.
    pub coordinator: Coordinator,
    shipper: Shipper,
    is_one_run: bool,
}

impl Node {
    /// Opens the services. They answer calls, but do no work yet. A server has a `url`, and a command has none.
    pub async fn open(data: &DataDir, global: &Global, args: &RoleArgs, url: Option<String>) -> anyhow::Result<Self> {
        let is_one_run = url.is_none();
        let own = describe(global, args, url.unwrap_or_default());
        let membership = match args.is_embedded() {
            true => Membership::alone(own),
            false => Membership::in_etcd(own, args.etcd(global.tls.load(false)?)),
        };
        let switchboard = Switchboard::default();
        let token = variable("TRAWL_CLUSTER_TOKEN").unwrap_or_default().trim().to_owned();
        let router = Router::new(membership.clone(), switchboard.channel(), token);
        let peers = Peers::together(router.map_or_else(|| switchboard.channel(), Router::channel));
        let shipper = Shipper::start(peers.artifact.clone(), data.private("unshipped"));
        let options = match membership.lease_ttl() {
            // An executor whose lease has gone loses its tasks sooner than this.
            Some(ttl) => CoordinatorOptions { takeover: Takeover::Unspecified, adoption_grace: ttl * 3 },
            None if is_one_run => CoordinatorOptions { takeover: Takeover::OneRun, adoption_grace: Duration::ZERO },
            None => CoordinatorOptions { takeover: Takeover::Boot, adoption_grace: Duration::ZERO },
        };
        let coordinator = Coordinator::new(peers.clone(), shipper.clone(), options);
        let scheduler = Scheduler::new(peers.clone());

        let (mut routes, mut store, mut artifacts) = (RoutesBuilder::default(), None, None);
        if args.has(MemberRole::StateStore) {
            store.insert(open_store(data, global, args).await?).mount(&mut routes);
        }
        if args.has(MemberRole::Artifact) {
            let url = args.artifact_url.clone().unwrap_or_else(|| data.root().to_string_lossy().into());
            artifacts.insert(Artifacts::open(&url, peers.clone()).await?).mount(&mut routes);
        }
        coordinator.mount(&mut routes);
        scheduler.mount(&mut routes);
        let reporter = Reporter { membership: membership.clone(), peers: peers.clone() };
        routes.add_service(ClusterServiceServer::new(reporter));
        switchboard.connect(routes.routes());
        shipper.recover().await;
        Ok(Self { membership, peers, store, artifacts, scheduler, coordinator, shipper, is_one_run })
    }

    pub fn is_embedded(&self) -> bool {
        self.membership.lease_ttl().is_none()
    }

    /// The peers of one who works for a group's orchestrator, be that the Leader or a Captain.
    pub fn peers_of(&self, group: &str) -> Peers {
        Peers { coordinator: to_group(self.peers.coordinator.clone(), group), ..self.peers.clone() }
    }

    /// The API for a command in this process, whose changes go to the audit log too.
    pub fn channel(&self) -> Channel {
        Gate::local(self.peers.store.clone()).guard(self.peers.coordinator.clone())
    }

    /// Starts an executor, which hands back its tasks and ends after `drain`.
    pub fn execute(
        &self,
        data: &DataDir,
        group: &str,
        executor: &ExecutorArgs,
        drain: CancellationToken,
    ) -> JoinHandle<()> {
        let options = executor.options(self.membership.id(), data, group, self.is_one_run, self.is_embedded());
        tokio::spawn(Executor::new(self.peers_of(group), self.shipper.clone(), options).run(drain))
    }

    /// Starts a command's own orchestrator and executor. The caller must hold the data directory's lock.
    pub async fn work(&self, data: &DataDir, group: &str, executor: &ExecutorArgs) -> anyhow::Result<Workers> {
        let (drain, stop) = (CancellationToken::new(), CancellationToken::new());
        let orchestrator = tokio::spawn(self.coordinator.lead(group, "trawl run", stop.clone()).await?);
        let executor = self.execute(data, group, executor, drain.clone());
        Ok(Workers { drain, stop, executor, orchestrator: Some(orchestrator) })
    }

    /// Removes a few of the artifacts that are due.
    pub async fn reap_once(&self) {
        if let Some(artifacts) = &self.artifacts {
            artifacts.reap_once().await;
        }
    }

    /// Stores the log lines that are still on their way.
    pub async fn flush(&self) {
        self.shipper.flush().await;
    }
}

fn describe(global: &Global, args: &RoleArgs, url: String) -> Member {
    let roles = args.roles();
    let kind = args.kind();
    // Tests mix versions with one binary.
    let pretended = variable("TRAWL_TEST_VERSION").filter(|_| cfg!(debug_assertions));
    Member {
        id: format!("{kind}-{}-{:06x}", std::process::id(), fastrand::u32(..1 << 24)),
        url,
        group: if args.has(MemberRole::TaskExecutor) { global.group.clone() } else { String::new() },
        roles: roles.into_iter().map(Into::into).collect(),
        version: pretended.unwrap_or_else(|| env!("CARGO_PKG_VERSION").into()),
        ..Member::default()
    }
}

/// Postgres is waited for.
async fn open_store(data: &DataDir, global: &Global, args: &RoleArgs) -> anyhow::Result<Store> {
    let secret_key = std::env::var("TRAWL_SECRET_KEY").or_else(|_| data.secret("secret.key"))?;
    let old_key = variable("TRAWL_OLD_SECRET_KEY");
    let open = async |database: &Database| Store::open_rotating(database, &secret_key, old_key.as_deref()).await;
    let store = match args.database_url.clone().map(Database::Postgres) {
        Some(database) => persist("open the database", || async { open(&database).await.map(Response::new) }).await?,
        None => open(&Database::Sqlite(data.private("trawl.db"))).await?,
    };
    Ok(store.in_environment(global.environment.as_deref().unwrap_or_default()))
}

/// A command's orchestrator and its executor.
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
