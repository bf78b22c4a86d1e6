//! `discoverToRoutes`: a job whose events are the discovered items themselves.

use serde_json::Value;
use trawl_connectors::{Item, Part};
use trawl_model::config::Collector;

/// The collector as it treats items: each is a line of JSON, and what it names is neither read nor deleted.
pub fn collector_of(collector: &Collector) -> Collector {
    let mut collector = collector.clone();
    collector.input.breaker_rulesets = vec!["Cribl".into()];
    (collector.collector.encoding, collector.collector.destructive) = (None, false);
    collector
}

/// An item as a stream of one event, without the fields that `hidden` matches.
pub fn part(item: &Item, collector_id: &str, hidden: &[String]) -> Part {
    let mut fields = item.fields.clone();
    trawl_model::job::remove_fields(&mut fields, hidden);
    Part::of(Value::Object(fields).to_string().into_bytes(), collector_id)
}
