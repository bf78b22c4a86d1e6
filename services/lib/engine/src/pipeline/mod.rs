//! Pipelines: functions that each event passes in order.
//!
//! A function is one file that implements [`Function`], and one arm in [`function`]. `running` takes events through
//! the steps. The other files hold what several functions share: names of fields, wildcards and notations.

mod auto_timestamp;
mod code;
mod datum;
mod drop;
mod eval;
mod field_path;
mod flatten;
mod json_unroll;
mod leaves;
mod locals;
mod lookup;
mod mask;
mod notation;
mod numerify;
mod place;
mod regex_extract;
mod regex_filter;
mod removal;
mod rename;
mod running;
mod sampling;
mod serde;
mod serialize;
mod unroll;
mod wildcards;
mod xml_unroll;

use trawl_expr::{Env, JsRegex};
use trawl_model::Catalog;
use trawl_model::config;

pub(crate) use self::lookup::Lookup;
pub(crate) use self::place::Place;
pub(crate) use self::running::RunningPipeline;
use crate::event::Event;
use crate::formula::{Binder, Expression};

const MAX_CHAIN_DEPTH: usize = 32;
const MAX_STEPS: usize = 10_000;
/// The number of the step that follows a final one.
const END: usize = usize::MAX;

/// A compiled function, which all of a job's threads share.
trait Function: Send + Sync {
    /// Gets ready for one chunk, and tells `binder` which fields it will look at.
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a>;

    /// Whether it does the same to all events that have the same fields, whatever their values.
    fn is_blind(&self) -> bool {
        false
    }

    /// Whether an event must pass it when the filter throws, and so cannot tell.
    fn is_safeguard(&self) -> bool {
        false
    }
}

/// Changes an event, and says what becomes of it.
type Action<'a> = Box<dyn FnMut(&mut Event<'a>) -> Outcome<'a> + 'a>;

enum Outcome<'a> {
    Kept,
    Dropped,
    /// Others take its place. Each call makes the next of them from a fresh copy, or answers that none is left.
    Split(Box<dyn FnMut(&mut Event<'a>) -> bool + 'a>),
}

impl<'a> Outcome<'a> {
    /// An event for each part. With no parts the event goes on whole, so that nothing is lost.
    fn split<T: 'a>(parts: Vec<T>, mut make: impl FnMut(&mut Event<'a>, usize, T) + 'a) -> Outcome<'a> {
        if parts.is_empty() {
            return Outcome::Kept;
        }
        let mut parts = parts.into_iter().enumerate();
        Outcome::Split(Box::new(move |event| parts.next().map(|(index, part)| make(event, index, part)).is_some()))
    }
}

/// An action that keeps every event.
fn changing<'a>(mut change: impl FnMut(&mut Event<'a>) + 'a) -> Action<'a> {
    Box::new(move |event| {
        change(event);
        Outcome::Kept
    })
}

/// The steps, with those of chained pipelines in their places.
#[derive(Default)]
pub(crate) struct Pipeline(Vec<Step>);

struct Step {
    filter: Option<Expression>,
    /// `None` only decides where to go on.
    function: Option<Box<dyn Function>>,
    /// The next step for an event that the filter selects, and for any other.
    then: usize,
    otherwise: usize,
}

impl Pipeline {
    /// The pipeline with this id; without one, a pipeline that does nothing. `env` has the lookup tables.
    pub fn compile(catalog: &Catalog, env: &Env, id: Option<&str>) -> Result<Pipeline, String> {
        let mut pipeline = Pipeline::default();
        id.map_or(Ok(()), |id| pipeline.append(catalog, env, id, 0))?;
        Ok(pipeline)
    }

    /// A breaker rule's `parser`, as a pipeline of one function.
    pub fn parser(conf: &config::functions::Serde) -> Result<Pipeline, String> {
        let function = Box::new(serde::Serde::new(conf, "parser")?);
        Ok(Pipeline(vec![Step { filter: None, function: Some(function), then: END, otherwise: END }]))
    }

    fn append(&mut self, catalog: &Catalog, env: &Env, id: &str, depth: usize) -> Result<(), String> {
        let pipeline = catalog.pipelines.get(id).ok_or_else(|| format!("there is no pipeline `{id}`"))?;
        for (index, step) in pipeline.conf.functions.iter().enumerate() {
            let (place, here) = (format!("pipeline `{id}`, function {}", index + 1), self.0.len());
            if depth > MAX_CHAIN_DEPTH || here > MAX_STEPS {
                return Err(format!("{place}: chains are over {MAX_CHAIN_DEPTH} deep or {MAX_STEPS} functions long"));
            }
            let filter = Expression::filter(&step.filter, format!("{place}, filter"))?;
            if let config::Function::Chain(chain) = &step.function {
                self.0.push(Step { filter, function: None, then: here + 1, otherwise: END });
                self.append(catalog, env, &chain.processor, depth + 1)?;
                self.0.extend(step.is_final.then_some(Step {
                    filter: None,
                    function: None,
                    then: END,
                    otherwise: END,
                }));
                self.0[here].otherwise = self.0.len();
            } else if let function @ Some(_) = function(&step.function, env, &place)? {
                let then = if step.is_final { END } else { here + 1 };
                self.0.push(Step { filter, function, then, otherwise: here + 1 });
            }
        }
        Ok(())
    }
}

/// `None` for those that do nothing to an event themselves.
fn function(conf: &config::Function, env: &Env, place: &str) -> Result<Option<Box<dyn Function>>, String> {
    use config::Function as Conf;
    Ok(Some(match conf {
        Conf::AutoTimestamp(conf) => Box::new(auto_timestamp::AutoTimestamp::new(conf, env, place)?),
        Conf::Chain(_) | Conf::Comment => return Ok(None),
        Conf::Code(conf) => Box::new(code::Code::new(conf, place)?),
        Conf::Drop => Box::new(drop::Drop),
        Conf::Eval(conf) => Box::new(eval::Eval::new(conf, place)),
        Conf::Flatten(conf) => Box::new(flatten::Flatten::new(conf)),
        Conf::JsonUnroll(conf) => Box::new(json_unroll::JsonUnroll::new(conf)),
        Conf::Lookup(conf) => Box::new(Lookup::new(conf, env).map_err(|why| format!("{place}, {why}"))?),
        Conf::Mask(conf) => Box::new(mask::Mask::new(conf, place)?),
        Conf::Numerify(conf) => Box::new(numerify::Numerify::new(conf, place)?),
        Conf::RegexExtract(conf) => Box::new(regex_extract::RegexExtract::new(conf, place)?),
        Conf::RegexFilter(conf) => Box::new(regex_filter::RegexFilter::new(conf, place)?),
        Conf::Rename(conf) => Box::new(rename::Rename::new(conf, place)?),
        Conf::Sampling(conf) => Box::new(sampling::Sampling::new(conf, place)?),
        Conf::Serde(conf) => Box::new(serde::Serde::new(conf, place)?),
        Conf::Serialize(conf) => Box::new(serialize::Serialize::new(conf)),
        Conf::Unroll(conf) => Box::new(unroll::Unroll::new(conf, place)?),
        Conf::XmlUnroll(conf) => Box::new(xml_unroll::XmlUnroll::new(conf, place)?),
    }))
}

fn regex(literal: &str, place: &str) -> Result<JsRegex, String> {
    JsRegex::parse(literal).map_err(|error| format!("{place}: {error}"))
}
