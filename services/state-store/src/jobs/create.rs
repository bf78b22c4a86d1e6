//! Creating jobs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use async_trait::async_trait;
use trawl_proto::v1::{CreateJobsRequest, CreateJobsResponse, JobCategory, JobRecord, JobState, NewJob};
use trawl_proto::{millis, timestamp};

use super::rules;
use crate::db::{Arg, JobKey, Result, Tx, Write, args, digest};

#[async_trait]
impl Write for CreateJobsRequest {
    type Reply = CreateJobsResponse;

    fn request_id(&self) -> &str {
        &self.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<CreateJobsResponse> {
        tx.flush().await?;
        let wanted = without_taken_slots(tx, &self.jobs).await?;
        let snapshots = keep_snapshots(tx, &wanted).await?;
        let mut waiting = skippable_jobs(tx, &wanted).await?;
        let first = tx.next_id("jobs").await?;

        let mut reply = CreateJobsResponse::default();
        for ((new, snapshot), key) in wanted.into_iter().zip(snapshots).zip((first..).map(JobKey)) {
            let mut record = JobRecord { job: new.job.clone(), spec: new.spec.clone(), snapshot, ..Default::default() };
            let job = record.job_mut();
            job.id = key.to_string();
            job.create_time = Some(timestamp(tx.now_ms));
            if job.state() == JobState::Skipped {
                job.end_time = job.create_time;
            } else {
                job.set_state(JobState::Waiting);
                if record.spec().skippable
                    && let Some(overtaken) = waiting.insert(record.job().collector.clone(), key)
                {
                    take_over(tx, &mut record, overtaken).await?;
                }
            }
            if record.job().category() == JobCategory::Adhoc && record.spec().holds_lane {
                let place = args![&record.job().group, &record.spec().lane];
                reply.ahead =
                    tx.jobs_where("grp = $1 AND lane = $2 AND holding = 1", place).await?.pop().map(|found| found.1);
            }
            tx.add_job(key, record.clone());
            reply.jobs.push(record);
        }
        Ok(reply)
    }
}

/// A scheduled job's identity.
fn slot(new: &NewJob) -> Option<(&String, i64, &String)> {
    let job = new.job.as_ref().filter(|job| job.category() == JobCategory::Scheduled)?;
    Some((&job.group, job.slot_time.map_or(0, millis), &job.collector))
}

async fn without_taken_slots<'a>(tx: &mut Tx, jobs: &'a [NewJob]) -> Result<Vec<&'a NewJob>> {
    let times: BTreeSet<_> = jobs.iter().filter_map(slot).map(|(group, time, _)| (group, time)).collect();
    let mut taken = HashSet::new();
    for (group, time) in times {
        let sql = "SELECT collector FROM jobs WHERE grp = $1 AND slot_ms = $2 AND category = 2";
        taken.extend(
            tx.rows(sql, args![group, time]).await?.into_iter().map(|(collector,): (String,)| (group, time, collector)),
        );
    }
    Ok(jobs
        .iter()
        .filter(|new| slot(new).is_none_or(|(group, time, id)| taken.insert((group, time, id.clone()))))
        .collect())
}

/// Stores the configurations that are new, and returns each job's digest.
pub(super) async fn keep_snapshots(tx: &mut Tx, jobs: &[&NewJob]) -> Result<Vec<Vec<u8>>> {
    let digests: Vec<_> = jobs.iter().map(|new| digest(&new.objects_json)).collect();
    let mut missing: BTreeMap<_, _> = digests.iter().zip(jobs).collect();
    let list = missing.keys().map(|digest| Arg::from((*digest).clone())).collect();
    for (known,) in tx.among::<(Vec<u8>,)>("SELECT digest FROM snapshots WHERE digest IN (…)", args![], list).await? {
        missing.remove(&known);
    }
    let rows =
        missing.into_iter().map(|(digest, new)| args![digest.clone(), tx.seal(new.objects_json.as_str())]).collect();
    tx.insert("INSERT INTO snapshots VALUES …", rows).await?;
    Ok(digests)
}

/// By collector, the skippable job that has not started. A request's slots are all of one group.
async fn skippable_jobs(tx: &mut Tx, jobs: &[&NewJob]) -> Result<BTreeMap<String, JobKey>> {
    let skippable =
        jobs.iter().filter_map(|new| new.job.as_ref().zip(new.spec.as_ref())).filter(|(_, spec)| spec.skippable);
    let Some((first, _)) = skippable.clone().next() else { return Ok(BTreeMap::new()) };
    let lanes = skippable.map(|(_, spec)| Arg::from(&spec.lane)).collect();
    let sql = "SELECT id FROM jobs WHERE grp = $1 AND state = 1 AND lane IN (…) ORDER BY id";
    let mut found = BTreeMap::new();
    for (id,) in tx.among::<(i64,)>(sql, args![&first.group], lanes).await? {
        let record = tx.job(JobKey(id)).await?;
        if record.spec().skippable && record.job().start_time.is_none() {
            found.insert(record.job().collector.clone(), JobKey(id));
        }
    }
    Ok(found)
}

/// Skips a slot that never got its turn, and widens the next one's range so that nothing is lost.
async fn take_over(tx: &mut Tx, next: &mut JobRecord, overtaken: JobKey) -> Result<()> {
    let now_ms = tx.now_ms;
    let skipped = tx.job_mut(overtaken).await?;
    rules::come_to_rest(skipped, JobState::Skipped, now_ms);
    rules::note(skipped, &format!("still waiting at its next slot: job {} covers its range", next.job().id));
    let starts = [skipped, &*next].map(|record| record.job().earliest.map(millis));
    next.job_mut().earliest = starts[0].min(starts[1]).map(timestamp);
    Ok(())
}
