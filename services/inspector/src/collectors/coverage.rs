//! Which stretches of time a collector's scheduled jobs and backfills have collected.

use std::collections::BTreeSet;

use trawl_proto::millis;
use trawl_proto::v1::{Job, JobState};

use crate::view::Tone;

/// What became of a stretch. Where jobs overlap, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Collected,
    /// Its job has not ended, or will be resumed.
    Pending,
    /// Its job has failed or parked tasks. A retry collects what is left, and nothing twice.
    Failed,
    /// Its job was skipped or stopped.
    Skipped,
    /// It lies between the ranges of jobs.
    Missed,
}

impl Fate {
    pub const ALL: [Self; 5] = [Self::Collected, Self::Pending, Self::Failed, Self::Skipped, Self::Missed];

    fn of(job: &Job) -> Self {
        match job.state() {
            JobState::Succeeded => Self::Collected,
            JobState::Failed | JobState::Incomplete if job.resume_time.is_none() => Self::Failed,
            JobState::Skipped | JobState::Cancelled => Self::Skipped,
            _ => Self::Pending,
        }
    }

    pub fn look(self) -> (Tone, &'static str) {
        match self {
            Self::Collected => (Tone::Good, "collected"),
            Self::Pending => (Tone::Busy, "in progress"),
            Self::Failed => (Tone::Bad, "failed"),
            Self::Skipped => (Tone::Warn, "skipped"),
            Self::Missed => (Tone::Quiet, "no job"),
        }
    }
}

pub struct Stretch<'a> {
    pub from: i64,
    pub to: i64,
    pub fate: Fate,
    /// The first job that gave it this fate.
    pub job: Option<&'a Job>,
}

/// A job with no `earliest` takes whatever there is, up to its end.
pub fn window(job: &Job) -> (i64, i64) {
    (job.earliest.map_or(i64::MIN, millis), job.latest.or(job.slot_time).or(job.create_time).map_or(0, millis))
}

/// The stretches after `since`, in order, from the start of the jobs' first window to the end of their last.
pub fn stretches(jobs: &[Job], since: i64) -> Vec<Stretch<'_>> {
    let mut edges = Vec::new();
    for (index, (from, to)) in jobs.iter().map(window).enumerate() {
        if from.max(since) < to {
            edges.extend([(from.max(since), index), (to, index)]);
        }
    }
    edges.sort_unstable();
    let (mut open, mut stretches) = (BTreeSet::new(), Vec::<Stretch>::new());
    for pair in edges.windows(2) {
        let ((from, index), to) = (pair[0], pair[1].0);
        let entry = (Fate::of(&jobs[index]), index);
        if !open.remove(&entry) {
            open.insert(entry);
        }
        let (fate, job) = open.first().map_or((Fate::Missed, None), |(fate, index)| (*fate, Some(&jobs[*index])));
        // A gap is mended job by job.
        let joins = |last: &Stretch| last.fate == fate && (fate < Fate::Failed || last.job == job);
        match stretches.last_mut() {
            _ if from == to => {}
            Some(last) if joins(last) => last.to = to,
            _ => stretches.push(Stretch { from, to, fate, job }),
        }
    }
    stretches
}

#[cfg(test)]
mod tests {
    use JobState::{Failed, Running, Skipped, Succeeded};
    use trawl_proto::timestamp;

    use super::*;

    fn fates(jobs: &[(i64, i64, JobState)], since: i64) -> Vec<(i64, i64, Fate)> {
        let job = |&(from, to, state): &(_, _, JobState)| Job {
            earliest: Some(timestamp(from)),
            latest: Some(timestamp(to)),
            state: state.into(),
            ..Default::default()
        };
        let jobs: Vec<_> = jobs.iter().map(job).collect();
        stretches(&jobs, since).iter().map(|one| (one.from, one.to, one.fate)).collect()
    }

    #[test]
    fn neighbours_join_and_the_time_between_jobs_is_a_gap() {
        let jobs = [(0, 10, Succeeded), (10, 20, Succeeded), (30, 40, Running), (40, 50, Failed), (50, 60, Failed)];
        let expected = [
            (5, 20, Fate::Collected),
            (20, 30, Fate::Missed),
            (30, 40, Fate::Pending),
            (40, 50, Fate::Failed),
            (50, 60, Fate::Failed),
        ];
        assert_eq!(fates(&jobs, 5), expected);
    }

    #[test]
    fn a_backfill_closes_only_the_part_of_a_gap_that_it_covers() {
        let expected = [(0, 10, Fate::Skipped), (10, 20, Fate::Collected), (20, 30, Fate::Skipped)];
        assert_eq!(fates(&[(0, 30, Skipped), (10, 20, Succeeded)], 0), expected);
    }
}
