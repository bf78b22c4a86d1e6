//! Benchmarks of the Job Inspector: a page among much, against the same page among little.

use std::time::Duration;

use serde_json::json;
use tokio::runtime::Runtime;
use trawl_integration_tests::config::{files, ndjson, with};
use trawl_integration_tests::{Pages, Running, Trawl};
use trawl_proto::v1::CreateJobsRequest;
use trawl_proto::v1::job_store_service_client::JobStoreServiceClient;
use trawl_runtime::{Channel, roomy};

use crate::server::{ended_job, into_devnull};
use crate::{percentile, timed};

const FEW: i64 = 100;
const MANY: i64 = 100_000;
const LISTS: [&str; 6] = ["", "?sort=collector", "?sort=duration", "?category=running", "?status=failed", "?q=nowhere"];

pub fn pages(trawl: impl Fn() -> Trawl) -> anyhow::Result<()> {
    let [few, many] = [Site::fill(trawl(), FEW)?, Site::fill(trawl(), MANY)?];
    let compare = |name: &str, path: &dyn Fn(&Site) -> String| {
        // In turns, so that whatever else the machine does weighs on both.
        let (among_few, among_many) = (0..51).map(|_| (few.load(&path(&few)), many.load(&path(&many)))).unzip();
        let [among_few, among_many] = [among_few, among_many].map(|samples| percentile(samples, 50));
        let ratio = among_many.div_duration_f64(among_few);
        println!("inspector, {name}: {among_few:.2?} with {FEW}, {among_many:.2?} with {MANY}, {ratio:.2}x (goal: 2x)");
    };
    for query in LISTS {
        compare(&format!("jobs{query}"), &|_| format!("jobs{query}"));
    }
    for tab in ["", "/tasks", "/tasks?state=failed"] {
        compare(&format!("one job{tab}"), &|site| format!("jobs/{}{tab}", site.job));
    }
    Ok(())
}

/// A server with some number of jobs, one of which has as many tasks.
struct Site {
    pages: Pages,
    job: String,
    _server: Running,
    _trawl: Trawl,
}

impl Site {
    fn fill(mut trawl: Trawl, size: i64) -> anyhow::Result<Self> {
        let cluster_token = "the-cluster-token-of-this-benchmark";
        trawl.set_env("TRAWL_CLUSTER_TOKEN", cluster_token);
        let server = trawl.serve(&[]);
        (0..size as u64).for_each(|n| drop(trawl.write(&format!("in/{}/{n}", n % 100), ndjson(n..n + 1))));
        let unbundled = json!({"schedule": {"run": {"minTaskSize": 1, "maxTaskSize": 1}}});
        let collector = into_devnull(with(files(&trawl.path("in")), unbundled), "big");
        // Many tasks at once share their commits, which shortens the set-up.
        let wide = json!({"kind": "Group", "id": "default", "concurrentTaskLimit": 256, "maxTaskPerc": 1});
        trawl.call(&["apply", &trawl.config(&[collector, wide])]).exits(0);
        anyhow::ensure!(trawl.command(&["run", "--collector", "big"]).output()?.status.success(), "the job failed");
        let job = trawl.jobs()[0]["id"].as_str().unwrap_or_default().to_owned();
        Runtime::new()?.block_on(async {
            let channel =
                Channel::remote(&trawl.env["TRAWL_SERVER"], cluster_token).map_err(anyhow::Error::from_boxed)?;
            for first in (0..size).step_by(1000) {
                let jobs = (first..size.min(first + 1000)).map(ended_job).collect();
                let mut store = roomy!(JobStoreServiceClient::new(channel.clone()));
                store.create_jobs(CreateJobsRequest { jobs, ..Default::default() }).await?;
            }
            anyhow::Ok(())
        })?;
        let pages = Pages::sign_in(&trawl.env["TRAWL_SERVER"], &trawl.env["TRAWL_TOKEN"]);
        Ok(Self { pages, job, _server: server, _trawl: trawl })
    }

    fn load(&self, path: &str) -> Duration {
        timed(|| assert_eq!(self.pages.get(&format!("/groups/default/{path}")).status, 200))
    }
}
