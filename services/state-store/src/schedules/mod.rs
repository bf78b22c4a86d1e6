//! The enabled schedules, and how far each has been submitted.

pub mod terms;

use std::collections::BTreeMap;

use async_trait::async_trait;
use prost::Message;
use trawl_proto::v1::schedule_store_service_server::ScheduleStoreService;
use trawl_proto::v1::*;

use crate::Store;
use crate::db::{Arg, Result, Tx, Write, args};
use crate::grpc::serve;

serve!(ScheduleStoreService
    writes {
        mark_schedules(MarkSchedulesRequest),
    }
    reads {
        read_schedules(ReadSchedulesRequest) -> ReadSchedulesResponse = |Store { db, environment, .. }, tx, request| {
            if terms::are_of_another_environment(tx, &request.group, environment).await? {
                db.write(terms::Review { group: request.group.clone(), environment: environment.clone() }).await?;
            }
            read(tx, &request).await?
        },
        count_waiting_slots(CountWaitingSlotsRequest) -> CountWaitingSlotsResponse = |_, tx, request| {
            count_waiting(tx, &request.group).await?
        },
    }
);

async fn read(tx: &mut Tx, request: &ReadSchedulesRequest) -> Result<ReadSchedulesResponse> {
    // `+ 0` keeps the search off the index of categories, which holds every collector's jobs.
    let sql = "SELECT id, timetable, mark_ms, until_ms, COALESCE((SELECT record FROM jobs \
            WHERE jobs.grp = $1 AND jobs.collector = term.collector AND category + 0 = 2 \
            ORDER BY jobs.id DESC LIMIT 1), $2) \
        FROM schedule_terms AS term WHERE grp = $1 AND collector IN \
            (SELECT DISTINCT collector FROM schedule_terms WHERE grp = $1 AND collector > $3 ORDER BY collector LIMIT $4) \
        ORDER BY collector, id";
    let args = args![&request.group, Vec::new(), &request.after, request.limit];
    let mut terms = Vec::new();
    for (id, timetable, mark_ms, until_ms, last) in tx.rows::<(i64, Vec<u8>, i64, i64, Vec<u8>)>(sql, args).await? {
        let (timetable, last_job) = (Timetable::decode(timetable.as_slice())?, JobRecord::decode(last.as_slice())?.job);
        let until_ms = (until_ms > 0).then_some(until_ms);
        terms.push(ScheduleTerm { id, timetable: Some(timetable), mark_ms, until_ms, last_job });
    }
    Ok(ReadSchedulesResponse { terms })
}

async fn count_waiting(tx: &mut Tx, group: &str) -> Result<CountWaitingSlotsResponse> {
    // `+ 0` makes the search start from the waiting jobs, not from all the scheduled ones.
    let sql = "SELECT collector || '', COUNT(*) FROM jobs WHERE grp = $1 AND state = 1 AND category + 0 = 2 GROUP BY 1";
    let counts = tx.rows::<(String, i64)>(sql, args![group]).await?;
    Ok(CountWaitingSlotsResponse { waiting: counts.into_iter().map(|(id, count)| (id, count as u32)).collect() })
}

#[async_trait]
impl Write for MarkSchedulesRequest {
    type Reply = MarkSchedulesResponse;

    /// A mark may go back: a slot that is submitted again gets no second job.
    async fn apply(&self, tx: &mut Tx) -> Result<MarkSchedulesResponse> {
        let mut by_time = BTreeMap::<i64, Vec<Arg>>::new();
        for (&id, &mark_ms) in &self.marks {
            by_time.entry(mark_ms).or_default().push(id.into());
        }
        let mut complete = Vec::new();
        for (mark_ms, ids) in by_time {
            let sql = "UPDATE schedule_terms SET mark_ms = $1 WHERE id IN (…) RETURNING id, until_ms";
            let marked = tx.among::<(i64, i64)>(sql, args![mark_ms], ids).await?.into_iter();
            complete.extend(marked.filter(|(_, until_ms)| (1..=mark_ms).contains(until_ms)).map(|(id, _)| id.into()));
        }
        tx.among::<(i64,)>("DELETE FROM schedule_terms WHERE id IN (…)", args![], complete).await?;
        Ok(MarkSchedulesResponse {})
    }
}
