//! What a case needs around it, and its runs.

use std::fs::{self, File};
use std::io::Read;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::{Value, json};
use trawl_integration_tests::cluster::Cluster;
use trawl_integration_tests::config::{T0, collector, files, with};
use trawl_integration_tests::{Running, Trawl, get, visible_files};
use trawl_testkit::{MariaDb, Minio, Postgres, tool};

use super::cases::{BLOCK, Case, Host, Source, block};
use super::mocks::{Mocks, bucket};
use crate::corpus::document;
use crate::timed;

const PROCESSES: [&str; 5] = ["coordinator", "artifact", "store", "scheduler", "executor"];
const OWNERS: &str = "app,owner\nledger,ana\ncatalog,bo\nsessions,cy\nmailer,di\nrouter,ed\n";
const TABLE: &str = "CREATE TABLE events (time text, status int, request_id text, app text, host text, region text, \
    remote_addr text, verb text, url text, agent text, size bigint, took_ms double precision)";

pub struct Cost {
    pub wall: Duration,
    /// Of Trawl's own processes.
    pub processor: Duration,
}

enum Processes {
    Run(Trawl),
    Server(Running, Trawl),
    Cluster(Box<Cluster>),
}

pub struct Rig<'a> {
    case: &'a Case,
    processes: Processes,
    mocks: Mocks,
    destination: Value,
    minio: Option<Minio>,
    postgres: Option<Postgres>,
    mariadb: Option<MariaDb>,
}

impl<'a> Rig<'a> {
    pub fn new(mut trawl: Trawl, case: &'a Case) -> anyhow::Result<Self> {
        let (mocks, kind) = (Mocks::new()?, case.destination["type"].as_str());
        let minio = (kind == Some("s3") || case.source.is_minio()).then(Minio::start);
        let mock = (case.source == Source::ObjectAnEvent).then(|| bucket(document(case.shape, &block()[..1], 1)));
        if let Some(port) = mock.transpose()?.or(minio.as_ref().map(Minio::port)) {
            let port = if case.is_distant { mocks.distant(port)? } else { port };
            trawl.set_env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"));
            trawl.set_env("AWS_ACCESS_KEY_ID", Minio::ACCESS_KEY);
            trawl.set_env("AWS_SECRET_ACCESS_KEY", Minio::SECRET_KEY);
        }
        let place = match kind {
            Some("devnull") => json!({}),
            Some("filesystem") => json!({"destPath": trawl.path("out"), "partitionExpr": ""}),
            Some("s3") => json!({"bucket": "trawl", "destPath": "out", "partitionExpr": ""}),
            Some("open_telemetry") => json!({"endpoint": mocks.receiver()?}),
            _ => json!({"url": mocks.receiver()?}),
        };
        let processes = match case.host {
            Host::Run => Processes::Run(trawl),
            Host::Server => Processes::Server(trawl.serve(&[]), trawl),
            Host::Cluster => {
                let mut cluster = Cluster::for_measuring(trawl);
                cluster.start(&PROCESSES);
                cluster.await_orchestrator("coordinator", 1, |name| name == "coordinator");
                cluster.trawl.set_env("TRAWL_SERVER", cluster.url("coordinator").context("a URL")?);
                Processes::Cluster(cluster.into())
            }
        };
        let destination = with(with(json!({"kind": "Destination", "id": "to"}), place), case.destination.clone());
        let postgres = (case.source == Source::Postgres).then(Postgres::start);
        let mariadb = (case.source == Source::MySql).then(MariaDb::start);
        Ok(Self { case, processes, mocks, destination, minio, postgres, mariadb })
    }

    fn trawl(&self) -> &Trawl {
        match &self.processes {
            Processes::Run(trawl) | Processes::Server(_, trawl) => trawl,
            Processes::Cluster(cluster) => &cluster.trawl,
        }
    }

    /// Lays out so many blocks of input and the configuration that reads them. Returns the size of their text.
    pub fn load(&self, blocks: usize) -> anyhow::Result<usize> {
        let (trawl, Case { shape, source, rule, function, .. }) = (self.trawl(), self.case);
        let (events, times, copies) = match source {
            Source::File | Source::Object => (BLOCK, blocks, 1),
            Source::FileAnEvent | Source::ObjectAnEvent => (1, 1, blocks * BLOCK),
            Source::ObjectABlock | Source::Postgres | Source::MySql => (BLOCK, 1, blocks),
        };
        let (text, folder) = (document(*shape, &block()[..events], times), format!("in-{blocks}"));
        let name = |copy: usize| format!("{folder}/{}/{copy}", copy / 1000);
        let first = trawl.write(&name(0), &text);
        // A time without a year takes the file's.
        File::open(&first)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(T0))?;

