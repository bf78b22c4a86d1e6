//! Trawl beside other tools, in turn, on the same input. Each has to write every row.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use trawl_integration_tests::config::{collector, files, paged_api, with};
use trawl_integration_tests::{Reply, Running, Trawl, Vendor, visible_files};
use trawl_testkit::{Postgres, tool};

use crate::corpus::{Shape, lines, requests};
use crate::{percentile, timed};

const EVENTS: usize = 1_600_000;
const ROUNDS: usize = 3;
/// A peer that takes this many times as long as another gets no further round.
const OUT_OF_REACH: f64 = 1.3;

/// One job, as Trawl and as its peers are told of it.
struct Match<'a> {
    job: &'a str,
    input: String,
    peers: &'a [&'a str],
    source: String,
    config: Vec<Value>,
    flags: &'a [&'a str],
    rows: usize,
}

fn peer(trawl: &Trawl, args: &[&str]) -> anyhow::Result<f64> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/peer.py");
    let mut python = Command::new(std::env::var("PEERS_PYTHON").unwrap_or_else(|_| "python3".into()));
    Ok(Running::start(python.arg(script).args(args).env_clear().envs(&trawl.env))
        .wait()
        .exits(0)
        .stdout
        .trim()
        .parse()?)
}

impl Match<'_> {
    /// The time that one tool takes, and the bytes that it writes.
    fn play(&self, trawl: &Trawl, tool: &str, is_checked: bool) -> anyhow::Result<(Duration, u64)> {
        let out = trawl.path("out");
        fs::create_dir(&out)?;
        let took = match tool {
            "trawl" => timed(|| drop(trawl.run(&self.config, self.flags).exits(0))),
            _ => Duration::from_secs_f64(peer(trawl, &[tool, self.job, &self.source, &out])?),
        };
        if is_checked {
            let rows = peer(trawl, &["count", &out])? as usize;
            ensure!(rows == self.rows, "{tool} wrote {rows} rows of {}", self.rows);
        }
        let size =
            visible_files(out.as_ref()).iter().map(|path| Ok(path.metadata()?.len())).sum::<anyhow::Result<_>>()?;
        fs::remove_dir_all(&out)?;
        Ok((took, size))
    }

    fn report(&self, trawl: &Trawl) -> anyhow::Result<()> {
        let tools = [&["trawl"], self.peers].concat();
        let mut results = vec![Vec::<(Duration, u64)>::new(); tools.len()];
        for round in 0..ROUNDS {
            let best = results[1..].iter().flatten().map(|(took, _)| *took).min().unwrap_or_default();
            for (&tool, results) in tools.iter().zip(&mut results) {
                if round == 0 || tool == "trawl" || results.iter().any(|(took, _)| *took < best.mul_f64(OUT_OF_REACH)) {
                    results.push(self.play(trawl, tool, round == 0)?);
                }
            }
        }
        let medians: Vec<_> = results.into_iter().map(|results| percentile(results, 50)).collect();
        let each: Vec<_> = tools
            .iter()
            .zip(&medians)
            .map(|(tool, (took, size))| format!("{tool} {took:.2?} and {} MB", size / 1_000_000))
            .collect();
        let ratio = percentile(medians[1..].to_vec(), 1).0.div_duration_f64(medians[0].0);
        println!("{}, {}: {ratio:.2}x the fastest peer ({})", self.job, self.input, each.join(", "));
        Ok(())
    }
}

/// The peers write the source's own fields only.
fn fields_only(collector: Value) -> Vec<Value> {
    let pipeline =
        json!({"id": "fields", "conf": {"functions": [{"id": "eval", "conf": {"remove": ["_raw", "source"]}}]}});
    vec![with(collector, json!({"input": {"pipeline": "fields"}})), pipeline]
}

