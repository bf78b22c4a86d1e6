//! Exactly once: files are staged, then recorded in a checkpoint, and only then published.

use std::collections::BTreeMap;

use serde_json::Value;
use tonic::Code;
use trawl_connectors::{Failure, ObjectVersion};
use trawl_proto::v1::{CheckpointRequest, Commit, ObjectRef, StagedFile};
use trawl_runtime::persist;
use trawl_runtime::telemetry::metrics;

use crate::attempt::{Context, Ending, Interruption};
use crate::job::halt;

/// Ends the process here, if a test has armed this point through `FAILPOINTS`.
pub fn crash_point(name: &str) {
    if cfg!(debug_assertions) && fail::eval(name, drop).is_some() {
        std::process::exit(137);
    }
}

pub fn object_version(object: &ObjectRef) -> ObjectVersion {
    let ObjectRef { path, version, size, created_ms } = object.clone();
    ObjectVersion { path, version, size, created_ms }
}

/// Records a checkpoint and publishes its files. After an error the attempt can do no more.
pub async fn commit(cx: &Context, checkpoint: CheckpointRequest) -> Result<(), Ending> {
    crash_point("staged");
    let store = cx.peers.task_store();
    let recording = persist("checkpoint", || async { store.clone().checkpoint(checkpoint.clone()).await });
    match cx.span.cover(recording).await {
        Ok(_) => metrics::checkpointed(cx.job.record.job(), &checkpoint.counters.unwrap_or_default()),
        // Only these answers say for certain that no successor will publish the files.
        Err(status) if matches!(status.code(), Code::Aborted | Code::NotFound) => {
            tracing::info!("a checkpoint was refused: {}", status.message());
            return Err(Ending {
                result: Err(Interruption::Stopped),
                is_settled: discard(cx, &checkpoint.files).await,
            });
        }
        Err(status) => return Err(Ending::unsettled(halt(status.message()).into())),
    }
    crash_point("checkpointed");
    publish(cx, &checkpoint.files, &checkpoint.removals).await.map_err(|failure| Ending::unsettled(failure.into()))?;
    crash_point("committed");
    Ok(())
}

/// Publishes what earlier attempts checkpointed, and then removes whatever else they staged.
pub async fn settle(cx: &Context, unpublished: &[Commit]) -> Result<(), Failure> {
    for commit in unpublished {
        publish(cx, &commit.files, &commit.removals).await?;
    }
    for outlet in cx.job.destinations.outlets() {
        outlet.sweep(&cx.job.tag(cx.attempt.task), cx.attempt.attempt).await?;
    }
    Ok(())
}

/// Removes files that no checkpoint holds. Returns whether all are gone; if not, the next attempt sweeps.
pub async fn discard(cx: &Context, files: &[StagedFile]) -> bool {
    let removal = async {
        for (destination, handles) in by_destination(files)? {
            cx.job.destinations.get(destination)?.outlet.discard(&handles).await?;
        }
        Ok::<_, Failure>(())
    };
    removal.await.is_ok()
}

async fn publish(cx: &Context, files: &[StagedFile], removals: &[ObjectRef]) -> Result<(), Failure> {
    let _span = cx.span.child("publish").with("trawl.files", files.len() as i64);
    for (destination, handles) in by_destination(files)? {
        cx.job.destinations.get(destination)?.outlet.publish(&handles).await?;
        crash_point("published");
    }
    for object in removals {
        cx.job.source.remove(&object_version(object)).await?;
    }
    Ok(())
}

fn by_destination(files: &[StagedFile]) -> Result<BTreeMap<&str, Vec<Value>>, Failure> {
    let mut handles = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        handles
            .entry(file.destination.as_str())
            .or_default()
            .push(serde_json::from_str(&file.handle_json).map_err(halt)?);
    }
    Ok(handles)
}
