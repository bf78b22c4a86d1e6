//! Benchmarks of the release binary. Each prints what it measured beside its goal, and none is a test.

mod cluster;
mod corpus;
mod inspector;
mod lake;
mod memory;
mod peers;
mod pipeline;
mod runs;
mod server;
mod soak;
mod wide;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use trawl_integration_tests::Trawl;

#[derive(Parser)]
struct Args {
    /// The binary to measure
    #[arg(long, env = "TRAWL", default_value = "target/release/trawl")]
    trawl: PathBuf,
    /// Of `files` and `wide`, only the rows whose names contain this, in any letter case
    #[arg(long, default_value = "")]
    matching: String,
    /// Default: all but `soak`
    benchmarks: Vec<Benchmark>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// Replay, archive and Parquet conversion, beside Polars and DuckDB
    Files,
    /// Each breaker, timestamp format, function, store and destination, beside its nearest neighbour
    Wide,
    /// A paged API, beside dlt
    Rest,
    /// A Postgres table, beside ConnectorX
    Database,
    /// Peak memory at ten times the input
    Memory,
    /// A 10-line file, start to exit
    Startup,
    /// 500 discovered items on a slow API
    Fanout,
    /// 10,000 schedules with one slot
    Slots,
    /// A small job behind a 100,000-task job
    Fairness,
    /// A page among a million jobs
    Listing,
    /// The sizes of a 30-day dataset, and replays of it
    Lake,
    /// Parsing, three evals and a mask, against passing the same events through
    Pipeline,
    /// The Inspector's pages among 100,000 jobs, and for a job of 100,000 tasks
    Inspector,
    /// A server with nothing to do
    Idle,
    /// The pause in dispatch when a cluster's coordinator is killed or stopped
    Failover,
    /// 20,000 one-event tasks on Postgres, beside pgbench
    Commits,
    /// The coordinator's work for each task, with 2 executors and with 200
    Executors,
    /// A cluster's memory, open files, tables and artifacts over 20 minutes, or `SOAK_MINUTES`
    Soak,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let (binary, matching) = (args.trawl.canonicalize()?, args.matching.to_lowercase());
    let usual = Benchmark::value_variants().iter().copied().filter(|benchmark| !matches!(benchmark, Benchmark::Soak));
    for benchmark in if args.benchmarks.is_empty() { usual.collect() } else { args.benchmarks } {
        let trawl = Trawl::new(&binary);
        match benchmark {
            Benchmark::Files => peers::on_files(|| Trawl::new(&binary), &matching)?,
            Benchmark::Wide => wide::table(|| Trawl::new(&binary), &matching)?,
            Benchmark::Rest => peers::on_an_api(trawl)?,
            Benchmark::Database => peers::on_postgres(trawl)?,
            Benchmark::Memory => memory::peaks(trawl)?,
            Benchmark::Startup => runs::startup(trawl),
            Benchmark::Fanout => runs::fanout(trawl),
            Benchmark::Slots => server::slots(trawl)?,
            Benchmark::Fairness => server::fairness(trawl),
            Benchmark::Listing => server::listing(trawl)?,
            Benchmark::Lake => lake::lake(trawl)?,
            Benchmark::Pipeline => pipeline::pipeline(trawl),
            Benchmark::Failover => cluster::failover(trawl),
            Benchmark::Commits => cluster::commits(trawl)?,
            Benchmark::Executors => cluster::executors(|| Trawl::new(&binary))?,
            Benchmark::Inspector => inspector::pages(|| Trawl::new(&binary))?,
            Benchmark::Soak => soak::soak(trawl)?,
            Benchmark::Idle => server::idle(trawl)?,
        }
    }
    Ok(())
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The value that `percent` of the samples do not exceed.
fn percentile<T: Ord + Copy>(mut samples: Vec<T>, percent: usize) -> T {
    samples.sort_unstable();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}
