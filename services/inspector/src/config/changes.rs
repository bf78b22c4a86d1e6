//! The draft's diff and the versions: commit, deploy, undo and roll back.

use std::sync::Arc;

use maud::{Html, html};
use tonic::Status;
use trawl_proto::v1::*;
use trawl_runtime::request::invalid;

use super::saving::report;
use crate::view::layout::{Page, Section};
use crate::view::{Tone, parts, words};
use crate::visit::{Answer, Visit};

async fn diff(
    visit: &Visit,
    from_version: Option<u64>,
    to_version: u64,
    page: &str,
) -> Result<DiffConfigResponse, Status> {
    let request = DiffConfigRequest {
        group: visit.group.clone(),
        from_version,
        to_version,
        page_size: 0,
        page_token: page.into(),
    };
    Ok(visit.api.config().diff_config(request).await?.into_inner())
}

pub async fn show(visit: Arc<Visit>) -> Answer {
    let draft = diff(&visit, None, 0, visit.fields.text("page")).await?;
    let page_token = visit.fields.text("before").into();
    let request = ListConfigVersionsRequest { group: visit.group.clone(), page_size: 20, page_token };
    let log = visit.api.config().list_config_versions(request).await?.into_inner();
    let is_admin = visit.may(Role::Admin);
    // The etag makes each button act on exactly what this page shows.
    let etag = html! { input type="hidden" name="etag" value=(draft.etag); };
    let uncommitted = html! {
        @if draft.changes.is_empty() {
            (parts::empty("The draft has no changes", html! {
                "What you save in a collector or another object waits here for a commit."
            }))
        } @else {
            (patches(&visit, &draft))
            @if is_admin { form.padded.actions.commit method="post" {
                (etag)
                input name="message" placeholder="Why? (optional)" aria-label="Commit message";
                button name="action" value="commit" { "Commit" }
                button.primary name="action" value="commit and deploy" { "Commit and deploy" }
                button.danger name="action" value="undo" data-confirm="Discard every uncommitted change?" { "Undo all" }
            } }
        }
    };
    let rows = html! {
        @for (index, version) in log.versions.iter().enumerate() { tr {
            @let is_latest = index == 0 && !visit.fields.has("before");
            td { a href=(visit.link(&["changes", &version.number.to_string()])) { "Version " (version.number) } }
            td.wide { span.line title=(version.message) { (version.message) } }
            td.muted { (version.author) }
            td { (words::relative(version.create_time)) }
            td.number { (version.changes) }
            td.number {
                @if version.number == log.deployed_version { (parts::badge(Tone::Good, "deployed")) }
                @else if is_admin { form method="post" {
                    (etag)
                    input type="hidden" name="version" value=(version.number);
                    @if is_latest { button.primary name="action" value="deploy" { "Deploy" } }
                    @else {
                        button name="action" value="roll back"
                            data-confirm={ "Deploy the objects of version " (version.number) "?" } { "Roll back" }
                    }
                } }
            }
        } }
    };
    let versions = html! {
        @if log.versions.is_empty() {
            (parts::empty("There is no version yet", html! { "The first commit makes one." }))
        }
        @else { (parts::table(&["Version", "Message", "Author", "Committed", "Changes#", ""], rows)) }
        @if !log.next_page_token.is_empty() {
            nav.pager {
                a.button.small href=(visit.fields.with(&[("before", &log.next_page_token)])) { "Older versions" }
            }
        }
    };
    let content = html! { (parts::card("Draft", html! {}, uncommitted)) (parts::card("Versions", html! {}, versions)) };
    let subtitle = html! { "A commit makes the draft a version, and a deploy puts that into effect." };
    Ok(Page { subtitle, ..Page::new(Section::Changes, "Changes") }.show(&visit, content))
}

/// What one version changed.
pub async fn show_version(visit: Arc<Visit>) -> Answer {
    let number = visit.param("version").parse().ok().filter(|number| *number > 0);
    let number: u64 = number.ok_or_else(|| invalid("version", "is not a version's number"))?;
    let changed = diff(&visit, Some(number - 1), number, visit.fields.text("page")).await?;
    let subtitle = html! { "How it differs from the one before." };
    let page = Page { subtitle, ..Page::new(Section::Changes, format!("Version {number}")) };
    Ok(page.show(&visit, html! { section.card { (patches(&visit, &changed)) } }))
}

fn patches(visit: &Visit, diff: &DiffConfigResponse) -> Html {
    html! {
        @for change in &diff.changes {
            details.patch open {
                summary {
                    strong { (change.id) } " " span.muted { (change.kind) } " "
                    @match change.action() {
                        ConfigAction::Added => { (parts::badge(Tone::Good, "added")) },
                        ConfigAction::Deleted => { (parts::badge(Tone::Bad, "deleted")) },
                        _ => { (parts::badge(Tone::Busy, "changed")) },
                    }
                }
                pre { @for line in change.patch.lines() {
                    @match line.chars().next() {
                        Some('+') => { ins { (line) } },
                        Some('-') => { del { (line) } },
                        first => { span.muted[first == Some('@')] { (line) } },
                    }
                } }
            }
        }
        (parts::pager(visit, &diff.next_page_token))
    }
}

pub async fn perform(visit: Arc<Visit>) -> Answer {
    let (mut config, group, request_id) = (visit.api.config(), visit.group.clone(), String::new());
    let (action, mut etag) = (visit.fields.text("action"), visit.fields.text("etag").to_owned());
    if matches!(action, "commit" | "commit and deploy") {
        let message = visit.fields.text("message").into();
        let request = CommitConfigRequest { group: group.clone(), message, etag, ..Default::default() };
        let outcome = config.commit_config(request).await?.into_inner().outcome.unwrap_or_default();
        etag = outcome.etag.clone();
        report(&visit, Some(outcome), "committed");
    }
    match action {
        "deploy" | "commit and deploy" => {
            let deployed = config.deploy_config(DeployConfigRequest { group, etag, request_id }).await?;
            report(&visit, deployed.into_inner().outcome, "deployed");
        }
        "undo" => {
            let undone = config.undo_config(UndoConfigRequest { group, etag, request_id }).await?;
            report(&visit, undone.into_inner().outcome, "undone");
        }
        "roll back" => {
            let version = visit.fields.number("version").ok_or_else(|| invalid("version", "is required"))?;
            let rolled = config.roll_back_config(RollBackConfigRequest { group, version, etag, request_id }).await?;
            report(&visit, rolled.into_inner().outcome, "rolled back");
        }
        _ => {}
    }
    Ok(visit.go(&["changes"]))
}
