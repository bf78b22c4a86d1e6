//! An empty store, and the steps of a job as one-line calls.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;
use tonic::Status;
use trawl_proto::v1::change_job_request::Change;
use trawl_proto::v1::*;
use trawl_testkit::Postgres;

use crate::db::{JobKey, TaskKey, Write};
use crate::{Database, Store};

pub const KEY: &str = "a key for tests";

pub struct Harness {
    pub store: Store,
    /// For opening the same database again, as a second replica would.
    pub database: Database,
    _folder: Option<TempDir>,
}

impl Harness {
    pub async fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self::open(Database::Sqlite(folder.path().join("a store? #1.db")), Some(folder)).await
    }

    /// A new database on the one server that the tests share.
    pub async fn postgres() -> Self {
        static SERVER: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("store{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let mut url = url::Url::parse(&SERVER.url()).unwrap();
        let mut connection = PgConnection::connect(url.as_str()).await.unwrap();
        connection.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
        url.set_path(&name);
        Self::open(Database::Postgres(url.into()), None).await
    }

    async fn open(database: Database, _folder: Option<TempDir>) -> Self {
        Self { store: Store::open(&database, KEY).await.unwrap(), database, _folder }
    }

    pub async fn write<W: Write>(&self, request: W) -> Result<W::Reply, Status> {
        Ok(self.store.db.write(request).await?)
    }

    pub async fn lead(&self, takeover: Takeover) -> Option<Fence> {
        self.write(LeadRequest { group: "default".into(), takeover: takeover.into() }).await.unwrap().fence
    }

    pub async fn create(&self, new: NewJob) -> String {
        let created = self.write(CreateJobsRequest { jobs: vec![new], ..Default::default() }).await.unwrap();
        created.jobs[0].job().id.clone()
    }

    /// Returns the ids of the active jobs.
    pub async fn survey(&self, fence: &Option<Fence>) -> Vec<String> {
        let request = SurveyRequest { fence: fence.clone(), job_limit: 4, scheduled_limit: 2, ..Default::default() };
        let mut ids: Vec<_> =
            self.write(request).await.unwrap().active.iter().map(|record| record.job().id.clone()).collect();
        ids.sort();
        ids
    }

    pub async fn claim(&self, fence: &Option<Fence>, job: &str) -> Option<Assignment> {
        let claims = vec![Claim { job_id: job.into(), executors: vec!["executor".into()] }];
        self.write(AdvanceRequest { fence: fence.clone(), claims, ..Default::default() })
            .await
            .unwrap()
            .assignments
            .pop()
    }

    pub async fn end(&self, fence: &Option<Fence>, task: &Assignment, outcome: Outcome, settled: bool) {
        let error = if matches!(outcome, Outcome::Done | Outcome::Stopped) { "" } else { "it broke" };
        let ends =
            vec![AttemptEnd { attempt: task.attempt.clone(), outcome: outcome.into(), error: error.into(), settled }];
        self.write(AdvanceRequest { fence: fence.clone(), ends, ..Default::default() }).await.unwrap();
    }

    /// Reports items as the coordinator does, one to a task.
    pub async fn report(&self, fence: &Option<Fence>, discover: &Assignment, sequence: u32, items: &[WorkItem]) {
        let sift = SiftItemsRequest { job_id: discover.attempt.clone().unwrap().job_id, items: items.to_vec() };
        let sifted = crate::jobs::sift(&mut self.store.db.read().await.unwrap(), sift).await.unwrap();
        let bundles = sifted.fresh.into_iter().map(|item| Bundle { items: vec![item] }).collect();
        let (fence, attempt) = (fence.clone(), discover.attempt.clone());
        self.write(AddTasksRequest { fence, attempt, sequence, bundles, unchanged: sifted.unchanged }).await.unwrap();
    }

    /// Creates a job, admits it and runs its discovery.
    pub async fn start(&self, fence: &Option<Fence>, new: NewJob, items: &[WorkItem]) -> String {
        let job = self.create(new).await;
        self.survey(fence).await;
        let discover = self.claim(fence, &job).await.unwrap();
        self.report(fence, &discover, 1, items).await;
        self.end(fence, &discover, Outcome::Done, true).await;
        job
    }

    pub async fn finish(&self, fence: &Option<Fence>, job: &str, state_json: &str) -> Job {
        let (fence, revision) = (fence.clone(), self.record(job).await.revision);
        let request = FinishJobRequest {
            fence,
            job_id: job.into(),
            revision,
            state_json: state_json.into(),
            fingerprints: vec![7],
        };
        self.write(request).await.unwrap().record.unwrap().job.unwrap()
    }

    pub async fn change(&self, job: &str, change: Change) -> Result<Job, Status> {
        let changed =
            self.write(ChangeJobRequest { job_id: job.into(), change: Some(change), ..Default::default() }).await?;
        Ok(changed.record.unwrap().job.unwrap())
    }

    pub async fn record(&self, job: &str) -> JobRecord {
        self.store.db.read().await.unwrap().job(JobKey::parse(job).unwrap()).await.unwrap().clone()
    }

    pub async fn task(&self, job: &str, number: u32) -> TaskRecord {
        self.store.db.read().await.unwrap().task(TaskKey(JobKey::parse(job).unwrap(), number)).await.unwrap().clone()
    }
}

