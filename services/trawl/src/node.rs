//! The services of one process, and their way to one another and to the rest of a cluster.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::Response;
use tonic::service::RoutesBuilder;
use trawl_artifact::Artifacts;
use trawl_job_coordinator::{Coordinator, Options as CoordinatorOptions};
use trawl_proto::v1::cluster_service_server::ClusterServiceServer;
use trawl_proto::v1::{Member, MemberRole, Takeover};
use trawl_runtime::auth::Gate;
use trawl_runtime::cluster::{Membership, Router, to_group};
use trawl_runtime::{Channel, Peers, Shipper, Switchboard, persist};
use trawl_scheduler::Scheduler;
use trawl_state_store::{Database, Store};
use trawl_task_executor::{Executor, Options};

use crate::cli::Global;
use crate::data_dir::DataDir;
use crate::executor_args::ExecutorArgs;
use crate::roles::{RoleArgs, variable};
use crate::status::Reporter;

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
        let options = Options {
            id: self.membership.id().to_owned(),
            group: group.to_owned(),
            policy: Arc::new(executor.policy(data, self.is_one_run, self.is_embedded())),
            exposed_env: executor.exposed_env(),
            has_stdout: self.is_one_run,
        };
        tokio::spawn(Executor::new(self.peers_of(group), self.shipper.clone(), options).run(drain))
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
