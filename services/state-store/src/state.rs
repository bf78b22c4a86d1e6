//! Collectors' state: moved by jobs, edited by users, and kept as history.

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::v1::{
    CollectorState, DeleteStateRequest, DeleteStateResponse, FinishJobRequest, FrozenState, GetStateRequest,
    GetStateResponse, JobRecord, ListStateHistoryRequest, ListStateHistoryResponse, SetStateRequest, SetStateResponse,
};
use trawl_proto::{millis, timestamp};
use trawl_runtime::request::{self, invalid};

use crate::db::{Arg, Result, Tx, Write, args};

const MAX_STATE_BYTES: usize = 1 << 20;
const HISTORY: i64 = 1000;
/// The jobs that are looked at for a gap.
const GAPS_SOUGHT: i64 = 20;
const NO_HORIZON: i64 = i64::MIN;

/// Version, JSON, time and job.
type Value = (i64, String, i64, String);

fn shown((version, json, at_ms, job_id): Value) -> CollectorState {
    CollectorState { json, etag: version.to_string(), update_time: (version > 0).then(|| timestamp(at_ms)), job_id }
}

/// The first two parameters of every statement here.
fn owner(group: &str, collector: &str) -> Result<Vec<Arg>> {
    Ok(args![request::group(group)?, request::required("collector", collector)?])
}

async fn current(tx: &mut Tx, owner: &[Arg]) -> Result<Value> {
    let sql = "SELECT version, json, at_ms, job FROM states WHERE grp = $1 AND collector = $2";
    Ok(tx.row(sql, owner.to_vec()).await?.unwrap_or_default())
}

/// What replaces a collector's state.
struct Next<'a> {
    json: &'a str,
    fingerprints: &'a [u8],
    horizon_ms: i64,
    job: &'a str,
}

async fn replace(tx: &mut Tx, owner: Vec<Arg>, old: Value, next: Next<'_>) -> Result<Value> {
    let version = old.0 + 1;
    let sql = "INSERT INTO states VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (grp, collector) DO UPDATE SET \
        version = $3, json = $4, fingerprints = $5, horizon_ms = $6, at_ms = $7, job = $8";
    let values = args![version, next.json, next.fingerprints.to_vec(), next.horizon_ms, tx.now_ms, next.job];
    tx.run(sql, [owner.clone(), values].concat()).await?;
    if old.1 != next.json {
        let entry = args![version, next.json, tx.now_ms, next.job];
        tx.run("INSERT INTO state_history VALUES ($1, $2, $3, $4, $5, $6)", [owner.clone(), entry].concat()).await?;
        let sql = "DELETE FROM state_history WHERE grp = $1 AND collector = $2 AND version <= \
            (SELECT version FROM state_history WHERE grp = $1 AND collector = $2 ORDER BY version DESC LIMIT 1 OFFSET $3)";
        tx.run(sql, [owner, args![HISTORY]].concat()).await?;
    }
    Ok((version, next.json.to_owned(), tx.now_ms, next.job.to_owned()))
}

/// The state for a job that is starting.
pub async fn freeze(tx: &mut Tx, group: &str, collector: &str) -> Result<FrozenState> {
    let sql = "SELECT version, json, horizon_ms FROM states WHERE grp = $1 AND collector = $2";
    let (version, json, horizon_ms) =
        tx.row(sql, args![group, collector]).await?.unwrap_or((0_i64, String::new(), NO_HORIZON));
    Ok(FrozenState { version: version as u64, json, horizon_ms: (horizon_ms != NO_HORIZON).then_some(horizon_ms) })
}

/// The fingerprints that go with a job's frozen state. An edit since then has forgotten them.
/// A retry after state has moved gets the present ones, since later jobs may have read its stretch too.
pub async fn fingerprints(tx: &mut Tx, record: &JobRecord) -> Result<Vec<u8>> {
    let Some(frozen) = &record.frozen else { return Ok(Vec::new()) };
    let sql = "SELECT fingerprints FROM states WHERE grp = $1 AND collector = $2 AND version BETWEEN $3 AND $4";
    let newest = if record.state_moved { i64::MAX } else { frozen.version as i64 };
    let row = tx.row(sql, args![&record.job().group, &record.job().collector, frozen.version, newest]).await?;
    Ok(row.map_or_default(|(fingerprints,)| fingerprints))
}

/// Stores the fingerprints that a retry has added to, unless a user's edit was the last to touch the state.
pub async fn remember(tx: &mut Tx, record: &JobRecord, fingerprints: &[u8]) -> Result<()> {
    let sql = "UPDATE states SET fingerprints = $3 WHERE grp = $1 AND collector = $2 AND job <> ''";
    tx.run(sql, args![&record.job().group, &record.job().collector, fingerprints.to_vec()]).await.map(drop)
}

