//! The scheduler: turns cron slots into jobs, catches up on missed ones, and backfills.
//!
//! The store keeps, for each schedule, a mark up to which every slot has been submitted, and gives a slot one job
//! however often it is submitted. The scheduler submits first and moves the mark afterwards, so neither a crash nor a
//! second scheduler can lose or double a slot. `agenda` decides what is due; `group` does the calls.

mod agenda;
mod backfill;
mod cadence;
mod group;
mod grpc;
mod stored;
#[cfg(test)]
mod tests;
mod track;

use std::collections::HashSet;

use group::GroupScheduler;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::service::RoutesBuilder;
use trawl_proto::v1::schedule_service_server::ScheduleServiceServer;
use trawl_runtime::{Peers, watch_config};

/// One replica of the service. Cheap to clone.
#[derive(Clone)]
pub struct Scheduler {
    peers: Peers,
    /// A slot that passes while it stands by is late, not missed.
    started_ms: i64,
}

impl Scheduler {
    /// A scheduler that answers calls, and submits no slot until it is [`run`](Self::run).
    pub fn new(peers: Peers) -> Self {
        Self { peers, started_ms: trawl_proto::now_ms() }
    }

    /// Adds the gRPC service to `routes`.
    pub fn mount(&self, routes: &mut RoutesBuilder) {
        routes.add_service(ScheduleServiceServer::new(self.clone()));
    }

    /// Runs the schedules of one group, or of all, until `stop`. It waits out any outage of its peers.
    pub async fn run(&self, only_group: Option<String>, stop: CancellationToken) {
        let started_ms = self.started_ms;
        let mut versions = watch_config(self.peers.store.clone());
        // A task for each group, so that one whose orchestrator is away holds up no other.
        let (mut known, mut tasks) = (HashSet::new(), JoinSet::new());
        while let Some(Ok(())) = stop.run_until_cancelled(versions.changed()).await {
            let groups: Vec<_> = versions.borrow_and_update().keys().cloned().collect();
            for group in groups {
                if only_group.as_ref().is_none_or(|only| *only == group) && known.insert(group.clone()) {
                    tasks.spawn(GroupScheduler::new(self.peers.clone(), group, started_ms).run(versions.clone()));
                }
            }
        }
        tasks.shutdown().await;
    }
}
