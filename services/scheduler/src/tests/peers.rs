//! A store and a coordinator that keep only the promises that the scheduler relies on.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::{Mutex, MutexGuard};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};
use trawl_model::Object;
use trawl_proto::timestamp;
use trawl_proto::v1::config_store_service_server::{ConfigStoreService, ConfigStoreServiceServer};
use trawl_proto::v1::dispatch_service_server::{DispatchService, DispatchServiceServer};
use trawl_proto::v1::schedule_store_service_server::{ScheduleStoreService, ScheduleStoreServiceServer};
use trawl_proto::v1::*;
use trawl_runtime::{Peers, Switchboard, objects};

use crate::group::GroupScheduler;

type Answer<T> = Result<Response<T>, Status>;

#[derive(Default)]
pub struct Records {
    pub objects: Vec<Object>,
    pub terms: BTreeMap<i64, ScheduleTerm>,
    /// In order of creation.
    pub jobs: Vec<Slot>,
    pub waiting: HashMap<String, u32>,
    pub calls: usize,
    /// As if the scheduler died each time between submitting and marking.
    pub loses_marks: bool,
    /// How many submissions are to fail.
    pub outage: u32,
    taken: HashSet<(String, i64)>,
    last_slots: HashMap<String, i64>,
}

#[derive(Clone, Default)]
pub struct World(Arc<Mutex<Records>>);

impl World {
    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.0.lock()
    }

    pub fn peers(&self) -> Peers {
        let board = Switchboard::default();
        let routes = Routes::new(ScheduleStoreServiceServer::new(self.clone()));
        let routes = routes.add_service(ConfigStoreServiceServer::new(self.clone()));
        board.connect(routes.add_service(DispatchServiceServer::new(self.clone())));
        Peers::together(board.channel())
    }

    /// Enables a schedule, and returns its term's id.
    pub fn enable(&self, timetable: Timetable, at_ms: i64) -> i64 {
        let terms = &mut self.records().terms;
        let id = terms.last_key_value().map_or(1, |(id, _)| id + 1);
        terms.insert(id, ScheduleTerm { id, timetable: Some(timetable), mark_ms: at_ms, ..Default::default() });
        id
    }

    /// A scheduler that has just started.
    pub async fn start(&self, now_ms: i64) -> GroupScheduler {
        let mut scheduler = GroupScheduler::new(self.peers(), "default".into(), now_ms);
        scheduler.load(|| now_ms).await;
        scheduler
    }

    /// Steps a scheduler at each time that it asks for, with jobs that start at once.
    pub async fn run(&self, scheduler: &mut GroupScheduler, mut now_ms: i64, until_ms: i64) {
        while now_ms <= until_ms {
            self.records().waiting.clear();
            now_ms = scheduler.step(now_ms).await.unwrap_or(i64::MAX);
        }
    }

    pub fn slot_times(&self) -> Vec<i64> {
        self.records().jobs.iter().map(|job| job.slot_ms).collect()
    }
}

/// Every minute, with a range of a minute.
pub fn minutely(collector: &str) -> Timetable {
    let (collector, cron, earliest) = (collector.into(), "* * * * *".into(), "-1m".into());
    Timetable { collector, cron, earliest, resume_missed: true, ..Default::default() }
}

#[tonic::async_trait]
impl ScheduleStoreService for World {
    async fn read_schedules(&self, request: Request<ReadSchedulesRequest>) -> Answer<ReadSchedulesResponse> {
        let (records, request) = (self.records(), request.into_inner());
        let mut by_collector = BTreeMap::<_, Vec<_>>::new();
        for term in records.terms.values() {
            let collector = term.timetable.clone().unwrap().collector;
            let last_slot = records.last_slots.get(&collector).copied().map(timestamp);
            let last_job = last_slot.map(|slot| Job { slot_time: Some(slot), ..Default::default() });
            by_collector.entry(collector).or_default().push(ScheduleTerm { last_job, ..term.clone() });
        }
        let page = by_collector.into_iter().filter(|(id, _)| *id > request.after).take(request.limit as usize);
        Ok(Response::new(ReadSchedulesResponse { terms: page.flat_map(|(_, terms)| terms).collect() }))
    }

