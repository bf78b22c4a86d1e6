//! The Captain: an executor that schedules and dispatches for its own group while the Leader is absent.

use tokio_util::sync::CancellationToken;
use trawl_runtime::Backoff;
use trawl_runtime::cluster::{CAPTAIN, Office, View};
use trawl_scheduler::Scheduler;

use crate::node::Node;

impl Node {
    /// Stands for Captain in each absence of the Leader, until `stop`.
    pub async fn stand_in_for_the_leader(&self, group: &str, stop: &CancellationToken) {
        let scheduler = Scheduler::new(self.peers_of(group));
        while let Some(reason) =
            stop.run_until_cancelled(self.membership.wait_for(|view| view.captain_need(group))).await
        {
            tracing::info!(target: CAPTAIN, "the Leader is absent for group {group}: {reason}");
            let over = stop.child_token();
            let is_back = |view: &View| view.leader_absence(Some(group)).is_none().then_some(());
            let watching = async {
                if stop.run_until_cancelled(self.membership.wait_for(is_back)).await.is_some() {
                    tracing::info!(target: CAPTAIN, "the Leader is present for group {group}");
                }
                over.cancel();
            };
            tokio::join!(watching, self.stand_for_captain(group, &scheduler, &over));
        }
    }

    async fn stand_for_captain(&self, group: &str, scheduler: &Scheduler, stop: &CancellationToken) {
        // No configuration changes while the Leader is absent, so it is read once.
        match stop.run_until_cancelled(self.allows_a_captain(group)).await {
            Some(true) => {}
            Some(false) => return tracing::info!(target: CAPTAIN, "collectorHa is off: no Captain will be elected"),
            None => return,
        }
        match self.membership.view().passed_over(&self.membership.own()) {
            Some(reason) => tracing::info!(target: CAPTAIN, "this executor is passed over: {reason}"),
            None => tracing::info!(target: CAPTAIN, "this executor is standing for Captain"),
        }
        let (id, name) = (self.membership.id(), format!("Captain {}", self.membership.id()));
        let work = async |over: CancellationToken| {
            let orchestrating = self.coordinator.lead(group, &name, over.clone()).await?;
            let scheduling = async {
                scheduler.run(Some(group.to_owned()), over).await;
                Ok(())
            };
            tokio::try_join!(orchestrating, scheduling).map(drop)
        };
        let stance = |view: &View| view.captain_stance(id, group);
        self.membership.stand_for(Office::Orchestrator(group.to_owned()), true, stop, stance, work).await;
    }

    async fn allows_a_captain(&self, group: &str) -> bool {
        let mut backoff = Backoff::default();
        loop {
            match self.coordinator.settings(group).await {
                Ok(settings) => return settings.collector_ha,
                Err(status) => tracing::debug!(target: CAPTAIN, "cannot read collectorHa yet: {}", status.message()),
            }
            backoff.wait().await;
        }
    }
}
