//! What a dataset costs to keep, and to replay.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use jiff::Timestamp;
use serde_json::{Value, json};
use trawl_integration_tests::config::{T0, files, with};
use trawl_integration_tests::{Trawl, all_files, duckdb};

use crate::corpus::{Shape, requests};
use crate::{percentile, timed};

const EVENTS: u64 = 2_000_000;
const SECONDS: u64 = 30 * 86_400;
const ROUNDS: usize = 3;

/// Each dataset's id, format and the fields that are removed on the way in.
const DATASETS: [(&str, &str, &[&str]); 4] =
    [("raw", "json", &["*"]), ("json", "json", &[]), ("parquet", "parquet", &[]), ("fields", "parquet", &["_raw"])];

fn access_log(path: &str) -> anyhow::Result<u64> {
    let mut file = BufWriter::new(File::create(path)?);
    for (n, mut request) in (0..EVENTS).zip(requests(0)) {
        request.time = Timestamp::from_second((T0 + n * SECONDS / EVENTS) as i64)?;
        writeln!(file, "{}", request.written(Shape::Flat))?;
    }
    Ok(file.into_inner()?.metadata()?.len())
}

fn config(trawl: &Trawl, collector: Value, (id, format, remove): (&str, &str, &[&str])) -> String {
    let keep = if remove == ["*"] { json!(["_raw", "_time"]) } else { json!([]) };
    trawl.config(&[
        collector,
        json!({"id": "trim", "conf": {"functions": [{"id": "eval", "conf": {"keep": keep, "remove": remove}}]}}),
        json!({"kind": "Dataset", "id": id, "format": format}),
        json!({"kind": "Destination", "id": "lake", "type": "lake", "dataset": id, "pipeline": "trim"}),
    ])
}

pub fn lake(trawl: Trawl) -> anyhow::Result<()> {
    let input = access_log(&trawl.write("in/access.log", ""))?;
    println!("lake: {EVENTS} events over 30 days, {} MB of JSON lines", input / 1_000_000);
    let counter = |name: &str| trawl.jobs()[0]["stats"][name].as_u64().unwrap_or_default();
    for dataset @ (id, format, _) in DATASETS {
        let archive = config(&trawl, files("in"), dataset);
        let writing = timed(|| drop(trawl.call(&["run", &archive, "--output", "lake"]).exits(0)));
        let folder = trawl.path(&format!("data/lake/{id}"));
        let size: u64 = all_files(folder.as_ref()).iter().flat_map(fs::metadata).map(|file| file.len()).sum();

        let rulesets = Vec::from_iter((id == "raw").then_some("Cribl"));
        let collector = json!({"id": "replay", "collector": {"type": "lake", "conf": {"dataset": id}}});
        let replay = config(&trawl, with(collector, json!({"input": {"breakerRulesets": rulesets}})), dataset);
        let run = |flags: &[&str]| {
            timed(|| drop(trawl.call(&[&["run", &replay, "--output", "out"], flags].concat()).exits(0)))
        };
        let [earliest, latest] = [1800, 5400].map(|seconds| (T0 + SECONDS / 2 + seconds).to_string());
        run(&["--earliest", &earliest, "--latest", &latest]);
        let share = 100.0 * counter("bytesRead") as f64 / size as f64;
        println!(
            "  {id}: {:.1} MB, written in {writing:.2?}; one hour reads {share:.2}% (goal: under 1%)",
            size as f64 / 1e6
        );

        for (filter, condition) in [
            ("status >= 500", "status >= 500"),
            ("app == 'ledger' && verb == 'GET' && status == 502", "app = 'ledger' AND verb = 'GET' AND status = 502"),
        ] {
            let copy = format!(
                "COPY (FROM read_parquet('{folder}/**/*.parquet', hive_partitioning = false) WHERE {condition}) \
                TO '{}' (FORMAT json, COMPRESSION gzip)",
                trawl.path("duckdb.json.gz")
            );
            let round = |_| (run(&["--filter", filter]), (format == "parquet").then(|| timed(|| drop(duckdb(&copy)))));
            let (ours, theirs): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
            let ours = percentile(ours, 50);
            let against = percentile(theirs, 50).map(|theirs| {
                format!("; DuckDB {theirs:.2?}, ratio {:.2} (goal: at least 1)", theirs.div_duration_f64(ours))
            });
            println!(
                "    {filter}: {} events in {ours:.2?}{}",
                counter("eventsDelivered"),
                against.unwrap_or_default()
            );
        }
    }
    Ok(())
}
