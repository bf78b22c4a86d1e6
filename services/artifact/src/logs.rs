//! Reads a job's logs and files, and follows its logs.

use std::collections::HashSet;
use std::time::Duration;

use async_stream::try_stream;
use futures::{StreamExt, TryStreamExt};
use tokio::time::{Instant, sleep};
use tonic::Status;
use trawl_model::LogLevel;
use trawl_proto::v1::{EntryKind, Job, ParcelEntry, ReadLogsRequest};
use trawl_proto::{millis, now_ms};
use trawl_runtime::request::invalid;

use crate::layout::File;
use crate::merge::{self, Entries};
use crate::shelf::JobFolder;
use crate::{Artifacts, thinning};

/// Any replica may have written the next lines, so a follower has to look.
const LOOK_AGAIN: Duration = Duration::from_millis(250);
/// How long after a job's end its last lines may still be on their way.
const TRAILING: Duration = Duration::from_millis(1500);

impl Artifacts {
    pub(crate) async fn logs(&self, request: ReadLogsRequest) -> Result<Entries, Status> {
        let least = match request.level.trim() {
            "" => LogLevel::Silly,
            level => level.parse().map_err(|_| invalid("level", "use error, warn, info, debug or silly"))?,
        };
        let mut job = self.job(&request.job_id).await?;
        let (this, folder, ReadLogsRequest { task, follow, .. }) = (self.clone(), JobFolder::of(&job)?, request);
        let kinds: &[_] = if task.is_some() { &[EntryKind::TaskLog] } else { &[EntryKind::JobLog, EntryKind::TaskLog] };
        let wanted = move |entry: &ParcelEntry| {
            kinds.contains(&entry.kind())
                && task.is_none_or(|task| task == entry.task)
                && entry.label.parse::<LogLevel>().ok().is_none_or(|level| level <= least)
        };
        let logs = try_stream! {
            let (mut seen, mut is_empty, mut ended) = (HashSet::new(), true, None);
            loop {
                let began = Instant::now();
                ended = job.state().has_ended().then(|| ended.unwrap_or(began));
                let long_over = job.end_time.is_some_and(|end| now_ms() - millis(end) >= TRAILING.as_millis() as i64);
                let is_last = !follow || long_over || ended.is_some_and(|seen_at| began - seen_at >= TRAILING);
                let mut parcels = this.shelf.list(&folder, kinds).await?;
                // The longer the listing, the more rarely it is made.
                let pause = LOOK_AGAIN.max(began.elapsed() * 10);
                parcels.retain(|name| seen.insert(name.clone()));
                let mut runs = merge::entries(&this.shelf, &folder, parcels, wanted);
                while let Some(run) = runs.try_next().await? {
                    is_empty = false;
                    yield run;
                }
                if is_last {
                    break;
                }
                sleep(pause).await;
                job = this.job(&job.id).await?;
            }
            if let Some(task) = task.filter(|_| is_empty) {
                this.explain_silence(&job, task).await?;
            }
        };
        Ok(logs.boxed())
    }

    /// The entries of one file, or NOT_FOUND.
    pub(crate) async fn file(&self, job_id: &str, path: &str) -> Result<Entries, Status> {
        let job = self.job(job_id).await?;
        let folder = JobFolder::of(&job)?;
        let missing = || Status::not_found(format!("job {job_id} has no file {path:?}"));
        let file = File::at(path).ok_or_else(missing)?;
        let (parcels, wanted) = (self.shelf.list(&folder, &[file.kind()]).await?, file.clone());
        let mut rest = merge::entries(&self.shelf, &folder, parcels, move |entry| {
            File::all_with(entry).any(|file| file == wanted)
        });
        let first = if file.is_document() {
            let all = std::mem::replace(&mut rest, futures::stream::empty().boxed());
            merge::last(all).await?.map(|entry| vec![entry])
        } else {
            rest.try_next().await?
        };
        if let (None, File::TaskLog(task)) = (&first, file) {
            self.explain_silence(&job, task).await?;
        }
        Ok(futures::stream::iter([Ok(first.ok_or_else(missing)?)]).chain(rest).boxed())
    }

    /// Fails if a task has no lines because it does not exist, or because the reaper has taken them.
    async fn explain_silence(&self, job: &Job, task: u32) -> Result<(), Status> {
        if task >= job.tasks.unwrap_or_default().total() {
            return Err(Status::not_found(format!("job {} has no task {task}", job.id)));
        }
        match thinning::notice(&self.shelf, &JobFolder::of(job)?, task).await? {
            Some(notice) => Err(Status::not_found(format!("the log of task {task} of job {} was {notice}", job.id))),
            None => Ok(()),
        }
    }
}
