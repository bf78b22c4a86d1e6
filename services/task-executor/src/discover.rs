//! The discover task: streams a source's items to the orchestrator, in batches.

use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use trawl_connectors::{Failure, Found, Item, Log, ObjectVersion};
use trawl_model::LogLevel;
use trawl_proto::v1::{ObjectRef, ReportItemsRequest, WorkItem};
use trawl_runtime::persist;

use crate::attempt::{Context, Interruption};

/// Items are bundled within a batch, so it is large, but collection must not wait long for a slow listing.
const BATCH_ITEMS: usize = 2000;
const BATCH_WAIT: Duration = Duration::from_millis(100);
const BATCH_BYTES: usize = 8 << 20;
const MAX_ITEM_BYTES: usize = 16 << 20;

struct Queue {
    items: mpsc::Sender<WorkItem>,
    attempt: u32,
}

#[async_trait]
impl Found for Queue {
    async fn push(&mut self, item: Item) -> Result<(), Failure> {
        self.push_as("", item).await
    }

    async fn push_as(&mut self, name: &str, item: Item) -> Result<(), Failure> {
        let fields_json = Value::Object(item.fields).to_string();
        if fields_json.len() > MAX_ITEM_BYTES {
            return Err(Failure::permanent(format!(
                "a discovered item has {} bytes, and the limit is 16 MiB",
                fields_json.len()
            )));
        }
        let object = item.object.map(|ObjectVersion { path, version, size, created_ms }| ObjectRef {
            path,
            version,
            size,
            created_ms,
        });
        let sent = self.items.send(WorkItem { fields_json, object, name: name.into(), ..Default::default() }).await;
        sent.map_err(|_| Failure::transient("the discovery was stopped"))
    }

    fn earlier_attempts(&self) -> u32 {
        self.attempt.saturating_sub(1)
    }
}

/// What was found before a failure is reported all the same.
pub async fn run(cx: &Context) -> Result<(), Interruption> {
    cx.job.warnings.iter().for_each(|warning| cx.log.write(LogLevel::Warn, warning));
    let (sender, receiver) = mpsc::channel(BATCH_ITEMS);
    let mut queue = Queue { items: sender, attempt: cx.attempt.attempt };
    let finding = async move {
        if let Some(gap) = &cx.job.gap {
            queue.push(gap.clone()).await?;
        }
        Ok(cx.job.source.discover(&mut queue, &cx.log).await)
    };
    let (found, count) = tokio::try_join!(finding, report(cx, receiver))?;
    found?;
    cx.log.write(LogLevel::Info, &format!("discovered {count} items"));
    Ok(())
}

async fn report(cx: &Context, items: mpsc::Receiver<WorkItem>) -> Result<usize, Interruption> {
    let client = cx.peers.dispatch();
    let mut request = ReportItemsRequest {
        group: cx.job.record.job().group.clone(),
        attempt: Some(cx.attempt.clone()),
        ..Default::default()
    };
    let (mut batches, mut count) = (pin!(ReceiverStream::new(items).chunks_timeout(BATCH_ITEMS, BATCH_WAIT)), 0);
    while let Some(mut batch) = batches.next().await {
        count += batch.len();
        while !batch.is_empty() {
            let mut bytes = 0;
            let last = batch.iter().position(|item| {
                bytes += item.fields_json.len();
                bytes >= BATCH_BYTES
            });
            let rest = batch.split_off(last.map_or(batch.len(), |last| last + 1));
            request.items = std::mem::replace(&mut batch, rest);
            request.sequence += 1;
            let reported = persist("report items", || async { client.clone().report_items(request.clone()).await });
            reported.await.map_err(|status| Failure::transient(status.message()))?;
        }
    }
    Ok(count)
}
