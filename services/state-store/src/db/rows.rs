//! Jobs and tasks as records: loaded once in a transaction, changed in memory, and written back together.
//!
//! This is what lets a hundred checkpoints cost a handful of statements.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use prost::Message;
use tonic::Status;
use trawl_proto::millis;
use trawl_proto::v1::{Attempt, JobRecord, JobState, TaskRecord, TaskState};

use super::{Arg, Result, Tx, args};

/// A job's primary key: the microsecond of its creation. Users see it as seconds with six decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey(pub i64);

impl JobKey {
    pub fn parse(id: &str) -> Result<Self> {
        let digits = id.split_once('.').filter(|(_, micros)| micros.len() == 6);
        let key = digits.and_then(|(seconds, micros)| format!("{seconds}{micros}").parse().ok());
        Ok(key.map(Self).ok_or_else(|| trawl_runtime::request::invalid("job_id", "is not a job's id"))?)
    }
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:06}", self.0 / 1_000_000, self.0 % 1_000_000)
    }
}

impl From<JobKey> for Arg {
    fn from(key: JobKey) -> Self {
        Self::Int(key.0)
    }
}

/// A task's primary key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskKey(pub JobKey, pub u32);

impl TaskKey {
    /// The task of a request's attempt, and the attempt's number.
    pub fn of(attempt: &Option<Attempt>) -> Result<(Self, u32)> {
        let attempt = attempt.as_ref().ok_or_else(|| Status::invalid_argument("no attempt is named"))?;
        Ok((Self(JobKey::parse(&attempt.job_id)?, attempt.task), attempt.attempt))
    }
}

#[derive(Default)]
pub struct Rows {
    jobs: HashMap<JobKey, JobRecord>,
    tasks: HashMap<TaskKey, TaskRecord>,
    changed_jobs: BTreeSet<JobKey>,
    changed_tasks: BTreeSet<TaskKey>,
}

impl Tx {
    /// A job, or NOT_FOUND.
    pub async fn job(&mut self, key: JobKey) -> Result<&JobRecord> {
        if !self.rows.jobs.contains_key(&key) {
            let row: Option<(Vec<u8>,)> = self.row("SELECT record FROM jobs WHERE id = $1", args![key]).await?;
            let (record,) = row.ok_or_else(|| Status::not_found(format!("there is no job {key}")))?;
            self.rows.jobs.insert(key, JobRecord::decode(record.as_slice())?);
        }
        Ok(&self.rows.jobs[&key])
    }

    /// A job that is about to change.
    pub async fn job_mut(&mut self, key: JobKey) -> Result<&mut JobRecord> {
        self.job(key).await?;
        self.rows.changed_jobs.insert(key);
        Ok(self.rows.jobs.entry(key).or_default())
    }

    /// Adds a job.
    pub fn add_job(&mut self, key: JobKey, record: JobRecord) {
        self.rows.changed_jobs.insert(key);
        self.rows.jobs.insert(key, record);
    }

    /// The jobs that `condition`, the rest of a statement after WHERE, selects.
    pub async fn jobs_where(&mut self, condition: &str, args: Vec<Arg>) -> Result<Vec<(JobKey, JobRecord)>> {
        self.flush().await?;
        let rows: Vec<(i64, Vec<u8>)> =
            self.rows(&format!("SELECT id, record FROM jobs WHERE {condition}"), args).await?;
        let mut jobs = Vec::with_capacity(rows.len());
        for (id, record) in rows {
            let record = JobRecord::decode(record.as_slice())?;
            self.rows.jobs.insert(JobKey(id), record.clone());
            jobs.push((JobKey(id), record));
        }
        Ok(jobs)
    }

    /// Removes jobs, their tasks, and the snapshots that no other job has.
    pub async fn delete_jobs(&mut self, keys: &[JobKey]) -> Result<()> {
        self.flush().await?;
        self.rows.jobs.retain(|job, _| !keys.contains(job));
        self.rows.tasks.retain(|task, _| !keys.contains(&task.0));
        let keys: Vec<_> = keys.iter().copied().map(Arg::from).collect();
        for table in ["tasks WHERE job", "job_items WHERE job", "gaps WHERE job"] {
            self.among::<(i64,)>(&format!("DELETE FROM {table} IN (…)"), args![], keys.clone()).await?;
        }
        let snapshots = self.among("DELETE FROM jobs WHERE id IN (…) RETURNING snapshot", args![], keys).await?;
        self.release_snapshots(snapshots.into_iter().map(|(digest,)| digest).collect()).await
    }

    /// Removes those of these snapshots that no job has.
    pub async fn release_snapshots(&mut self, digests: BTreeSet<Vec<u8>>) -> Result<()> {
        self.flush().await?;
        let sql = "DELETE FROM snapshots WHERE digest IN (…) \
            AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.snapshot = snapshots.digest)";
        self.among::<(i64,)>(sql, args![], digests.into_iter().map(Arg::from).collect()).await.map(drop)
    }

    /// Loads tasks ahead of their use, a query for each job.
    pub async fn load_tasks(&mut self, keys: impl IntoIterator<Item = TaskKey>) -> Result<()> {
        let mut wanted = BTreeMap::<JobKey, Vec<Arg>>::new();
        for key in keys.into_iter().filter(|key| !self.rows.tasks.contains_key(key)) {
            wanted.entry(key.0).or_default().push(key.1.into());
        }
        for (job, numbers) in wanted {
            let rows = self
                .among("SELECT number, record FROM tasks WHERE job = $1 AND number IN (…)", args![job], numbers)
                .await?;
            self.keep_tasks(job, rows)?;
        }
        Ok(())
    }

