//! The news of jobs, for those who watch them.

use std::collections::HashMap;
use std::time::Duration;

use futures::Stream;
use parking_lot::Mutex;
use tokio::sync::watch;
use tonic::Status;
use trawl_proto::v1::{Counters, Job, JobState};

use crate::Coordinator;

/// How often a watcher is told of a running job's counters.
const RUNNING_PACE: Duration = Duration::from_millis(200);
/// How often any other job is looked up without news of it: another process may be running it.
const IDLE_PACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Board {
    watched: Mutex<HashMap<String, watch::Sender<()>>>,
    /// By executor, then by job: the work since the last checkpoints.
    pulses: Mutex<HashMap<String, HashMap<String, Counters>>>,
}

impl Board {
    /// Says that a job's state has changed.
    pub fn post(&self, job_id: &str) {
        if let Some(watchers) = self.watched.lock().get(job_id) {
            watchers.send_replace(());
        }
    }

    /// An empty pulse forgets the executor.
    pub fn pulse(&self, executor: &str, jobs: HashMap<String, Counters>) {
        let mut pulses = self.pulses.lock();
        if jobs.is_empty() {
            pulses.remove(executor)
        } else {
            pulses.insert(executor.to_owned(), jobs)
        };
    }

    fn with_pulses(&self, mut job: Job) -> Job {
        if job.state() == JobState::Running {
            for counters in self.pulses.lock().values().filter_map(|jobs| jobs.get(&job.id)) {
                *job.counters.get_or_insert_default() += *counters;
            }
        }
        job
    }

    fn subscribe(&self, job_id: &str) -> watch::Receiver<()> {
        let mut watched = self.watched.lock();
        watched.retain(|_, watchers| !watchers.is_closed());
        watched.entry(job_id.to_owned()).or_default().subscribe()
    }
}

impl Coordinator {
    /// The job now and as it changes. The last item is the job as it ended.
    pub(crate) fn watch(&self, job_id: String) -> impl Stream<Item = Result<Job, Status>> + use<> {
        let coordinator = self.clone();
        async_stream::try_stream! {
            let mut news = coordinator.board.subscribe(&job_id);
            let mut last = Job::default();
            while !last.state().has_ended() {
                let job = coordinator.board.with_pulses(coordinator.record(&job_id).await?.job.unwrap_or_default());
                if job != last {
                    last.clone_from(&job);
                    yield job;
                }
                let pace = match last.state() {
                    JobState::Running => RUNNING_PACE,
                    state if state.has_ended() => Duration::ZERO,
                    _ => IDLE_PACE,
                };
                if !pace.is_zero() {
                    let _ = tokio::time::timeout(pace, news.changed()).await;
                }
            }
        }
    }
}
