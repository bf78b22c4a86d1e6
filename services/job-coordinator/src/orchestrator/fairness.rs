//! Decides which job the next task comes from, and which executor runs it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use trawl_model::config::{Group, SchedulingPolicy};
use trawl_proto::v1::{Claim, JobCategory, JobMode, JobRecord};

use super::Active;
use super::roster::Roster;

/// An executor's tasks, and one job's part of them, where the group sets no limit. Most wait on a network.
const TASKS: u32 = 256;
const TASKS_OF_ONE_JOB: u32 = 64;
const TINY_TASKS_OF_ONE_JOB: u32 = 224;
const TINY_TASK_BYTES: u64 = 4 << 10;
/// A preview wants a sample, not a burst of requests.
const PREVIEW_TASKS: u32 = 2;
/// How many times over an executor's cores may be booked by tasks that keep a core busy. This bounds its memory.
const OVERBOOKING: f64 = 4.0;

/// An executor's room.
struct Seat<'a> {
    id: &'a str,
    cores: u32,
    tasks: u32,
    /// Those of system jobs among them.
    system_tasks: u32,
    /// The cores that its tasks would keep busy.
    load: f64,
}

/// A job that has tasks to hand out.
struct Want<'a> {
    record: &'a JobRecord,
    /// Its tasks on each seat.
    held: Vec<u32>,
    pinned: Option<&'a str>,
    executors: Vec<String>,
}

/// Whether a job's tasks are so small that they do little but wait for their commits, which many can share.
fn has_tiny_tasks(record: &JobRecord) -> bool {
    let (bytes, tasks) =
        (record.job().counters.unwrap_or_default().bytes_found, record.job().tasks.unwrap_or_default());
    bytes > 0 && bytes / u64::from(tasks.total().max(1)) < TINY_TASK_BYTES
}

/// How many of a job's tasks keep one core busy; 0 if they mostly wait.
fn tasks_per_core(record: &JobRecord) -> u32 {
    if has_tiny_tasks(record) { 0 } else { record.spec().tasks_per_core }
}

fn load_of_task(record: &JobRecord) -> f64 {
    match tasks_per_core(record) {
        0 => 0.0,
        tasks => 1.0 / f64::from(tasks),
    }
}

fn is_system(record: &JobRecord) -> bool {
    record.job().category() == JobCategory::System
}

impl Want<'_> {
    fn fits(&self, index: usize, seat: &Seat<'_>, limits: &Group) -> bool {
        if is_system(self.record) && limits.concurrent_system_task_limit.is_some_and(|most| seat.system_tasks >= most) {
            return false;
        }
        let slots = limits.concurrent_task_limit.unwrap_or(TASKS);
        let mut share = match (limits.max_task_perc, limits.concurrent_task_limit) {
            (Some(part), _) => ((f64::from(slots) * part) as u32).max(1),
            (None, Some(slots)) => slots,
            (None, None) if has_tiny_tasks(self.record) => TINY_TASKS_OF_ONE_JOB,
            (None, None) => TASKS_OF_ONE_JOB,
        };
        let per_core = tasks_per_core(self.record);
        if per_core > 0 && limits.concurrent_task_limit.is_none() {
            if seat.load >= OVERBOOKING * f64::from(seat.cores + 1) {
                return false;
            }
            // One more than fills the cores, to cover a task's wait for its checkpoint.
            share = share.min(per_core * seat.cores + 1);
        }
        if self.record.job().mode() == JobMode::Preview {
            share = share.min(PREVIEW_TASKS);
        }
        seat.tasks < slots && self.held[index] < share && self.pinned.is_none_or(|pinned| pinned == seat.id)
    }
}

