//! Makes an event of each record in a chunk, extracting no more than something will look at.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::Finder;
use trawl_expr::Map;

use crate::event::{Event, RAW, TIME, TIMESTAMP_EXTRACTED, is_internal};
use crate::formula::{Assignments, Binder};
use crate::internal::{self, AS_READ};
use crate::json::{Field, Key};
use crate::pipeline::RunningPipeline;
use crate::read::{Chunk, Clock, Columns, Layout};
use crate::rows::{Alike, Dating};

/// Fields as names and JSON.
pub(crate) type Constants = Vec<(String, String)>;

pub(crate) fn constants(fields: &Map) -> Constants {
    fields.iter().map(|(name, value)| (name.clone(), value.to_string())).collect()
}

/// What all the events of a stream have in common.
pub(crate) struct Origin {
    /// As JSON.
    pub source: String,
    /// These win over a record's own fields.
    pub fields: Constants,
    pub reference_ms: Option<i64>,
    /// The records are a dataset's events, which get nothing that they lack.
    pub is_stored: bool,
}

pub(crate) struct Loader<'a> {
    chunk: &'a Chunk,
    is_stored: bool,
    /// `None` if nothing looks at the time.
    clock: Option<Clock>,
    /// Unset if nothing looks at the records' own fields, except for a `_raw`.
    extracts: bool,
    /// Unset if no record of the chunk has a `_raw`.
    own_raw: Option<Finder<'static>>,
    /// For events that have no such field of their own.
    defaults: Vec<(Key, Field<'a>)>,
    overrides: Vec<(Key, Field<'a>)>,
    /// The reserved fields that something looks at, which a record's own must not pass for.
    reserved: Vec<Key>,
    /// Whether something names `__raw`.
    keeps_as_read: bool,
    parser: Option<RunningPipeline<'a>>,
    rule_fields: Assignments<'a>,
    column_keys: Vec<Key>,
    dating: Option<Dating>,
    cells: Vec<Option<Cow<'a, str>>>,
}

impl<'a> Loader<'a> {
    /// Comes after all else has been bound, when `binder` knows what is needed.
    pub fn new(chunk: &'a Chunk, origin: &'a Origin, parent: &'a Constants, binder: &mut Binder<'a>) -> Self {
        let parser = chunk.rule.parser.as_ref().map(|parser| parser.start(binder));
        let rule_fields = binder.assignments(&chunk.rule.fields);
        let Binder { event, needs, .. } = binder;
        let all = needs.written || needs.everything;
        let mut wanted = |name: &str, json: &'a str| {
            let key = event.intern(name);
            let is_wanted = needs.everything || needs.named.contains(&key) || (all && !is_internal(name));
            is_wanted.then(|| (key, Field::from_json(json)))
        };
        let mut defaults: Vec<_> = parent.iter().filter_map(|(name, json)| wanted(name, json)).collect();
        defaults.retain(|(key, _)| !internal::is_reserved(*key));
        defaults.extend(wanted("source", &origin.source));
        let overrides: Vec<_> = origin.fields.iter().filter_map(|(name, json)| wanted(name, json)).collect();

        // A row's time is found without splitting it.
        let is_row_time = |key: &Key| *key == TIME && matches!(chunk.layout, Layout::Columns(_));
        let is_given = |key: &Key| *key == RAW || is_row_time(key) || overrides.iter().any(|(given, _)| given == key);
        let is_timed = all || needs.named.contains(&TIME) || needs.named.contains(&TIMESTAMP_EXTRACTED);
        let extracts = all || !needs.named.iter().all(is_given);
        let own_raw = Finder::new(br#""_raw""#);
        let now_ms = jiff::Timestamp::now().as_millisecond();
        let shape = if let Layout::Rows(rows) = &chunk.layout { Some(rows.shape()) } else { None };
        Loader {
            chunk,
            is_stored: origin.is_stored,
            clock: is_timed.then(|| Clock { now_ms, reference_ms: origin.reference_ms.unwrap_or(now_ms) }),
            extracts,
            own_raw: (!extracts && own_raw.find(chunk.text.as_bytes()).is_some()).then_some(own_raw),
            defaults,
            overrides,
            reserved: internal::reserved().filter(|key| needs.everything || needs.named.contains(key)).collect(),
            keeps_as_read: needs.named.contains(&AS_READ),
            parser,
            rule_fields,
            column_keys: shape.iter().flat_map(|shape| shape.names()).map(|name| event.intern(name)).collect(),
            dating: shape.and_then(|shape| Dating::new(shape, &chunk.rule)),
            cells: Vec::new(),
        }
    }

    pub fn is_timed(&self) -> bool {
        self.clock.is_some()
    }

    /// The chunk's rows and how many of them have no time, if the time of each is plain.
    pub fn alike(&self) -> Option<(Alike<'a>, u64)> {
        let (Layout::Rows(rows), Some(dating), Some(clock)) = (&self.chunk.layout, &self.dating, self.clock) else {
            return None;
        };
        let (mut times, mut undated) = (Vec::with_capacity(rows.count()), 0);
        for row in 0..rows.count() {
            let time = dating.time(rows, row)?;
            undated += u64::from(time.is_none());
            times.push(time.unwrap_or(clock.now_ms));
        }
        Some((Alike { rows, times }, undated))
    }

    /// The text of the chunk's `index`th record.
    #[inline(always)]
    pub fn text(&self, index: usize) -> &'a str {
        let Range { start, end } = self.chunk.records[index];
        match &self.chunk.layout {
            Layout::Rows(rows) => rows.json(index),
            _ => &self.chunk.text[start as usize..end as usize],
        }
    }

    #[inline(always)]
    pub fn load(&mut self, index: usize, event: &mut Event<'a>) {
        let mut plain_time = None;
        match &self.chunk.layout {
            Layout::Rows(rows) => {
                event.start_row(rows, index, &self.column_keys);
                plain_time = self.dating.as_ref().and_then(|dating| dating.time(rows, index));
            }
            _ if self.is_stored => {
                event.provenance.text = self.text(index);
                crate::lake::load(event.provenance.text, event);
                return self.overrides.iter().for_each(|&(key, value)| event.set(key, value));
            }
            _ => self.load_text(self.text(index), event),
        }
        self.reserved.iter().for_each(|&key| event.remove(key));
        if let Some(clock) = &self.clock {
            let search = || self.chunk.rule.time(self.text(index), |name| event.member(name), clock);
            let found = plain_time.unwrap_or_else(search);
            event.stamp(found.unwrap_or(clock.now_ms), found.is_some());
        }
        if self.keeps_as_read {
            event.set(AS_READ, Field::Text(self.text(index)));
        }
        if let Some(parser) = &mut self.parser {
            parser.run(0, event);
        }
        for &(key, value) in &self.defaults {
            if !event.has(key) {
                event.set(key, value);
            }
        }
        for &(key, value) in &self.overrides {
            event.claim(key);
            event.set(key, value);
        }
        self.rule_fields.apply(event);
    }

    #[inline(always)]
    fn load_text(&mut self, raw: &'a str, event: &mut Event<'a>) {
        event.provenance.text = raw;
        match &self.chunk.layout {
            Layout::Json
                if self.extracts || self.own_raw.as_ref().is_some_and(|own| own.find(raw.as_bytes()).is_some()) =>
            {
                event.start_json(raw);
                if !event.get(RAW).is_some_and(Field::is_string) {
                    event.set(RAW, Field::Text(raw));
                }
            }
            Layout::Columns(columns) if self.extracts || columns.names().iter().any(|name| name == "_raw") => {
                self.load_columns(columns, raw, event);
            }
            _ => event.start(raw),
        }
    }

    fn load_columns(&mut self, columns: &Columns, raw: &'a str, event: &mut Event<'a>) {
        event.start(raw);
        columns.split(raw, &mut self.cells);
        for index in self.column_keys.len()..self.cells.len() {
            self.column_keys.push(event.intern(&columns.name(index)));
        }
        for (&key, cell) in self.column_keys.iter().zip(&self.cells) {
            match cell {
                Some(Cow::Borrowed(text)) => event.set(key, Field::Text(text)),
                Some(Cow::Owned(text)) => event.set_json(key, Field::Text(text).to_json()),
                None => {}
            }
        }
    }
}
