//! `trawl state`.

use std::io::Read;

use serde_json::{Value, json};
use trawl_proto::v1::{DeleteStateRequest, GetStateRequest, ListStateHistoryRequest, SetStateRequest};
use trawl_runtime::request::FULL_PAGE;

use super::{Global, print};
use crate::connection::Connection;
use crate::say;

/// Enough for the server to say that the state is too large.
const MAX_INPUT: u64 = 2 << 20;

/// Show or edit what a collector remembers between runs
#[derive(clap::Subcommand)]
pub enum StateCommand {
    /// Print the state as JSON
    Get { collector: String },
    /// Replace the state with the JSON object on stdin
    Set { collector: String },
    /// Forget the state, and which files and objects were collected
    Delete { collector: String },
    /// List earlier values, newest first
    History {
        collector: String,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

impl StateCommand {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let connection = Connection::open(global).await?;
        let (mut states, group) = (connection.state(), connection.group.clone());
        match self {
            Self::Get { collector } => {
                let found =
                    states.get_state(GetStateRequest { group, collector: collector.clone() }).await?.into_inner();
                let json = found.state.unwrap_or_default().json;
                if found.tracked_objects > 0 {
                    say!("{} on record as collected", print::count(found.tracked_objects, "object"));
                } else if json.is_empty() {
                    say!("collector `{collector}` has no state");
                }
                print::lines([if json.is_empty() { "{}" } else { &json }])?;
            }
            Self::Set { collector } => {
                let mut json = String::new();
                std::io::stdin().take(MAX_INPUT).read_to_string(&mut json)?;
                states.set_state(SetStateRequest { group, collector, json, ..Default::default() }).await?;
            }
            Self::Delete { collector } => {
                drop(states.delete_state(DeleteStateRequest { group, collector, ..Default::default() }).await?)
            }
            Self::History { collector, json } => {
                let request = ListStateHistoryRequest { group, collector, page_size: FULL_PAGE, ..Default::default() };
                let rows = states.list_state_history(request).await?.into_inner().states.into_iter().map(|value| {
                    let (state, job) = (
                        serde_json::from_str(&value.json).unwrap_or(Value::Null),
                        Some(value.job_id).filter(|id| !id.is_empty()),
                    );
                    json!({"time": value.update_time.map(|time| time.to_string()), "job": job, "state": state})
                });
                print::listing(
                    json,
                    &rows.collect::<Vec<_>>(),
                    &[("TIME", "/time"), ("JOB", "/job"), ("STATE", "/state")],
                )?;
            }
        }
        Ok(())
    }
}
