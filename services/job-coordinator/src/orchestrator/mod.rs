//! The orchestrator of one worker group: a loop that brings the executors into step with the store.
//!
//! Each turn reads all its messages and then makes one call to the store for all of them, so the busier it is,
//! the larger its batches.

mod chores;
mod fairness;
mod roster;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use trawl_model::config::Group;
use trawl_proto::now_ms;
use trawl_proto::v1::{
    AdvanceRequest, AttemptEnd, Claim, DescribeGroupResponse, Fence, Hello, JobRecord, JobState, LeadRequest,
    SurveyRequest,
};
use trawl_runtime::{Backoff, persist};

use self::roster::{Orders, Roster};
use crate::Coordinator;

/// A store that is frozen never answers.
const TURN_TIMEOUT: Duration = Duration::from_secs(30);

/// What an orchestrator is told.
pub enum Message {
    Joined(Hello, Orders),
    Ended(String, AttemptEnd),
    Draining(String),
    /// The executor's stream that had these orders has closed.
    Left(String, Orders),
    /// Executors have gained or lost their leases.
    Restaffed,
    Describe(oneshot::Sender<DescribeGroupResponse>),
    /// Jobs or limits have changed in the store.
    Wake,
    /// A job has new tasks.
    Grew(String),
    /// In a single run: a job that the user is waiting for, and the limits that came with it.
    Attend(String, Option<Group>),
}

/// The way to a running orchestrator.
#[derive(Clone)]
pub struct Handle {
    pub fence: Fence,
    pub name: String,
    inbox: mpsc::UnboundedSender<Message>,
}

impl Handle {
    /// An orchestrator that has stopped needs no news: its successor starts from the store.
    pub fn send(&self, message: Message) {
        let _ = self.inbox.send(message);
    }
}

/// A running or stopping job.
struct Active {
    record: JobRecord,
    /// The serial number of the last task that it was given, for round robin.
    served: u64,
}

struct Orchestrator {
    coordinator: Coordinator,
    fence: Fence,
    name: String,
    limits: Group,
    jobs: BTreeMap<String, Active>,
    roster: Roster,
    /// What the next call to the store will carry.
    ends: Vec<AttemptEnd>,
    grown: BTreeSet<String>,
    needs_survey: bool,
    /// Whether the attempts in flight have to be compared with the store's.
    needs_audit: bool,
    served: u64,
    next_resume_ms: Option<i64>,
    attended: Vec<String>,
    /// Work that may take long, and the jobs that it is about.
    chores: JoinSet<Result<String, Status>>,
    in_chores: BTreeSet<String>,
}

pub async fn start(
    coordinator: Coordinator,
    group: &str,
    name: &str,
    stop: CancellationToken,
) -> Result<impl Future<Output = Result<(), Status>> + use<>, Status> {
    let request = LeadRequest { group: group.to_owned(), takeover: coordinator.options.takeover.into() };
    let led = persist("lead the group", || async { coordinator.peers.job_store().lead(request.clone()).await }).await?;
    let fence = led.fence.unwrap_or_default();
    let (sender, inbox) = mpsc::unbounded_channel();
    let handle = Handle { fence: fence.clone(), name: name.to_owned(), inbox: sender };
    coordinator.led.send_modify(|led| drop(led.groups.insert(group.to_owned(), handle.clone())));
    let mut orchestrator = Orchestrator {
        roster: Roster::new(coordinator.options.adoption_grace),
        coordinator: coordinator.clone(),
        fence,
        name: name.to_owned(),
        limits: Group::default(),
        jobs: BTreeMap::new(),
        ends: Vec::new(),
        grown: BTreeSet::new(),
        needs_survey: true,
        needs_audit: true,
        served: 0,
        next_resume_ms: None,
        attended: Vec::new(),
        chores: JoinSet::new(),
        in_chores: BTreeSet::new(),
    };
    Ok(async move {
        tokio::select! {
            ended = orchestrator.run(inbox, stop) => ended,
            never = chores::wake_on_config(&coordinator, &handle) => match never {},
            never = coordinator.keep_expiring(&handle.fence.group) => match never {},
        }
    })
}

