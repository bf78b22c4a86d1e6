//! The function `regex_extract`: makes fields of what named groups capture.

use std::borrow::Cow;

use indexmap::IndexMap;
use trawl_expr::{JsRegex, Searcher};
use trawl_model::config::functions;

use super::datum::{self, Datum, Members};
use super::field_path::Name;
use super::locals::{Asker, Question};
use super::{Action, Function, changing, regex};
use crate::event::Event;
use crate::formula::Binder;
use crate::json::{self, Field};

pub(super) struct RegexExtract {
    source: Name,
    extraction: Extraction,
}

impl RegexExtract {
    pub fn new(conf: &functions::RegexExtract, place: &str) -> Result<RegexExtract, String> {
        Ok(RegexExtract { source: Name::new(&conf.source), extraction: Extraction::new(&conf.extraction, place)? })
    }
}

impl Function for RegexExtract {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        binder.needs.written = true;
        let (source, mut extractor) = (self.source.read(binder), self.extraction.start(binder));
        changing(move |event| {
            let Some(value) = source.datum(event) else { return };
            let text = datum::text(value.field());
            for (name, value) in extractor.extract(&text, event) {
                self.extraction.store(&name, value.into_owned(), event);
            }
        })
    }
}

/// Regexes, and how fields are made of their matches.
pub(super) struct Extraction {
    patterns: Vec<Pattern>,
    naming: Option<Question>,
    overwrite: bool,
}

struct Pattern {
    regex: JsRegex,
    most_matches: usize,
    /// Groups by number, each with the name of its field.
    named: Vec<(usize, String)>,
    /// The numbers of a `_NAME_` group and of its `_VALUE_` group.
    paired: Vec<(usize, usize)>,
}

impl Pattern {
    fn new(regex: JsRegex, iterations: usize) -> Pattern {
        let partner = |name: &str| {
            let suffix = name.strip_prefix("_NAME_")?;
            regex.named_groups().find(|(_, other)| other.strip_prefix("_VALUE_") == Some(suffix))
        };
        let paired: Vec<_> =
            regex.named_groups().filter_map(|(number, name)| Some((number, partner(name)?.0))).collect();
        let is_paired = |number: usize| paired.iter().any(|&(name, value)| number == name || number == value);
        let named = regex.named_groups().filter(|(number, _)| !is_paired(*number));
        Pattern {
            named: named.map(|(number, name)| (number, name.to_owned())).collect(),
            most_matches: if regex.is_global() || !paired.is_empty() { iterations } else { 1 },
            paired,
            regex,
        }
    }
}

impl Extraction {
    pub fn new(conf: &functions::Extraction, place: &str) -> Result<Extraction, String> {
        let pattern = |literal| Ok(Pattern::new(regex(literal, place)?, conf.iterations));
        let naming = conf.field_name_expression.as_deref();
        Ok(Extraction {
            patterns: conf.regexes.literals().map(pattern).collect::<Result<_, String>>()?,
            naming: Question::compile(naming, "name", format!("{place}, fieldNameExpression"))?,
            overwrite: conf.overwrite,
        })
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Extractor<'a> {
        let patterns = self.patterns.iter().map(|pattern| (pattern, pattern.regex.searcher())).collect();
        Extractor { patterns, naming: self.naming.as_ref().map(|naming| naming.start(binder)) }
    }

    /// Sets a top-level field. Unless it is to be overwritten, one that exists becomes an array with both in it.
    pub fn store<'t>(&self, name: &str, value: Datum<'t>, event: &mut Event<'t>) {
        let is_group = || self.patterns.iter().flat_map(|pattern| &pattern.named).any(|(_, group)| group == name);
        let Some(key) = event.admit(name, is_group) else { return };
        match event.get(key).filter(|old| !self.overwrite && !matches!(old, Field::Time(_))) {
            Some(old) => event.set_json(key, json::array([old, value.field()].into_iter().flat_map(values))),
            None => value.store(event, key),
        }
    }
}

/// An array's elements, or any other value by itself.
fn values(value: Field<'_>) -> Vec<Field<'_>> {
    value
        .json()
        .filter(|json| json.starts_with('['))
        .map_or_else(|| vec![value], |array| json::elements(array).collect())
}

/// An extraction that is ready for one chunk's events.
pub(super) struct Extractor<'a> {
    patterns: Vec<(&'a Pattern, Searcher)>,
    naming: Option<Asker<'a>>,
}

impl<'a> Extractor<'a> {
    /// A name that is captured more than once has an array.
    pub fn extract<'t>(&mut self, text: &'t str, event: &Event<'_>) -> Members<'t>
    where
        'a: 't,
    {
        let mut captured: IndexMap<Cow<'t, str>, Vec<Field<'t>>, foldhash::fast::RandomState> = IndexMap::default();
        for (pattern, searcher) in &mut self.patterns {
            let (Pattern { regex, most_matches, named, paired }, mut is_first) = (*pattern, true);
            searcher.search(text, *most_matches, true, |groups| {
                let takes_named = std::mem::take(&mut is_first) || regex.is_global();
                let group = |number: usize| Some(&text[groups.get(number)?.clone()?]);
                let named = named.iter().filter(|_| takes_named);
                let named = named.filter_map(|(number, name)| Some((Cow::from(name.as_str()), group(*number)?)));
                let paired = paired.iter().filter_map(|&(name, value)| {
                    let (name, value) = (group(name)?, group(value)?);
                    let name = match &mut self.naming {
                        Some(naming) => naming.name(event, name, Field::Text(value))?,
                        None => plain_name(name)?,
                    };
                    Some((Cow::from(name), value))
                });
                named
                    .chain(paired)
                    .for_each(|(name, value)| captured.entry(name).or_default().push(Field::Text(value)));
            });
        }
        let datum = |values: Vec<Field<'t>>| match values[..] {
            [only] => Datum::Lent(only),
            _ => Datum::Json(json::array(values)),
        };
        captured.into_iter().map(|(name, values)| (name, datum(values))).collect()
    }
}

/// A captured name with only letters, digits and `_`, less the digits and `_` that it starts with.
fn plain_name(name: &str) -> Option<String> {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "");
    Some(name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).to_owned()).filter(|name| !name.is_empty())
}
