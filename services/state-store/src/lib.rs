//! The state-store service: the only door to the database, SQLite or Postgres.
//!
//! Each call is a whole transaction. A request that writes implements `Write`, beside the rules that it
//! follows, and the writer commits many of them together.

mod credentials;
mod db;
mod grpc;
mod jobs;
mod ledger;
mod state;
#[cfg(test)]
mod tests;

pub use db::{Database, OpenError};
use tonic::service::RoutesBuilder;
use trawl_proto::v1::job_store_service_server::JobStoreServiceServer;
use trawl_proto::v1::state_service_server::StateServiceServer;
use trawl_proto::v1::task_store_service_server::TaskStoreServiceServer;
use trawl_runtime::roomy;

/// An open store.
#[derive(Clone)]
pub struct Store {
    db: db::Db,
}

impl Store {
    /// Connects, and brings the schema up to date. What is sealed is sealed with a key derived from `secret_key`.
    pub async fn open(database: &Database, secret_key: &str) -> Result<Self, OpenError> {
        Ok(Self { db: db::Db::open(database, secret_key).await? })
    }

    /// Adds the store's gRPC services to `routes`.
    pub fn mount(&self, routes: &mut RoutesBuilder) {
        routes.add_service(roomy!(JobStoreServiceServer::new(self.clone())));
        routes.add_service(roomy!(TaskStoreServiceServer::new(self.clone())));
        routes.add_service(StateServiceServer::new(self.clone()));
    }
}
