//! Which objects an object needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::schema::{self, Site, Syntax};
use crate::{Kind, Object};

/// What expressions write to reach another object, and the kind of that.
const LOOKUPS: [(&str, Kind); 3] = [("C.Secret", Kind::Secret), ("C.vars", Kind::Variable), ("C.Lookup", Kind::Lookup)];

/// The collector and all that a run of it can use, in the order given; nothing if there is no such collector.
///
/// `output` is the value of `--output`. It replaces the routes and `input.output`, so the copy of the collector has
/// neither, and the destination of that id is included if there is one.
pub fn needed_by(objects: &[Object], collector_id: &str, output: Option<&str>) -> Vec<Object> {
    let mut by_name: BTreeMap<(Kind, &str), Vec<usize>> = BTreeMap::new();
    for (position, object) in objects.iter().enumerate() {
        by_name.entry((object.kind, &object.id)).or_default().push(position);
    }
    if !by_name.contains_key(&(Kind::Collector, collector_id)) {
        return Vec::new();
    }
    // An id of `None` stands for every object of the kind.
    let mut wanted = vec![(Kind::Collector, Some(collector_id.to_owned())), (Kind::Group, None)];
    wanted.extend(output.map(|id| (Kind::Destination, Some(id.to_owned()))));
    let mut asked = BTreeSet::new();
    let mut needed = BTreeMap::new();
    while let Some((kind, id)) = wanted.pop() {
        if !asked.insert((kind, id.clone())) {
            continue;
        }
        let positions = match &id {
            Some(id) => by_name.get(&(kind, id.as_str())).cloned().unwrap_or_default(),
            None => (0..objects.len()).filter(|&position| objects[position].kind == kind).collect(),
        };
        for position in positions {
            let mut object = objects[position].clone();
            if kind == Kind::Collector && output.is_some() {
                forget_output(&mut object);
            }
            let reading = schema::read(&object);
            if kind == Kind::Collector && output.is_none() {
                let input = &reading.tidy["input"];
                let is_routed = input["sendToRoutes"] == true;
                wanted.extend(is_routed.then_some((Kind::Routes, None)));
                let may_default = is_routed || input["output"].is_null();
                wanted.extend(may_default.then(|| (Kind::Destination, Some("default".into()))));
            }
            wanted.extend(reading.sites.iter().filter(|site| site.in_use).flat_map(wants));
            needed.insert(position, object);
        }
    }
    needed.into_values().collect()
}

fn forget_output(collector: &mut Object) {
    if let Some(input) = collector.body.get_mut("input").and_then(|input| input.as_object_mut()) {
        input.shift_remove("output");
        input.insert("sendToRoutes".into(), json!(true));
    }
}

/// The ids of the Secrets that the objects use. One whose id an expression computes is not among them.
pub fn secrets_named(objects: &[Object]) -> BTreeSet<String> {
    let sites = objects.iter().flat_map(|object| schema::read(object).sites).filter(|site| site.in_use);
    sites.flat_map(|site| named_at(&site)).filter(|(kind, _)| *kind == Kind::Secret).map(|(_, id)| id).collect()
}

/// The objects that a piece of text names.
pub(crate) fn named_at(site: &Site) -> Vec<(Kind, String)> {
    wants(site).into_iter().filter_map(|(kind, id)| Some((kind, id?))).collect()
}

/// The objects that a piece of text can reach. This goes by the text, so it also serves scripts, and expressions
/// that will parse only once their placeholders are filled.
fn wants(site: &Site) -> Vec<(Kind, Option<String>)> {
    match site.syntax {
        Syntax::Id(kind) => vec![(kind, Some(site.text.trim().to_owned()))],
        Syntax::Expression | Syntax::FieldValue | Syntax::Request | Syntax::Script | Syntax::Path => LOOKUPS
            .iter()
            .flat_map(|(lookup, kind)| site.text.split(lookup).skip(1).map(|rest| (*kind, literal_id(rest))))
            .chain((site.name == "outputExpression").then_some((Kind::Destination, None)))
            .collect(),
        _ => Vec::new(),
    }
}

/// The id in `.id`, `['id']` or `('id'…)` at the start of `text`.
fn literal_id(text: &str) -> Option<String> {
    // Letters are the rest of a name such as `C.LookupCIDR`.
    let text = text.trim_start_matches(char::is_alphabetic).trim_start().trim_start_matches('?');
    if let Some(member) = text.strip_prefix('.') {
        let name = member.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').next()?;
        return (!name.is_empty()).then(|| name.to_owned());
    }
    let argument = text.strip_prefix(['(', '['])?.trim_start();
    let quote = argument.chars().next().filter(|c| "'\"`".contains(*c))?;
    let (id, after) = argument[1..].split_once(quote)?;
    (after.trim_start().starts_with([',', ')', ']']) && !id.contains("${") && !id.contains('\\')).then(|| id.to_owned())
}
