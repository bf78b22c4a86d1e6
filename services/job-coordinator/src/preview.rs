//! Previews: jobs whose events or items go to the caller.

use std::collections::HashMap;
use std::pin::pin;

use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tonic::Status;
use trawl_proto::v1::{JobMode, JobState, PreviewCollectorRequest, PreviewCollectorResponse};
use trawl_runtime::request::invalid;

use crate::Coordinator;
use crate::control::stop;

const DEFAULT_EVENTS: usize = 100;
const MAX_EVENTS: u32 = 10_000;
/// Clients refuse messages past 4 MiB unless told otherwise.
const MESSAGE_BYTES: usize = 1 << 20;

/// The callers who are waiting, by job.
#[derive(Default)]
pub struct Previews {
    callers: Mutex<HashMap<String, mpsc::Sender<Vec<String>>>>,
    /// Held from the creation of a job until its caller is known, since the job may start at once.
    opening: tokio::sync::RwLock<()>,
}

impl Previews {
    /// Waits while the caller is slow. Returns whether anyone is still listening.
    pub async fn relay(&self, job_id: &str, lines: Vec<String>) -> bool {
        drop(self.opening.read().await);
        let Some(caller) = self.callers.lock().get(job_id).cloned() else { return false };
        caller.send(lines).await.is_ok()
    }
}

/// Cancels a preview whose caller has gone.
struct Listening {
    coordinator: Coordinator,
    job_id: String,
    has_ended: bool,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.coordinator.previews.callers.lock().remove(&self.job_id);
        if !self.has_ended {
            let (coordinator, job_id) = (self.coordinator.clone(), self.job_id.clone());
            tokio::spawn(async move {
                coordinator.change(&job_id, "", stop(JobState::Cancelled, "its caller has gone")).await
            });
        }
    }
}

impl Coordinator {
    pub(crate) async fn preview(
        &self,
        request: PreviewCollectorRequest,
    ) -> Result<impl Stream<Item = Result<PreviewCollectorResponse, Status>> + use<>, Status> {
        let (mode, mut room) = match request.max_events {
            _ if request.discover => (JobMode::Discover, usize::MAX),
            0 => (JobMode::Preview, DEFAULT_EVENTS),
            events @ ..=MAX_EVENTS => (JobMode::Preview, events as usize),
            _ => return Err(invalid("max_events", format!("is more than {MAX_EVENTS}"))),
        };
        let (mut new, limits) = self.plan_run(request.run.unwrap_or_default(), mode, true).await?;
        new.spec.get_or_insert_default().before_pipeline = request.before_pipeline;
        let (sender, mut batches) = mpsc::channel(1);
        let opening = self.previews.opening.write().await;
        let job = self.create(new, String::new()).await?.0.job.unwrap_or_default();
        self.previews.callers.lock().insert(job.id.clone(), sender);
        drop(opening);
        let mut listening = Listening { coordinator: self.clone(), job_id: job.id.clone(), has_ended: false };
        self.attend(&job, Some(limits));

        Ok(async_stream::try_stream! {
            let mut states = pin!(listening.coordinator.watch(job.id.clone()));
            yield PreviewCollectorResponse { job: Some(job), ..Default::default() };
            while !listening.has_ended {
                let (mut lines, state) = tokio::select! {
                    biased;
                    Some(lines) = batches.recv() => (lines, None),
                    state = states.next() => (Vec::new(), state),
                };
                let job = state.transpose()?.filter(|job| job.state().has_ended());
                if job.is_some() {
                    lines = batches.try_recv().unwrap_or_default();
                    listening.has_ended = true;
                }
                lines.truncate(room);
                room -= lines.len();
                if room == 0 && !lines.is_empty() {
                    batches.close();
                    // It may have ended by itself meanwhile.
                    let _ = listening.coordinator.change(&listening.job_id, "", stop(JobState::Succeeded, "")).await;
                }
                for lines in messages(lines) {
                    yield PreviewCollectorResponse { lines, job: None };
                }
                if job.is_some() {
                    yield PreviewCollectorResponse { lines: Vec::new(), job };
                }
            }
        })
    }
}

fn messages(lines: Vec<String>) -> Vec<Vec<String>> {
    let (mut messages, mut bytes) = (Vec::<Vec<String>>::new(), 0);
    for line in lines {
        bytes += line.len();
        match messages.last_mut() {
            Some(open) if bytes <= MESSAGE_BYTES => open.push(line),
            _ => {
                bytes = line.len();
                messages.push(vec![line]);
            }
        }
    }
    messages
}
