//! What a server does unasked: the offices that its roles stand for, and the reaper.

use std::collections::HashSet;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;
use trawl_proto::v1::MemberRole::{JobCoordinator, Scheduler, TaskExecutor};
use trawl_runtime::cluster::{Office, View};
use trawl_state_store::Store;

use crate::node::Node;

impl Node {
    /// After `stop`, it hands over its offices and returns.
    pub async fn do_duties(&self, stop: &CancellationToken) {
        let own = self.membership.own();
        let has = |role| own.roles().any(|own| own == role);
        let staffing = self.membership.wait_for(|view| {
            self.coordinator.set_workforce(view.working_for(&own.id));
            None::<()>
        });
        tokio::join!(
            stop.run_until_cancelled(staffing),
            stop.run_until_cancelled(futures::future::OptionFuture::from(self.store.as_ref().map(Store::keep_gauges))),
            when(has(Scheduler), self.schedule(self.is_embedded().then(|| own.group.clone()), stop)),
            when(has(JobCoordinator), self.coordinate(stop)),
            when(has(JobCoordinator), self.lead_groups(stop)),
            when(has(TaskExecutor) && !self.is_embedded(), self.stand_in_for_the_leader(&own.group, stop)),
            futures::future::OptionFuture::from(self.artifacts.as_ref().map(|artifacts| artifacts.reap(stop.clone()))),
        );
    }

    async fn schedule(&self, only_group: Option<String>, stop: &CancellationToken) {
        let stance = |view: &View| view.standby_stance(self.membership.id(), &Office::Scheduler);
        let work = |over| async {
            self.scheduler.run(only_group.clone(), over).await;
            Ok(())
        };
        self.membership.stand_for(Office::Scheduler, false, stop, stance, work).await;
    }

    /// The office itself takes no work: calls are routed to its holder, and the groups follow it.
    async fn coordinate(&self, stop: &CancellationToken) {
        let stance = |view: &View| view.standby_stance(self.membership.id(), &Office::Coordinator);
        let work = |over: CancellationToken| async move {
            over.cancelled().await;
            Ok(())
        };
        self.membership.stand_for(Office::Coordinator, false, stop, stance, work).await;
    }

    /// Stands for each group, from when it first has an executor.
    async fn lead_groups(&self, stop: &CancellationToken) {
        let (mut known, mut candidacies) = (HashSet::new(), FuturesUnordered::new());
        loop {
            let new_group = self
                .membership
                .wait_for(|view| view.groups().into_iter().find(|group| !known.contains(*group)).map(str::to_owned));
            let group = tokio::select! {
                group = new_group => group,
                Some(()) = candidacies.next() => continue,
                () = stop.cancelled() => return candidacies.collect().await,
            };
            known.insert(group.clone());
            candidacies.push(self.lead_group(group, stop));
        }
    }

    async fn lead_group(&self, group: String, stop: &CancellationToken) {
        let id = self.membership.id();
        let name = if self.is_embedded() { "Leader".to_owned() } else { format!("Leader {id}") };
        let stance = |view: &View| view.leader_stance(id, &group);
        let work = |over| async { self.coordinator.lead(&group, &name, over).await?.await };
        self.membership.stand_for(Office::Orchestrator(group.clone()), false, stop, stance, work).await;
    }
}

async fn when(applies: bool, duty: impl Future<Output = ()>) {
    if applies {
        duty.await;
    }
}