/// Stores a finished job's state, unless a user has edited it since the job started. Says whether it did.
pub async fn move_on(tx: &mut Tx, record: &JobRecord, finish: &FinishJobRequest, listed_all: bool) -> Result<bool> {
    let (job, frozen) = (record.job(), record.frozen.clone().unwrap_or_default());
    let horizon = if record.spec().tracks_objects { job.earliest } else { job.create_time };
    let horizon_ms = if listed_all { horizon.map(millis) } else { frozen.horizon_ms }.unwrap_or(NO_HORIZON);
    let next = Next { json: &finish.state_json, fingerprints: &finish.fingerprints, horizon_ms, job: &job.id };
    succeed(tx, record, next).await
}

/// Stores a cancelled job's fingerprints beside the state that it started from, likewise.
pub async fn stay(tx: &mut Tx, record: &JobRecord, fingerprints: &[u8]) -> Result<()> {
    let frozen = record.frozen.clone().unwrap_or_default();
    let horizon_ms = frozen.horizon_ms.unwrap_or(NO_HORIZON);
    succeed(tx, record, Next { json: &frozen.json, fingerprints, horizon_ms, job: &record.job().id }).await.map(drop)
}

async fn succeed(tx: &mut Tx, record: &JobRecord, next: Next<'_>) -> Result<bool> {
    let owner = args![&record.job().group, &record.job().collector];
    let old = current(tx, &owner).await?;
    if old.0 as u64 != record.frozen.as_ref().map_or(0, |frozen| frozen.version) {
        return Ok(false);
    }
    replace(tx, owner, old, next).await.map(|_| true)
}

/// Whether another job of the collector has moved state past tasks that can still be retried.
pub async fn follows_gaps(tx: &mut Tx, record: &JobRecord) -> Result<bool> {
    if !record.has_unsaved_fingerprints() {
        return Ok(false);
    }
    // Such a job is incomplete, or its retry is paused, failed or waiting. It is older than any that has yet to start.
    // With `+ 0` the database goes by the index of states, and not through all the group's jobs in order.
    for states in ["state IN (4, 6, 7)", "state = 1"] {
        let condition = format!("grp = $1 AND lane = $2 AND {states} ORDER BY id + 0 LIMIT $3");
        let jobs = tx.jobs_where(&condition, args![&record.job().group, &record.spec().lane, GAPS_SOUGHT]).await?;
        if jobs.iter().any(|(_, other)| other.state_moved) {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn edit(tx: &mut Tx, owner: Vec<Arg>, etag: &str, json: &str) -> Result<Value> {
    let old = current(tx, &owner).await?;
    if !etag.is_empty() && etag != old.0.to_string() {
        return Err(Status::aborted(format!("the state has changed: its etag is {}, not {etag}", old.0)).into());
    }
    replace(tx, owner, old, Next { json, fingerprints: &[], horizon_ms: NO_HORIZON, job: "" }).await
}

#[async_trait]
impl Write for SetStateRequest {
    type Reply = SetStateResponse;

    fn request_id(&self) -> &str {
        &self.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<SetStateResponse> {
        if self.json.len() > MAX_STATE_BYTES {
            return Err(invalid("json", "is larger than 1 MiB").into());
        }
        let object: serde_json::Map<_, _> = serde_json::from_str(self.json.trim_start_matches('\u{feff}'))
            .map_err(|error| invalid("json", format!("is not a JSON object: {error}")))?;
        let json = serde_json::Value::Object(object).to_string();
        let value = edit(tx, owner(&self.group, &self.collector)?, &self.etag, &json).await?;
        Ok(SetStateResponse { state: Some(shown(value)) })
    }
}

#[async_trait]
impl Write for DeleteStateRequest {
    type Reply = DeleteStateResponse;

    fn request_id(&self) -> &str {
        &self.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<DeleteStateResponse> {
        let owner = owner(&self.group, &self.collector)?;
        edit(tx, owner.clone(), &self.etag, "").await?;
        tx.run("DELETE FROM ledger WHERE grp = $1 AND collector = $2", owner).await?;
        Ok(DeleteStateResponse {})
    }
}

pub async fn get(tx: &mut Tx, request: &GetStateRequest) -> Result<GetStateResponse> {
    let owner = owner(&request.group, &request.collector)?;
    let state = Some(shown(current(tx, &owner).await?));
    let count: Option<(i64,)> = tx.row("SELECT COUNT(*) FROM ledger WHERE grp = $1 AND collector = $2", owner).await?;
    Ok(GetStateResponse { state, tracked_objects: count.map_or(0, |(count,)| count as u64) })
}

pub async fn history(tx: &mut Tx, request: &ListStateHistoryRequest) -> Result<ListStateHistoryResponse> {
    let (size, before) =
        (request::page_size(request.page_size), request::page_token(&request.page_token)?.unwrap_or(i64::MAX));
    let sql = "SELECT version, json, at_ms, job FROM state_history \
        WHERE grp = $1 AND collector = $2 AND version < $3 ORDER BY version DESC LIMIT $4";
    let mut values: Vec<Value> =
        tx.rows(sql, [owner(&request.group, &request.collector)?, args![before, size + 1]].concat()).await?;
    let next_page_token = request::end_page(&mut values, size, |value| value.0.to_string());
    Ok(ListStateHistoryResponse { states: values.into_iter().map(shown).collect(), next_page_token })
}