impl Coordinator {
    /// In a single run, nobody is there to wait for a full disk to be cleared.
    fn gives_up_on(&self, status: &Status) -> bool {
        self.is_one_run() && status.code() == Code::ResourceExhausted
    }
}

impl Drop for Orchestrator {
    fn drop(&mut self) {
        self.coordinator.led.send_modify(|led| led.groups.retain(|_, handle| handle.fence != self.fence));
    }
}

impl Orchestrator {
    async fn run(
        &mut self,
        mut inbox: mpsc::UnboundedReceiver<Message>,
        stop: CancellationToken,
    ) -> Result<(), Status> {
        let mut backoff = None::<Backoff>;
        loop {
            let is_last = stop.is_cancelled();
            while let Ok(message) = inbox.try_recv() {
                self.hear(message);
            }
            let turn = tokio::time::timeout(TURN_TIMEOUT, self.turn()).await;
            match turn.unwrap_or_else(|_| Err(Status::deadline_exceeded("the store does not answer"))) {
                Err(status) if is_last || status.code() == Code::Aborted => return Err(status),
                Err(status) if self.coordinator.gives_up_on(&status) => return Err(status),
                Err(status) => {
                    if backoff.is_none() {
                        tracing::warn!(group = self.fence.group, "dispatch is waiting: {}", status.message());
                    }
                    // The call may have been applied all the same.
                    self.needs_audit = true;
                    backoff.get_or_insert_default().wait().await;
                    continue;
                }
                Ok(_) if is_last => return Ok(()),
                Ok(has_more) => {
                    backoff = None;
                    if has_more {
                        continue;
                    }
                }
            }
            let alarm = self.next_alarm();
            tokio::select! {
                Some(message) = inbox.recv() => self.hear(message),
                Some(done) = self.chores.join_next() => self.chore_ended(done)?,
                () = tokio::time::sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => self.needs_audit = true,
                () = stop.cancelled() => {}
            }
        }
    }

    fn hear(&mut self, message: Message) {
        match message {
            Message::Joined(hello, orders) => {
                self.roster.join(hello, orders);
                self.needs_audit = true;
            }
            Message::Left(executor, orders) => self.needs_audit |= self.roster.leave(&executor, &orders),
            Message::Draining(executor) => self.roster.drain(&executor),
            Message::Ended(executor, end) => {
                self.roster.ended(&executor, &end);
                self.ends.push(end);
            }
            Message::Restaffed => self.needs_audit = true,
            Message::Describe(asker) => {
                let _ = asker.send(DescribeGroupResponse { epoch: self.fence.epoch, executors: self.roster.loads() });
            }
            Message::Wake => self.needs_survey = true,
            Message::Grew(job_id) => drop(self.grown.insert(job_id)),
            Message::Attend(job_id, limits) => {
                self.attended.push(job_id);
                self.limits = limits.unwrap_or_else(|| self.limits.clone());
                self.needs_survey = true;
            }
        }
    }

    /// Returns whether another turn may have work to do at once.
    async fn turn(&mut self) -> Result<bool, Status> {
        while let Some(done) = self.chores.try_join_next() {
            self.chore_ended(done)?;
        }
        if self.needs_survey || self.needs_audit {
            self.survey().await?;
        }
        let advanced = self.advance().await?;
        self.start_chores();
        Ok(advanced)
    }

