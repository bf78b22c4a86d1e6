//! Ends a job whose tasks are done, with the state that they have moved its collector to.

use serde_json::{Value, json};
use tonic::{Code, Status};
use trawl_engine::tracking::column::ColumnMerge;
use trawl_engine::tracking::{Memory, Merge, Share};
use trawl_expr::Env;
use trawl_model::Catalog;
use trawl_proto::v1::{Fence, FinishJobRequest, GetPlanRequest, JobRecord, ReadSharesRequest, TaskState};
use trawl_runtime::objects;
use trawl_runtime::telemetry::metrics;

use crate::Coordinator;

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
        let has_delivered = job.counters.is_some_and(|counters| counters.events_read > 0);
        if !(record.moves_state() || record.leaves_fingerprints() && has_delivered) {
            return Ok(Memory { fingerprints: Vec::new(), ..frozen });
        }
        let mut merge = ColumnMerge::new(column, conf.lookback, frozen).map_err(Status::invalid_argument)?;
        each_share(coordinator, &job.id, |share, _| merge.add(share)).await?;
        return Ok(if record.moves_state() { merge.finish() } else { merge.cancel() });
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
