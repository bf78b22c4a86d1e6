//! Takes one chunk's events through every step, from record to encoded batch.

use std::cell::RefCell;

use crate::destination::Parcel;
use crate::event::TIME;
use crate::filter::Filter;
use crate::formula::{Binder, Faults};
use crate::pipeline::Place;
use crate::read::{Chunk, Position, with_bounded_regexes};
use crate::record::{Loader, constants};
use crate::stream::Context;
use crate::tracking::Draft;
use crate::window::Timing;
use crate::{Counters, Error};

/// What came of a chunk.
pub(crate) struct Processed {
    pub parcels: Vec<Parcel>,
    pub counters: Counters,
    pub notes: Vec<String>,
    /// How many of the events that the time range dropped were past its end.
    pub late: u64,
    pub end: Position,
}

/// Only tracking makes one chunk depend on another.
pub(crate) fn process(context: &Context, chunk: &Chunk, draft: Option<&mut Draft<'_>>) -> Result<Processed, Error> {
    with_bounded_regexes(|| take_through(context, chunk, draft))
}

fn take_through(context: &Context, chunk: &Chunk, draft: Option<&mut Draft<'_>>) -> Result<Processed, Error> {
    let Context { plan, origin, window, identity } = context;
    let is_owed = |record, time| !matches!(window.place(record, time), Timing::Settled);
    let rebroken = plan.reparsing.as_ref().map(|rules| rules.rebreak(chunk, is_owed)).transpose()?;
    let (chunk, numbers) = rebroken.as_ref().map_or((chunk, &[][..]), |(chunk, numbers)| (chunk, numbers));
    let faults = RefCell::new(Faults::default());
    let parent = chunk.parent.as_deref().map_or_default(constants);

    let mut binder = Binder::new(&plan.env, &faults);
    binder.records = chunk.records.len();
    let mut filter = Filter::new(&plan.filter, &mut binder);
    let mut metadata = binder.assignments(&plan.metadata);
    let mut ledger = draft.map(|draft| draft.start(&mut binder));
    let mut pipeline = plan.pipeline.start(&mut binder);
    let mut router = plan.routes.start(&mut binder);
    if !window.is_unbounded() {
        binder.needs.named.push(TIME);
    }
    let mut loader = Loader::new(chunk, origin, &parent, &mut binder);
    let (event, needs_place) = (&mut binder.event, binder.needs.place);
    event.provenance.stream = *identity;

    let (mut counters, mut late) = (Counters::default(), 0);
    let mut apart = 0..chunk.records.len();
    let are_treated_alike = !binder.needs.each_event && ledger.is_none() && window.is_unbounded();
    if let Some((alike, undated)) = are_treated_alike.then(|| loader.alike()).flatten() {
        loader.load(0, event);
        event.alike = Some(alike);
        let fate = match pipeline.pass(event, |event| router.send(event))? {
            true => &mut counters.events_delivered,
            false => &mut counters.dropped_pipeline,
        };
        *fate = std::mem::take(&mut apart).len() as u64;
        (counters.events_read, counters.undated) = (*fate, undated);
    }
    for index in apart {
        let record = numbers.get(index).copied().unwrap_or(chunk.first_record + index as u64);
        loader.load(index, event);
        event.provenance.number = record;
        let time = event.timestamp();
        let fate = match window.place(record, time) {
            Timing::Settled => continue,
            Timing::Early => &mut counters.dropped_time_range,
            Timing::Late => &mut late,
            Timing::Within if !filter.passes(event) => &mut counters.dropped_filter,
            Timing::Within => {
                metadata.apply(event);
                if needs_place {
                    // The pages of an API have one source, and only their content tells them apart.
                    event.place = match plan.reads_objects {
                        true => Place::new(&origin.source, origin.reference_ms, record),
                        false => Place::new(loader.text(index), None, record),
                    };
                }
                if ledger.as_mut().is_some_and(|ledger| !ledger.admit(event)) {
                    &mut counters.dropped_duplicate
                } else if pipeline.pass(event, |event| router.send(event))? {
                    &mut counters.events_delivered
                } else {
                    &mut counters.dropped_pipeline
                }
            }
        };
        *fate += 1;
        counters.events_read += 1;
        counters.undated += u64::from(time.is_none() && loader.is_timed());
    }

    let Faults { count, notes } = faults.take();
    counters.dropped_time_range += late;
    counters.expression_errors = count;
    Ok(Processed { parcels: router.finish(), counters, notes, late, end: chunk.end.clone() })
}
