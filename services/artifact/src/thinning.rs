//! Cuts a finished job down to the group's limit on tasks' logs.

use std::collections::{HashMap, HashSet};

use futures::TryStreamExt;
use tonic::Status;
use trawl_model::LogLevel;
use trawl_proto::v1::{EntryKind, ParcelEntry};
use trawl_proto::{now_ms, timestamp};
use trawl_runtime::job_log_entry;

use crate::merge;
use crate::reaper::CHANNEL;
use crate::shelf::{JobFolder, ParcelName, Shelf};

/// Keeps the logs of `limit` tasks: first those with a warning or an error, then those that ended last.
/// Returns what it did, if anything.
pub async fn thin(shelf: &Shelf, job: &JobFolder, limit: u32) -> Result<Option<String>, Status> {
    let is_task_log = |entry: &ParcelEntry| entry.kind() == EntryKind::TaskLog;
    let parcels = shelf.list(job, &[EntryKind::TaskLog]).await?;
    let mut worth = HashMap::<u32, (bool, i64)>::new();
    let mut runs = merge::entries(shelf, job, parcels.clone(), is_task_log);
    while let Some(run) = runs.try_next().await? {
        for entry in run {
            let (troubled, last_us) = worth.entry(entry.task).or_default();
            *troubled |= entry.label.parse().is_ok_and(|level: LogLevel| level <= LogLevel::Warn);
            *last_us = entry.time_us;
        }
    }
    let mut tasks: Vec<_> = worth.keys().copied().collect();
    tasks.sort_unstable_by_key(|task| (worth[task], *task));
    tasks.truncate(tasks.len().saturating_sub(limit as usize));
    if tasks.is_empty() {
        return Ok(None);
    }

    let why = format!("the group keeps the logs of {limit} tasks of a finished job (finishedTaskArtifactsLimit)");
    let done = format!("removed the logs of {} tasks: {why}", tasks.len());
    let line = job_log_entry("info", CHANNEL, &done);
    let notice = ParcelEntry {
        kind: EntryKind::Thinned.into(),
        label: format!("removed at {}: {why}", timestamp(now_ms())),
        text: serde_json::json!(tasks).to_string(),
        ..line.clone()
    };
    let entries = vec![line, notice];
    shelf.put(job, ParcelName::new("0", &entries), entries).await?;
    let tasks: HashSet<_> = tasks.into_iter().collect();
    for name in parcels {
        let mut entries = shelf.get(job, &name).await?;
        entries.retain(|entry| !is_task_log(entry) || !tasks.contains(&entry.task));
        // Even an empty parcel stays, so that a reader who has listed it finds it.
        shelf.put(job, name, entries).await?;
    }
    Ok(Some(done))
}

/// When and why a task's log was removed, if it was.
pub async fn notice(shelf: &Shelf, job: &JobFolder, task: u32) -> Result<Option<String>, Status> {
    let names_task = move |entry: &ParcelEntry| {
        entry.kind() == EntryKind::Thinned
            && serde_json::from_str(&entry.text).is_ok_and(|tasks: Vec<u32>| tasks.contains(&task))
    };
    let parcels = shelf.list(job, &[EntryKind::Thinned]).await?;
    Ok(merge::last(merge::entries(shelf, job, parcels, names_task)).await?.map(|entry| entry.label))
}