/// A stateless ad hoc job.
pub fn adhoc(collector: &str) -> NewJob {
    let (category, mode) = (JobCategory::Adhoc.into(), JobMode::Run.into());
    NewJob {
        job: Some(Job { group: "default".into(), collector: collector.into(), category, mode, ..Default::default() }),
        spec: Some(JobSpec { max_reschedules: 1, ..Default::default() }),
        objects_json: "[]".into(),
    }
}

/// The job of one slot, with a range of a minute.
pub fn scheduled(collector: &str, slot_ms: i64) -> NewJob {
    let mut new = adhoc(collector);
    let (job, spec) = (new.job.as_mut().unwrap(), new.spec.as_mut().unwrap());
    job.set_category(JobCategory::Scheduled);
    [job.earliest, job.latest, job.slot_time] =
        [slot_ms - 60_000, slot_ms, slot_ms].map(|ms| Some(trawl_proto::timestamp(ms)));
    (spec.lane, spec.lane_limit, spec.priority, spec.resumable) = (collector.into(), 1, 1, true);
    new
}

/// An ad hoc job that tracks state.
pub fn stateful(tracks_objects: bool) -> NewJob {
    let mut new = adhoc("case");
    new.job.as_mut().unwrap().tracks_state = true;
    let spec = new.spec.as_mut().unwrap();
    (spec.lane, spec.lane_limit, spec.holds_lane, spec.resumable) = ("case".into(), 1, true, true);
    (spec.tracks_objects, spec.lists_everything) = (tracks_objects, true);
    new
}

pub fn object(path: &str, version: &str) -> WorkItem {
    let object = ObjectRef { path: path.into(), version: version.into(), size: 10, created_ms: None };
    WorkItem { object: Some(object), ..Default::default() }
}

/// A checkpoint of one file with `events` in it.
pub fn checkpoint(task: &Assignment, sequence: u32, events: u64) -> CheckpointRequest {
    CheckpointRequest {
        attempt: task.attempt.clone(),
        sequence,
        files: vec![StagedFile { destination: "out".into(), handle_json: format!("{sequence}"), ..Default::default() }],
        progress: Some(Progress { cursor_json: format!("{sequence}"), ..Default::default() }),
        counters: Some(Counters { events_read: events, events_delivered: events, ..Default::default() }),
        ..Default::default()
    }
}

pub fn stop(state: JobState) -> Change {
    Change::Stop(change_job_request::Stop { state: state.into(), reason: String::new() })
}

pub fn resume(parked: bool) -> Change {
    Change::Resume(change_job_request::Resume { current: None, parked })
}
