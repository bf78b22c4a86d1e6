//! `trawl schedule`.

use serde_json::json;
use trawl_proto::v1::{Job, ListSchedulesRequest, PreviewScheduleRequest};
use trawl_runtime::request::{FULL_PAGE, pages};

use super::{Global, print};
use crate::connection::Connection;

/// Show when collectors run
#[derive(clap::Subcommand)]
pub enum ScheduleCommand {
    /// List the enabled schedules, with their last and next runs
    List(print::Listing),
    /// List the next runs of a stored collector, or of a cron expression
    Next {
        #[arg(required_unless_present = "cron")]
        collector: Option<String>,
        /// Five fields, or six with seconds first
        #[arg(long, value_name = "EXPR")]
        cron: Option<String>,
        /// The zone of the cron fields [default: the collector's, else UTC]
        #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
        timezone: Option<String>,
        /// Start after this time [default: now]
        #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
        after: Option<String>,
        /// How many runs
        #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
        count: u32,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

impl ScheduleCommand {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let connection = Connection::open(global).await?;
        let group = connection.group.clone();
        match self {
            Self::List(listing) => {
                let all = pages(listing.limit(), async |page_token| {
                    let request = ListSchedulesRequest { group: group.clone(), page_size: FULL_PAGE, page_token };
                    let page = connection.schedules().list_schedules(request).await?.into_inner();
                    Ok((page.schedules, page.next_page_token))
                });
                let rows = all.await?.into_iter().map(|schedule| {
                    let [next, backlog] = [schedule.next_time, schedule.backlog_time].map(|t| Some(t?.to_string()));
                    json!({
                        "collector": schedule.collector, "cron": schedule.cron, "timezone": schedule.timezone,
                        "next": next, "behindSince": backlog, "last": schedule.last_job.as_ref().map(Job::to_json),
                    })
                });
                let columns = [
                    ("COLLECTOR", "/collector"),
                    ("CRON", "/cron"),
                    ("ZONE", "/timezone"),
                    ("LAST", "/last/slot"),
                    ("STATUS", "/last/status"),
                    ("NEXT", "/next"),
                    ("BEHIND SINCE", "/behindSince"),
                ];
                print::listing(listing.json, &rows.collect::<Vec<_>>(), &columns)?;
            }
            Self::Next { collector, cron, timezone, after, count, json } => {
                let [collector, cron, timezone, after] =
                    [collector, cron, timezone, after].map(Option::unwrap_or_default);
                let request = PreviewScheduleRequest { group, collector, cron, timezone, after, count };
                let rows =
                    connection.schedules().preview_schedule(request).await?.into_inner().runs.into_iter().map(|run| {
                        let [time, earliest, latest] =
                            [run.time, run.earliest, run.latest].map(|t| Some(t?.to_string()));
                        json!({"time": time, "localTime": run.local_time, "earliest": earliest, "latest": latest})
                    });
                let columns =
                    [("TIME", "/time"), ("LOCAL", "/localTime"), ("EARLIEST", "/earliest"), ("LATEST", "/latest")];
                print::listing(json, &rows.collect::<Vec<_>>(), &columns)?;
            }
        }
        Ok(())
    }
}