    async fn survey(&mut self) -> Result<(), Status> {
        let is_one_run = self.coordinator.is_one_run();
        if !is_one_run {
            self.limits = self.coordinator.configs.current(&self.fence.group).await?.limits.clone();
        }
        let request = SurveyRequest {
            fence: Some(self.fence.clone()),
            job_limit: match (is_one_run, self.attended.len()) {
                (false, _) => self.limits.concurrent_job_limit,
                (true, 0) => 0,
                (true, _) => u32::MAX,
            },
            scheduled_limit: if is_one_run { u32::MAX } else { self.limits.scheduled_job_limit() },
            system_limit: if is_one_run && self.attended.is_empty() {
                0
            } else {
                self.limits.concurrent_system_job_limit
            },
            only_jobs: self.attended.clone(),
            with_attempts: self.needs_audit,
        };
        let survey = self.coordinator.peers.job_store().survey(request).await?.into_inner();
        let active: BTreeSet<_> = survey.active.iter().map(|record| record.job().id.clone()).collect();
        let gone: Vec<_> = self.jobs.extract_if(.., |id, _| !active.contains(id)).map(|(id, _)| id).collect();
        self.roster.forget(gone);
        survey.active.into_iter().for_each(|record| self.learn(record));
        if self.needs_audit {
            let led = self.coordinator.led.borrow();
            let lost = self.roster.audit(survey.attempts, &self.ends, |executor| led.employs(executor));
            self.ends.extend(lost);
        }
        if !is_one_run {
            self.next_resume_ms = survey.next_due_ms;
            survey.due.into_iter().for_each(|record| self.resume(record));
        }
        (self.needs_survey, self.needs_audit) = (false, false);
        Ok(())
    }

    /// Records the attempts that ended, and fills the room that there is. Returns whether it had anything to say.
    async fn advance(&mut self) -> Result<bool, Status> {
        let mut claims = fairness::share_out(&mut self.jobs, &self.roster, &self.limits, &mut self.served);
        let grown = self.grown.iter().filter(|id| self.jobs.contains_key(*id));
        claims.extend(grown.map(|id| Claim { job_id: id.clone(), executors: Vec::new() }));
        if claims.is_empty() && self.ends.is_empty() {
            self.grown.clear();
            return Ok(false);
        }
        let (fence, orchestrator) = (Some(self.fence.clone()), self.name.clone());
        let request = AdvanceRequest { fence, ends: self.ends.clone(), claims, orchestrator };
        let advanced = self.coordinator.peers.job_store().advance(request).await?.into_inner();
        self.ends.clear();
        self.grown.clear();
        self.roster.start(advanced.assignments);
        // A call that was given up may be applied after the audit that followed it, by a store that was frozen.
        self.needs_audit |= advanced.jobs.iter().any(|record| self.roster.misses_attempts_of(record.job()));
        advanced.jobs.into_iter().for_each(|record| self.learn(record));
        Ok(true)
    }

    /// Takes in a job as the store has it.
    fn learn(&mut self, record: JobRecord) {
        let (id, state) = (record.job().id.clone(), record.job().state());
        if !state.is_active() {
            self.needs_survey |= self.jobs.remove(&id).is_some();
            return;
        }
        let known = self.jobs.get(&id);
        if known.is_none_or(|known| (known.record.job().state(), known.record.revision) != (state, record.revision)) {
            self.coordinator.announce(&record);
        }
        if state == JobState::Stopping {
            self.roster.stop_job(&id);
        }
        let served = known.map_or(0, |known| known.served);
        self.jobs.insert(id, Active { record, served });
    }

    /// When a job times out, a failed one is due, or an absent executor's grace ends.
    fn next_alarm(&self) -> Option<Instant> {
        let idle = self.jobs.iter().filter(|(id, _)| !self.in_chores.contains(*id));
        let soonest_ms = idle.filter_map(|(_, job)| chores::deadline_ms(&job.record)).chain(self.next_resume_ms).min();
        let soonest = soonest_ms.map(|ms| Instant::now() + Duration::from_millis((ms - now_ms()).max(1) as u64));
        soonest.into_iter().chain(self.roster.next_expiry()).min()
    }
}
