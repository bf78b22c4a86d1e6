//! A collector at a glance: the time that it has covered, its gaps and its last jobs.

use std::sync::Arc;

use maud::{Html, html};
use tonic::Status;
use trawl_proto::v1::{Job, JobCategory, JobMode, ListJobsRequest, Role};
use trawl_proto::{now_ms, timestamp};
use trawl_runtime::request::{FULL_PAGE, pages};

use super::coverage::{self, Fate, Stretch};
use super::{Collector, list};
use crate::fields::query;
use crate::jobs;
use crate::view::chart::{self, Scale};
use crate::view::layout::Page;
use crate::view::{parts, words};
use crate::visit::{Answer, Visit};

const SPANS: [(&str, &str); 5] = [("15 min", "15"), ("1 h", "60"), ("6 h", "360"), ("24 h", ""), ("7 d", "10080")];
const DAY_MINUTES: u16 = 24 * 60;
/// The scheduled jobs that one picture is made of. A backfill has at most as many.
const MAX_JOBS: usize = 10_000;
const GAPS_SHOWN: usize = 10;

pub async fn show(visit: Arc<Visit>) -> Answer {
    let (collector, now) = (Collector::named(&visit).await?, now_ms());
    let mut since = now - i64::from(visit.fields.number("minutes").unwrap_or(DAY_MINUTES)) * 60_000;
    let (scheduled, backfills, recent) = tokio::try_join!(
        slot_jobs(&visit, JobCategory::Scheduled, since),
        slot_jobs(&visit, JobCategory::Backfill, since),
        list::recent(&visit, collector.id()),
    )?;
    // Before the oldest job that was read, an absent job means nothing.
    if let Some(oldest) = scheduled.get(MAX_JOBS - 1) {
        since = since.max(coverage::window(oldest).1);
    }
    let jobs: Vec<_> = scheduled.into_iter().chain(backfills).filter(|job| job.mode() == JobMode::Run).collect();
    let stretches = coverage::stretches(&jobs, since);
    let picture = html! {
        div #coverage data-live {
            (picture(&visit, Scale { from: since, to: now }, &stretches)) (gaps(&visit, &stretches))
        }
    };
    let all_jobs =
        html! { a href={ (visit.link(&["jobs"])) (query(&[("collector", collector.id())])) } { "All its jobs" } };
    let content = html! {
        (parts::card("Time windows", parts::choices(&visit, "minutes", &SPANS), picture))
        (parts::card("Recent jobs", all_jobs, html! { div #recent data-live { (recent_jobs(&visit, &recent)) } }))
        @if visit.may(Role::Operator) {
            (parts::card("Backfill a range", html! {}, html! {
                form.padded.fields method="post" {
                    (parts::field("From", "from", "", "Such as -7d@d or 2024-06-01"))
                    (parts::field("To", "to", "", "Left out of the range. Such as @d"))
                    button data-confirm="Collect this range, even what has been collected before?" {
                        "Backfill"
                    }
                }
            }))
        }
    };
    Ok(Page { is_live: true, ..collector.page(&visit, "Overview") }.show(&visit, content))
}

/// The collector's jobs of one category that were created after `since`, newest first.
async fn slot_jobs(visit: &Visit, category: JobCategory, since: i64) -> Result<Vec<Job>, Status> {
    let request = ListJobsRequest {
        group: visit.group.clone(),
        collector: visit.param("id").into(),
        category: category.into(),
        created_from: Some(timestamp(since)),
        page_size: FULL_PAGE,
        ..Default::default()
    };
    let fetch = |page_token| async {
        let page = visit.api.list_jobs(ListJobsRequest { page_token, ..request.clone() }).await?;
        Ok((page.jobs, page.next_page_token))
    };
    pages(MAX_JOBS, fetch).await
}

fn range(stretch: &Stretch) -> String {
    words::range(Some(timestamp(stretch.from)), Some(timestamp(stretch.to)))
}

fn picture(visit: &Visit, scale: Scale, stretches: &[Stretch]) -> Html {
    if stretches.is_empty() {
        let schedule = visit.link(&["collectors", visit.param("id"), "schedule"]);
        let advice =
            html! { "Once it has a " a href=(schedule) { "schedule" } ", the time that each run covers shows here." };
        return parts::empty("No scheduled job or backfill in this time", advice);
    }
    let format = if scale.to - scale.from > 86_400_000 { "%b %-d %H:%M" } else { "%H:%M" };
    html! {
        div.padded {
            svg.lane height="44" role="img" aria-label="Time windows" {
                @for stretch in stretches {
                    @let (tone, name) = stretch.fate.look();
                    (scale.block((stretch.from, stretch.to), chart::FULL, tone, &format!("{name}: {}", range(stretch))))
                }
            }
            (scale.axis(|at| words::strftime(at, format)))
            (chart::legend(&Fate::ALL.map(Fate::look)))
        }
    }
}

fn gaps(visit: &Visit, stretches: &[Stretch]) -> Html {
    let gaps: Vec<_> = stretches.iter().rev().filter(|stretch| stretch.fate >= Fate::Failed).collect();
    let rows = html! {
        @for gap in gaps.iter().take(GAPS_SHOWN) { tr {
            @let (tone, name) = gap.fate.look();
            td { (range(gap)) }
            td { (parts::badge(tone, name)) }
            td.number { (words::span(gap.to - gap.from)) }
            td.wide { @if let Some(job) = gap.job {
                a.line href=(visit.link(&["jobs", &job.id])) { (words::gist(job.errors.first().unwrap_or(&job.id))) }
            } }
            td.number { @if visit.may(Role::Operator) { (remedy(visit, gap)) } }
        } }
        @if gaps.len() > GAPS_SHOWN {
            tr { td.muted colspan="5" { "and " (words::count((gaps.len() - GAPS_SHOWN) as u64, "earlier gap")) } }
        }
    };
    html! { @if !gaps.is_empty() { (parts::table(&["Gap", "Status", "Length#", "Job", ""], rows)) } }
}

fn remedy(visit: &Visit, gap: &Stretch) -> Html {
    let warning = gap.job.and_then(|job| match job {
        _ if job.counters.unwrap_or_default().events_delivered > 0 => {
            Some("Its job delivered some events. Deliver those again?")
        }
        _ if job.tracks_state => {
            Some("A later run may have collected this gap from its state. Backfill it all the same?")
        }
        _ => None,
    });
    match gap.job {
        Some(job) if gap.fate == Fate::Failed => html! {
            form method="post" action=(visit.link(&["jobs"])) {
                input type="hidden" name="job" value=(job.id);
                (jobs::actions::Action::Retry.button())
            }
        },
        // Its job had no start, so the next one takes whatever it left.
        Some(job) if job.earliest.is_none() => html! {},
        _ => html! {
            form.gap method="post" {
                input type="hidden" name="gap_from" value=(gap.from);
                input type="hidden" name="gap_to" value=(gap.to);
                button.primary data-confirm=[warning] { "Backfill" }
            }
        },
    }
}

fn recent_jobs(visit: &Visit, recent: &[Job]) -> Html {
    if recent.is_empty() {
        let run = visit.link(&["collectors", visit.param("id"), "run"]);
        return parts::empty(
            "It has not run yet",
            html! { a href=(run) { "Preview its events" } " to see that it works." },
        );
    }
    let rows = html! {
        @for job in recent.iter().take(6) { tr {
            td { a.mono href=(visit.link(&["jobs", &job.id])) { (job.id) } }
            td { (jobs::badge(job)) }
            td.muted { (jobs::category(job)) }
            td { (words::range(job.earliest, job.latest)) }
            td.number { (jobs::duration(job)) }
            td.number { (jobs::delivered(job)) }
        } }
    };
    parts::table(&["Job", "Status", "Category", "Range", "Duration#", "Delivered#"], rows)
}
