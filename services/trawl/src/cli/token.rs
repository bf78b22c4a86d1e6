//! `trawl token`.

use serde_json::json;
use trawl_proto::v1::*;
use trawl_runtime::auth::role_name;
use trawl_runtime::request::{FULL_PAGE, pages};

use super::{Global, print};
use crate::connection::Connection;
use crate::say;

/// Manage the server's tokens, and see what they changed
#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it. It cannot be shown again
    Create {
        /// Names its holder in the audit log
        name: String,
        /// viewer, operator or admin
        #[arg(long, default_value = "viewer", value_parser = role)]
        role: Role,
    },
    /// List the tokens
    List {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Remove a token, with effect at once
    Revoke { name: String },
    /// List the changes that were asked for, newest first
    Audit {
        /// Only those of the token with this name
        name: Option<String>,
        #[command(flatten)]
        listing: print::Listing,
    },
}

fn role(name: &str) -> Result<Role, &'static str> {
    let mut roles = [Role::Viewer, Role::Operator, Role::Admin].into_iter();
    roles.find(|role| role_name(*role).eq_ignore_ascii_case(name)).ok_or("use viewer, operator or admin")
}

impl TokenCommand {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let connection = Connection::open(global).await?;
        match self {
            Self::Create { name, role } => {
                let request = CreateTokenRequest { name, role: role.into(), ..Default::default() };
                print::lines([connection.access().create_token(request).await?.into_inner().secret])?;
                say!("this {} token cannot be shown again; its holder sets it as TRAWL_TOKEN", role_name(role));
            }
            Self::Revoke { name } => {
                connection
                    .access()
                    .revoke_token(RevokeTokenRequest { name: name.clone(), ..Default::default() })
                    .await?;
                say!("the token `{name}` is revoked");
            }
            Self::List { json } => {
                let tokens = pages(usize::MAX, async |page_token| {
                    let page = connection
                        .access()
                        .list_tokens(ListTokensRequest { page_size: FULL_PAGE, page_token })
                        .await?
                        .into_inner();
                    Ok((page.tokens, page.next_page_token))
                });
                let row = |token: &Token| {
                    let created = token.create_time.map(|time| time.to_string());
                    json!({"name": token.name, "role": role_name(token.role()), "created": created, "creator": token.creator})
                };
                let columns = [("NAME", "/name"), ("ROLE", "/role"), ("CREATED", "/created"), ("BY", "/creator")];
                print::listing(json, &Vec::from_iter(tokens.await?.iter().map(row)), &columns)?;
            }
            Self::Audit { name, listing } => {
                let entries = pages(listing.limit(), async |page_token| {
                    let request = ListAuditEntriesRequest {
                        caller: name.clone().unwrap_or_default(),
                        page_size: FULL_PAGE,
                        page_token,
                    };
                    let page = connection.access().list_audit_entries(request).await?.into_inner();
                    Ok((page.entries, page.next_page_token))
                });
                let row = |entry: &AuditEntry| {
                    let AuditEntry { caller, rpc, subject, outcome, .. } = entry;
                    let (time, role) = (entry.time.map(|time| time.to_string()), role_name(entry.role()));
                    json!({"time": time, "caller": caller, "role": role, "rpc": rpc, "subject": subject, "outcome": outcome})
                };
                let columns = [
                    ("TIME", "/time"),
                    ("CALLER", "/caller"),
                    ("RPC", "/rpc"),
                    ("OUTCOME", "/outcome"),
                    ("SUBJECT", "/subject"),
                ];
                print::listing(listing.json, &Vec::from_iter(entries.await?.iter().map(row)), &columns)?;
            }
        }
        Ok(())
    }
}
