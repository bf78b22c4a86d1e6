//! Runs one select on a connection of its own, some batches ahead of its reader, and cancels it if the reader goes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::join_all;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use trawl_model::config::DatabaseType;

use super::address::Address;
use super::batches::{Batch, Batcher};
use super::select::Select;
use super::{drivers, halt};
use crate::Failure;

/// Enough that the server need not wait while a row group is written.
const BATCHES_AHEAD: usize = 8;
const FILLING: Duration = Duration::from_micros(500);

/// The readings of one source.
#[derive(Default)]
pub struct Readings {
    /// Those that lost their reader, and may still be telling the server.
    abandoned: Mutex<Vec<JoinHandle<()>>>,
}

/// Dropping it cancels the query on the server.
pub struct Reading<'a> {
    readings: &'a Readings,
    batches: mpsc::Receiver<Result<Batch, Failure>>,
    task: Option<JoinHandle<()>>,
    count: Arc<AtomicU64>,
    silence: Duration,
}

impl Readings {
    pub fn start(&self, address: Address, select: Select, zone: Option<TimeZone>) -> Reading<'_> {
        let ((sender, batches), count) = (mpsc::channel(BATCHES_AHEAD), Arc::new(AtomicU64::new(0)));
        let (rows, silence) = (Batcher::new(&select, zone, sender.clone(), count.clone()), address.request_timeout);
        let task = tokio::task::spawn_blocking(move || {
            if let Err(failure) = on_own_runtime(address.database, run(&address, &select, rows, &sender)) {
                let _ = sender.blocking_send(Err(failure));
            }
        });
        Reading { readings: self, batches, task: Some(task), count, silence }
    }

    /// Waits until the server has been told of every reading that was dropped.
    pub async fn cancelled(&self) {
        let abandoned = std::mem::take(&mut *self.abandoned.lock());
        join_all(abandoned).await;
    }
}

/// A server sends its rows a few kilobytes at a time, and waking for each costs both sides a tenth of their work. So
/// nothing else watches this socket, and once it is empty it is left to fill for a moment.
fn on_own_runtime(database: DatabaseType, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    if database != DatabaseType::Sqlite {
        builder.on_thread_park(|| std::thread::sleep(FILLING));
    }
    let runtime = builder.enable_all().build().map_err(Failure::transient)?;
    let result = runtime.block_on(work);
    // A look-up of the host's name cannot be interrupted.
    runtime.shutdown_background();
    result
}

async fn run(
    address: &Address,
    select: &Select,
    mut rows: Batcher,
    reader: &mpsc::Sender<Result<Batch, Failure>>,
) -> Result<(), Failure> {
    let limit = address.connection_timeout;
    let connected = tokio::select! {
        connected = timeout(limit, drivers::connect(address, select.statement.is_read_only)) => connected,
        () = reader.closed() => return Ok(()),
    };
    let mut session = connected.map_err(|_| {
        Failure::transient(format!("the database did not answer within `connectionTimeout`, {}", seconds(limit)))
    })??;
    let read = tokio::select! {
        read = session.read(select, &mut rows) => Some(read),
        () = reader.closed() => None,
    };
    if matches!(read, Some(Ok(()))) {
        rows.flush().await;
        let _ = timeout(limit, session.close()).await;
    } else {
        let _ = timeout(limit, session.cancel()).await;
    }
    read.unwrap_or(Ok(()))
}

fn seconds(duration: Duration) -> String {
    format!("{} s", duration.as_secs_f64())
}

impl Reading<'_> {
    /// `None` once the query has ended well.
    pub async fn next(&mut self) -> Result<Option<Batch>, Failure> {
        loop {
            let before = self.count.load(Ordering::Relaxed);
            match timeout(self.silence, self.batches.recv()).await {
                Ok(Some(batch)) => return batch.map(Some),
                Ok(None) => {
                    // A driver that panics closes the channel too, with rows unread.
                    if let Some(task) = self.task.take() {
                        task.await.map_err(|error| halt(format!("internal error: {error}")))?;
                    }
                    return Ok(None);
                }
                Err(_) if self.count.load(Ordering::Relaxed) > before => {}
                Err(_) => {
                    let limit = seconds(self.silence);
                    return Err(Failure::transient(format!("the query gave no row within `requestTimeout`, {limit}")));
                }
            }
        }
    }
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        let mut abandoned = self.readings.abandoned.lock();
        abandoned.retain(|task| !task.is_finished());
        abandoned.extend(self.task.take());
    }
}
