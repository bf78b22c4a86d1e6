//! Jobs against real servers, each test in a database of its own.

mod refusals;
mod statements;
mod tracking;
mod values;

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;
use trawl_engine::Body;
use trawl_engine::tracking::Memory;
use trawl_engine::tracking::column::ColumnMerge;
use trawl_model::config::DatabaseType::{self, Mysql, Postgres, Sqlite};

use crate::http::mock::Job;
use crate::{Failure, Feed, Part, Policy};

const ALL: [DatabaseType; 3] = [Postgres, Mysql, Sqlite];
const SERVERS: [DatabaseType; 2] = [Postgres, Mysql];
/// As Cribl's users write it.
const NEW_ROWS: &str = "`SELECT * FROM t WHERE ${state && state.id ? `id > ${state.id.value}` : '1 = 1'} ORDER BY id`";

/// A database, and a collector of it with its memory.
struct Case {
    kind: DatabaseType,
    url: String,
    writer: AnyConnection,
    conf: Value,
    connection: Value,
    column: Option<&'static str>,
    memory: Memory,
    policy: Arc<Policy>,
    /// The log of the last run.
    log: String,
    folder: TempDir,
}

async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

impl Case {
    async fn new(kind: DatabaseType, setup: &str) -> Case {
        static POSTGRES: LazyLock<trawl_testkit::Postgres> = LazyLock::new(trawl_testkit::Postgres::start);
        static MARIADB: LazyLock<trawl_testkit::MariaDb> = LazyLock::new(trawl_testkit::MariaDb::start);
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let (name, folder) = (format!("case{}", MADE.fetch_add(1, Ordering::Relaxed)), TempDir::new().unwrap());
        let url = if kind == Sqlite {
            format!("sqlite://{}/{name}.db?mode=rwc", folder.path().display())
        } else {
            let server = if kind == Postgres { POSTGRES.url() } else { MARIADB.url() };
            connect(&server).await.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
            format!("{}/{name}", server.trim_end_matches("/postgres"))
        };
        let mut case = Case {
            kind,
            writer: connect(&url).await,
            conf: json!({"connectionId": "db", "query": "SELECT * FROM t"}),
            connection: json!({"id": "db", "databaseType": format!("{kind:?}"), "connectionString": url}),
            url,
            column: None,
            memory: Memory { state: json!({}), fingerprints: Vec::new() },
            policy: Arc::default(),
            log: String::new(),
            folder,
        };
        case.sql(setup).await;
        case
    }

    /// A table `t (id, v)` of the rows 1 to `count`, in which `v` is the expression `v` of `n`.
    async fn numbered(kind: DatabaseType, count: u32, v: &str) -> Case {
        let numbers = match kind {
            Mysql => format!("SELECT seq AS n FROM seq_1_to_{count}"),
            _ => format!(
                "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) SELECT n FROM s"
            ),
        };
        let rows = format!("SELECT n, {v} FROM ({numbers}) AS numbers ORDER BY n * 7919 % 101");
        Case::new(kind, &format!("CREATE TABLE t (id bigint, v bigint); INSERT INTO t {rows}")).await
    }

    fn tracking(mut self, column: &'static str, query: &str) -> Case {
        (self.column, self.conf["query"]) = (Some(column), query.into());
        self
    }

    async fn sql(&mut self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.writer).await.unwrap();
    }

    async fn number(&mut self, sql: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut self.writer).await.unwrap()
    }

    fn job(&self) -> Job {
        let mut job = Job::new("database", self.conf.clone(), &[], vec![self.connection.clone()]);
        job.context.collector.schedule.run.state_tracking.tracking_column = self.column.map(String::from);
        job.context.fingerprints = Some(self.memory.fingerprints.clone());
        (job.context.state, job.context.policy) = (self.memory.state.clone(), self.policy.clone());
        job
    }

    /// Runs a job whose attempts die after `parts` parts each, and are resumed as an executor would.
    async fn run_dying_after(&mut self, parts: usize) -> Result<Vec<Value>, Failure> {
        let (job, mut rows) = (self.job(), Vec::new());
        let lookback = job.context.collector.schedule.run.state_tracking.lookback;
        let mut merge = self.column.map(|column| ColumnMerge::new(column, lookback, self.memory.clone()).unwrap());
        for item in job.discover().await? {
            let mut task = Task::default();
            loop {
                task.parts_left = parts;
                let before = task.cursor.clone();
                match job.source().await.collect(&item, before.clone(), &mut task, &job.log).await {
                    Err(failure) if failure.message == DIED && task.cursor != before => task.rows.truncate(task.kept),
                    ended => break ended?,
                }
            }
            merge.iter_mut().for_each(|merge| merge.add(&task.share).unwrap());
            rows.extend(task.rows);
        }
        self.memory = merge.map_or(self.memory.clone(), ColumnMerge::finish);
        self.log = job.log.0.lock().clone();
        Ok(rows)
    }

    /// Runs a job that is cancelled when each of its tasks has had so many parts.
    async fn run_cancelled(&mut self, mut parts: impl FnMut() -> usize) -> Vec<Value> {
        let (job, mut rows) = (self.job(), Vec::new());
        let mut merge = ColumnMerge::new(self.column.unwrap(), Duration::ZERO, self.memory.clone()).unwrap();
        for item in job.discover().await.unwrap() {
            let mut task = Task { parts_left: parts(), ..Task::default() };
            if let Err(failure) = job.source().await.collect(&item, None, &mut task, &job.log).await {
                assert_eq!(failure.message, DIED);
            }
            merge.add(&task.share).unwrap();
            rows.extend(task.rows.drain(..task.kept));
        }
        self.memory = merge.cancel();
        rows
    }

    async fn rows(&mut self) -> Vec<Value> {
        self.run_dying_after(usize::MAX).await.unwrap_or_else(|failure| panic!("{:?}: {failure}", self.kind))
    }

    async fn ids(&mut self) -> Vec<u64> {
        ids(&self.rows().await)
    }

    async fn failure(&mut self) -> String {
        self.run_dying_after(usize::MAX).await.expect_err("the job succeeded").message
    }
}

fn ids(rows: &[Value]) -> Vec<u64> {
    let mut ids: Vec<_> = rows.iter().map(|row| row["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    ids
}

const DIED: &str = "the executor died";

#[derive(Default)]
struct Task {
    rows: Vec<Value>,
    parts_left: usize,
    /// What the last cursor covers.
    kept: usize,
    cursor: Option<Value>,
    share: Vec<u8>,
}

#[async_trait]
impl Feed for Task {
    async fn read(&mut self, part: Part) -> Result<u64, Failure> {
        self.parts_left = self.parts_left.checked_sub(1).ok_or_else(|| Failure::transient(DIED))?;
        let (Body::Seekable(mut body), mut text) = (part.body, String::new()) else { panic!("a live part") };
        body.read_to_string(&mut text).unwrap();
        assert!(text.len() < 16 << 10, "rows are not streamed");
        self.rows.extend(text.lines().map(|line| serde_json::from_str::<Value>(line).expect(line)));
        Ok(text.lines().count() as u64)
    }

    async fn reached(&mut self, cursor: Value) -> Result<(), Failure> {
        (self.cursor, self.kept) = (Some(cursor), self.rows.len());
        Ok(())
    }

    async fn reached_with(&mut self, cursor: Value, share: Vec<u8>) -> Result<(), Failure> {
        self.share = share;
        self.reached(cursor).await
    }

    fn share(&self) -> &[u8] {
        &self.share
    }
}
