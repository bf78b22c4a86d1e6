//! All jobs. What is shown, and in which order, is in the address.

use std::sync::Arc;

use maud::{Html, html};
use trawl_proto::v1::JobState::{
    Cancelled, Failed, Incomplete, Paused, Running, Skipped, Stopping, Succeeded, Waiting,
};
use trawl_proto::v1::{Job, JobCategory, JobOrder, JobState, ListJobsRequest, Role};

use super::actions::{self, Action};
use crate::view::{parts, words};
use crate::visit::{Answer, Visit};

const PAGE: u32 = 50;
const CATEGORIES: [(&str, &str); 6] = [
    ("All", ""),
    ("Ad hoc", "adhoc"),
    ("Scheduled", "scheduled"),
    ("Backfill", "backfill"),
    ("System", "system"),
    ("Running", "running"),
];
const STATES: [JobState; 8] = [Waiting, Running, Paused, Succeeded, Incomplete, Failed, Cancelled, Skipped];

fn order(name: &str) -> JobOrder {
    JobOrder::from_str_name(&format!("JOB_ORDER_{}", name.to_uppercase())).unwrap_or(JobOrder::Created)
}

pub async fn show(visit: Arc<Visit>) -> Answer {
    let fields = &visit.fields;
    let states = match (JobState::from_name(fields.text("status")), fields.text("category")) {
        (Some(state), _) => vec![state],
        (None, "running") => vec![Waiting, Running, Stopping, Paused],
        (None, _) => Vec::new(),
    };
    let request = ListJobsRequest {
        group: visit.group.clone(),
        category: JobCategory::from_name(fields.text("category")).unwrap_or_default().into(),
        states: states.into_iter().map(Into::into).collect(),
        collector: fields.text("collector").into(),
        text: fields.text("q").into(),
        order: order(fields.text("sort")).into(),
        ascending: fields.has("ascending"),
        page_size: PAGE,
        page_token: fields.text("page").into(),
        ..Default::default()
    };
    let found = visit.api.list_jobs(request).await?;
    let content = html! {
        div.toolbar {
            (parts::choices(&visit, "category", &CATEGORIES))
            @if let Some(collector) = fields.filled("collector") {
                a.tag href=(fields.with(&[("collector", "")])) title="Show all collectors" { (collector) " ×" }
            }
            form.actions data-instant {
                (parts::carry(&visit, &["category", "collector", "sort", "ascending"]))
                select name="status" aria-label="Status" {
                    (parts::options("Any status", STATES.map(JobState::name), fields.text("status")))
                }
                (parts::search(&visit, "Search id, collector or error"))
            }
        }
        section.card #jobs data-live {
            @if found.jobs.is_empty() { (nothing(&visit)) } @else { (table(&visit, &found.jobs)) }
            (parts::pager(&visit, &found.next_page_token))
        }
        @if visit.may(Role::Operator) {
            form.actions #selection method="post" action=(visit.link(&["jobs"])) {
                span { "With the selected jobs" }
                @for action in [Action::Pause, Action::Resume, Action::Stop] { (action.button()) }
            }
        }
    };
    Ok(super::list_page(&visit, "All").show(&visit, content))
}

fn nothing(visit: &Visit) -> Html {
    if ["category", "status", "collector", "q", "page"].iter().any(|name| visit.fields.has(name)) {
        return parts::empty("No job matches", html! { a href=(visit.link(&["jobs"])) { "Show all jobs" } });
    }
    let advice = html! {
        a href=(visit.link(&["import"])) { "Import a template" } " or "
        a href=(visit.link(&["collectors"])) { "choose a collector" } ", then run it or give it a schedule."
    };
    parts::empty("Nothing has run yet", advice)
}

/// A heading that sorts by its column, and the other way round if it already does.
fn sorter(visit: &Visit, label: &str, name: &str) -> Html {
    let (is_current, is_ascending) = (order(visit.fields.text("sort")) == order(name), visit.fields.has("ascending"));
    let ascend = if is_current { !is_ascending } else { name == "collector" };
    let direction = is_current.then_some(if is_ascending { "ascending" } else { "descending" });
    html! {
        th.number[matches!(name, "events" | "duration")] aria-sort=[direction] {
            a href=(visit.fields.with(&[("sort", name), ("ascending", if ascend { "1" } else { "" })])) { (label) }
        }
    }
}

fn table(visit: &Visit, jobs: &[Job]) -> Html {
    let can_select = visit.may(Role::Operator);
    html! {
        div.scroll { table {
            thead { tr {
                @if can_select { th.narrow { input #select-all type="checkbox" aria-label="Select all"; } }
                th { "Job" }
                (sorter(visit, "Collector", "collector")) (sorter(visit, "Status", "state"))
                (sorter(visit, "Category", "category")) (sorter(visit, "Created", "created"))
                (sorter(visit, "Duration", "duration")) (sorter(visit, "Delivered", "events"))
                th { "Tasks" } th {}
            } }
            tbody { @for job in jobs { tr {
                @if can_select {
                    td.narrow {
                        input type="checkbox" form="selection" name="job" value=(job.id)
                            aria-label={ "Select " (job.id) };
                    }
                }
                td { a.mono href=(visit.link(&["jobs", &job.id])) { (job.id) } }
                td.wide {
                    a.plain href=(visit.link(&["collectors", &job.collector])) { (job.collector) }
                    @if let Some(error) = job.errors.first() { small.line title=(error) { (words::gist(error)) } }
                }
                td { (super::badge(job)) }
                td.muted { (super::category(job)) }
                td { (words::relative(job.create_time)) }
                td.number { (super::duration(job)) }
                td.number { (super::delivered(job)) }
                td { (super::progress(job)) }
                td.narrow { (menu(visit, job)) }
            } } }
        } }
    }
}

fn menu(visit: &Visit, job: &Job) -> Html {
    let id = format!("menu-{}", job.id);
    html! {
        button.small.ghost popovertarget=(id) aria-label={ "Actions for " (job.id) } { "···" }
        div.menu id=(id) popover {
            a.button href=(visit.link(&["jobs", &job.id, "logs"])) { "Logs" }
            @if job.reap_time.is_none() {
                a.button href=(visit.link(&["jobs", &job.id, "artifacts", "export"])) { "Download artifacts" }
            }
            (actions::buttons(visit, job))
        }
    }
}
