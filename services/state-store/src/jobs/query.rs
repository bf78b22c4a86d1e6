//! Reading jobs and tasks.

use trawl_proto::millis;
use trawl_proto::v1::{
    GetPlanResponse, JobCategory, JobOrder, ListJobsRequest, ListJobsResponse, ListTasksRequest, ListTasksResponse,
    ReadSharesRequest, ReadSharesResponse, TaskRecord, TaskState,
};
use trawl_runtime::request::{self, invalid};

use crate::db::{Arg, JobKey, Result, TaskKey, Tx, args};
use crate::state;

/// Shares in one reply. Each may hold a few megabytes of fingerprints.
const SHARES_AT_ONCE: usize = 50;

/// Conditions and their parameters.
#[derive(Default)]
struct Conditions {
    clauses: Vec<String>,
    args: Vec<Arg>,
}

impl Conditions {
    /// Adds a clause in which each `?` stands for the next of `args`.
    fn and(&mut self, clause: &str, args: Vec<Arg>) {
        let mut clause = clause.to_owned();
        for arg in args {
            self.args.push(arg);
            clause = clause.replacen('?', &format!("${}", self.args.len()), 1);
        }
        self.clauses.push(clause);
    }
}

/// A page starts after the last one's final row, so its cost does not grow with the table.
pub async fn jobs(tx: &mut Tx, query: &ListJobsRequest) -> Result<ListJobsResponse> {
    let mut all = Conditions::default();
    all.and("grp = ?", args![request::group(&query.group)?]);
    if query.category() != JobCategory::Unspecified {
        // The sum keeps SQLite to the collector's index, which is by far the narrower.
        all.and(if query.collector.is_empty() { "category = ?" } else { "category + 0 = ?" }, args![query.category]);
    }
    if !query.collector.is_empty() {
        all.and("collector = ?", args![&query.collector]);
    }
    if !query.text.is_empty() {
        let text = query.text.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
        all.and("search LIKE ? ESCAPE '!'", args![&format!("%{text}%")]);
    }
    for (clause, time) in [("id >= ?", query.created_from), ("id < ?", query.created_to)] {
        if let Some(time) = time {
            all.and(clause, args![millis(time).saturating_mul(1000)]);
        }
    }

    let (direction, beyond) = if query.ascending { ("ASC", '>') } else { ("DESC", '<') };
    let column = match query.order() {
        JobOrder::Unspecified | JobOrder::Created => None,
        JobOrder::Collector => Some("collector"),
        JobOrder::State => Some("state"),
        JobOrder::Category => Some("category"),
        JobOrder::Duration => Some("took_ms"),
        JobOrder::Events => Some("delivered"),
    };
    if !query.page_token.is_empty() {
        let (id, value) = query.page_token.split_once(' ').unwrap_or((&query.page_token, ""));
        let id = JobKey::parse(id).map_err(|_| invalid("page_token", "is not a token that this call returned"))?;
        match column {
            None => all.and(&format!("id {beyond} ?"), args![id]),
            Some("collector") => all.and(&format!("(collector, id) {beyond} (?, ?)"), args![value, id]),
            Some(column) => {
                let number: i64 = request::page_token(value)?.unwrap_or(0);
                all.and(&format!("({column}, id) {beyond} (?, ?)"), args![number, id])
            }
        }
    }
    let size = request::page_size(query.page_size);
    let first = column.map_or_default(|column| format!("{column} {direction},"));
    let order = format!("ORDER BY {first} id {direction} LIMIT {}", size + 1);
    let sql = format!("{} {order}", in_states(query, all.clauses.join(" AND "), &order));
    let mut jobs: Vec<_> =
        tx.jobs_where(&sql, all.args).await?.into_iter().filter_map(|(_, record)| record.job).collect();
    let next_page_token = request::end_page(&mut jobs, size, |job| match query.order() {
        JobOrder::Collector => format!("{} {}", job.id, job.collector),
        JobOrder::State => format!("{} {}", job.id, job.state),
        JobOrder::Category => format!("{} {}", job.id, job.category),
        JobOrder::Duration => format!("{} {}", job.id, job.took_ms().unwrap_or(0)),
        JobOrder::Events => format!("{} {}", job.id, job.counters.unwrap_or_default().events_delivered),
        JobOrder::Unspecified | JobOrder::Created => job.id.clone(),
    });
    Ok(ListJobsResponse { jobs, next_page_token })
}