    async fn mark_schedules(&self, request: Request<MarkSchedulesRequest>) -> Answer<MarkSchedulesResponse> {
        let mut records = self.records();
        records.calls += 1;
        if !records.loses_marks {
            for (id, mark_ms) in request.into_inner().marks {
                records.terms.entry(id).and_modify(|term| term.mark_ms = mark_ms);
            }
            records.terms.retain(|_, term| term.until_ms.is_none_or(|until_ms| term.mark_ms < until_ms));
        }
        Ok(Response::new(MarkSchedulesResponse {}))
    }

    async fn count_waiting_slots(&self, _: Request<CountWaitingSlotsRequest>) -> Answer<CountWaitingSlotsResponse> {
        Ok(Response::new(CountWaitingSlotsResponse { waiting: self.records().waiting.clone() }))
    }
}

#[tonic::async_trait]
impl DispatchService for World {
    type WorkStream = BoxStream<'static, Result<WorkResponse, Status>>;

    async fn submit_slots(&self, request: Request<SubmitSlotsRequest>) -> Answer<SubmitSlotsResponse> {
        let (mut records, mut jobs) = (self.records(), Vec::new());
        records.calls += 1;
        if let Some(left) = records.outage.checked_sub(1) {
            records.outage = left;
            return Err(Status::unavailable("down"));
        }
        for slot in request.into_inner().slots {
            if slot.kind() == SlotKind::Backfill || records.taken.insert((slot.collector.clone(), slot.slot_ms)) {
                *records.waiting.entry(slot.collector.clone()).or_default() += 1;
                records.last_slots.insert(slot.collector.clone(), slot.slot_ms);
                jobs.push(Job { id: records.jobs.len().to_string(), ..Default::default() });
                records.jobs.push(slot);
            }
        }
        Ok(Response::new(SubmitSlotsResponse { jobs }))
    }

    async fn work(&self, _: Request<Streaming<WorkRequest>>) -> Answer<Self::WorkStream> {
        Err(not_a_schedulers_call())
    }

    async fn report_items(&self, _: Request<ReportItemsRequest>) -> Answer<ReportItemsResponse> {
        Err(not_a_schedulers_call())
    }

    async fn wake(&self, _: Request<WakeRequest>) -> Answer<WakeResponse> {
        Err(not_a_schedulers_call())
    }

    async fn describe_group(&self, _: Request<DescribeGroupRequest>) -> Answer<DescribeGroupResponse> {
        Err(not_a_schedulers_call())
    }

    async fn report_sample(&self, _: Request<ReportSampleRequest>) -> Answer<ReportSampleResponse> {
        Err(not_a_schedulers_call())
    }
}

#[tonic::async_trait]
impl ConfigStoreService for World {
    type WatchConfigStream = BoxStream<'static, Result<WatchConfigResponse, Status>>;

    async fn resolve_config(&self, _: Request<ResolveConfigRequest>) -> Answer<ResolveConfigResponse> {
        Ok(Response::new(ResolveConfigResponse { version: 1, objects_json: objects::encode(&self.records().objects) }))
    }

    async fn watch_config(&self, _: Request<WatchConfigRequest>) -> Answer<Self::WatchConfigStream> {
        let first = WatchConfigResponse { versions: [("default".into(), 1)].into() };
        Ok(Response::new(stream::iter([Ok(first)]).chain(stream::pending()).boxed()))
    }

    async fn read_secrets(&self, _: Request<ReadSecretsRequest>) -> Answer<ReadSecretsResponse> {
        Err(not_a_schedulers_call())
    }
}

fn not_a_schedulers_call() -> Status {
    Status::permission_denied("a scheduler has no business with this call")
}
