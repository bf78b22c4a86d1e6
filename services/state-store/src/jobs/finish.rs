//! Ending a job, and moving its collector's state in the same transaction.

use async_trait::async_trait;
use trawl_proto::v1::{FinishJobRequest, FinishJobResponse, JobState, TaskState};

use super::lead::check_fence;
use super::rules;
use crate::db::{JobKey, Result, TaskKey, Tx, Write};
use crate::{ledger, state};

#[async_trait]
impl Write for FinishJobRequest {
    type Reply = FinishJobResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<FinishJobResponse> {
        if self.fence.is_some() {
            check_fence(tx, &self.fence).await?;
        }
        let key = JobKey::parse(&self.job_id)?;
        let mut record = tx.job(key).await?.clone();
        let has_right = self.fence.is_some() || record.leaves_fingerprints();
        if has_right && record.is_ready_to_finish() && record.revision == self.revision {
            let outcome = rules::outcome(&record);
            if record.moves_state() {
                let found_all = tx.task(TaskKey(key, 0)).await?.state() == TaskState::Done;
                let listed_all = found_all && record.spec().lists_everything;
                if state::move_on(tx, &record, self, listed_all).await? && listed_all {
                    ledger::forget_unlisted(tx, key, &record).await?;
                }
                record.state_moved = true;
            } else if record.state_moved && !self.fingerprints.is_empty() {
                state::remember(tx, &record, &self.fingerprints).await?;
            } else if record.leaves_fingerprints() && !self.fingerprints.is_empty() {
                state::stay(tx, &record, &self.fingerprints).await?;
            }
            if outcome == JobState::Succeeded {
                record.job_mut().errors.clear();
            }
            rules::come_to_rest(&mut record, outcome, tx.now_ms);
            tx.job_mut(key).await?.clone_from(&record);
        }
        Ok(FinishJobResponse { record: Some(record) })
    }
}
