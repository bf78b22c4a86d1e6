//! All collectors, and how each is doing.

use std::sync::Arc;

use futures::future::try_join_all;
use maud::{Html, html};
use tonic::Status;
use trawl_model::Kind;
use trawl_proto::v1::{ConfigStage, Job, JobMode, JobState, ListJobsRequest, Role};
use trawl_proto::{millis, now_ms};
use trawl_runtime::request::FULL_PAGE;

use super::Collector;
use crate::fields::query;
use crate::view::layout::{Page, Section};
use crate::view::{Tone, parts, words};
use crate::visit::{Answer, Visit};
use crate::{config, jobs};

const PAGE: usize = 25;
const STRIP: u32 = 20;

pub async fn show(visit: Arc<Visit>) -> Answer {
    let (text, tag) = (visit.fields.text("q").to_lowercase(), visit.fields.filled("tag"));
    let all: Vec<_> =
        visit.api.objects(&visit.group, Kind::Collector.into()).await?.into_iter().map(Collector::new).collect();
    let matches = |one: &&Collector| {
        let mut texts = [one.id(), one.text("/description"), one.text("/collector/type")].into_iter().chain(one.tags());
        texts.any(|own| own.to_lowercase().contains(&text)) && tag.is_none_or(|tag| one.tags().any(|own| own == tag))
    };
    let found: Vec<_> = all.iter().filter(matches).collect();
    let (shown, next) = parts::page_of(&visit, &found, PAGE);
    let (incomplete, recent) =
        tokio::try_join!(incomplete(&visit), try_join_all(shown.iter().map(|one| recent(&visit, one.id()))))?;
    let rows = html! {
        @for (collector, recent) in shown.iter().zip(&recent) { (row(&visit, collector, recent, &incomplete)) }
    };
    let tags: std::collections::BTreeSet<_> = all.iter().flat_map(Collector::tags).collect();
    let content = html! {
        @if !all.is_empty() {
            form.toolbar data-instant {
                (parts::search(&visit, "Search collectors"))
                select name="tag" aria-label="Tag" { (parts::options("Any tag", tags, visit.fields.text("tag"))) }
            }
        }
        section.card #collectors data-live {
            @if all.is_empty() {
                (parts::empty("There is no collector yet", html! {
                    "A collector fetches data from an API, a bucket or a folder. An admin can "
                    a href=(visit.link(&["import"])) { "import a template" } ", or "
                    a href=(visit.link(&["objects", Kind::Collector.into()])) { "write one" } "."
                }))
            } @else if shown.is_empty() {
                (parts::empty("No collector matches", html! { a href="?" { "Show all collectors" } }))
            } @else { (parts::table(&["Collector", "Type", "Schedule", "Recent runs", "Lag#", "Parked tasks#"], rows)) }
            (parts::pager(&visit, &next))
        }
    };
    let actions = html! {
        @if visit.may(Role::Admin) {
            a.button href=(visit.link(&["objects", Kind::Collector.into()])) { "New collector" }
            a.button.primary href=(visit.link(&["import"])) { "Import a template" }
        }
    };
    let subtitle = html! { "What Trawl collects, and how far behind each source it is." };
    Ok(Page { actions, subtitle, is_live: true, ..Page::new(Section::Collectors, "Collectors") }.show(&visit, content))
}

/// A collector's last few jobs, newest first.
pub async fn recent(visit: &Visit, id: &str) -> Result<Vec<Job>, Status> {
    let request =
        ListJobsRequest { group: visit.group.clone(), collector: id.into(), page_size: STRIP, ..Default::default() };
    Ok(visit.api.list_jobs(request).await?.jobs)
}

/// The group's newest jobs that ended with parked tasks.
async fn incomplete(visit: &Visit) -> Result<Vec<Job>, Status> {
    let (group, states) = (visit.group.clone(), vec![JobState::Incomplete.into()]);
    Ok(visit.api.list_jobs(ListJobsRequest { group, states, page_size: FULL_PAGE, ..Default::default() }).await?.jobs)
}

/// How long ago the newest range that these jobs collected ends.
fn lag(recent: &[Job]) -> String {
    let has_collected =
        |job: &&Job| job.mode() == JobMode::Run && matches!(job.state(), JobState::Succeeded | JobState::Incomplete);
    let end = |job: &Job| [job.latest, job.start_time].into_iter().flatten().map(millis).min();
    let reached = recent.iter().filter(has_collected).filter_map(end).max();
    reached.map_or_else(|| words::NONE.into(), |end| words::span((now_ms() - end) / 1000 * 1000))
}

fn row(visit: &Visit, collector: &Collector, recent: &[Job], incomplete: &[Job]) -> Html {
    let own = incomplete.iter().filter(|job| job.collector == collector.id() && job.mode() != JobMode::Preview);
    let parked: u64 = own.map(|job| u64::from(job.tasks.unwrap_or_default().parked)).sum();
    let gaps = query(&[("collector", collector.id()), ("status", "incomplete")]);
    html! {
        tr {
            td.wide {
                a href=(visit.link(&["collectors", collector.id()])) { strong { (collector.id()) } }
                @if collector.stored.stage() != ConfigStage::Deployed { " " (config::stage(&collector.stored)) }
                (collector.tag_links(visit))
                small.line { (collector.text("/description")) }
            }
            td.muted { (collector.text("/collector/type")) }
            td {
                @if let Some(schedule) = collector.schedule().filter(|schedule| schedule.enabled) {
                    code { (schedule.cron_schedule) }
                }
                @else { span.muted { "Off" } }
            }
            td { div.strip {
                @for job in recent.iter().rev().filter(|job| job.mode() == JobMode::Run) {
                    @let label = format!("{}, {}", job.state().name(), words::time(job.create_time));
                    a.(jobs::tone(job.state())) href=(visit.link(&["jobs", &job.id])) title=(label) aria-label=(label)
                        tabindex="-1" {}
                }
            } }
            td.number { (lag(recent)) }
            td.number {
                @if parked > 0 {
                    a href={ (visit.link(&["jobs"])) (gaps) } { (parts::badge(Tone::Warn, words::number(parked))) }
                }
                @else { span.muted { "0" } }
            }
        }
    }
}