/// Writes `plain/N.json` and `gzip/N.json.gz`, and returns the number of server errors in them.
fn write_lines(trawl: &Trawl, shape: Shape, files: usize) -> anyhow::Result<usize> {
    let write = |file: usize| {
        let plain = File::create(trawl.write(&format!("plain/{file}.json"), ""))?;
        let packed = File::create(trawl.write(&format!("gzip/{file}.json.gz"), ""))?;
        let mut gzip = Command::new(tool("gzip")).stdin(Stdio::piped()).stdout(packed).spawn()?;
        let (mut plain, mut pipe) = (BufWriter::new(plain), BufWriter::new(gzip.stdin.take().context("a pipe")?));
        let mut errors = 0;
        for request in requests(file as u64).take(EVENTS / files) {
            let line = request.written(shape) + "\n";
            plain.write_all(line.as_bytes()).and_then(|()| pipe.write_all(line.as_bytes()))?;
            errors += usize::from(request.status >= 500);
        }
        plain.flush()?;
        drop(pipe.into_inner()?);
        ensure!(gzip.wait()?.success(), "gzip failed");
        Ok(errors)
    };
    std::thread::scope(|scope| {
        let writers = Vec::from_iter((0..files).map(|file| scope.spawn(move || write(file))));
        writers.into_iter().map(|writer| writer.join().expect("a writer")).sum()
    })
}

pub fn on_files(new: impl Fn() -> Trawl, matching: &str) -> anyhow::Result<()> {
    for (shape, count) in [(Shape::Flat, 16), (Shape::Nested, 16), (Shape::Flat, 1)] {
        let input = format!("{shape:?} lines in {count} file(s)").to_lowercase();
        let mut jobs = vec![
            ("replay", "gzip", &["--format", "raw", "--filter", "status >= 500"][..]),
            ("archive", "plain", &["--format", "raw"]),
            ("parquet", "gzip", &["--format", "parquet"]),
        ];
        jobs.retain(|(job, ..)| format!("{job}, {input}").contains(matching));
        if jobs.is_empty() {
            continue;
        }
        let trawl = new();
        let errors = write_lines(&trawl, shape, count)?;
        for (job, folder, flags) in jobs {
            let config = if job == "parquet" { fields_only(files(folder)) } else { vec![files(folder)] };
            let (input, rows) = (input.clone(), if job == "replay" { errors } else { EVENTS });
            Match { job, input, peers: &["polars", "duckdb"], source: trawl.path(folder), config, flags, rows }
                .report(&trawl)?;
        }
    }
    Ok(())
}

pub fn on_an_api(trawl: Trawl) -> anyhow::Result<()> {
    const PAGES: u64 = 400;
    const PAGE: usize = 1000;
    let page = |n: u64| {
        let items = Vec::from_iter(lines(Shape::Flat, n).take(PAGE)).join(",");
        format!(r#"{{"items":[{items}],"next":{}}}"#, json!((n + 1 < PAGES).then(|| (n + 1).to_string())))
    };
    let pages: Vec<_> = (0..PAGES).map(page).collect();
    let api = Vendor::start(move |request| Reply::Status(200, pages[request.number("cursor") as usize].clone()));
    let (source, config, rows) = (api.url.clone(), paged_api(&api.url).into(), PAGES as usize * PAGE);
    Match {
        job: "rest",
        input: format!("{PAGES} pages"),
        peers: &["dlt"],
        source,
        config,
        flags: &["--format", "raw"],
        rows,
    }
    .report(&trawl)
}

pub fn on_postgres(trawl: Trawl) -> anyhow::Result<()> {
    let (postgres, rows) = (Postgres::start(), EVENTS * 2);
    let table = format!(
        "CREATE TABLE events AS SELECT n AS id, to_timestamp(1718150400 + n / 100.0) AS seen, sha224(int8send(n))::text AS request, \
        'host-' || n % 60 AS host, (200 + n % 4 * 100)::int AS status, random() * 500 AS took FROM generate_series(1::int8, {rows}) AS n"
    );
    let mut psql = Command::new(Postgres::program("psql"));
    Running::start(psql.args([&postgres.url(), "-c", &table, "-c", "VACUUM FREEZE events"])).wait().exits(0);
    let mut config =
        fields_only(collector("database", json!({"connectionId": "db", "query": "'SELECT * FROM events'"})));
    config.push(json!({"id": "db", "databaseType": "postgres", "connectionString": postgres.url()}));
    let source = postgres.url().replacen("postgres:", "postgresql:", 1);
    Match {
        job: "database",
        input: format!("{rows} rows"),
        peers: &["connectorx"],
        source,
        config,
        flags: &["--format", "parquet"],
        rows,
    }
    .report(&trawl)
}