/// Narrows `conditions` to the query's states, with a search for each. Given several at once, SQLite reads every job.
fn in_states(query: &ListJobsRequest, conditions: String, order: &str) -> String {
    let states: std::collections::BTreeSet<_> = query.states().map(|state| state as i32).collect();
    let search =
        |state| format!("SELECT id FROM (SELECT id FROM jobs WHERE {conditions} AND state = {state} {order}) AS s");
    match states.len() {
        0 if query.states.is_empty() => conditions,
        0 | 1 => format!("{conditions} AND state = {}", states.first().unwrap_or(&0)),
        _ => format!("id IN ({})", states.iter().map(search).collect::<Vec<_>>().join(" UNION ALL ")),
    }
}

async fn records(tx: &mut Tx, job: JobKey, states: &[TaskState], from: u32, limit: usize) -> Result<Vec<TaskRecord>> {
    let mut records = Vec::new();
    for key in tx.tasks_in(job, states, from, limit).await? {
        records.push(tx.task(key).await?.clone());
    }
    Ok(records)
}

pub async fn tasks(tx: &mut Tx, query: &ListTasksRequest) -> Result<ListTasksResponse> {
    let (job, size) = (JobKey::parse(&query.job_id)?, request::page_size(query.page_size));
    let total = tx.job(job).await?.job().tasks.unwrap_or_default().total() as usize;
    if query.sample {
        return sample(tx, job, total, size.min(total)).await;
    }
    let states: Vec<_> = query.states().collect();
    let from = request::page_token(&query.page_token)?.unwrap_or(0);
    let mut tasks: Vec<_> =
        records(tx, job, &states, from, size + 1).await?.into_iter().filter_map(|record| record.task).collect();
    let next_page_token = request::end_page(&mut tasks, size, |task| (task.number + 1).to_string());
    Ok(ListTasksResponse { tasks, next_page_token })
}

/// Tasks are numbered without holes, so a sample costs the same however many there are.
async fn sample(tx: &mut Tx, job: JobKey, total: usize, size: usize) -> Result<ListTasksResponse> {
    let keys = (0..size).map(|index| TaskKey(job, (index * (total - 1) / (size - 1).max(1)) as u32));
    tx.load_tasks(keys.clone()).await?;
    let mut tasks = Vec::with_capacity(size);
    for key in keys {
        tasks.push(tx.task(key).await?.task().clone());
    }
    Ok(ListTasksResponse { tasks, next_page_token: String::new() })
}

pub async fn shares(tx: &mut Tx, request: &ReadSharesRequest) -> Result<ReadSharesResponse> {
    let tasks = records(tx, JobKey::parse(&request.job_id)?, &[], request.after + 1, SHARES_AT_ONCE).await?;
    let only_share = |record: TaskRecord| TaskRecord { task: record.task, share: record.share, ..Default::default() };
    Ok(ReadSharesResponse { tasks: tasks.into_iter().map(only_share).collect() })
}

pub async fn plan(tx: &mut Tx, job_id: &str, installation: &str) -> Result<GetPlanResponse> {
    let record = tx.job(JobKey::parse(job_id)?).await?.clone();
    let sealed = tx.row("SELECT objects FROM snapshots WHERE digest = $1", args![record.snapshot.clone()]).await?;
    let (sealed,) =
        sealed.ok_or_else(|| tonic::Status::data_loss(format!("the configuration of job {job_id} is gone")))?;
    Ok(GetPlanResponse {
        objects_json: tx.unseal_text(sealed)?,
        fingerprints: state::fingerprints(tx, &record).await?,
        follows_gaps: state::follows_gaps(tx, &record).await?,
        installation: installation.to_owned(),
        record: Some(record),
    })
}
