//! The Lake's catalogue: which files each dataset has, what they hold, and the types of its columns.

use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use trawl_proto::timestamp;
use trawl_proto::v1::lake_store_service_server::LakeStoreService;
use trawl_proto::v1::*;

use crate::db::{Arg, JobKey, Result, TaskKey, Tx, Write, args};

const PAGE: usize = 500;
const FILE: &str = "path, events, bytes, earliest_ms, latest_ms, written_ms, expired_ms, job, bounds";
type FileRow = (String, i64, i64, i64, i64, i64, i64, i64, String);

crate::grpc::serve!(LakeStoreService
    writes {
        amend_lake_files(AmendLakeFilesRequest),
        expire_lake_files(ExpireLakeFilesRequest),
        pin_lake_columns(PinLakeColumnsRequest),
    }
    reads {
        list_lake_files(ListLakeFilesRequest) -> ListLakeFilesResponse = |_, tx, request| list(tx, request).await?,
        get_lake_files(GetLakeFilesRequest) -> GetLakeFilesResponse = |_, tx, request| {
            let sql = format!("SELECT {FILE} FROM lake_files WHERE root = $1 AND path IN (…)");
            let rows = tx.among(&sql, args![&request.root], request.keys.iter().map(Arg::from).collect()).await?;
            GetLakeFilesResponse { files: rows.into_iter().map(file).collect() }
        },
        sum_datasets(SumDatasetsRequest) -> SumDatasetsResponse = |_, tx, request| sum(tx, &request.group).await?,
    }
);

fn file((key, events, bytes, earliest, latest, written_ms, expired_ms, job, bounds_json): FileRow) -> LakeFile {
    LakeFile {
        key,
        events: events as u64,
        bytes: bytes as u64,
        earliest_ms: (earliest != i64::MIN).then_some(earliest),
        latest_ms: (latest != i64::MAX).then_some(latest),
        bounds_json,
        written_ms,
        staged: job != 0,
        expired: expired_ms != 0,
        ..Default::default()
    }
}

fn row(root: &str, file: &LakeFile, written_ms: i64, TaskKey(job, task): TaskKey) -> Vec<Arg> {
    let (earliest, latest) = (file.earliest_ms.unwrap_or(i64::MIN), file.latest_ms.unwrap_or(i64::MAX));
    args![root, &file.key, file.events, file.bytes, earliest, latest, written_ms, 0, job, task, &file.bounds_json]
}

async fn place(tx: &mut Tx, group: &str, dataset: &str, root: &str) -> Result<()> {
    let sql = "INSERT INTO lake_datasets VALUES ($1, $2, $3) ON CONFLICT (grp, id) DO UPDATE SET root = excluded.root";
    tx.run(sql, args![group, dataset, root]).await.map(drop)
}

/// Enters a checkpoint's files, unseen, and takes their entries out of `commit`, which needs only to know of them.
pub async fn stage(tx: &mut Tx, key: TaskKey, commit: &mut Commit) -> Result<()> {
    let files: Vec<_> = commit.files.iter_mut().filter_map(|file| file.lake.as_mut()).map(std::mem::take).collect();
    for (dataset, root) in files.iter().map(|file| (&file.dataset, &file.root)).collect::<BTreeMap<_, _>>() {
        let group = tx.job(key.0).await?.job().group.clone();
        place(tx, &group, dataset, root).await?;
    }
    let rows = files.iter().map(|file| row(&file.root, file, tx.now_ms, key)).collect();
    tx.insert("INSERT INTO lake_files VALUES …", rows).await
}

/// Shows the files of a task's checkpoints so far, which it has said are published.
pub async fn show(tx: &mut Tx, key: TaskKey) -> Result<()> {
    if tx.task(key).await?.unpublished.iter().flat_map(|commit| &commit.files).any(|file| file.lake.is_some()) {
        tx.run("UPDATE lake_files SET job = 0 WHERE job > 0 AND job = $1 AND task = $2", args![key.0, key.1]).await?;
    }
    Ok(())
}

async fn list(tx: &mut Tx, request: ListLakeFilesRequest) -> Result<ListLakeFilesResponse> {
    let (earliest, latest) = (request.earliest_ms.unwrap_or(i64::MIN), request.latest_ms.unwrap_or(i64::MAX));
    let (start, written) = if request.with_late_arrivals { (i64::MIN, earliest) } else { (earliest, i64::MAX) };
    let (time, key) =
        request.after.map_or((start, String::new()), |last| (last.latest_ms.unwrap_or(i64::MAX), last.key));
    let sql = format!(
        "SELECT {FILE} FROM lake_files WHERE root = $1 AND (latest_ms, path) > ($2, $3) AND earliest_ms < $4 \
        AND (latest_ms >= $5 OR written_ms >= $6) AND job + expired_ms = 0 ORDER BY latest_ms, path LIMIT {PAGE}"
    );
    let rows = tx.rows(&sql, args![&request.root, time, &key, latest, earliest, written]).await?;
    Ok(ListLakeFilesResponse { files: rows.into_iter().map(file).collect() })
}