    fn keep_tasks(&mut self, job: JobKey, rows: Vec<(i64, Vec<u8>)>) -> Result<Vec<TaskKey>> {
        let mut keys = Vec::with_capacity(rows.len());
        for (number, sealed) in rows {
            let key = TaskKey(job, number as u32);
            if !self.rows.tasks.contains_key(&key) {
                let record = TaskRecord::decode(self.unseal(sealed)?.as_slice())?;
                self.rows.tasks.insert(key, record);
            }
            keys.push(key);
        }
        Ok(keys)
    }

    /// A task, or NOT_FOUND.
    pub async fn task(&mut self, key: TaskKey) -> Result<&TaskRecord> {
        self.load_tasks([key]).await?;
        Ok(self
            .rows
            .tasks
            .get(&key)
            .ok_or_else(|| Status::not_found(format!("job {} has no task {}", key.0, key.1)))?)
    }

    /// Changes a task, and keeps its job's counts of tasks in step.
    pub async fn change_task<T>(
        &mut self,
        key: TaskKey,
        change: impl FnOnce(&mut TaskRecord, &mut JobRecord) -> T,
    ) -> Result<T> {
        self.task(key).await?;
        self.job_mut(key.0).await?;
        self.rows.changed_tasks.insert(key);
        let (task, job) = (self.rows.tasks.entry(key).or_default(), self.rows.jobs.entry(key.0).or_default());
        let before = task.state();
        let result = change(task, job);
        let counts = job.job_mut().tasks.get_or_insert_default();
        *counts.of(before) -= 1;
        *counts.of(task.state()) += 1;
        Ok(result)
    }

    /// Adds a pending task under the job's next number.
    pub async fn add_task(&mut self, job: JobKey, mut record: TaskRecord) -> Result<()> {
        let counts = self.job_mut(job).await?.job_mut().tasks.get_or_insert_default();
        let key = TaskKey(job, counts.total());
        counts.pending += 1;
        record.task_mut().number = key.1;
        record.task_mut().set_state(TaskState::Pending);
        self.rows.changed_tasks.insert(key);
        self.rows.tasks.insert(key, record);
        Ok(())
    }

    /// Loads a job's first `limit` tasks, from number `from`, that are in one of `states` (any, if none is given).
    pub async fn tasks_in(
        &mut self,
        job: JobKey,
        states: &[TaskState],
        from: u32,
        limit: usize,
    ) -> Result<Vec<TaskKey>> {
        self.flush().await?;
        let states: Vec<_> = states.iter().map(|state| (*state as i32).to_string()).collect();
        let wanted = if states.is_empty() { String::new() } else { format!("AND state IN ({})", states.join(",")) };
        let sql = format!(
            "SELECT number, record FROM tasks WHERE job = $1 {wanted} AND number >= $2 ORDER BY number LIMIT $3"
        );
        let rows = self.rows(&sql, args![job, from, limit]).await?;
        self.keep_tasks(job, rows)
    }

    /// Writes the changed jobs and tasks.
    pub async fn flush(&mut self) -> Result<()> {
        let (jobs, tasks) = (std::mem::take(&mut self.rows.changed_jobs), std::mem::take(&mut self.rows.changed_tasks));
        let jobs = jobs.into_iter().map(|key| job_columns(key, &self.rows.jobs[&key])).collect();
        let task_columns = |key: TaskKey| {
            let record = &self.rows.tasks[&key];
            args![key.0, key.1, record.state() as i32, self.seal(record.encode_to_vec())]
        };
        let tasks = tasks.into_iter().map(task_columns).collect();
        let sql = "INSERT INTO jobs VALUES … ON CONFLICT (id) DO UPDATE SET lane_limit = excluded.lane_limit, \
            state = excluded.state, holding = excluded.holding, due_ms = excluded.due_ms, search = excluded.search, \
            snapshot = excluded.snapshot, record = excluded.record, expire_ms = excluded.expire_ms, \
            took_ms = excluded.took_ms, delivered = excluded.delivered, \
            counted_ms = excluded.counted_ms, task_logs = excluded.task_logs, reaped_end_ms = excluded.reaped_end_ms";
        self.insert(sql, jobs).await?;
        let sql = "INSERT INTO tasks VALUES … ON CONFLICT (job, number) DO UPDATE SET state = excluded.state, record = excluded.record";
        self.insert(sql, tasks).await
    }
}

fn job_columns(key: JobKey, record: &JobRecord) -> Vec<Arg> {
    let (job, spec) = (record.job(), record.spec());
    let unfinished = matches!(job.state(), JobState::Waiting | JobState::Paused) || job.resume_time.is_some();
    let keeps_place = spec.holds_lane && job.start_time.is_some() && unfinished && !record.state_moved;
    let search = format!("{key} {} {}", job.collector, job.errors.join(" ")).to_lowercase();
    let mut columns = args![
        key,
        &job.group,
        &job.collector,
        job.category,
        job.slot_time.map_or(0, millis),
        spec.priority,
        &spec.lane,
        spec.lane_limit,
        job.state,
        job.state().is_active() || keeps_place,
        job.resume_time.map_or(0, millis),
        &search,
        record.snapshot.clone(),
        record.encode_to_vec(),
        job.took_ms().unwrap_or(0),
        job.counters.unwrap_or_default().events_delivered as i64,
    ];
    columns.extend(crate::reaping::columns(record));
    columns
}
