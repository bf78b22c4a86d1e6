//! The enabled schedules.

use std::sync::Arc;

use maud::html;
use trawl_proto::v1::ListSchedulesRequest;

use crate::view::{Tone, parts, words};
use crate::visit::{Answer, Visit};

pub async fn show(visit: Arc<Visit>) -> Answer {
    let request = ListSchedulesRequest {
        group: visit.group.clone(),
        page_size: 100,
        page_token: visit.fields.text("page").into(),
    };
    let found = visit.api.schedules().list_schedules(request).await?.into_inner();
    let rows = html! {
        @for schedule in &found.schedules { tr {
            td { a href=(visit.link(&["collectors", &schedule.collector])) { (schedule.collector) } }
            td {
                a.plain href=(visit.link(&["collectors", &schedule.collector, "schedule"])) { code { (schedule.cron) } }
            }
            td.muted { @if schedule.timezone.is_empty() { "UTC" } @else { (schedule.timezone) } }
            td {
                @if let Some(job) = &schedule.last_job {
                    a.plain href=(visit.link(&["jobs", &job.id])) {
                        (super::badge(job)) " " (words::relative(job.slot_time))
                    }
                } @else { span.muted { "Not yet" } }
            }
            td {
                (words::relative(schedule.next_time)) " " span.muted { "· " (words::time(schedule.next_time)) }
                @if schedule.backlog_time.is_some() {
                    " " (parts::badge(Tone::Warn, format!("catching up from {}", words::time(schedule.backlog_time))))
                }
            }
        } }
    };
    let content = html! {
        section.card #schedules data-live {
            @if found.schedules.is_empty() {
                (parts::empty("No schedule is enabled", html! {
                    "Open a " a href=(visit.link(&["collectors"])) {
                        "collector"
                    } ", enable its schedule and deploy it."
                }))
            } @else { (parts::table(&["Collector", "Cron", "Zone", "Last run", "Next run"], rows)) }
            (parts::pager(&visit, &found.next_page_token))
        }
    };
    Ok(super::list_page(&visit, "Currently Scheduled").show(&visit, content))
}
