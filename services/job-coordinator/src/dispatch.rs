//! The internal DispatchService: what executors and schedulers ask of an orchestrator.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Request, Response, Status, Streaming};
use trawl_proto::v1::dispatch_service_server::DispatchService;
use trawl_proto::v1::work_request::Message as Said;
use trawl_proto::v1::*;

use crate::bundle::bundle;
use crate::orchestrator::Message;
use crate::{Coordinator, plan};

/// The most of an item that its task shows.
const SUBJECT_BYTES: usize = 300;
/// Each new job carries all of its configuration, lookups too, so the jobs of one slot may not fit in one message.
const REQUEST_BYTES: usize = 16 << 20;

#[tonic::async_trait]
impl DispatchService for Coordinator {
    type WorkStream = BoxStream<'static, Result<WorkResponse, Status>>;

    async fn work(&self, request: Request<Streaming<WorkRequest>>) -> Result<Response<Self::WorkStream>, Status> {
        let mut inbound = request.into_inner();
        let Some(Said::Hello(hello)) = inbound.message().await?.and_then(|request| request.message) else {
            return Err(Status::invalid_argument("the stream must start with Hello"));
        };
        let orchestrator = self.employer(&hello.group, &hello.executor).await?;
        let (executor, coordinator) = (hello.executor.clone(), self.clone());
        let (orders, outbound) = mpsc::unbounded_channel();
        let stream = orders.downgrade();
        orchestrator.send(Message::Joined(hello, orders));
        tokio::spawn(async move {
            while let Ok(Some(WorkRequest { message: Some(said) })) = inbound.message().await {
                match said {
                    Said::Ended(end) => orchestrator.send(Message::Ended(executor.clone(), end)),
                    Said::Pulse(pulse) => coordinator.board.pulse(&executor, pulse.jobs),
                    Said::Draining(_) => orchestrator.send(Message::Draining(executor.clone())),
                    Said::Hello(_) => break,
                }
            }
            coordinator.board.pulse(&executor, Default::default());
            if let Some(orders) = stream.upgrade() {
                orchestrator.send(Message::Left(executor, orders));
            }
        });
        Ok(Response::new(UnboundedReceiverStream::new(outbound).map(Ok).boxed()))
    }

    async fn report_items(
        &self,
        request: Request<ReportItemsRequest>,
    ) -> Result<Response<ReportItemsResponse>, Status> {
        let ReportItemsRequest { group, attempt, sequence, items } = request.into_inner();
        let orchestrator = self.orchestrator(&group)?;
        let job_id = attempt.as_ref().map_or_default(|attempt| attempt.job_id.clone());
        let sifted =
            self.peers.job_store().sift_items(SiftItemsRequest { job_id: job_id.clone(), items }).await?.into_inner();
        let (record, mut fresh) = (sifted.record.unwrap_or_default(), sifted.fresh);
        let shown: Vec<_> = fresh.iter_mut().map(|item| show(item, record.spec())).collect();

        let (fence, bundles) = (Some(orchestrator.fence.clone()), bundle(fresh, record.spec()));
        let added = self
            .peers
            .job_store()
            .add_tasks(AddTasksRequest { fence, attempt, sequence, bundles, unchanged: sifted.unchanged })
            .await;
        // The tasks may be there even if the answer was lost.
        orchestrator.send(Message::Grew(job_id.clone()));
        match added {
            // The executor's discovery is sound, and its next orchestrator will take the batch.
            Err(status) if status.code() == Code::Aborted => return Err(Status::unavailable(status.message())),
            added => added?,
        };
        if record.spec().stores_discovery {
            self.shipper.job_of(&record).discovered(&shown);
        }
        if record.job().mode() == JobMode::Discover {
            self.previews.relay(&job_id, shown).await;
        }
        Ok(Response::new(ReportItemsResponse {}))
    }

    async fn report_sample(
        &self,
        request: Request<ReportSampleRequest>,
    ) -> Result<Response<ReportSampleResponse>, Status> {
        let ReportSampleRequest { job_id, lines } = request.into_inner();
        Ok(Response::new(ReportSampleResponse { enough: !self.previews.relay(&job_id, lines).await }))
    }

    async fn wake(&self, request: Request<WakeRequest>) -> Result<Response<WakeResponse>, Status> {
        self.orchestrator(&request.get_ref().group)?.send(Message::Wake);
        Ok(Response::new(WakeResponse {}))
    }

    async fn describe_group(
        &self,
        request: Request<DescribeGroupRequest>,
    ) -> Result<Response<DescribeGroupResponse>, Status> {
        let (asker, answer) = oneshot::channel();
        self.orchestrator(&request.get_ref().group)?.send(Message::Describe(asker));
        answer.await.map(Response::new).map_err(|_| Status::unavailable("the orchestrator has stopped"))
    }

    async fn submit_slots(
        &self,
        request: Request<SubmitSlotsRequest>,
    ) -> Result<Response<SubmitSlotsResponse>, Status> {
        let SubmitSlotsRequest { group, slots, request_id } = request.into_inner();
        let stored = self.configs.current(&group).await?;
        let (slots, mut done, mut jobs) = (Arc::new(slots), 0, Vec::new());
        while done < slots.len() {
            let (of_group, stored, slots) = (group.clone(), stored.clone(), slots.clone());
            let planning = tokio::task::spawn_blocking(move || {
                one_request(slots[done..].iter().map(|slot| plan::plan_slot(&of_group, &stored, slot)))
            });
            let planned = planning.await.map_err(|error| Status::internal(error.to_string()))??;
            let (count, is_backfill) = (planned.len(), !request_id.is_empty());
            let request_id = if is_backfill { format!("{request_id} {done}") } else { String::new() };
            let created = self.peers.job_store().create_jobs(CreateJobsRequest { jobs: planned, request_id }).await;
            Coordinator::wake(self, &group);
            let created = created?.into_inner().jobs;
            // A repeated backfill gets its first answers, whose configuration may have had another size.
            done += if is_backfill { created.len().max(1) } else { count };
            jobs.extend(created.into_iter().filter_map(|record| record.job));
        }
        if self.is_one_run() {
            jobs.iter().for_each(|job| self.attend(job, None));
        }
        Ok(Response::new(SubmitSlotsResponse { jobs }))
    }
}

/// Takes jobs until they fill a request.
fn one_request(jobs: impl Iterator<Item = Result<NewJob, Status>>) -> Result<Vec<NewJob>, Status> {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    for job in jobs {
        bytes += taken.push_mut(job?).objects_json.len();
        if bytes >= REQUEST_BYTES {
            break;
        }
    }
    Ok(taken)
}

/// An item as users may see it. Also gives the item its subject.
fn show(item: &mut WorkItem, spec: &JobSpec) -> String {
    let mut shown = item.fields_json.clone();
    if !spec.remove_fields.is_empty() {
        let mut fields = serde_json::from_str(&shown).unwrap_or_default();
        trawl_model::job::remove_fields(&mut fields, &spec.remove_fields);
        shown = Value::Object(fields).to_string();
    }
    let subject = item.object.as_ref().map_or(&shown, |object| &object.path);
    item.subject = subject[..subject.floor_char_boundary(SUBJECT_BYTES)].to_owned();
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_jobs_are_created_a_few_at_a_time_and_none_is_passed_over() {
        let job = || Ok(NewJob { objects_json: " ".repeat(REQUEST_BYTES / 2), ..Default::default() });
        let mut jobs = std::iter::repeat_with(job).take(5);
        assert_eq!([(); 4].map(|()| one_request(&mut jobs).unwrap().len()), [2, 2, 1, 0]);
    }
}
