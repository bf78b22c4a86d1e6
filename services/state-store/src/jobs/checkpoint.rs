//! The transaction that exactly-once delivery rests on.

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::v1::{CheckpointRequest, CheckpointResponse, Commit, TaskRecord};

use super::{discovery, rules};
use crate::db::{Result, TaskKey, Tx, Write};
use crate::{lake, ledger};

#[async_trait]
impl Write for CheckpointRequest {
    type Reply = CheckpointResponse;

    fn tasks(&self) -> Vec<TaskKey> {
        TaskKey::of(&self.attempt).into_iter().map(|(key, _)| key).collect()
    }

    async fn apply(&self, tx: &mut Tx) -> Result<CheckpointResponse> {
        let (key, attempt) = TaskKey::of(&self.attempt)?;
        let task = tx.task(key).await?;
        // An executor that never heard the first answer asks again, perhaps after it has been replaced.
        // Refusing it then would have it delete files that its successor is about to publish.
        let recorded = |commit: &Commit| (commit.attempt, commit.sequence) == (attempt, self.sequence);
        if task.unpublished.iter().any(recorded) {
            return Ok(CheckpointResponse {});
        }
        if !rules::is_current(task, attempt) {
            return Err(
                Status::aborted(format!("attempt {attempt} at task {} of job {} is superseded", key.1, key.0)).into()
            );
        }
        if self.sequence <= task.sequence {
            return Ok(CheckpointResponse {});
        }

        let counters = self.counters.unwrap_or_default();
        let mut commit =
            Commit { attempt, sequence: self.sequence, files: self.files.clone(), removals: self.removals.clone() };
        lake::show(tx, key).await?;
        lake::stage(tx, key, &mut commit).await?;
        tx.change_task(key, |task, job| {
            let moved_on =
                self.progress.as_ref().map(|to| to.item) > Some(task.progress.as_ref().map_or(0, |from| from.item));
            task.progressed |= counters.events_read > 0 || moved_on;
            task.sequence = self.sequence;
            task.progress.clone_from(&self.progress);
            task.share.clone_from(&self.share);
            task.unpublished = vec![commit];
            *task.task_mut().counters.get_or_insert_default() += counters;
            *job.job_mut().counters.get_or_insert_default() += counters;
        })
        .await?;
        for item in &self.set_aside {
            tx.add_task(key.0, TaskRecord { failures: 1, ..discovery::collect_task(vec![item.clone()]) }).await?;
        }
        ledger::mark(tx, key.0, &self.marks).await?;
        Ok(CheckpointResponse {})
    }
}
