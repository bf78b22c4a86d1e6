//! The Leader, each worker group's orchestrator and executors, and every process.

use std::sync::Arc;

use maud::{Html, html};
use trawl_proto::v1::{GetStatusRequest, GroupStatus, Member};
use trawl_runtime::cluster::role_name;

use crate::view::layout::{Page, Section};
use crate::view::{Notice, Tone, parts, words};
use crate::visit::{Answer, Visit, group_link};

pub async fn show(visit: Arc<Visit>) -> Answer {
    let status = visit.api.cluster().get_status(GetStatusRequest {}).await?.into_inner();
    let has_leader = status.leader_absence.is_empty();
    let holder = |id: &str| html! { span.mono { @if id.is_empty() { "none" } @else { (id) } } };
    let captains =
        status.groups.iter().filter(|group| group.orchestrator.as_ref().is_some_and(|holder| holder.captain));
    let executors: Vec<_> = status.groups.iter().flat_map(|group| &group.executors).collect();
    let tasks: u32 = executors.iter().filter_map(|executor| executor.load).map(|load| load.tasks).sum();
    let content = html! {
        div.stack #cluster data-live {
            @if !has_leader { (Notice::warn(format!("There is no Leader: {}", status.leader_absence))) }
            @if !status.database_fault.is_empty() {
                (Notice::warn(format!("The database is not answering: {}", status.database_fault)))
            }
            dl.figures {
                (parts::figure("Leader", if has_leader { "Present" } else { "Absent" }, html! {
                    "scheduler " (holder(&status.scheduler)) br; "coordinator " (holder(&status.coordinator))
                }))
                (parts::figure("Captains", captains.count(), "lead a group while the Leader is away"))
                (parts::figure("Executors", executors.len(), format!("running {}", words::count(tasks, "task"))))
            }
            @for one in &status.groups { (group(&visit, one)) }
            (parts::card("Processes", html! {}, members(&status.members)))
        }
    };
    let subtitle = html! { "Who schedules, who orchestrates and who does the work." };
    Ok(Page { subtitle, is_live: true, ..Page::new(Section::Cluster, "Cluster") }.show(&visit, content))
}

fn group(visit: &Visit, group: &GroupStatus) -> Html {
    let aside = html! {
        @if let Some(holder) = &group.orchestrator {
            span.muted title=(group.leader_absence) {
                "Orchestrated by " span.mono { (holder.member) } ", epoch " (group.epoch)
            }
            @if holder.captain { (parts::badge(Tone::Warn, "Captain")) } @else { (parts::badge(Tone::Good, "Leader")) }
        } @else { (parts::badge(Tone::Bad, "no orchestrator")) }
        @if group.name != visit.group {
            a.button.small href=(group_link(&group.name, &["jobs"])) { "Switch to this group" }
        }
    };
    let rows = html! {
        @for executor in &group.executors { tr {
            td.mono { (executor.id) }
            td {
                @if executor.load.is_some() { (parts::badge(Tone::Good, "connected")) }
                @else { (parts::badge(Tone::Warn, "not connected")) }
            }
            td.muted { (executor.version) }
            td.wide.muted { @if executor.passed_over.is_empty() { "Yes" } @else { "No: " (executor.passed_over) } }
            td.number { (executor.load.unwrap_or_default().cores) }
            td.number { (executor.load.unwrap_or_default().tasks) }
        } }
    };
    let executors = parts::table(&["Executor", "Status", "Version", "Can be Captain", "Cores#", "Tasks#"], rows);
    parts::card(&format!("Worker group {}", group.name), aside, executors)
}

fn members(members: &[Member]) -> Html {
    let rows = html! {
        @for member in members { tr {
            td.mono { (member.id) }
            td.mono.muted { (member.url) }
            td.wide { @for role in member.roles() { span.tag { (role_name(role)) } " " } }
            td.muted { (member.version) }
            td {
                @if member.leaving { (parts::badge(Tone::Quiet, "leaving")) }
                @else if member.unreachable.is_empty() { (parts::badge(Tone::Good, "up")) }
                @else { (parts::badge(Tone::Warn, format!("cannot reach {}", member.unreachable.join(", ")))) }
            }
        } }
    };
    parts::table(&["Process", "Address", "Roles", "Version", "Status"], rows)
}
