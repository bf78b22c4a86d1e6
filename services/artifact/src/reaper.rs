//! The reaper. The store decides what is due and marks it; this removes it and reports back.
//!
//! Every step is safe to repeat, so each replica may run one.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use trawl_model::config::Group;
use trawl_proto::v1::{ListReapGroupsRequest, ReapDueRequest, ResolveConfigRequest};
use trawl_runtime::{objects, watch_config};

use crate::shelf::JobFolder;
use crate::{Artifacts, thinning};

/// Where the reaper logs its reasons.
pub const CHANNEL: &str = "JobArtifactReaper";
const REMOVALS_AT_ONCE: usize = 8;
/// A single run leaves the rest of a backlog to the runs that follow.
const ROUNDS_AFTER_A_RUN: usize = 3;
const RETRY: Duration = Duration::from_secs(10);

/// What the reaper knows of a group.
#[derive(Default)]
struct Known {
    version: u64,
    settings: Group,
    reaped_at: Option<Instant>,
}

impl Artifacts {
    /// Reaps each group at its `jobArtifactsReaperPeriod`, until `stop`.
    pub async fn reap(&self, stop: CancellationToken) {
        let run = async {
            let (mut groups, mut changes) = (HashMap::new(), watch_config(self.peers.store.clone()));
            loop {
                let next = self.pass(&mut groups, usize::MAX).await.unwrap_or_else(|status| {
                    tracing::warn!(target: CHANNEL, "cannot reap: {}", status.message());
                    Instant::now() + RETRY
                });
                // A change of configuration may shorten a period.
                let _ = timeout_at(next, changes.changed()).await;
            }
        };
        stop.run_until_cancelled(run).await;
    }

    /// Reaps a little, for a process that does not stay. It writes nothing if nothing is due.
    pub async fn reap_once(&self) {
        if let Err(status) = self.pass(&mut HashMap::new(), ROUNDS_AFTER_A_RUN).await {
            tracing::warn!(target: CHANNEL, "cannot reap: {}", status.message());
        }
    }

    /// Reaps the groups whose period is up, and returns when to look again.
    async fn pass(&self, groups: &mut HashMap<String, Known>, rounds: usize) -> Result<Instant, Status> {
        let listed = self.peers.reap_store().list_reap_groups(ListReapGroupsRequest {}).await?.into_inner().groups;
        // Groups that are yet to appear are found within the default period.
        let mut next = Instant::now() + Group::default().job_artifacts_reaper_period;
        for group in listed {
            let known = groups.entry(group.clone()).or_default();
            self.read_settings(&group, known).await?;
            let period = known.settings.job_artifacts_reaper_period;
            if known.reaped_at.is_none_or(|time| time.elapsed() >= period) {
                self.reap_group(&group, &known.settings, rounds).await?;
                known.reaped_at = Some(Instant::now());
            }
            next = known.reaped_at.and_then(|time| time.checked_add(period)).map_or(next, |due| due.min(next));
        }
        Ok(next)
    }

    async fn read_settings(&self, group: &str, known: &mut Known) -> Result<(), Status> {
        let request = ResolveConfigRequest { group: group.into(), known_version: known.version };
        let mut store = self.peers.config_store();
        let config = store.resolve_config(request).await?.into_inner();
        if config.version != known.version {
            (known.version, known.settings) = (config.version, Group::among(&objects::decode(&config.objects_json)?));
        }
        Ok(())
    }

    async fn reap_group(&self, group: &str, settings: &Group, rounds: usize) -> Result<(), Status> {
        let mut request = ReapDueRequest {
            group: group.into(),
            job_limit: settings.finished_job_artifacts_limit,
            task_limit: settings.finished_task_artifacts_limit,
            task_grace_ms: settings.job_artifacts_reaper_period.as_millis() as u64,
            history_ms: settings.job_history_ttl.as_millis() as u64,
            ..Default::default()
        };
        for _ in 0..rounds {
            let due = self.peers.reap_store().reap_due(request.clone()).await?.into_inner();
            let removals = stream::iter(due.remove).map(|(job, reason)| async move {
                let cleared = async { self.shelf.clear(&JobFolder::new(group, &job)?).await }.await;
                report(job, cleared.map(|()| Some(format!("removed its artifacts: {reason}"))))
            });
            request.removed =
                removals.buffer_unordered(REMOVALS_AT_ONCE).filter_map(std::future::ready).collect().await;
            request.thinned.clear();
            for job in due.thin {
                let outcome = thinning::thin(&self.shelf, &JobFolder::new(group, &job)?, request.task_limit).await;
                request.thinned.extend(report(job, outcome));
            }
            if due.forgotten > 0 {
                tracing::info!(target: CHANNEL, "deleted {} jobs of group {group} (jobHistoryTtl)", due.forgotten);
            } else if request.removed.is_empty() && request.thinned.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

/// Logs what was done to a job, and returns the job if nothing is left to do.
fn report(job: String, outcome: Result<Option<String>, Status>) -> Option<String> {
    match &outcome {
        Ok(Some(done)) => tracing::info!(target: CHANNEL, "job {job}: {done}"),
        Ok(None) => {}
        Err(status) => tracing::warn!(target: CHANNEL, "job {job}: {}", status.message()),
    }
    outcome.ok().map(|_| job)
}
