//! The collect task: reads its items in turn, from where the last checkpoint left off.

use std::sync::Arc;

use trawl_connectors::{Failure, Fault, Feed, Item, Log};
use trawl_model::LogLevel;
use trawl_proto::v1::{TaskRecord, WorkItem};

use crate::ahead::Ahead;
use crate::attempt::{Context, Ending, Interruption};
use crate::commit::object_version;
use crate::feed::TaskFeed;
use crate::items;
use crate::job::halt;

pub async fn run(cx: &Arc<Context>, record: TaskRecord) -> Ending {
    let mut feed = match TaskFeed::new(cx.clone(), &record) {
        Ok(feed) => feed,
        Err(failure) => return Ending { result: Err(failure.into()), is_settled: true },
    };
    let result = match cx.control.stop.run_until_cancelled(read_items(cx, &record, &mut feed)).await {
        Some(Ok(())) => Ok(()),
        Some(Err(failure)) if !cx.control.stop.is_cancelled() => Err(Interruption::Failed(failure)),
        _ => Err(Interruption::Stopped),
    };
    feed.close(result).await
}

async fn read_items(cx: &Arc<Context>, record: &TaskRecord, feed: &mut TaskFeed) -> Result<(), Failure> {
    let progress = record.progress.clone().unwrap_or_default();
    let mut cursor = serde_json::from_str(&progress.cursor_json).ok();
    let unread = record.items.iter().skip(progress.item as usize);
    let items = unread.clone().map(|stored| decode(cx, stored)).collect::<Result<_, _>>()?;
    for (stored, (item, opening)) in unread.zip(Ahead::new(cx, items)) {
        crate::retention::check(&item)?;
        feed.begin_item(stored, &item).await;
        let spec = cx.job.record.spec();
        let collected = match opening {
            Some(opening) => opening.read_into(feed).await,
            None if spec.routes_items => {
                feed.read(items::part(&item, &cx.job.record.job().collector, &spec.remove_fields)).await.map(drop)
            }
            None => cx.job.source.collect(&item, cursor.take(), feed, &cx.log).await,
        };
        match collected {
            Ok(()) => feed.end_item().await?,
            // One bad object must not hold up the others of its bundle.
            Err(failure)
                if record.items.len() > 1 && failure.fault != Fault::Halt && !cx.control.stop.is_cancelled() =>
            {
                feed.set_item_aside(&failure).await?;
            }
            Err(failure) => return Err(failure),
        }
        cx.log.write(LogLevel::Debug, &format!("finished with {}", stored.subject));
    }
    Ok(())
}

fn decode(cx: &Context, stored: &WorkItem) -> Result<Item, Failure> {
    let item = Item {
        fields: serde_json::from_str(&stored.fields_json).map_err(halt)?,
        object: stored.object.as_ref().map(object_version),
    };
    let patterns = &cx.job.record.spec().remove_fields;
    if !patterns.is_empty() {
        // They may come up again in a URL or an error.
        for hidden in trawl_model::job::remove_fields(&mut item.fields.clone(), patterns) {
            cx.job.redactor.add(&hidden.as_str().map_or_else(|| hidden.to_string(), str::to_owned));
        }
    }
    Ok(item)
}
