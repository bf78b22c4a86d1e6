//! Reads fields and a date out of a path, name by name, and rules out what cannot hold a wanted event.

use serde_json::Value;
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::LogLevel;
use trawl_model::time::TimeRange;

use super::date::PathDate;
use super::template::Template;
use crate::Log;

/// What the names on the way to a folder or file have said.
#[derive(Clone, Debug, Default)]
pub struct Captures {
    pub fields: Map,
    pub date: PathDate,
}

/// A collector's path, with the range and filter of one job.
pub struct Selector {
    pub template: Template,
    /// A token's name, and the expression that makes more fields of its value.
    pub extractors: Vec<(String, Expr)>,
    pub range: TimeRange,
    pub filter: Option<Expr>,
    /// Fields that a breaker rule may set, so that the path does not decide them.
    pub rule_fields: Vec<String>,
    pub env: Env,
}

impl Selector {
    /// Adds the name that stands `depth` folders under the base. `None` if it does not fit the path.
    pub fn capture(&self, depth: usize, name: &str, above: &Captures, log: &dyn Log) -> Option<Captures> {
        let mut date = above.date;
        let captured = self.template.segments.get(depth)?.capture(name, &mut date)?;
        let mut fields = above.fields.clone();
        fields.extend(captured.iter().map(|(field, value)| (field.to_string(), Value::from(*value))));
        for (token, extractor) in &self.extractors {
            let Some((_, value)) = captured.iter().find(|(field, _)| field == token) else { continue };
            let problem = match extractor.eval(&self.env, &Map::from_iter([("value".into(), Value::from(*value))])) {
                Ok(Some(Value::Object(extracted))) => {
                    fields.extend(extracted);
                    continue;
                }
                Ok(None | Some(Value::Null)) => continue,
                Ok(Some(_)) => "it gave no object, such as {name: value}".to_owned(),
                Err(thrown) => thrown.to_string(),
            };
            log.write(LogLevel::Warn, &format!("the extractor for {token} added nothing for {value:?}: {problem}"));
        }
        Some(Captures { fields, date })
    }

    /// The captures of a whole path under the base.
    pub fn capture_path(&self, path: &str, log: &dyn Log) -> Option<Captures> {
        let mut names = path.split('/');
        (0..self.template.segments.len())
            .try_fold(Captures::default(), |above, depth| self.capture(depth, names.next()?, &above, log))
    }

    /// Whether the folder that is the name at `depth` may hold a wanted event.
    pub fn wants_folder(&self, depth: usize, captures: &Captures) -> bool {
        let open = |field: &str| {
            self.template.segments[depth + 1..].iter().flat_map(|segment| segment.field_names()).any(|later| {
                let sets = |(token, extractor): &(String, Expr)| token == later && extractor.source().contains(field);
                later == field || self.extractors.iter().any(sets)
            })
        };
        self.wants(captures, Map::new(), open)
    }

    /// Whether a file may hold a wanted event.
    pub fn wants_file(&self, source: &str, captures: &Captures) -> bool {
        self.wants(captures, Map::from_iter([("source".into(), source.into())]), |_| false)
    }

    /// `open` says whether a name further down may still change a field.
    fn wants(&self, captures: &Captures, mut known: Map, open: impl Fn(&str) -> bool) -> bool {
        let in_range = captures.date.period().is_none_or(|period| {
            self.range.earliest_ms.is_none_or(|earliest| earliest < period.end)
                && self.range.latest_ms.is_none_or(|latest| period.start < latest)
        });
        in_range
            && self.filter.as_ref().is_none_or(|filter| {
                known.extend(captures.fields.clone());
                known.retain(|field, _| !open(field) && !self.rule_fields.contains(field));
                filter.may_hold(&self.env, &known)
            })
    }
}
