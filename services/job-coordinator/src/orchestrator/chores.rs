//! What an orchestrator does beside its loop, so that dispatch never waits for it: finishing jobs, timing them
//! out and resuming failed ones.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::{Value, json};
use tonic::{Code, Status};
use trawl_engine::tracking::column::ColumnMerge;
use trawl_engine::tracking::{Memory, Merge, Share};
use trawl_expr::Env;
use trawl_model::Catalog;
use trawl_proto::now_ms;
use trawl_proto::v1::change_job_request::{Change, Resume};
use trawl_proto::v1::{
    ChangeJobRequest, Fence, FinishJobRequest, GetPlanRequest, JobRecord, JobState, ReadSharesRequest, TaskState,
};
use trawl_runtime::telemetry::{Span, metrics};
use trawl_runtime::{objects, watch_config};

use super::{Handle, Message, Orchestrator};
use crate::Coordinator;
use crate::control::stop;

/// The pause before a chore that failed is tried again.
const RETRY: Duration = Duration::from_millis(500);

/// When a running job has had its time.
pub fn deadline_ms(record: &JobRecord) -> Option<i64> {
    let timeout_ms = record.spec().timeout_ms;
    (timeout_ms > 0 && record.job().state() == JobState::Running)
        .then(|| record.admitted_ms.saturating_add_unsigned(timeout_ms))
}

impl Orchestrator {
    pub(super) fn start_chores(&mut self) {
        let now_ms = now_ms();
        let is_late = |record: &JobRecord| deadline_ms(record).is_some_and(|deadline| deadline <= now_ms);
        let due = self.jobs.iter().filter(|(id, job)| {
            (job.record.is_ready_to_finish() || is_late(&job.record)) && !self.in_chores.contains(*id)
        });
        for record in due.map(|(_, job)| job.record.clone()).collect::<Vec<_>>() {
            let (coordinator, fence) = (self.coordinator.clone(), self.fence.clone());
            self.chore(record.job().id.clone(), async move {
                if record.is_ready_to_finish() {
                    return Span::of_job(&record, "finish job").cover(finish(&coordinator, Some(fence), &record)).await;
                }
                let reason = format!("timed out after {} s", record.spec().timeout_ms as f64 / 1000.0);
                change(&coordinator, fence, &record, stop(JobState::Failed, &reason)).await
            });
        }
    }

    pub(super) fn resume(&mut self, record: JobRecord) {
        let (coordinator, fence) = (self.coordinator.clone(), self.fence.clone());
        self.chore(record.job().id.clone(), async move {
            let current = match coordinator.plan_resumption(&record).await {
                Err(status) if status.code() == Code::InvalidArgument => None,
                current => current?,
            };
            change(&coordinator, fence, &record, Change::Resume(Resume { current, parked: false })).await
        });
    }

    /// A job has one chore at a time.
    fn chore(&mut self, job_id: String, work: impl Future<Output = Result<(), Status>> + Send + 'static) {
        if self.in_chores.insert(job_id.clone()) {
            let coordinator = self.coordinator.clone();
            self.chores.spawn(async move {
                if let Err(status) = work.await {
                    if coordinator.gives_up_on(&status) {
                        return Err(status);
                    }
                    tracing::warn!(job = job_id, "will try again: {}", status.message());
                    tokio::time::sleep(RETRY).await;
                }
                Ok(job_id)
            });
        }
    }

    /// Whether or not it worked, the next survey shows what is left to do.
    pub(super) fn chore_ended(
        &mut self,
        done: Result<Result<String, Status>, tokio::task::JoinError>,
    ) -> Result<(), Status> {
        self.in_chores.remove(&done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?);
        self.needs_survey = true;
        Ok(())
    }
}

async fn change(coordinator: &Coordinator, fence: Fence, record: &JobRecord, change: Change) -> Result<(), Status> {
    let request = ChangeJobRequest {
        job_id: record.job().id.clone(),
        fence: Some(fence),
        change: Some(change),
        ..Default::default()
    };
    coordinator.peers.job_store().change_job(request).await.map(drop)
}

