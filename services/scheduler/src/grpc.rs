//! The users' calls. They rest on the store alone, so any replica answers them.

use tonic::{Request, Response, Status};
use trawl_proto::v1::schedule_service_server::ScheduleService;
use trawl_proto::v1::*;
use trawl_proto::{now_ms, timestamp};
use trawl_runtime::request::{self, invalid};

use crate::cadence::{self, Cadence};
use crate::stored::StoredGroup;
use crate::{Scheduler, backfill};

const MAX_PREVIEW: u32 = 1000;
/// A slot is given this long to become a job before it is shown as a backlog.
const PROMPT_MS: i64 = 5_000;

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl ScheduleService for Scheduler {
    async fn list_schedules(&self, request: Request<ListSchedulesRequest>) -> Answer<ListSchedulesResponse> {
        let ListSchedulesRequest { group, page_size, page_token } = request.into_inner();
        let (group, size) = (request::group(&group)?.to_owned(), request::page_size(page_size));
        let mut store = self.peers.schedule_store();
        let page = store.read_schedules(ReadSchedulesRequest { group, after: page_token, limit: size as u32 + 1 });
        let terms = page.await?.into_inner().terms;
        let collector = |term: &ScheduleTerm| term.timetable.clone().unwrap_or_default().collector;
        // A collector's last term is the only one that can be in effect.
        let mut latest: Vec<_> = terms.chunk_by(|a, b| collector(a) == collector(b)).filter_map(<[_]>::last).collect();
        let next_page_token = request::end_page(&mut latest, size, |term| collector(term));
        let schedules = latest.into_iter().filter(|term| term.until_ms.is_none()).map(|term| shown(term, now_ms()));
        Ok(Response::new(ListSchedulesResponse { schedules: schedules.collect(), next_page_token }))
    }

    async fn preview_schedule(&self, request: Request<PreviewScheduleRequest>) -> Answer<PreviewScheduleResponse> {
        let request = request.into_inner();
        let count = match request.count {
            0 => 10,
            count @ ..=MAX_PREVIEW => count as usize,
            _ => return Err(invalid("count", format!("is more than {MAX_PREVIEW}"))),
        };
        let group = StoredGroup::read(&self.peers, request::group(&request.group)?).await?;
        let stored = (!request.collector.is_empty()).then(|| group.schedule(&request.collector)).transpose()?;
        let cron = match (request.cron.as_str(), &stored) {
            ("", None) => return Err(invalid("cron", "give a cron expression or a collector")),
            ("", Some(stored)) => stored.cron.as_ref().ok_or_else(|| invalid("collector", "has no schedule"))?,
            (cron, _) => request::required("cron", cron)?,
        };
        let zone = match &stored {
            Some(stored) if request.timezone.is_empty() => stored.cron_zone.clone(),
            _ => cadence::zone(&request.timezone, &group.local)?,
        };
        let after_ms = match request.after.as_str() {
            "" => now_ms(),
            after => trawl_model::time::resolve(after, now_ms(), &zone).map_err(|why| invalid("after", why))?,
        };
        let cadence = Cadence::new(cron, zone)?;
        let runs = cadence.all_after(after_ms).take(count).map(|slot_ms| {
            let range = stored.as_ref().map_or_default(|stored| stored.range(slot_ms));
            let (earliest, latest) = (range.earliest_ms.map(timestamp), range.latest_ms.map(timestamp));
            PlannedRun { time: Some(timestamp(slot_ms)), local_time: cadence.local_time(slot_ms), earliest, latest }
        });
        Ok(Response::new(PreviewScheduleResponse { runs: runs.collect() }))
    }

    async fn backfill(&self, request: Request<BackfillRequest>) -> Answer<BackfillResponse> {
        let request = request.into_inner();
        let (group, collector) = (request::group(&request.group)?, request::required("collector", &request.collector)?);
        let schedule = StoredGroup::read(&self.peers, group).await?.schedule(collector)?;
        let slots = backfill::slots(&request, &schedule, now_ms())?;
        let submission = SubmitSlotsRequest { group: group.into(), slots, request_id: request.request_id.clone() };
        let mut coordinator = self.peers.dispatch();
        let jobs = coordinator.submit_slots(submission).await?.into_inner().jobs;
        Ok(Response::new(BackfillResponse { job_ids: jobs.into_iter().map(|job| job.id).collect() }))
    }
}

fn shown(term: &ScheduleTerm, now_ms: i64) -> Schedule {
    let timetable = term.timetable.clone().unwrap_or_default();
    let cadence = Cadence::of(&timetable).ok();
    let after = |ms| cadence.as_ref()?.after(ms);
    Schedule {
        next_time: after(now_ms).map(timestamp),
        backlog_time: after(term.mark_ms).filter(|slot_ms| *slot_ms < now_ms - PROMPT_MS).map(timestamp),
        last_job: term.last_job.clone(),
        collector: timetable.collector,
        cron: timetable.cron,
        timezone: timetable.timezone,
    }
}