/// The claims that fill the executors' room. `served` counts the tasks handed out so far.
pub fn share_out(jobs: &mut BTreeMap<String, Active>, roster: &Roster, limits: &Group, served: &mut u64) -> Vec<Claim> {
    if jobs.values().all(|job| job.record.claimable() == 0) {
        return Vec::new();
    }
    let executors: Vec<_> = roster.executors.iter().filter(|(_, executor)| !executor.is_draining).collect();
    let mut seats: Vec<_> = executors
        .iter()
        .map(|(id, executor)| {
            let mut seat = Seat { id, cores: executor.cores, tasks: 0, system_tasks: 0, load: 0.0 };
            for (job, attempts) in &executor.running {
                seat.tasks += attempts.len() as u32;
                if jobs.get(job).is_some_and(|job| is_system(&job.record)) {
                    seat.system_tasks += attempts.len() as u32;
                }
                seat.load += jobs.get(job).map_or(0.0, |job| load_of_task(&job.record)) * attempts.len() as f64;
            }
            seat
        })
        .collect();

    let (mut wants, mut last_served, mut line) = (Vec::new(), Vec::new(), BinaryHeap::new());
    let by_flight = limits.scheduling_policy == SchedulingPolicy::LeastInFlight;
    for (id, Active { record, served }) in jobs.iter_mut().filter(|(_, job)| job.record.claimable() > 0) {
        let held: Vec<_> = executors
            .iter()
            .map(|(_, executor)| executor.running.get(id).map_or(0, |held| held.len() as u32))
            .collect();
        line.push(Reverse((if by_flight { held.iter().sum() } else { 0_u32 }, *served, wants.len())));
        let pinned = Some(record.pinned_executor.as_str()).filter(|executor| roster.expects(executor));
        wants.push(Want { record, held, pinned, executors: Vec::new() });
        last_served.push(served);
    }
    while let Some(Reverse((in_flight, _, place))) = line.pop() {
        let want = &mut wants[place];
        let fitting = seats.iter_mut().enumerate().filter(|(index, seat)| want.fits(*index, seat, limits));
        let Some((index, seat)) = fitting.min_by_key(|(_, seat)| seat.tasks * 1024 / seat.cores) else { continue };
        seat.tasks += 1;
        seat.system_tasks += u32::from(is_system(want.record));
        seat.load += load_of_task(want.record);
        want.held[index] += 1;
        want.executors.push(seat.id.to_owned());
        if want.record.spec().worker_affinity {
            want.pinned = Some(seat.id);
        }
        *served += 1;
        *last_served[place] = *served;
        if want.executors.len() < want.record.claimable() as usize {
            line.push(Reverse((in_flight + u32::from(by_flight), *served, place)));
        }
    }
    let claim = |want: Want<'_>| Claim { job_id: want.record.job().id.clone(), executors: want.executors };
    wants.into_iter().filter(|want| !want.executors.is_empty()).map(claim).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use trawl_proto::v1::{Attempt, Hello, Job, JobSpec, JobState, TaskCounts};

    use super::*;

    fn job(id: &str, pending: u32, spec: JobSpec) -> (String, Active) {
        let tasks = Some(TaskCounts { pending, ..Default::default() });
        let job = Job { id: id.into(), state: JobState::Running.into(), tasks, ..Default::default() };
        (id.into(), Active { record: JobRecord { job: Some(job), spec: Some(spec), ..Default::default() }, served: 0 })
    }

    /// Executors of two cores, each already running so many tasks of job `big`.
    fn roster(executors: &[(&str, u32)]) -> Roster {
        let mut roster = Roster::new(Duration::ZERO);
        for (id, tasks) in executors {
            let running = (0..*tasks).map(|task| Attempt { job_id: "big".into(), task, attempt: 1 }).collect();
            roster.join(
                Hello { executor: (*id).into(), cores: 2, running, ..Default::default() },
                tokio::sync::mpsc::unbounded_channel().0,
            );
        }
        roster
    }

    fn claims(jobs: impl Into<BTreeMap<String, Active>>, roster: &Roster, limits: &Group) -> Vec<(String, String)> {
        share_out(&mut jobs.into(), roster, limits, &mut 0)
            .into_iter()
            .map(|claim| (claim.job_id, claim.executors.concat()))
            .collect()
    }

    fn pairs(expected: &[(&str, &str)]) -> Vec<(String, String)> {
        expected.iter().map(|(job, executors)| ((*job).into(), (*executors).into())).collect()
    }

    #[test]
    fn the_job_with_the_fewest_in_flight_goes_first_unless_the_group_says_round_robin() {
        let jobs = || [job("big", 100_000, JobSpec::default()), job("small", 9, JobSpec::default())];
        let mut limits = Group { concurrent_task_limit: Some(8), ..Group::default() };
        assert_eq!(claims(jobs(), &roster(&[("a", 4)]), &limits), pairs(&[("small", "aaaa")]));
        limits.scheduling_policy = SchedulingPolicy::RoundRobin;
        assert_eq!(claims(jobs(), &roster(&[("a", 4)]), &limits), pairs(&[("big", "aa"), ("small", "aa")]));
    }

    #[test]
    fn system_jobs_share_a_limit_on_each_executor() {
        let mut jobs = ["big", "other"].map(|id| job(id, 9, JobSpec::default()));
        jobs.iter_mut().for_each(|(_, job)| job.record.job_mut().set_category(JobCategory::System));
        let limits = Group { concurrent_system_task_limit: Some(2), ..Group::default() };
        assert_eq!(claims(jobs, &roster(&[("a", 1), ("b", 2)]), &limits), pairs(&[("other", "a")]));
    }

    #[test]
    fn one_job_keeps_to_its_share() {
        let limits = Group { concurrent_task_limit: Some(8), max_task_perc: Some(0.5), ..Group::default() };
        assert_eq!(
            claims([job("big", 99, JobSpec::default())], &roster(&[("a", 1)]), &limits),
            pairs(&[("big", "aaa")])
        );
    }

    #[test]
    fn busy_tasks_fill_the_cores_of_every_executor_and_leave_room_for_another_job() {
        let files = || JobSpec { tasks_per_core: 1, ..Default::default() };
        let found = claims(
            [job("big", 99, files()), job("small", 1, files())],
            &roster(&[("a", 3), ("b", 0)]),
            &Group::default(),
        );
        assert_eq!(found, pairs(&[("big", "bbb"), ("small", "b")]));
    }

    #[test]
    fn tiny_tasks_are_not_held_to_the_cores() {
        let in_flight = |bytes_found| {
            let (id, mut job) = job("big", 1000, JobSpec { tasks_per_core: 1, ..Default::default() });
            job.record.job_mut().counters.get_or_insert_default().bytes_found = bytes_found;
            claims([(id, job)], &roster(&[("a", 0)]), &Group::default())[0].1.len()
        };
        assert_eq!((in_flight(100_000), in_flight(100_000_000)), (224, 3));
    }

    #[test]
    fn affinity_keeps_a_job_on_one_executor_while_that_lives() {
        let mut jobs = BTreeMap::from([job("sticky", 3, JobSpec { worker_affinity: true, ..Default::default() })]);
        jobs.get_mut("sticky").unwrap().record.pinned_executor = "b".into();
        let mut on =
            |executors| share_out(&mut jobs, &roster(executors), &Group::default(), &mut 0)[0].executors.concat();
        assert_eq!(on(&[("a", 0), ("b", 9)]), "bbb");
        assert_eq!(on(&[("a", 0), ("c", 0)]), "aaa");
    }
}
