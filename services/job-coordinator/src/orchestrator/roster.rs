//! The executors of a group, and the attempts that each is running.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;
use trawl_proto::v1::{Assignment, Attempt, AttemptEnd, ExecutorLoad, Hello, Job, Outcome, Placement, WorkResponse};

/// The way to an executor.
pub type Orders = mpsc::UnboundedSender<WorkResponse>;

pub struct Executor {
    pub cores: u32,
    pub is_draining: bool,
    /// By job: its attempts, each with whether it may still be told to stop.
    pub running: HashMap<String, HashMap<Attempt, bool>>,
    /// What it had told earlier orchestrators when it joined, until the next audit.
    earlier_ends: HashMap<Attempt, AttemptEnd>,
    orders: Orders,
}

impl Executor {
    /// If its stream has closed, the orchestrator is about to hear of it.
    fn order(&self, order: WorkResponse) {
        let _ = self.orders.send(order);
    }

    fn stop_where(&mut self, job_id: &str, unwanted: impl Fn(&Attempt) -> bool) {
        let attempts = self.running.get_mut(job_id).into_iter().flatten();
        let told = attempts
            .filter_map(|(attempt, may_stop)| (unwanted(attempt) && std::mem::take(may_stop)).then(|| attempt.clone()));
        let stop: Vec<_> = told.collect();
        if !stop.is_empty() {
            self.order(WorkResponse { stop, ..Default::default() });
        }
    }
}

pub struct Roster {
    pub executors: BTreeMap<String, Executor>,
    /// Executors that have tasks and are not connected, and when they lose them.
    absent: HashMap<String, Instant>,
    grace: Duration,
}

impl Roster {
    pub fn new(grace: Duration) -> Self {
        Self { executors: BTreeMap::new(), absent: HashMap::new(), grace }
    }

    pub fn join(&mut self, hello: Hello, orders: Orders) {
        let earlier_ends = hello.ended.into_iter().filter_map(|end| Some((end.attempt.clone()?, end))).collect();
        let mut executor =
            Executor { cores: hello.cores.max(1), is_draining: false, running: HashMap::new(), earlier_ends, orders };
        for attempt in hello.running {
            executor.running.entry(attempt.job_id.clone()).or_default().insert(attempt, true);
        }
        self.executors.insert(hello.executor, executor);
    }

    /// Returns false if the executor has already come back on another stream.
    pub fn leave(&mut self, executor: &str, orders: &Orders) -> bool {
        self.executors.get(executor).is_some_and(|known| known.orders.same_channel(orders))
            && self.executors.remove(executor).is_some()
    }

    pub fn drain(&mut self, executor: &str) {
        if let Some(executor) = self.executors.get_mut(executor) {
            executor.is_draining = true;
        }
    }

    /// Whether a job that is pinned to this executor should go on waiting for it.
    pub fn expects(&self, executor: &str) -> bool {
        self.executors.get(executor).is_some_and(|known| !known.is_draining) || self.absent.contains_key(executor)
    }

    /// Hands out attempts. One whose executor has left meanwhile is found by the audit that follows.
    pub fn start(&mut self, assignments: Vec<Assignment>) {
        let mut by_executor = HashMap::<_, Vec<_>>::new();
        for assignment in assignments {
            let executor = assignment.record.as_ref().map_or_default(|record| record.task().executor.clone());
            by_executor.entry(executor).or_default().push(assignment);
        }
        for (id, start) in by_executor {
            let Some(executor) = self.executors.get_mut(&id) else { continue };
            for assignment in &start {
                let attempt = assignment.attempt.clone().unwrap_or_default();
                executor.running.entry(attempt.job_id.clone()).or_default().insert(attempt, !assignment.settle_only);
            }
            executor.order(WorkResponse { start, ..Default::default() });
        }
    }

    pub fn ended(&mut self, executor: &str, end: &AttemptEnd) {
        let Some((executor, attempt)) = self.executors.get_mut(executor).zip(end.attempt.as_ref()) else { return };
        if let Some(attempts) = executor.running.get_mut(&attempt.job_id) {
            attempts.remove(attempt);
        }
    }

    pub fn stop_job(&mut self, job_id: &str) {
        self.executors.values_mut().for_each(|executor| executor.stop_where(job_id, |_| true));
    }

    /// Lets the executors that ran these jobs drop what they built for them.
    pub fn forget(&mut self, jobs: Vec<String>) {
        for executor in self.executors.values_mut() {
            let forget: Vec<_> = jobs.iter().filter(|job| executor.running.contains_key(*job)).cloned().collect();
            if !forget.is_empty() {
                executor.running.retain(|job, attempts| !attempts.is_empty() || !forget.contains(job));
                executor.order(WorkResponse { forget, ..Default::default() });
            }
        }
    }

    pub fn loads(&self) -> HashMap<String, ExecutorLoad> {
        let load = |known: &Executor| ExecutorLoad {
            cores: known.cores,
            tasks: known.running.values().map(HashMap::len).sum::<usize>() as u32,
        };
        self.executors.iter().map(|(id, known)| (id.clone(), load(known))).collect()
    }

    /// Whether the store has more of a job's tasks in flight than can be accounted for.
    pub fn misses_attempts_of(&self, job: &Job) -> bool {
        let known: usize =
            self.executors.values().filter_map(|known| known.running.get(&job.id)).map(HashMap::len).sum();
        self.absent.is_empty() && job.tasks.unwrap_or_default().running as usize > known
    }

    /// Compares the attempts that the store has in flight with what the executors are running. Stops those
    /// that the store has fenced, and returns an end for each that nobody is running. An executor that is
    /// not `employed` is let go, and has no grace.
    pub fn audit(
        &mut self,
        placements: Vec<Placement>,
        already_ended: &[AttemptEnd],
        employed: impl Fn(&str) -> bool,
    ) -> Vec<AttemptEnd> {
        self.executors.retain(|id, _| employed(id));
        let now = Instant::now();
        let ended: HashSet<_> = already_ended.iter().filter_map(|end| end.attempt.as_ref()).collect();
        let (mut current, mut lost, mut absent) = (HashSet::new(), Vec::new(), HashMap::new());
        for Placement { attempt, executor } in placements {
            let Some(attempt) = attempt.filter(|attempt| !ended.contains(attempt)) else { continue };
            let is_alive = match self.executors.get(&executor) {
                Some(known) => {
                    known.running.get(&attempt.job_id).is_some_and(|attempts| attempts.contains_key(&attempt))
                }
                None if !employed(&executor) => false,
                None => {
                    let expiry = self.absent.get(&executor).copied().unwrap_or(now + self.grace);
                    (expiry > now).then(|| absent.insert(executor.clone(), expiry)).is_some()
                }
            };
            if is_alive {
                current.insert(attempt);
            } else {
                let told = self.executors.get_mut(&executor).and_then(|known| known.earlier_ends.remove(&attempt));
                lost.push(told.unwrap_or(AttemptEnd {
                    attempt: Some(attempt),
                    outcome: Outcome::Stopped.into(),
                    ..Default::default()
                }));
            }
        }
        self.absent = absent;
        for executor in self.executors.values_mut() {
            executor.earlier_ends = HashMap::new();
            for job_id in executor.running.keys().cloned().collect::<Vec<_>>() {
                executor.stop_where(&job_id, |attempt| !current.contains(attempt));
            }
        }
        lost
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.absent.values().min().copied()
    }
}
