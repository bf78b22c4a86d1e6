//! From discovered items to collect tasks, with no item taken twice.

use std::collections::HashSet;

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::v1::{
    AddTasksRequest, AddTasksResponse, Counters, JobMode, SiftItemsRequest, SiftItemsResponse, TaskKind, TaskRecord,
    WorkItem,
};

use super::lead::check_fence;
use super::rules;
use crate::db::{Arg, JobKey, Result, TaskKey, Tx, Write, args, digest};
use crate::ledger;

/// An object is the same item whatever its version, so that one which changes during discovery is read once.
fn identity(item: &WorkItem) -> Vec<u8> {
    let own = if item.name.is_empty() { &item.fields_json } else { &item.name };
    digest(item.object.as_ref().map_or(own, |object| &object.path))
}

/// A task that collects `items`.
pub fn collect_task(items: Vec<WorkItem>) -> TaskRecord {
    let mut record = TaskRecord::default();
    record.task_mut().set_kind(TaskKind::Collect);
    record.task_mut().subject = match items.as_slice() {
        [] => String::new(),
        [only] => only.subject.clone(),
        [first, rest @ ..] => format!("{} and {} more", first.subject, rest.len()),
    };
    TaskRecord { items, ..record }
}

/// Leaves out what this job has already been told of, and what earlier jobs took.
pub async fn sift(tx: &mut Tx, request: SiftItemsRequest) -> Result<SiftItemsResponse> {
    let key = JobKey::parse(&request.job_id)?;
    let record = tx.job(key).await?.clone();
    let identities: Vec<_> = request.items.iter().map(identity).collect();
    let list = identities.iter().cloned().map(Arg::from).collect();
    let known = tx
        .among::<(Vec<u8>,)>("SELECT digest FROM job_items WHERE job = $1 AND digest IN (…)", args![key], list)
        .await?;
    let mut seen: HashSet<_> = known.into_iter().map(|(digest,)| digest).collect();
    let new =
        request.items.into_iter().zip(identities).filter_map(|(item, identity)| seen.insert(identity).then_some(item));
    let (fresh, unchanged) = ledger::sift(tx, key, new.collect()).await?;
    Ok(SiftItemsResponse { fresh, unchanged, record: Some(record) })
}

#[async_trait]
impl Write for AddTasksRequest {
    type Reply = AddTasksResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<AddTasksResponse> {
        check_fence(tx, &self.fence).await?;
        let (key, attempt) = TaskKey::of(&self.attempt)?;
        let discover = tx.task(key).await?;
        if !rules::is_current(discover, attempt) {
            return Err(Status::failed_precondition(format!("this discovery of job {} is superseded", key.0)).into());
        }
        if self.sequence <= discover.sequence {
            return Ok(AddTasksResponse {});
        }

        let items: Vec<_> = self.bundles.iter().flat_map(|bundle| &bundle.items).collect();
        let counters = Counters {
            items_found: items.len() as u64,
            items_unchanged: self.unchanged.len() as u64,
            bytes_found: items.iter().filter_map(|item| item.object.as_ref()).map(|object| object.size).sum(),
            ..Default::default()
        };
        let mode = tx.change_task(key, |task, job| {
            task.sequence = self.sequence;
            task.progressed |= !items.is_empty();
            *job.job_mut().counters.get_or_insert_default() += counters;
            job.job().mode()
        });
        if mode.await? != JobMode::Discover {
            for bundle in &self.bundles {
                tx.add_task(key.0, collect_task(bundle.items.clone())).await?;
            }
        }
        let taken: Vec<_> = items.into_iter().map(identity).collect();
        let rows = taken.iter().map(|identity| args![key.0, identity.clone()]).collect();
        tx.insert("INSERT INTO job_items VALUES … ON CONFLICT DO NOTHING", rows).await?;
        ledger::listed(tx, key.0, taken, &self.unchanged).await?;
        Ok(AddTasksResponse {})
    }
}