        let mut objects = vec![
            self.destination.clone(),
            json!({"id": "rules", "rules": [with(json!({"name": "only"}), rule.clone())]}),
            json!({"id": "functions", "conf": {"functions": Vec::from_iter(function)}}),
            json!({"kind": "Lookup", "id": "owners.csv", "content": OWNERS}),
        ];
        let collector = if let Some(minio) = self.minio.as_ref().filter(|_| source.is_minio()) {
            put(minio, &first, &format!("{folder}/[1-{copies}]/log"))?;
            collector("s3", json!({"bucket": minio.bucket(), "path": folder + "/${copy}/"}))
        } else if *source == Source::ObjectAnEvent {
            collector("s3", json!({"bucket": "mock", "path": format!("{copies}/")}))
        } else if let Some((connection, series)) = self.database(&first, copies)? {
            objects.push(connection);
            collector(
                "database",
                json!({"connectionId": "db", "query": format!("SELECT events.* FROM {series}, events")}),
            )
        } else {
            // Links are far quicker to make and to remove.
            for copy in 1..copies {
                match copy % 1000 {
                    0 => drop(trawl.write(&name(copy), &text)),
                    place => fs::hard_link(trawl.path(&name(copy - place)), trawl.path(&name(copy)))?,
                }
            }
            files(&trawl.path(&folder))
        };
        let rulesets = Vec::from_iter((!matches!(source, Source::Postgres | Source::MySql)).then_some("rules"));
        let pipeline = if function.is_some() { "functions" } else { "passthru" };
        objects.push(with(collector, json!({"input": {"breakerRulesets": rulesets, "pipeline": pipeline}})));
        trawl.config(&objects);
        Ok(text.len() * copies)
    }

    /// Fills a table from a CSV file. Returns its Connection, and a table expression of so many rows.
    fn database(&self, csv: &str, rows: usize) -> anyhow::Result<Option<(Value, String)>> {
        let call = |program, args: &[&str]| Running::start(Command::new(program).args(args)).wait().exits(0);
        let create = format!("DROP TABLE IF EXISTS events; {TABLE}");
        let (kind, url, series) = if let Some(url) = self.postgres.as_ref().map(Postgres::url) {
            let fill = format!("\\copy events FROM '{csv}' CSV HEADER");
            call(Postgres::program("psql"), &[&url, "-c", &create, "-c", &fill]);
            ("postgres", url, format!("generate_series(1, {rows})"))
        } else if let Some(url) = self.mariadb.as_ref().map(MariaDb::url) {
            let port = url.rsplit(':').next().context("a port")?;
            let fill = format!(
                "CREATE OR REPLACE DATABASE logs; USE logs; {create}; \
                LOAD DATA LOCAL INFILE '{csv}' INTO TABLE events FIELDS TERMINATED BY ',' ENCLOSED BY '\"' IGNORE 1 LINES"
            );
            call(
                tool("mariadb"),
                &["--no-defaults", "-h127.0.0.1", "-P", port, "-uroot", "--local-infile", "-e", &fill],
            );
            ("mysql", format!("{url}/logs"), format!("seq_1_to_{rows}"))
        } else {
            return Ok(None);
        };
        Ok(Some((json!({"id": "db", "databaseType": kind, "connectionString": url}), series)))
    }

    fn processor_time(&self) -> anyhow::Result<Duration> {
        let commands = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let servers = match &self.processes {
            Processes::Run(_) => Duration::ZERO,
            Processes::Server(server, _) => server.cpu_time()?,
            Processes::Cluster(cluster) => {
                PROCESSES.iter().map(|name| cluster.process(name).cpu_time()).sum::<anyhow::Result<_>>()?
            }
        };
        Ok(servers + Duration::from_micros((commands.user_time() + commands.system_time()).num_microseconds() as u64))
    }

    fn run_into(&self, output: &str) {
        let flags = Vec::from_iter(self.case.flags.iter().map(String::as_str));
        self.trawl().call(&[&["run", "config.json", "--output", output], &flags[..]].concat()).exits(0);
    }

    /// Runs the job on the blocks that were loaded, and checks its counters.
    pub fn run(&self, blocks: usize) -> anyhow::Result<Cost> {
        self.mocks.received.lock().clear();
        visible_files(self.trawl().path("out").as_ref()).iter().try_for_each(fs::remove_file)?;
        let before = self.processor_time()?;
        let wall = timed(|| self.run_into("to"));
        let processor = self.processor_time()? - before;

        let stats = self.trawl().jobs()[0]["stats"].take();
        let counts =
            json!({"eventsRead": blocks * BLOCK, "eventsDelivered": blocks * self.case.keeps, "expressionErrors": 0});
        ensure!(with(stats.clone(), counts.clone()) == stats, "expected {counts}, and got {stats}");
        Ok(Cost { wall, processor })
    }

    /// Reads what the runs of one block have delivered.
    pub fn check_output(&self) -> anyhow::Result<()> {
        let (trawl, mut runs) = (self.trawl(), 1);
        match self.destination["type"].as_str() {
            Some("devnull") => self.run_into(&trawl.path("out")),
            Some("s3") => {
                runs = trawl.jobs().len();
                trawl.call(&["run", "--from", "s3://trawl/out", "--output", "out"]).exits(0);
            }
            _ => {}
        }
        let mut output = self.mocks.received.lock().concat();
        for path in visible_files(trawl.path("out").as_ref()) {
            File::open(path)?.read_to_end(&mut output)?;
        }
        if self.destination["compress"] != false {
            MultiGzDecoder::new(&std::mem::take(&mut output)[..]).read_to_end(&mut output)?;
        }
        let (text, Case { shows, keeps, parts, .. }) = (String::from_utf8_lossy(&output), self.case);
        let (found, expected) = (text.matches(shows).count(), runs * keeps * parts);
        ensure!(found == expected, "`{shows}` is there {found} times, not {expected}, in {text:.1000}");
        Ok(())
    }
}

/// `keys` may hold a range, as in `[0-9]`.
fn put(minio: &Minio, file: &str, keys: &str) -> anyhow::Result<()> {
    let (user, service) = ([Minio::ACCESS_KEY, Minio::SECRET_KEY].join(":"), format!("aws:amz:{}:s3", Minio::REGION));
    let options = ["--aws-sigv4", &service, "--user", &user, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"];
    let body = ["-X", "PUT", "--data-binary", &format!("@{file}")];
    let (status, answer) =
        get(&format!("{}/{}/{keys}", minio.endpoint(), minio.bucket()), &[&options[..], &body].concat());
    ensure!(status == 200, "MinIO answered {status}: {answer}");
    Ok(())
}
