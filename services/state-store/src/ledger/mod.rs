//! The record of how far each file or object has been read, for collectors that take only what is new.

mod rotation;

use std::collections::{BTreeMap, HashMap};

use trawl_proto::v1::{JobRecord, ObjectMark, TaskState, WorkItem};

use crate::db::{Arg, JobKey, Result, TaskKey, Tx, args, digest};
use crate::jobs::rules;
pub use rotation::INODE_INDEX;

/// The first two parameters of every statement here, if the job keeps such a record.
fn owner(record: &JobRecord) -> Option<Vec<Arg>> {
    record.spec().tracks_objects.then(|| args![&record.job().group, &record.job().collector])
}

fn with(owner: &[Arg], more: Vec<Arg>) -> Vec<Arg> {
    [owner.to_vec(), more].concat()
}

/// Splits items into those to read, each with its bookmark, and the paths of those that were read whole.
pub async fn sift(tx: &mut Tx, job: JobKey, items: Vec<WorkItem>) -> Result<(Vec<WorkItem>, Vec<String>)> {
    let Some(owner) = owner(tx.job(job).await?) else { return Ok((items, Vec::new())) };
    let digests: Vec<_> =
        items.iter().map(|item| digest(item.object.as_ref().map_or("", |object| &object.path))).collect();
    let sql = "SELECT digest, version, bookmark, whole FROM ledger WHERE grp = $1 AND collector = $2 AND digest IN (…)";
    let rows: Vec<(Vec<u8>, String, String, i64)> =
        tx.among(sql, owner.clone(), digests.iter().cloned().map(Arg::from).collect()).await?;
    let mut known: HashMap<_, _> =
        rows.into_iter().map(|(digest, version, bookmark, whole)| (digest, (version, bookmark, whole))).collect();
    let (mut fresh, mut unchanged) = (Vec::new(), Vec::new());
    for (item, digest) in items.into_iter().zip(digests) {
        match (known.remove(&digest), &item.object) {
            (Some((version, _, 1)), Some(object)) if version == object.version => unchanged.push(object.path.clone()),
            (Some((_, bookmark_json, _)), _) => fresh.push(WorkItem { bookmark_json, ..item }),
            (None, _) => fresh.push(item),
        }
    }
    rotation::offer_bookmarks(tx, &owner, job, &mut fresh).await?;
    Ok((fresh, unchanged))
}

/// Notes that a job has listed these objects. Those that it takes no longer belong to any parked task,
/// whose retry would deliver them a second time.
pub async fn listed(tx: &mut Tx, job: JobKey, taken: Vec<Vec<u8>>, unchanged: &[String]) -> Result<()> {
    let Some(owner) = owner(tx.job(job).await?) else { return Ok(()) };
    let taken: Vec<_> = taken.into_iter().map(Arg::from).collect();
    let all = unchanged.iter().map(|path| digest(path).into()).chain(taken.iter().cloned()).collect();
    let sql = "UPDATE ledger SET seen = $3 WHERE grp = $1 AND collector = $2 AND digest IN (…)";
    tx.among::<()>(sql, with(&owner, args![job]), all).await?;
    let sql = "DELETE FROM gaps WHERE grp = $1 AND collector = $2 AND digest IN (…) RETURNING job, task";
    for (job, task) in tx.among::<(i64, i64)>(sql, owner, taken).await? {
        tx.change_task(TaskKey(JobKey(job), task as u32), |task, _| {
            match task.state() {
                TaskState::Done | TaskState::Running => {}
                // Its retry has nothing more to read, but must still publish.
                _ if rules::holds_files(task) => task.items.clear(),
                _ => task.task_mut().set_state(TaskState::Superseded),
            }
        })
        .await?;
    }
    Ok(())
}

/// Records how far a checkpoint has read.
pub async fn mark(tx: &mut Tx, job: JobKey, marks: &[ObjectMark]) -> Result<()> {
    let Some(owner) = owner(tx.job(job).await?) else { return Ok(()) };
    for object in marks.iter().filter(|mark| mark.replaces).filter_map(|mark| mark.object.as_ref()) {
        rotation::set_aside(tx, &owner, job, object).await?;
    }
    let latest: BTreeMap<_, _> =
        marks.iter().filter_map(|mark| mark.object.as_ref().map(|object| (&object.path, (object, mark)))).collect();
    let rows = latest.into_values().map(|(object, mark)| {
        with(&owner, args![digest(&object.path), &object.version, &mark.bookmark_json, mark.whole, job])
    });
    let sql = "INSERT INTO ledger VALUES … ON CONFLICT (grp, collector, digest) DO UPDATE SET \
        version = excluded.version, bookmark = excluded.bookmark, whole = excluded.whole, seen = excluded.seen";
    tx.insert(sql, rows.collect()).await
}

/// Remembers which objects a parked task has not finished.
pub async fn open_gap(tx: &mut Tx, key: TaskKey) -> Result<()> {
    let Some(owner) = owner(tx.job(key.0).await?) else { return Ok(()) };
    let objects = tx.task(key).await?.items.iter().filter_map(|item| item.object.as_ref());
    let rows = objects.map(|object| with(&owner, args![digest(&object.path), key.0, key.1])).collect();
    let sql = "INSERT INTO gaps VALUES … ON CONFLICT (grp, collector, digest) DO UPDATE SET job = excluded.job, task = excluded.task";
    tx.insert(sql, rows).await
}

/// Removes the objects that a complete listing no longer holds.
pub async fn forget_unlisted(tx: &mut Tx, job: JobKey, record: &JobRecord) -> Result<()> {
    let Some(owner) = owner(record) else { return Ok(()) };
    tx.run("DELETE FROM ledger WHERE grp = $1 AND collector = $2 AND seen <> $3", with(&owner, args![job]))
        .await
        .map(drop)
}
