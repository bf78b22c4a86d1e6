//! An attempt's files between their last byte and their checkpoint.
//!
//! Ending a file is mostly a wait for a disk or a bucket, and a checkpoint may end thousands, so they end side by side.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{io, mem};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use trawl_proto::v1::StagedFile;

/// The bytes of all the files that this process is ending in the background, which an upload may still hold.
static ROOM: Semaphore = Semaphore::const_new(ROOM_BYTES as usize);
const ROOM_BYTES: u64 = 32 << 20;
/// What any file counts as, which bounds the threads.
const LEAST_BYTES: u64 = 512 << 10;

/// `None` if the file leaves nothing to publish.
type Outcome = io::Result<Option<StagedFile>>;

#[derive(Clone, Default)]
pub struct Finished(Arc<Mutex<Files>>);

#[derive(Default)]
struct Files {
    ended: Vec<StagedFile>,
    ending: Vec<JoinHandle<Outcome>>,
}

impl Finished {
    pub fn add(&self, file: Option<StagedFile>) {
        self.0.lock().ended.extend(file);
    }

    /// Ends a file of so many bytes, in the background if there is room. The error may be an earlier file's.
    pub fn end(&self, bytes: u64, end: impl FnOnce() -> Outcome + Send + 'static) -> io::Result<()> {
        self.join(JoinHandle::is_finished)?;
        let Ok(room) = ROOM.try_acquire_many(bytes.clamp(LEAST_BYTES, ROOM_BYTES) as u32) else {
            return end().map(|file| self.add(file));
        };
        // Not on Tokio's pool, all of whose threads may be waiting here.
        let thread = thread::Builder::new().spawn(move || (end(), room).0)?;
        self.0.lock().ending.push(thread);
        Ok(())
    }

    /// Blocks until every file has ended or failed.
    pub fn wait(&self) -> io::Result<()> {
        self.join(|_| true)
    }

    /// The files that have ended.
    pub fn take(&self) -> Vec<StagedFile> {
        mem::take(&mut self.0.lock().ended)
    }

    /// Goes on after an error, so that the other files can be discarded.
    fn join(&self, which: fn(&JoinHandle<Outcome>) -> bool) -> io::Result<()> {
        let threads: Vec<_> = self.0.lock().ending.extract_if(.., |thread| which(thread)).collect();
        let mut result = Ok(());
        for thread in threads {
            let outcome = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            result = result.and(outcome.map(|file| self.add(file)));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn files_end_side_by_side_and_a_failure_loses_none_of_the_others() {
        let (finished, all_begun) = (Finished::default(), Arc::new(Barrier::new(4)));
        for outcome in [Err(io::Error::other("full")), Ok(Some(StagedFile::default())), Ok(None)] {
            let all_begun = all_begun.clone();
            finished.end(1, move || (all_begun.wait(), outcome).1).unwrap();
        }
        all_begun.wait();
        assert_eq!(finished.wait().unwrap_err().to_string(), "full");
        assert_eq!(finished.take().len(), 1);
    }
}
