//! Lends idle cores to the sessions that are running.
//!
//! With a session on every core, each works alone, and its data stays in that core's cache. With fewer,
//! they hand work to a shared pool, so that one big file uses the whole machine.

use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use rayon::prelude::*;

/// Enough queued work that an idle core does not wait while the session reads, or does a job itself.
const JOBS_PER_IDLE_CORE: usize = 3;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
static SESSIONS: AtomicUsize = AtomicUsize::new(0);
static JOBS: AtomicUsize = AtomicUsize::new(0);

fn idle() -> usize {
    CORES.saturating_sub(SESSIONS.load(Relaxed).max(1))
}

/// Whether work started on this thread might go to another core. The pool's own threads keep theirs.
pub(crate) fn can_lend() -> bool {
    idle() > 0 && rayon::current_thread_index().is_none()
}

/// How many results one session may be waiting for.
pub(crate) fn backlog_limit() -> usize {
    2 * JOBS_PER_IDLE_CORE * idle()
}

/// Counts something as running until it is dropped.
pub(crate) struct Running(&'static AtomicUsize);

impl Running {
    /// Says that the calling thread is working for a session.
    pub fn session() -> Running {
        SESSIONS.fetch_add(1, Relaxed);
        Running(&SESSIONS)
    }

    fn job() -> Option<Running> {
        let (before, running) = (JOBS.fetch_add(1, Relaxed), Running(&JOBS));
        (before < JOBS_PER_IDLE_CORE * idle()).then_some(running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// Work that is done, or under way on the pool.
pub(crate) enum Job<T> {
    Done(T),
    Lent(mpsc::Receiver<thread::Result<T>>),
}

impl<T: Send + 'static> Job<T> {
    /// Hands `work` to an idle core, or else does it at once.
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Job<T> {
        let Some(running) = Running::job() else { return Job::Done(work()) };
        let (sender, receiver) = mpsc::sync_channel(1);
        rayon::spawn(move || {
            let result = panic::catch_unwind(AssertUnwindSafe(work));
            drop(running);
            // A session that has failed no longer listens.
            sender.send(result).ok();
        });
        Job::Lent(receiver)
    }

    pub fn is_done(&mut self) -> bool {
        if let Job::Lent(receiver) = self
            && let Ok(result) = receiver.try_recv()
        {
            *self = Job::Done(unwind(result));
        }
        matches!(self, Job::Done(_))
    }

    pub fn wait(self) -> T {
        match self {
            Job::Done(value) => value,
            Job::Lent(receiver) => unwind(receiver.recv().expect("the pool runs every job")),
        }
    }
}

/// A panic belongs to the session's thread: on the pool's it would end the process.
fn unwind<T>(result: thread::Result<T>) -> T {
    result.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Maps `items` in order, on the pool if there is an idle core and `bytes` of input are worth waking it.
pub(crate) fn map<T: Send, R: Send>(items: Vec<T>, bytes: usize, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    if bytes >= 1 << 20 && idle() > 0 {
        items.into_par_iter().with_max_len(1).map(work).collect()
    } else {
        items.into_iter().map(work).collect()
    }
}
