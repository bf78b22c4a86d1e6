//! The executor's stream to its orchestrator, and the attempts that outlive any one such stream.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};
use trawl_proto::v1::work_request::Message;
use trawl_proto::v1::{Attempt, AttemptEnd, Counters, Hello, Outcome, Pulse, WorkRequest, WorkResponse};
use trawl_runtime::{Backoff, is_passing};

use crate::Executor;
use crate::attempt::{self, Control};

const PULSE: Duration = Duration::from_millis(200);
/// How long a drain waits for its tasks. One that misses it is resumed from its last checkpoint.
const DRAIN: Duration = Duration::from_millis(3500);
/// How long a drained executor waits for the orchestrator to read its last words.
const FAREWELL: Duration = Duration::from_millis(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How many ends are said again to each new orchestrator. No more can be unrecorded than were running at once.
const REPEATED_ENDS: usize = 1024;

type Outbox = mpsc::UnboundedSender<WorkRequest>;

/// A closed stream is noticed by its reader.
fn say(outbox: &Outbox, message: Message) {
    let _ = outbox.send(WorkRequest { message: Some(message) });
}

pub struct Worker {
    executor: Arc<Executor>,
    stop: CancellationToken,
    running: HashMap<tokio::task::Id, (Attempt, Arc<Control>)>,
    tasks: JoinSet<AttemptEnd>,
    last_ends: VecDeque<AttemptEnd>,
    /// Set once `stop` has been seen.
    drain_until: Option<Instant>,
}

impl Worker {
    pub fn new(executor: Arc<Executor>, stop: CancellationToken) -> Self {
        let (running, tasks, last_ends) = Default::default();
        Self { executor, stop, running, tasks, last_ends, drain_until: None }
    }

    pub async fn run(mut self) {
        let mut backoff = Backoff::default();
        while !self.stop.is_cancelled() {
            let stop = self.stop.clone();
            match stop.run_until_cancelled(self.connect()).await {
                Some(Ok((outbox, orders))) => {
                    backoff = Backoff::default();
                    self.serve(outbox, orders).await;
                    // Nobody will say when these are over.
                    self.executor.jobs.forget(|_| true);
                }
                Some(Err(status)) => {
                    if is_passing(&status) {
                        tracing::debug!("no orchestrator yet: {}", status.message());
                    } else {
                        tracing::warn!("the orchestrator refuses this executor: {}", status.message());
                    }
                    stop.run_until_cancelled(backoff.wait()).await;
                }
                None => {}
            }
        }
        let deadline = self.drain_until.unwrap_or_else(|| Instant::now() + DRAIN);
        let _ = tokio::time::timeout_at(deadline, self.tasks.join_all()).await;
    }

    /// An attempt that ended while there was no stream counts as running, and its end is the next thing said.
    async fn connect(&self) -> Result<(Outbox, Streaming<WorkResponse>), Status> {
        let (outbox, requests) = mpsc::unbounded_channel();
        let hello = Hello {
            executor: self.executor.options.id.clone(),
            group: self.executor.options.group.clone(),
            cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
            running: self.running.values().map(|(attempt, _)| attempt.clone()).collect(),
            ended: self.last_ends.iter().cloned().collect(),
        };
        say(&outbox, Message::Hello(hello));
        let mut client = self.executor.peers.dispatch();
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, client.work(UnboundedReceiverStream::new(requests))).await;
        Ok((outbox, opened.map_err(|_| Status::deadline_exceeded("no answer"))??.into_inner()))
    }

    /// Returns when the stream breaks, or when a drain is over.
    async fn serve(&mut self, outbox: Outbox, mut orders: Streaming<WorkResponse>) {
        let mut pulse = interval(PULSE);
        pulse.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last_pulse = Pulse::default();
        while self.drain_until.is_none() || !self.running.is_empty() {
            tokio::select! {
                order = orders.message() => match order {
                    Ok(Some(order)) => self.obey(order),
                    _ => return,
                },
                Some(joined) = self.tasks.join_next_with_id() => say(&outbox, Message::Ended(self.ended(joined))),
                _ = pulse.tick(), if !self.running.is_empty() || !last_pulse.jobs.is_empty() => {
                    let now = self.pulse();
                    if now != last_pulse {
                        last_pulse = now.clone();
                        say(&outbox, Message::Pulse(now));
                    }
                }
                () = self.stop.cancelled(), if self.drain_until.is_none() => {
                    self.drain_until = Some(Instant::now() + DRAIN);
                    say(&outbox, Message::Draining(true));
                }
                () = sleep_until(self.drain_until.unwrap_or_else(Instant::now)), if self.drain_until.is_some() => break,
            }
        }
        drop(outbox);
        let _ = tokio::time::timeout(FAREWELL, async { while let Ok(Some(_)) = orders.message().await {} }).await;
    }

    fn obey(&mut self, order: WorkResponse) {
        for assignment in order.start {
            let (attempt, control) =
                (assignment.attempt.clone().unwrap_or_default(), Arc::new(Control::new(self.stop.child_token())));
            let task = self.tasks.spawn(attempt::run(self.executor.clone(), assignment, control.clone()));
            self.running.insert(task.id(), (attempt, control));
        }
        for (_, control) in self.running.values().filter(|(attempt, _)| order.stop.contains(attempt)) {
            control.stop.cancel();
        }
        if !order.forget.is_empty() {
            self.executor.jobs.forget(|job| order.forget.iter().any(|over| over == job));
        }
    }

    /// A panic ends one attempt, not the executor.
    fn ended(&mut self, joined: Result<(tokio::task::Id, AttemptEnd), tokio::task::JoinError>) -> AttemptEnd {
        let (id, end) = joined.unwrap_or_else(|error| {
            (
                error.id(),
                AttemptEnd {
                    outcome: Outcome::Permanent.into(),
                    error: "internal error: the task panicked".into(),
                    ..Default::default()
                },
            )
        });
        let end = AttemptEnd { attempt: self.running.remove(&id).map(|(attempt, _)| attempt), ..end };
        if self.last_ends.len() == REPEATED_ENDS {
            self.last_ends.pop_front();
        }
        self.last_ends.push_back(end.clone());
        end
    }

    fn pulse(&self) -> Pulse {
        let mut jobs = HashMap::<_, Counters>::new();
        for (attempt, control) in self.running.values() {
            *jobs.entry(attempt.job_id.clone()).or_default() += *control.unsaved.lock();
        }
        Pulse { jobs }
    }
}
