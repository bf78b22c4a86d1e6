//! `trawl log-level`.

use serde_json::json;
use trawl_proto::v1::{GetLogLevelsRequest, SetLogLevelRequest};

use super::{Global, print};
use crate::connection::Connection;

/// Show the levels of a running server's log channels, or change one until it stops
#[derive(clap::Args)]
pub struct LogLevels {
    /// The channel to change
    #[arg(requires = "level")]
    channel: Option<String>,
    /// off, error, warn, info, debug or silly
    level: Option<String>,
}

impl LogLevels {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let mut client = Connection::to_server(global).await?.cluster();
        if let Some((channel, level)) = self.channel.zip(self.level) {
            client.set_log_level(SetLogLevelRequest { channel, level }).await?;
        }
        let mut levels = Vec::from_iter(client.get_log_levels(GetLogLevelsRequest {}).await?.into_inner().levels);
        levels.sort();
        let rows: Vec<_> = levels.iter().map(|(channel, level)| json!({"channel": channel, "level": level})).collect();
        Ok(print::listing(false, &rows, &[("CHANNEL", "/channel"), ("LEVEL", "/level")])?)
    }
}
