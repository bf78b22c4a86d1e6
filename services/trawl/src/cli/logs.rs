//! `trawl job logs`.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::io::IsTerminal;

use serde_json::Value;
use trawl_proto::v1::ReadLogsRequest;
use trawl_runtime::{Backoff, is_passing};

use super::follow::is_failing_over;
use super::print;
use crate::connection::Connection;

#[derive(clap::Args)]
pub struct Logs {
    /// The job's id
    id: String,
    /// Go on printing new lines until the job ends
    #[arg(long, short)]
    follow: bool,
    /// Only this task's lines; 0 is the discovery
    #[arg(long, value_name = "NUMBER")]
    task: Option<u32>,
    /// Only lines at least this severe: error, warn, info, debug or silly
    #[arg(long)]
    level: Option<String>,
    /// Print one JSON object a line, as it does unless stdout is a terminal
    #[arg(long)]
    json: bool,
}

impl Logs {
    pub async fn run(self, connection: &mut Connection) -> anyhow::Result<()> {
        // An earlier run may have left lines that it could not store.
        connection.stop_work().await;
        let Self { id: job_id, follow, task, level, json } = self;
        let request = ReadLogsRequest { job_id, task, level: level.unwrap_or_default(), follow };
        let as_stored = json || !std::io::stdout().is_terminal();
        let goes_on = follow && connection.is_remote();
        let (mut printed, mut backoff) = (Printed::default(), Backoff::default());
        let mut was_cut = false;
        loop {
            let mut runs = match connection.artifacts().read_logs(request.clone()).await {
                Err(status) if was_cut && is_failing_over(&status) => {
                    backoff.wait().await;
                    continue;
                }
                opened => opened?.into_inner(),
            };
            let mut repeats = printed.clone();
            let cut = loop {
                let mut lines = match runs.message().await {
                    Ok(Some(run)) => run.lines,
                    Ok(None) => return Ok(()),
                    Err(status) => break status,
                };
                lines.retain(|line| !repeats.take(line));
                lines.iter().filter(|_| goes_on).for_each(|line| printed.add(line));
                print::lines(lines.into_iter().map(|line| if as_stored { line } else { readable(&line) }))?;
            };
            if !goes_on || !is_passing(&cut) {
                return Err(cut.into());
            }
            was_cut = true;
            backoff.wait().await;
        }
    }
}

/// How often each line has been printed, by its hash. After a proxy has cut the stream, it starts from the top again.
#[derive(Clone, Default)]
struct Printed(HashMap<u64, u32>);

impl Printed {
    fn add(&mut self, line: &str) {
        *self.0.entry(self.0.hasher().hash_one(line)).or_default() += 1;
    }

    /// Crosses one printing of a line off, if there is one.
    fn take(&mut self, line: &str) -> bool {
        let key = self.0.hasher().hash_one(line);
        self.0.get_mut(&key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

fn readable(line: &str) -> String {
    let line: Value = serde_json::from_str(line).unwrap_or_default();
    let text = |pointer| line.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let source = match line.get("taskId") {
        Some(task) => format!("task {task} {}", text("/executor/collectStep")),
        None => text("/channel").into(),
    };
    print::plain(&format!("{} {:5} {source}: {}", text("/time"), text("/level"), text("/message")))
}
