//! Chooses each event's destinations.

use trawl_model::{Catalog, config};

use crate::Error;
use crate::destination::{Delivery, Destination, Parcel};
use crate::event::Event;
use crate::filter::Filter;
use crate::formula::{Binder, Expression};
use crate::pipeline::{Pipeline, RunningPipeline};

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
    is_final: bool,
}

impl Routes {
    /// `output` replaces what the collector's `input` says.
    pub fn compile(
        catalog: &Catalog,
        input: &config::Input,
        output: Option<&config::Destination>,
    ) -> Result<Routes, String> {
        let mut routes = Routes::default();
        if let Some(output) = output {
            routes.fallback = Some(routes.add_destination(catalog, output)?);
            return Ok(routes);
        }
        for route in catalog.routes.iter().filter(|_| input.send_to_routes).flat_map(|table| &table.routes) {
            let route = Route {
                name: route.name.clone(),
                filter: Expression::filter(&route.filter, format!("route `{}`, filter", route.name))?,
                pipeline: Pipeline::compile(catalog, Some(&route.pipeline))?,
                destination: routes.find_destination(catalog, &route.output)?,
                is_final: route.is_final,
            };
            let takes_everything = route.is_final && route.filter.is_none();
            routes.routes.push(route);
            if takes_everything {
                return Ok(routes);
            }
        }
        let fallback = input.output.as_deref().filter(|_| !input.send_to_routes);
        routes.fallback = routes.find_destination(catalog, fallback.unwrap_or(DEFAULT))?;
        Ok(routes)
    }

    fn find_destination(&mut self, catalog: &Catalog, id: &str) -> Result<Option<usize>, String> {
        match catalog.destinations.get(id) {
            Some(conf) => self.add_destination(catalog, conf).map(Some),
            None if id == DEFAULT => Ok(None),
            None => Err(format!("there is no destination `{id}`")),
        }
    }

    fn add_destination(&mut self, catalog: &Catalog, conf: &config::Destination) -> Result<usize, String> {
        if let Some(index) = self.destinations.iter().position(|known| known.id == conf.id) {
            return Ok(index);
        }
        self.destinations.push(Destination::compile(catalog, conf)?);
        Ok(self.destinations.len() - 1)
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Router<'a> {
        let start = |route: &'a Route| (route, Filter::new(&route.filter, binder), route.pipeline.start(binder));
        Router {
            routes: self.routes.iter().map(start).collect(),
            fallback: self.fallback,
            deliveries: self.destinations.iter().map(|destination| destination.start(binder)).collect(),
        }
    }
}

/// Routes that are ready for one chunk's events.
pub(crate) struct Router<'a> {
    routes: Vec<(&'a Route, Filter<'a>, RunningPipeline<'a>)>,
    fallback: Option<usize>,
    deliveries: Vec<Delivery<'a>>,
}

impl<'a> Router<'a> {
    /// Answers whether the event reached any destination.
    #[inline]
    pub fn send(&mut self, event: &mut Event<'a>) -> Result<bool, Error> {
        let (mut matched, mut delivered) = (false, false);
        for (route, filter, pipeline) in &mut self.routes {
            if !filter.passes(event) {
                continue;
            }
            matched = true;
            let original = (!route.is_final).then(|| event.snapshot());
            if pipeline.pass(event) {
                let destination = route.destination.ok_or_else(|| unroutable(&format!("route `{}`", route.name)))?;
                delivered |= self.deliveries[destination].take(event);
            }
            match original {
                Some(original) => event.restore(original),
                None => return Ok(delivered),
            }
        }
        match self.fallback {
            Some(destination) => Ok(self.deliveries[destination].take(event) | delivered),
            None if matched => Ok(delivered),
            None => Err(unroutable("no route")),
        }
    }

    pub fn finish(self) -> Vec<Parcel> {
        self.deliveries.into_iter().enumerate().flat_map(|(index, delivery)| delivery.finish(index)).collect()
    }
}

fn unroutable(taker: &str) -> Error {
    Error::Unroutable(format!("{taker} takes an event, and there is no destination `{DEFAULT}` to send it to"))
}
