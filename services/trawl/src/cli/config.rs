//! `trawl config`.

use serde_json::json;
use trawl_proto::v1::*;
use trawl_runtime::request::{FULL_PAGE, pages};

use super::{Global, print};
use crate::connection::Connection;
use crate::say;

/// The most changed objects that a summary names.
const NAMED: usize = 20;

/// Review, commit, deploy and roll back the stored configuration
#[derive(clap::Subcommand)]
pub enum ConfigCommand {
    /// Show the uncommitted changes, or those between two versions
    Diff {
        /// The version to start from [default: the latest]
        from: Option<u64>,
        /// The version to compare it with [default: the draft]
        to: Option<u64>,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Make the draft a new version
    Commit {
        /// The version's message [default: what changed]
        #[arg(long, short)]
        message: Option<String>,
    },
    /// Put the latest version into effect
    Deploy,
    /// Discard all uncommitted changes
    Undo,
    /// List the versions, newest first
    Log {
        #[command(flatten)]
        listing: print::Listing,
    },
    /// Commit and deploy an earlier version's objects
    Rollback {
        /// The version to go back to [default: the one deployed before this one]
        #[arg(value_parser = clap::value_parser!(u64).range(1..))]
        version: Option<u64>,
    },
}

impl ConfigCommand {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let connection = Connection::open(global).await?;
        let (mut config, group) = (connection.config(), connection.group.clone());
        let (outcome, done) = match self {
            Self::Diff { from, to, json } => return diff(&connection, from, to.unwrap_or_default(), json).await,
            Self::Log { listing } => return log(&connection, listing).await,
            Self::Commit { message } => {
                let request = CommitConfigRequest { group, message: message.unwrap_or_default(), ..Default::default() };
                (config.commit_config(request).await?.into_inner().outcome, "committed")
            }
            Self::Deploy => {
                let request = DeployConfigRequest { group, ..Default::default() };
                (config.deploy_config(request).await?.into_inner().outcome, "deployed")
            }
            Self::Undo => {
                let request = UndoConfigRequest { group, ..Default::default() };
                (config.undo_config(request).await?.into_inner().outcome, "undone")
            }
            Self::Rollback { version } => {
                let request =
                    RollBackConfigRequest { group, version: version.unwrap_or_default(), ..Default::default() };
                (config.roll_back_config(request).await?.into_inner().outcome, "rolled back")
            }
        };
        report(outcome, done);
        Ok(())
    }
}

/// Says on stderr what a call did. `done` completes "3 changes …".
pub fn report(outcome: Option<ConfigOutcome>, done: &str) {
    let ConfigOutcome { changes, change_count, warnings, latest_version, deployed_version, .. } =
        outcome.unwrap_or_default();
    warnings.iter().for_each(|warning| say!("warning: {}", print::plain(warning)));
    changes.iter().take(NAMED).for_each(|change| say!("  {}", heading(change)));
    if change_count as usize > NAMED {
        say!("  …");
    }
    let standing = match (latest_version, deployed_version) {
        (0, _) => "there is no version yet".to_owned(),
        (latest, deployed) if latest == deployed => format!("version {latest} is deployed"),
        (latest, _) => format!("version {latest} is not deployed yet"),
    };
    say!("{} {done}; {standing}", print::count(change_count.into(), "change"));
}

fn heading(change: &ConfigChange) -> String {
    format!("{} {} {}", print::variant(change.action().as_str_name()), change.kind, change.id)
}

async fn diff(connection: &Connection, from_version: Option<u64>, to_version: u64, json: bool) -> anyhow::Result<()> {
    let changes = pages(usize::MAX, async |page_token| {
        let request = DiffConfigRequest {
            group: connection.group.clone(),
            from_version,
            to_version,
            page_size: FULL_PAGE,
            page_token,
        };
        let page = connection.config().diff_config(request).await?.into_inner();
        Ok((page.changes, page.next_page_token))
    });
    let shown = |change: ConfigChange| {
        if !json {
            return format!("=== {}\n{}", heading(&change), change.patch);
        }
        let action = print::variant(change.action().as_str_name());
        json!({"kind": change.kind, "id": change.id, "action": action, "patch": change.patch}).to_string()
    };
    Ok(print::lines(changes.await?.into_iter().map(shown))?)
}

async fn log(connection: &Connection, listing: print::Listing) -> anyhow::Result<()> {
    let rows = pages(listing.limit(), async |page_token| {
        let request = ListConfigVersionsRequest { group: connection.group.clone(), page_size: FULL_PAGE, page_token };
        let page = connection.config().list_config_versions(request).await?.into_inner();
        let row = |version: ConfigVersion| {
            json!({
                "version": version.number,
                "deployed": version.number == page.deployed_version,
                "time": version.create_time.map(|time| time.to_string()),
                "deployTime": version.deploy_time.map(|time| time.to_string()),
                "author": version.author,
                "changes": version.changes,
                "message": version.message,
            })
        };
        Ok((page.versions.into_iter().map(row).collect(), page.next_page_token))
    });
    let columns = [
        ("VERSION", "/version"),
        ("DEPLOYED", "/deployed"),
        ("TIME", "/time"),
        ("AUTHOR", "/author"),
        ("MESSAGE", "/message"),
    ];
    Ok(print::listing(listing.json, &rows.await?, &columns)?)
}
