//! Chooses each event's destinations.

use serde_json::Value;
use trawl_expr::{Env, Map};
use trawl_model::{Catalog, config};

use crate::Error;
use crate::destination::{Delivery, Destination, Parcel};
use crate::event::Event;
use crate::filter::Filter;
use crate::formula::{Binder, Expression};
use crate::json::{Field, Key};
use crate::pipeline::{Pipeline, RunningPipeline};
use crate::record::{Constants, constants};

/// The id of the destination that gets what no route takes.
const DEFAULT: &str = "default";

#[derive(Default)]
pub(crate) struct Routes {
    routes: Vec<Route>,
    fallback: Option<usize>,
    pub destinations: Vec<Destination>,
}

struct Route {
    name: String,
    filter: Option<Expression>,
    pipeline: Pipeline,
    /// `None` is a default destination that does not exist, which matters only once an event comes.
    destination: Option<usize>,
    /// The fields to set on each copy that it takes. A final route takes no copy, but the event.
    clones: Vec<Constants>,
}

impl Routes {
    /// `output` replaces what the collector's `input` says.
    pub fn compile(
        catalog: &Catalog,
        env: &Env,
        input: &config::Input,
        output: Option<&config::Destination>,
    ) -> Result<Routes, String> {
        let mut routes = Routes::default();
        if let Some(output) = output {
            routes.fallback = Some(routes.add_destination(catalog, env, output)?);
            return Ok(routes);
        }
        for route in catalog.routes.iter().filter(|_| input.send_to_routes).flat_map(|table| &table.routes) {
            let route = Route {
                name: route.name.clone(),
                filter: Expression::filter(&route.filter, format!("route `{}`, filter", route.name))?,
                pipeline: Pipeline::compile(catalog, env, Some(&route.pipeline))?,
                destination: routes.find_destination(catalog, env, &output_of(route, env)?)?,
                clones: clones_of(route),
            };
            let takes_everything = route.clones.is_empty() && route.filter.is_none();
            routes.routes.push(route);
            if takes_everything {
                return Ok(routes);
            }
        }
        let fallback = input.output.as_deref().filter(|_| !input.send_to_routes);
        routes.fallback = routes.find_destination(catalog, env, fallback.unwrap_or(DEFAULT))?;
        Ok(routes)
    }

    fn find_destination(&mut self, catalog: &Catalog, env: &Env, id: &str) -> Result<Option<usize>, String> {
        match catalog.destinations.get(id) {
            Some(conf) => self.add_destination(catalog, env, conf).map(Some),
            None if id == DEFAULT => Ok(None),
            None => Err(format!("there is no destination `{id}`")),
        }
    }

    fn add_destination(&mut self, catalog: &Catalog, env: &Env, conf: &config::Destination) -> Result<usize, String> {
        if let Some(index) = self.destinations.iter().position(|known| known.id == conf.id) {
            return Ok(index);
        }
        self.destinations.push(Destination::compile(catalog, env, conf)?);
        Ok(self.destinations.len() - 1)
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Router<'a> {
        let start = |route: &'a Route| {
            let mut keyed = |(name, json): &'a (String, String)| (binder.event.intern(name), Field::from_json(json));
            let clones = route.clones.iter().map(|fields| fields.iter().map(&mut keyed).collect()).collect();
            Lane { route, clones, filter: Filter::new(&route.filter, binder), pipeline: route.pipeline.start(binder) }
        };
        Router {
            routes: self.routes.iter().map(start).collect(),
            fallback: self.fallback,
            deliveries: self.destinations.iter().map(|destination| destination.start(binder)).collect(),
        }
    }
}

/// Routes that are ready for one chunk's events.
pub(crate) struct Router<'a> {
    routes: Vec<Lane<'a>>,
    fallback: Option<usize>,
    deliveries: Vec<Delivery<'a>>,
}

/// A route that is ready for one chunk's events.
struct Lane<'a> {
    route: &'a Route,
    filter: Filter<'a>,
    clones: Vec<Vec<(Key, Field<'a>)>>,
    pipeline: RunningPipeline<'a>,
}

impl<'a> Lane<'a> {
    #[inline]
    fn take(&mut self, event: &mut Event<'a>, deliveries: &mut [Delivery<'a>]) -> Result<bool, Error> {
        self.pipeline.pass(event, |event| match self.route.destination {
            Some(destination) => deliveries[destination].take(event),
            None => Err(unroutable(&format!("route `{}`", self.route.name))),
        })
    }
}

impl<'a> Router<'a> {
    /// Answers whether the event reached any destination.
    #[inline]
    pub fn send(&mut self, event: &mut Event<'a>) -> Result<bool, Error> {
        let (mut matched, mut delivered) = (false, false);
        for lane in &mut self.routes {
            if !lane.filter.passes(event) {
                continue;
            }
            if lane.clones.is_empty() {
                return Ok(lane.take(event, &mut self.deliveries)? | delivered);
            }
            matched = true;
            let original = event.snapshot();
            for clone in 0..lane.clones.len() {
                for &(key, value) in &lane.clones[clone] {
                    event.claim(key);
                    event.set(key, value);
                }
                delivered |= lane.take(event, &mut self.deliveries)?;
                event.restore(&original);
            }
        }
        match self.fallback {
            Some(destination) => Ok(self.deliveries[destination].take(event)? | delivered),
            None if matched => Ok(delivered),
            None => Err(unroutable("no route")),
        }
    }

    pub fn finish(self) -> Vec<Parcel> {
        self.deliveries.into_iter().enumerate().flat_map(|(index, delivery)| delivery.finish(index)).collect()
    }
}

/// The id of a route's destination.
fn output_of(route: &config::Route, env: &Env) -> Result<String, String> {
    let Some(source) = &route.output_expression else { return Ok(route.output.clone().unwrap_or(DEFAULT.into())) };
    let Expression { expr, place } = Expression::compile(source, format!("route `{}`, outputExpression", route.name))?;
    match expr.eval(env, &Map::new()) {
        Ok(Some(Value::String(id))) => Ok(id),
        Ok(_) => Err(format!("{place}: it does not give text")),
        Err(thrown) => Err(format!("{place}: {thrown}")),
    }
}

fn clones_of(route: &config::Route) -> Vec<Constants> {
    let stated = route.clones.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_object);
    match stated.map(constants).collect::<Vec<_>>() {
        _ if route.is_final => Vec::new(),
        none if none.is_empty() => vec![Constants::new()],
        clones => clones,
    }
}

fn unroutable(taker: &str) -> Error {
    Error::Unroutable(format!("{taker} takes an event, and there is no destination `{DEFAULT}` to send it to"))
}
