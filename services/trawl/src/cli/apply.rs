//! `trawl apply`.

use std::path::PathBuf;

use trawl_proto::v1::{ApplyObjectsRequest, SaveObjectsRequest};

use super::files::{self, Placeholders};
use super::{Global, config};
use crate::connection::Connection;

/// Save configuration files, commit the draft and deploy it
#[derive(clap::Args)]
pub struct Apply {
    /// Files or folders of JSON or YAML
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only save them to the draft
    #[arg(long)]
    draft: bool,
    #[command(flatten)]
    placeholders: Placeholders,
    /// Also replace each collector's state with its `savedState`
    #[arg(long)]
    import_state: bool,
    /// The version's message [default: what changed]
    #[arg(long, short, conflicts_with = "draft")]
    message: Option<String>,
}

impl Apply {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let mut objects = files::read(&self.paths)?;
        self.placeholders.fill(&mut objects)?;
        if !self.draft {
            let needed = objects.clone();
            files::prompt(&mut objects, &needed)?;
        }
        let connection = Connection::open(global).await?;
        let (group, files, import_state) = (connection.group.clone(), files::for_request(&objects), self.import_state);
        let outcome = if self.draft {
            let request = SaveObjectsRequest { group, files, import_state, ..Default::default() };
            connection.config().save_objects(request).await?.into_inner().outcome
        } else {
            let message = self.message.unwrap_or_default();
            let request = ApplyObjectsRequest { group, files, import_state, message, ..Default::default() };
            connection.config().apply_objects(request).await?.into_inner().outcome
        };
        config::report(outcome, if self.draft { "saved" } else { "applied" });
        Ok(())
    }
}
