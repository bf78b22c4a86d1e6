//! Pipelines: functions that each event passes in order.
//!
//! A function is one file that implements [`Function`], and one arm in [`Pipeline::compile`].

mod drop;
mod eval;
mod field_path;
mod removal;

use trawl_model::Catalog;
use trawl_model::config;

use crate::event::Event;
use crate::filter::Filter;
use crate::formula::{Binder, Expression};

/// A compiled function, which all of a job's threads share.
trait Function: Send + Sync {
    /// Gets ready for one chunk, and tells `binder` which fields it will look at.
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a>;
}

/// Changes an event, and answers whether it goes on.
type Action<'a> = Box<dyn FnMut(&mut Event<'a>) -> bool + 'a>;

#[derive(Default)]
pub(crate) struct Pipeline(Vec<Step>);

struct Step {
    filter: Option<Expression>,
    function: Box<dyn Function>,
    is_final: bool,
}

impl Pipeline {
    /// The pipeline with this id; without one, a pipeline that does nothing.
    pub fn compile(catalog: &Catalog, id: Option<&str>) -> Result<Pipeline, String> {
        let Some(id) = id else { return Ok(Pipeline::default()) };
        let pipeline = catalog.pipelines.get(id).ok_or_else(|| format!("there is no pipeline `{id}`"))?;
        let mut steps = Vec::new();
        for (index, step) in pipeline.conf.functions.iter().enumerate() {
            let place = format!("pipeline `{id}`, function {}", index + 1);
            let function: Box<dyn Function> = match &step.function {
                config::Function::Eval(conf) => Box::new(eval::Eval::new(conf, &place)),
                config::Function::Drop => Box::new(drop::Drop),
                config::Function::Comment => continue,
            };
            let filter = Expression::filter(&step.filter, format!("{place}, filter"))?;
            steps.push(Step { filter, function, is_final: step.is_final });
        }
        Ok(Pipeline(steps))
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> RunningPipeline<'a> {
        let start = |step: &'a Step| (Filter::new(&step.filter, binder), step.function.start(binder), step.is_final);
        RunningPipeline(self.0.iter().map(start).collect())
    }
}

/// A pipeline that is ready for one chunk's events.
pub(crate) struct RunningPipeline<'a>(Vec<(Filter<'a>, Action<'a>, bool)>);

impl<'a> RunningPipeline<'a> {
    /// Answers whether the event came out at the end.
    #[inline]
    pub fn pass(&mut self, event: &mut Event<'a>) -> bool {
        for (filter, action, is_final) in &mut self.0 {
            if filter.passes(event) {
                let goes_on = action(event);
                if *is_final || !goes_on {
                    return goes_on;
                }
            }
        }
        true
    }
}
