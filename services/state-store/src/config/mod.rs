//! Each group's configuration: its draft, its versions, and what is in effect.
//!
//! A change is worked out as an `Edit`, on a connection that only reads, since checking thousands of objects takes
//! seconds. The `Plan` that results is then written in one short transaction, unless the group has moved meanwhile.

mod browse;
mod edit;
mod effect;
mod live;
mod name;
mod patch;
mod plan;
mod rows;
mod save;
mod service;
mod verify;
mod versions;

pub use effect::sealed_in_effect;
use tokio::sync::{Mutex, watch};
use tonic::Status;

use crate::db::Result;

/// What one process's calls share.
#[derive(Default)]
pub struct Shared {
    /// Wakes the watchers.
    changed: watch::Sender<()>,
    /// Edits take turns here rather than overtake one another and start again.
    turn: Mutex<()>,
}

/// Runs work that mixes queries with much computing on a thread of its own, where it holds up no other call.
async fn aside<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let runtime = tokio::runtime::Handle::current();
    let done = tokio::task::spawn_blocking(move || runtime.block_on(work)).await;
    done.map_err(|_| Status::internal("the work on the configuration was cut short"))?
}
