//! The state-store service: the only door to the database, SQLite or Postgres.
//!
//! Each call is a whole transaction. A request that writes implements `Write`, beside the rules that it
//! follows, and the writer commits many of them together.

mod access;
mod config;
mod credentials;
mod db;
mod gauges;
mod grpc;
mod jobs;
mod lake;
mod ledger;
mod reaping;
mod schedules;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use db::{Database, OpenError};
use tonic::service::RoutesBuilder;
use trawl_proto::v1::access_service_server::AccessServiceServer;
use trawl_proto::v1::access_store_service_server::AccessStoreServiceServer;
use trawl_proto::v1::config_service_server::ConfigServiceServer;
use trawl_proto::v1::config_store_service_server::ConfigStoreServiceServer;
use trawl_proto::v1::job_store_service_server::JobStoreServiceServer;
use trawl_proto::v1::lake_store_service_server::LakeStoreServiceServer;
use trawl_proto::v1::reap_store_service_server::ReapStoreServiceServer;
use trawl_proto::v1::schedule_store_service_server::ScheduleStoreServiceServer;
use trawl_proto::v1::state_service_server::StateServiceServer;
use trawl_proto::v1::task_store_service_server::TaskStoreServiceServer;
use trawl_runtime::roomy;

/// An open store.
#[derive(Clone)]
pub struct Store {
    db: db::Db,
    config: Arc<config::Shared>,
    environment: Arc<str>,
}

impl Store {
    /// Connects, and brings the schema up to date. What is sealed is sealed with a key that `secret_key` unlocks.
    pub async fn open(database: &Database, secret_key: &str) -> Result<Self, OpenError> {
        Self::open_rotating(database, secret_key, None).await
    }

    /// Like [`open`](Self::open). A database that `old_key` unlocks is locked with `secret_key` from then on.
    pub async fn open_rotating(
        database: &Database,
        secret_key: &str,
        old_key: Option<&str>,
    ) -> Result<Self, OpenError> {
        Ok(Self {
            db: db::Db::open(database, secret_key, old_key).await?,
            config: Arc::default(),
            environment: Arc::default(),
        })
    }

    /// Makes the objects whose `environment` is `name` active, beside those that state none.
    pub fn in_environment(self, name: &str) -> Self {
        Self { environment: name.trim().into(), ..self }
    }

    /// Succeeds if the database answers.
    pub async fn ping(&self) -> Result<(), tonic::Status> {
        self.db.read().await?.row::<(i64,)>("SELECT format FROM installation", Vec::new()).await?;
        Ok(())
    }

    /// Adds the store's gRPC services to `routes`.
    pub fn mount(&self, routes: &mut RoutesBuilder) {
        routes.add_service(roomy!(JobStoreServiceServer::new(self.clone())));
        routes.add_service(roomy!(TaskStoreServiceServer::new(self.clone())));
        routes.add_service(roomy!(LakeStoreServiceServer::new(self.clone())));
        routes.add_service(ReapStoreServiceServer::new(self.clone()));
        routes.add_service(roomy!(ScheduleStoreServiceServer::new(self.clone())));
        routes.add_service(StateServiceServer::new(self.clone()));
        routes.add_service(roomy!(ConfigServiceServer::new(self.clone())));
        routes.add_service(ConfigStoreServiceServer::new(self.clone()));
        routes.add_service(AccessServiceServer::new(self.clone()));
        routes.add_service(AccessStoreServiceServer::new(self.clone()));
    }
}
