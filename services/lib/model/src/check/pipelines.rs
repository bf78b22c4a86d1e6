//! Functions and routes that cannot do what they say, and pipelines that chain to themselves.

use std::collections::BTreeSet;

use serde_json::Value;
use trawl_expr::{Expr, JsRegex};

use super::{Purpose, Report};
use crate::Catalog;
use crate::config::functions::{Extraction, MatchMode, NotationType, SerdeMode};
use crate::config::{Function, LookupTable, Pipeline, Routes};

pub fn functions(pipeline: &Pipeline, report: &mut Report<'_>) {
    for step in &pipeline.conf.functions {
        if let Some(fault) = fault(&step.function) {
            report.error("conf.functions", fault);
        }
    }
}

fn fault(function: &Function) -> Option<&'static str> {
    match function {
        Function::RegexExtract(conf) if !extracts(&conf.extraction) => {
            Some("`regex_extract` needs a `regex`, and each needs a named group such as (?<name>…)")
        }
        Function::Serde(conf) if conf.notation.kind == NotationType::Regex => match conf.mode {
            SerdeMode::Reserialize => Some("`serde` cannot reserialize the type `regex`"),
            SerdeMode::Extract if extracts(&conf.extraction) => None,
            SerdeMode::Extract => Some("`serde` needs a `regex`, and each needs a named group such as (?<name>…)"),
        },
        Function::Serialize(conf) if conf.notation.kind == NotationType::Regex => {
            Some("`serialize` cannot write the type `regex`")
        }
        Function::Serialize(conf) if conf.notation.kind.is_positional() => {
            let is_pattern = |name: &String| name.contains('*') || name.starts_with('!');
            (conf.fields.is_empty() || conf.fields.iter().any(is_pattern))
                .then_some("`serialize` needs each column of this `type` named in `fields`, without wildcards")
        }
        Function::Lookup(conf) if conf.match_mode != MatchMode::Exact && conf.in_fields.len() > 1 => {
            Some("`lookup` takes one of `inFields`, unless its `matchMode` is `exact`")
        }
        _ => None,
    }
}

/// A regex that does not parse is reported where it stands.
fn extracts(extraction: &Extraction) -> bool {
    let mut literals = extraction.regexes.literals().peekable();
    literals.peek().is_some() && literals.flat_map(JsRegex::parse).all(|regex| regex.named_groups().next().is_some())
}

/// Reports a pipeline that chains back to itself. `catalog` holds those checked so far, so the last of a cycle finds it.
pub fn cycle(catalog: &Catalog, id: &str, report: &mut Report<'_>) {
    let leads_back = |function: &Function| matches!(function, Function::Chain(chain) if chain.processor == id);
    if let Some((from, _)) = steps_from(catalog, id).into_iter().find(|(_, function)| leads_back(function)) {
        let message = format!("its `chain` leads back to itself, from pipeline `{from}`: a cycle never ends");
        report.error("conf.functions", message);
    }
}

/// The functions of a pipeline and of all that it chains to, each with the id of its own.
pub fn steps_from<'a>(catalog: &'a Catalog, id: &'a str) -> Vec<(&'a str, &'a Function)> {
    let (mut seen, mut waiting, mut steps) = (BTreeSet::from([id]), vec![id], Vec::new());
    while let Some(from) = waiting.pop() {
        for step in catalog.pipelines.get(from).iter().flat_map(|pipeline| &pipeline.conf.functions) {
            if let Function::Chain(chain) = &step.function
                && seen.insert(&chain.processor)
            {
                waiting.push(&chain.processor);
            }
            steps.push((from, &step.function));
        }
    }
    steps
}

pub fn routes(table: &Routes, report: &mut Report<'_>) {
    for route in &table.routes {
        let name = &route.name;
        let is_list = |clones: &Value| clones.as_array().is_some_and(|clones| clones.iter().all(Value::is_object));
        if !route.clones.iter().all(is_list) {
            report.error("routes", format!("the `clones` of route `{name}` must be a list of objects"));
        }
        let expression = route.output_expression.as_deref().and_then(|source| Expr::compile(source).ok());
        if expression.is_some_and(|expr| expr.reads_whole_event() || !expr.fields().is_empty()) {
            let message = "is evaluated once for a job, so it cannot read an event's fields; text needs quotes";
            report.error("routes", format!("the `outputExpression` of route `{name}` {message}"));
        }
    }
}

pub fn alias(catalog: &Catalog, id: &str, report: &mut Report<'_>) {
    if catalog.aliases.contains_key(&catalog.aliases[id]) || catalog.aliases.values().any(|meant| meant == id) {
        report.error("defaultId", "one destination of type `default` cannot stand for another");
    }
}

pub fn lookup_table(table: &LookupTable, report: &mut Report<'_>) {
    match (&table.content, &table.file) {
        (None, None) => report.error("", "must have `content` or `file`"),
        (Some(_), Some(_)) => report.error("file", "cannot be given together with `content`"),
        (None, Some(_)) if report.purpose == Purpose::Run => {
            report.error("file", "has not been read: only the command line reads the file of a Lookup");
        }
        _ => {}
    }
}
