//! Takes events through a pipeline's steps. The parts of an event that is split go one at a time, in order.

use super::{Action, Outcome, Pipeline, Place, Step};
use crate::Error;
use crate::event::{Event, Snapshot};
use crate::filter::Filter;
use crate::formula::Binder;
use crate::json::Field;

/// The most text that one event may become. Each part inherits all the other fields, and a chunk's output is in memory.
const MAX_SPLIT_BYTES: usize = 1 << 30;

/// A pipeline that is ready for one chunk's events.
pub(crate) struct RunningPipeline<'a> {
    steps: Vec<(&'a Step, Filter<'a>, Option<Action<'a>>)>,
    /// The innermost last.
    splits: Vec<Split<'a>>,
    split_bytes: usize,
}

/// An event that has parts to come.
struct Split<'a> {
    whole: Snapshot<'a>,
    place: Place,
    make_next: Box<dyn FnMut(&mut Event<'a>) -> bool + 'a>,
    made: u64,
    next_step: usize,
}

impl Pipeline {
    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> RunningPipeline<'a> {
        binder.needs.each_event |= self.0.iter().flat_map(|step| &step.function).any(|function| !function.is_blind());
        let start = |step: &'a Step| {
            (step, Filter::new(&step.filter, binder), step.function.as_ref().map(|function| function.start(binder)))
        };
        RunningPipeline { steps: self.0.iter().map(start).collect(), splits: Vec::new(), split_bytes: 0 }
    }
}

impl<'a> RunningPipeline<'a> {
    /// Gives `deliver` each event that comes out at the end, and answers whether it delivered any.
    #[inline(always)]
    pub fn pass(
        &mut self,
        event: &mut Event<'a>,
        mut deliver: impl FnMut(&mut Event<'a>) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        let (mut came_out, mut delivered) = (self.steps.is_empty() || self.run(0, event), false);
        loop {
            delivered |= came_out && deliver(event)?;
            if self.splits.is_empty() {
                return Ok(delivered);
            }
            came_out = self.run_next_part(event)?;
        }
    }

    /// Takes an event through the steps from number `at` on, and answers whether it came out at the end, whole.
    #[inline(never)]
    pub fn run(&mut self, mut at: usize, event: &mut Event<'a>) -> bool {
        while let Some((step, filter, action)) = self.steps.get_mut(at) {
            let in_doubt = || step.function.as_ref().is_some_and(|function| function.is_safeguard());
            if !filter.verdict(event).unwrap_or_else(in_doubt) {
                at = step.otherwise;
                continue;
            }
            at = step.then;
            match action.as_mut().map_or(Outcome::Kept, |action| action(event)) {
                Outcome::Kept => {}
                Outcome::Dropped => return false,
                Outcome::Split(make_next) => {
                    if self.splits.is_empty() {
                        self.split_bytes = 0;
                    }
                    self.splits.push(Split {
                        whole: event.snapshot(),
                        place: event.place,
                        make_next,
                        made: 0,
                        next_step: at,
                    });
                    return false;
                }
            }
        }
        true
    }

    #[inline(never)]
    fn run_next_part(&mut self, event: &mut Event<'a>) -> Result<bool, Error> {
        let Some(split) = self.splits.last_mut() else { return Ok(false) };
        event.restore(&split.whole);
        if !(split.make_next)(event) {
            event.place = split.place;
            self.splits.pop();
            return Ok(false);
        }
        event.place = split.place.part(split.made);
        split.made += 1;
        let next_step = split.next_step;
        if !self.run(next_step, event) {
            return Ok(false);
        }
        event.for_each_written(|_, value| match value {
            Field::Text(text) | Field::Quoted(text) | Field::Json(text) => self.split_bytes += text.len(),
            Field::Time(_) => {}
        });
        if self.split_bytes > MAX_SPLIT_BYTES {
            return Err(Error::Unroutable(format!(
                "a pipeline unrolls one event into more than {} MiB: remove the fields that each part does not need",
                MAX_SPLIT_BYTES >> 20
            )));
        }
        Ok(true)
    }
}