async fn sum(tx: &mut Tx, group: &str) -> Result<SumDatasetsResponse> {
    let sql = "SELECT id, root FROM lake_datasets WHERE grp = $1 ORDER BY id";
    let mut datasets = Vec::new();
    for (id, url) in tx.rows::<(String, String)>(sql, args![group]).await? {
        let sql = "SELECT COUNT(*), CAST(COALESCE(SUM(events), 0) AS BIGINT), CAST(COALESCE(SUM(bytes), 0) AS BIGINT), \
            COALESCE(MIN(NULLIF(earliest_ms, $2)), $2), COALESCE(MAX(NULLIF(latest_ms, $3)), $3) \
            FROM lake_files WHERE root = $1 AND expired_ms = 0 AND job = 0";
        let (files, events, bytes, earliest, latest): (i64, i64, i64, i64, i64) =
            tx.row(sql, args![&url, i64::MIN, i64::MAX]).await?.unwrap_or_default();
        let sql = "SELECT written_ms FROM lake_files WHERE root = $1 AND job = 0 ORDER BY written_ms LIMIT 1";
        let oldest: Option<(i64,)> = tx.row(sql, args![&url]).await?;
        datasets.push(DatasetSummary {
            id,
            url,
            files: files as u64,
            events: events as u64,
            bytes: bytes as u64,
            earliest: (earliest != i64::MIN).then(|| timestamp(earliest)),
            latest: (latest != i64::MAX).then(|| timestamp(latest)),
            oldest_write_time: oldest.map(|(ms,)| timestamp(ms)),
        });
    }
    Ok(SumDatasetsResponse { datasets })
}

#[async_trait]
impl Write for AmendLakeFilesRequest {
    type Reply = AmendLakeFilesResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<AmendLakeFilesResponse> {
        place(tx, &self.group, &self.dataset, &self.root).await?;
        // A file whose task may publish it again stays that task's, out of retention's reach.
        let sql = "DELETE FROM lake_files WHERE root = $1 AND path IN (…) \
            AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = lake_files.job)";
        let keys = self.found.iter().map(|file| &file.key).chain(&self.gone);
        tx.among::<()>(sql, args![&self.root], keys.map(Arg::from).collect()).await?;
        let rows = self.found.iter().map(|file| row(&self.root, file, file.written_ms, TaskKey(JobKey(0), 0)));
        tx.insert("INSERT INTO lake_files VALUES … ON CONFLICT DO NOTHING", rows.collect()).await?;
        Ok(AmendLakeFilesResponse {})
    }
}

#[async_trait]
impl Write for ExpireLakeFilesRequest {
    type Reply = ExpireLakeFilesResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<ExpireLakeFilesResponse> {
        let sql =
            "UPDATE lake_files SET expired_ms = $2 WHERE root = $1 AND expired_ms = 0 AND written_ms < $3 AND job = 0";
        tx.run(sql, args![&self.root, tx.now_ms, tx.now_ms.saturating_sub_unsigned(self.retention_ms)]).await?;
        // Any group may have a dataset in this folder, and it would have the same id.
        let active = tx.jobs_where("grp IN (SELECT name FROM worker_groups) AND state IN (2, 3)", args![]).await?;
        let replays = active.iter().filter(|(_, record)| record.spec().replays == self.dataset);
        let first_start = replays.filter_map(|(_, record)| record.job().start_time.map(trawl_proto::millis)).min();
        let sql =
            format!("SELECT path FROM lake_files WHERE root = $1 AND expired_ms > 0 AND expired_ms < $2 LIMIT {PAGE}");
        let rows: Vec<(String,)> = tx.rows(&sql, args![&self.root, first_start.unwrap_or(i64::MAX)]).await?;
        Ok(ExpireLakeFilesResponse { keys: rows.into_iter().map(|(key,)| key).collect() })
    }
}

#[async_trait]
impl Write for PinLakeColumnsRequest {
    type Reply = PinLakeColumnsResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<PinLakeColumnsResponse> {
        let sql = "SELECT name, kind FROM lake_columns WHERE root = $1 ORDER BY ordinal";
        let rows: Vec<(String, String)> = tx.rows(sql, args![&self.root]).await?;
        let mut columns: Vec<_> = rows.into_iter().map(|(name, r#type)| LakeColumn { name, r#type }).collect();
        // SQL engines cannot tell `Host` from `host`.
        let mut taken: HashSet<_> = columns.iter().map(|column| column.name.to_lowercase()).collect();
        let mut added = Vec::new();
        for column in &self.wanted {
            if columns.len() < self.limit as usize && taken.insert(column.name.to_lowercase()) {
                added.push(args![&self.root, columns.len(), &column.name, &column.r#type]);
                columns.push(column.clone());
            }
        }
        tx.insert("INSERT INTO lake_columns VALUES …", added).await?;
        Ok(PinLakeColumnsResponse { columns })
    }
}