pub async fn finish(coordinator: &Coordinator, fence: Option<Fence>, record: &JobRecord) -> Result<(), Status> {
    let job_id = record.job().id.clone();
    let mut request = FinishJobRequest { fence, job_id, revision: record.revision, ..Default::default() };
    if record.moves_state() || record.state_moved || record.leaves_fingerprints() {
        let Memory { state, fingerprints } = match next_memory(coordinator, record).await {
            // Cancelling is the way out for a job whose memory cannot be read.
            Err(status)
                if record.leaves_fingerprints() && matches!(status.code(), Code::DataLoss | Code::InvalidArgument) =>
            {
                Memory::default()
            }
            memory => memory?,
        };
        (request.state_json, request.fingerprints) = (state.to_string(), fingerprints);
    }
    if cfg!(debug_assertions) && fail::eval("full_at_finish", drop).is_some() {
        return Err(Status::resource_exhausted("a test has filled the disk"));
    }
    let finished = coordinator.peers.job_store().finish_job(request).await?.into_inner().record.unwrap_or_default();
    if !finished.job().state().is_active() {
        metrics::job_finished(finished.job());
        coordinator.announce(&finished);
    }
    Ok(())
}

/// Joins the tasks' shares into the collector's next state. A cancelled job, and a retry whose job has moved state
/// already, only add the fingerprints of what they delivered.
async fn next_memory(coordinator: &Coordinator, record: &JobRecord) -> Result<Memory, Status> {
    let job = record.job();
    let state: Value =
        serde_json::from_str(record.frozen.as_ref().map_or("", |frozen| &frozen.json)).unwrap_or(json!({}));
    if record.spec().tracks_objects {
        return Ok(Memory { state, fingerprints: Vec::new() });
    }
    let mut store = coordinator.peers.task_store();
    let plan = store.get_plan(GetPlanRequest { job_id: job.id.clone() }).await?.into_inner();
    let catalog = Catalog::ready(&objects::decode(&plan.objects_json)?).map_err(objects::refusal)?;
    let collector =
        catalog.collectors.get(&job.collector).ok_or_else(|| Status::data_loss("the job's collector is gone"))?;
    let env = Env::new(catalog.variables.clone(), Default::default(), catalog.group.zone());
    let (frozen, moved) =
        if record.state_moved { (Vec::new(), plan.fingerprints) } else { (plan.fingerprints, Vec::new()) };
    let frozen = Memory { state, fingerprints: frozen };
    let conf = &collector.schedule.run.state_tracking;
    if let Some(column) = collector.tracking_column() {
        if !record.moves_state() {
            return Ok(Memory { fingerprints: Vec::new(), ..frozen });
        }
        let mut merge = ColumnMerge::new(column, conf.lookback, frozen).map_err(Status::invalid_argument)?;
        each_share(coordinator, &job.id, |share, _| merge.add(share)).await?;
        return Ok(merge.finish());
    }
    let mut merge = Merge::new(conf, &env, frozen).map_err(Status::invalid_argument)?;
    each_share(coordinator, &job.id, |share, finished| {
        Share::from_bytes(share).map(|share| merge.add(share, finished && record.moves_state()))
    })
    .await?;
    merge.unite(&moved).map_err(Status::data_loss)?;
    let files = coordinator.shipper.job_of(record);
    for note in merge.notes() {
        tracing::warn!(target: "Job", job = job.id, "{note}");
        files.log("warn", "Job", &note);
    }
    // The next job reads a cancelled one's stretch again, and a retry may read all that came after its task was parked.
    let is_settled = record.moves_state() && job.tasks.unwrap_or_default().parked == 0 && !plan.follows_gaps;
    Ok(if is_settled { merge.finish() } else { merge.finish_forgetting_nothing() })
}

/// Gives `add` each task's share, and whether the task finished.
async fn each_share(
    coordinator: &Coordinator,
    job_id: &str,
    mut add: impl FnMut(&[u8], bool) -> Result<(), String>,
) -> Result<(), Status> {
    let mut request = ReadSharesRequest { job_id: job_id.to_owned(), after: 0 };
    loop {
        let tasks = coordinator.peers.job_store().read_shares(request.clone()).await?.into_inner().tasks;
        let Some(last) = tasks.last() else { return Ok(()) };
        request.after = last.task().number;
        for task in tasks.iter().filter(|task| !task.share.is_empty()) {
            add(&task.share, task.state() == TaskState::Done).map_err(Status::data_loss)?;
        }
    }
}

/// Follows the configuration: the group's limits may have changed, and its collectors need preparing.
pub async fn wake_on_config(coordinator: &Coordinator, orchestrator: &Handle) -> Infallible {
    if !coordinator.is_one_run() {
        let mut versions = watch_config(coordinator.peers.store.clone());
        while versions.changed().await.is_ok() {
            orchestrator.send(Message::Wake);
            if let Ok(stored) = coordinator.configs.current(&orchestrator.fence.group).await {
                let _ = tokio::task::spawn_blocking(move || stored.prepare_schedules()).await;
            }
        }
    }
    std::future::pending().await
}
