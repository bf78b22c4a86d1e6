//! Routes that are not final, whose events also reach the default destination in a way that their author may not mean.

use super::pipelines::steps_from;
use crate::Catalog;
use crate::config::{Function, Route, Target};

const DEFAULT: &str = "default";

/// A warning for each route whose events also reach the default destination unmasked, or reach it twice.
pub fn route_warnings(catalog: &Catalog) -> Vec<String> {
    let meant = |id: &'_ str| catalog.aliases.get(id).map_or(id, String::as_str).to_owned();
    let default = meant(DEFAULT);
    let Some(destination) = catalog.destinations.get(&default).filter(|it| it.target != Target::DevNull) else {
        return Vec::new();
    };
    let leads_there = |route: &Route| route.output.as_deref().is_some_and(|output| meant(output) == default);
    let routes = catalog.routes.as_ref().map_or(&[][..], |table| &table.routes);
    let warning = |(index, route): (usize, &Route)| {
        let takes_them =
            |later: &&Route| later.is_final && ["", "true", route.filter.trim()].contains(&later.filter.trim());
        let taker = routes[index + 1..].iter().find(takes_them);
        if route.is_final || taker.is_some_and(|taker| !leads_there(taker)) {
            return None;
        }
        let mut others = taker.map(|taker| &taker.pipeline).into_iter().chain(&destination.pipeline);
        let Route { name, pipeline, .. } = route;
        let what = if hides(catalog, pipeline) && !others.any(|other| hides(catalog, other)) {
            format!("also gets its events as they were before pipeline `{pipeline}` masked or removed anything")
        } else if leads_there(route) {
            "gets its events twice".to_owned()
        } else {
            return None;
        };
        Some(format!(
            "route `{name}` is not final, so the default destination `{default}` {what}: make it final, or follow it \
             with a final route to `devnull`"
        ))
    };
    routes.iter().enumerate().filter_map(warning).collect()
}

/// Whether a pipeline, or one that it chains to, masks text or removes fields.
fn hides(catalog: &Catalog, id: &str) -> bool {
    steps_from(catalog, id).iter().any(|(_, function)| match function {
        Function::Eval(eval) => !eval.remove.is_empty(),
        other => matches!(other, Function::Mask(_)),
    })
}
