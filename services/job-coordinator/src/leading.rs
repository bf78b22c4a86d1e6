//! The groups that a coordinator leads, and its way to the orchestrators of the others.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tonic::Status;
use trawl_proto::v1::WakeRequest;
use trawl_proto::v1::dispatch_service_client::DispatchServiceClient;
use trawl_runtime::Backoff;
use trawl_runtime::cluster::to_group;

use crate::Coordinator;
use crate::orchestrator::{self, Handle, Message};

/// An executor may hear of an election before the winner has raised the epoch, or has heard of the executor.
const ARRIVING_EARLY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Led {
    pub groups: HashMap<String, Handle>,
    /// `None` where executors hold no leases.
    workforce: Option<BTreeSet<String>>,
}

impl Led {
    /// Whether an executor may have tasks.
    pub fn employs(&self, executor: &str) -> bool {
        self.workforce.as_ref().is_none_or(|workforce| workforce.contains(executor))
    }
}

impl Coordinator {
    /// Becomes a group's orchestrator, fencing any other. The future returned does the work, until `stop` or
    /// until it is fenced in turn. Jobs record `name` as having run them.
    pub async fn lead(
        &self,
        group: &str,
        name: &str,
        stop: CancellationToken,
    ) -> Result<impl Future<Output = Result<(), Status>> + use<>, Status> {
        orchestrator::start(self.clone(), group, name, stop).await
    }

    /// Waits until it leads a group.
    pub async fn leads(&self, group: &str) {
        // The sender is a field of `self`, so the wait cannot fail.
        let _ = self.led.subscribe().wait_for(|led| led.groups.contains_key(group)).await;
    }

    /// Names the executors that are alive and within reach. Any other loses its tasks at once.
    pub fn set_workforce(&self, executors: BTreeSet<String>) {
        self.led.send_if_modified(|led| {
            let has_changed = led.workforce.as_ref() != Some(&executors);
            if has_changed {
                led.workforce = Some(executors);
                led.groups.values().for_each(|orchestrator| orchestrator.send(Message::Restaffed));
            }
            has_changed
        });
    }

    pub(crate) fn orchestrator(&self, group: &str) -> Result<Handle, Status> {
        self.led.borrow().groups.get(group).cloned().ok_or_else(|| {
            Status::unavailable(format!("group `{group}` has no executors here: start one with `--group {group}`"))
        })
    }

    /// The orchestrator that an executor is to work for.
    pub(crate) async fn employer(&self, group: &str, executor: &str) -> Result<Handle, Status> {
        let mut led = self.led.subscribe();
        let is_ready = |led: &Led| led.groups.contains_key(group) && led.employs(executor);
        let _ = tokio::time::timeout(ARRIVING_EARLY, led.wait_for(is_ready)).await;
        if !self.led.borrow().employs(executor) {
            return Err(Status::unavailable(format!("{executor} holds no lease, or is cut off")));
        }
        self.orchestrator(group)
    }

    /// Has a group's orchestrator look at the store again, wherever it runs.
    pub(crate) fn wake(&self, group: &str) {
        if let Ok(orchestrator) = self.orchestrator(group) {
            orchestrator.send(Message::Wake);
        } else if !self.is_one_run() && self.unwoken.lock().insert(group.to_owned()) {
            tokio::spawn(self.clone().wake_elsewhere(group.to_owned()));
        }
    }

    /// Tries until it gets through, or a later change has started another try.
    async fn wake_elsewhere(self, group: String) {
        let mut client = DispatchServiceClient::new(to_group(self.peers.coordinator.clone(), &group));
        let mut backoff = Backoff::default();
        loop {
            self.unwoken.lock().remove(&group);
            if client.wake(WakeRequest { group: group.clone() }).await.is_ok()
                || !self.unwoken.lock().insert(group.clone())
            {
                return;
            }
            backoff.wait().await;
        }
    }
}
