//! An event as the two lines of Elasticsearch's bulk API: its action, and its document.

use jiff::Timestamp;
use trawl_model::config::{Elastic, ElasticVersion};

use super::{Object, Unfit, text_of};
use crate::event::{Event, TIME};
use crate::formula::{Binder, Expression, Formula};
use crate::json::{Field, Key, write_string};

/// A longer id would have the whole request refused.
const MAX_ID_BYTES: usize = 512;

pub(super) struct Bulk {
    action: String,
    index: Expression,
    pipeline: Option<Expression>,
    mapping_type: Option<String>,
    sends_id: bool,
}

impl Bulk {
    pub fn new(conf: &Elastic, setting: impl Fn(&str, &str) -> Expression) -> Bulk {
        Bulk {
            action: conf.write_action.to_string(),
            index: setting(&conf.index, "index"),
            pipeline: conf.elastic_pipeline.as_deref().map(|source| setting(source, "elasticPipeline")),
            mapping_type: (conf.elastic_version == ElasticVersion::Six).then(|| conf.doc_type.clone()),
            sends_id: conf.include_doc_id,
        }
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Actions<'a> {
        Actions {
            bulk: self,
            index: binder.formula(&self.index),
            pipeline: self.pipeline.as_ref().map(|pipeline| binder.formula(pipeline)),
            host: binder.event.intern("host"),
            timestamp: binder.event.intern("@timestamp"),
        }
    }
}

/// A [`Bulk`] that is ready for one chunk's events.
pub(super) struct Actions<'a> {
    bulk: &'a Bulk,
    index: Formula<'a>,
    pipeline: Option<Formula<'a>>,
    host: Key,
    timestamp: Key,
}

impl Actions<'_> {
    /// `index` replaces the destination's.
    pub fn write(
        &mut self,
        event: &Event<'_>,
        id: &str,
        index: Option<String>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unfit> {
        let index = index.or_else(|| self.index.value(event).and_then(text_of));
        let index = index.filter(|index| !index.is_empty()).ok_or("`index` gave no value")?;
        let id = self.bulk.sends_id.then_some(id);
        if id.is_some_and(|id| id.len() > MAX_ID_BYTES) {
            return Err("`__id` is longer than the 512 bytes that Elasticsearch allows");
        }
        let pipeline = self.pipeline.as_mut().and_then(|pipeline| text_of(pipeline.value(event)?));

        let mut line = Object::open(out);
        let mut action = Object::open(line.member(&self.bulk.action));
        let mapping_type = self.bulk.mapping_type.as_deref();
        for (name, value) in
            [("_index", Some(&*index)), ("_type", mapping_type), ("_id", id), ("pipeline", pipeline.as_deref())]
        {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                write_string(value, action.member(name));
            }
        }
        action.close();
        line.close();
        out.push(b'\n');
        self.write_document(event, out);
        out.push(b'\n');
        Ok(())
    }

    /// In the Elastic Common Schema the time is `@timestamp`, and `host` an object.
    fn write_document(&self, event: &Event<'_>, out: &mut Vec<u8>) {
        let time = match event.get(TIME) {
            Some(Field::Time(ms)) => Timestamp::from_millisecond(ms).ok(),
            _ => None,
        };
        let mut document = Object::open(out);
        event.for_each_written(|key, value| match time {
            Some(_) if key == TIME && event.get(self.timestamp).is_some() => {}
            Some(time) if key == TIME => write_string(&format!("{time:.3}"), document.member("@timestamp")),
            _ if key == self.host && value.is_string() => {
                let mut host = Object::open(document.member("host"));
                value.write(host.member("name"));
                host.close();
            }
            _ => value.write(document.field(event, key)),
        });
        document.close();
    }
}
