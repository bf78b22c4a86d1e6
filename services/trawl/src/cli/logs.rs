//! `trawl job logs`.

use std::io::IsTerminal;

use serde_json::Value;
use trawl_proto::v1::ReadLogsRequest;

use super::print;
use crate::connection::Connection;

#[derive(clap::Args)]
pub struct Logs {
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
        let mut runs = connection.artifacts().read_logs(request).await?.into_inner();
        let as_stored = json || !std::io::stdout().is_terminal();
        while let Some(run) = runs.message().await? {
            print::lines(run.lines.into_iter().map(|line| if as_stored { line } else { readable(&line) }))?;
        }
        Ok(())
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
