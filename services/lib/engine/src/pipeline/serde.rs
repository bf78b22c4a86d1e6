//! The function `serde`: parses a field's text into fields, or into the same notation with fewer of them.

use std::borrow::Cow;

use trawl_model::config::functions::{self, NotationType, SerdeMode};

use super::datum::{self, Datum, Members};
use super::field_path::{Address, Name};
use super::locals::{Asker, Question};
use super::notation::Notation;
use super::regex_extract::{Extraction, Extractor};
use super::removal::{Removal, Verdict};
use super::wildcards::{Judged, Wildcards};
use super::{Action, Function, changing};
use crate::event::{Event, TIME};
use crate::formula::Binder;
use crate::json::{self, Field, Key};

pub(super) struct Serde {
    mode: SerdeMode,
    source: Name,
    target: Option<Name>,
    notation: Notation,
    /// With the type `regex`, this reads in place of the notation.
    extraction: Option<Extraction>,
    columns: Vec<String>,
    keep: Wildcards,
    removal: Option<Removal>,
    filter: Option<Question>,
}

impl Serde {
    pub fn new(conf: &functions::Serde, place: &str) -> Result<Serde, String> {
        let mut notation = Notation::new(&conf.notation, '\\');
        if let Notation::Pairs(pairs) = &mut notation {
            pairs.allow(&conf.allowed_key_chars, &conf.allowed_value_chars);
        }
        let is_regex = conf.notation.kind == NotationType::Regex;
        let filter = conf.field_filter_expr.as_deref();
        Ok(Serde {
            mode: conf.mode,
            source: Name::new(&conf.src_field),
            target: conf.dst_field.as_deref().map(Name::new),
            notation,
            extraction: is_regex.then(|| Extraction::new(&conf.extraction, place)).transpose()?,
            columns: conf.fields.clone(),
            keep: Wildcards::new(&conf.keep),
            removal: Removal::new(&conf.keep, &conf.remove),
            filter: Question::compile(filter, "index, name, value", format!("{place}, fieldFilterExpr"))?,
        })
    }
}

impl Function for Serde {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        let mut parser = Parser {
            conf: self,
            source: self.source.write(binder),
            target: self.target.as_ref().map(|target| target.write(binder)),
            extractor: self.extraction.as_ref().map(|extraction| extraction.start(binder)),
            filter: self.filter.as_ref().map(|filter| filter.start(binder)),
            scanned: Vec::new(),
            verdicts: Judged::new(),
        };
        changing(move |event| parser.apply(event))
    }
}

struct Parser<'a> {
    conf: &'a Serde,
    source: Address<'a>,
    target: Option<Address<'a>>,
    extractor: Option<Extractor<'a>>,
    filter: Option<Asker<'a>>,
    scanned: Vec<(Key, Field<'a>)>,
    verdicts: Judged<Verdict>,
}

/// Parsed members. One that is null or left out has no value.
type Parsed<'t> = Vec<(Cow<'t, str>, Option<Datum<'t>>)>;

impl<'a> Parser<'a> {
    fn apply(&mut self, event: &mut Event<'a>) {
        let Some(value) = self.source.datum(event) else { return };
        // Fields that are parsed from the chunk's own text can stay slices of it.
        match value {
            Datum::Lent(Field::Text(text)) => self.parse_lent(text, event),
            Datum::Lent(Field::Quoted(json)) => self.parse_lent(json::unquote(json), event),
            _ => self.parse(&datum::text(value.field()), event, Datum::into_owned),
        }
    }

    fn parse_lent(&mut self, text: &'a str, event: &mut Event<'a>) {
        let is_json = matches!(self.conf.notation, Notation::Json) && self.extractor.is_none();
        if !(is_json && self.filter.is_none() && self.conf.mode == SerdeMode::Extract && self.target.is_none()) {
            return self.parse(text, event, |value| value);
        }
        // The event's own names predict the members, so none is looked up.
        self.scanned.clear();
        if !event.scan(text, |key, value| self.scanned.push((key, value))) {
            return;
        }
        for &(key, value) in &self.scanned {
            match &self.conf.removal {
                _ if !event.is_open(key) => {}
                None if key != TIME => event.set(key, value),
                None => Datum::Lent(value).store(event, key),
                Some(removal) => {
                    let verdict = self.verdicts.get(event, key, |name| removal.judge(name, None));
                    if let Some(rest) = removal.remains_after(verdict, event.keys().name(key), Datum::Lent(value)) {
                        rest.store(event, key);
                    }
                }
            }
        }
    }

    /// Text that is not in the notation leaves the event as it is.
    fn parse<'t>(&mut self, text: &'t str, event: &mut Event<'a>, keep: impl Fn(Datum<'t>) -> Datum<'a>)
    where
        'a: 't,
    {
        let mut parsed = self.read(text, event);
        if parsed.is_empty() {
            return;
        }
        self.select(&mut parsed, event);
        let members = || parsed.iter().map(|(name, value)| (&**name, value.as_ref().map(Datum::field)));
        match (self.conf.mode, self.target) {
            (SerdeMode::Reserialize, target) => {
                target.unwrap_or(self.source).set(event, Some(Datum::string(self.conf.notation.write(members()))));
            }
            (SerdeMode::Extract, Some(target)) => {
                _ = target.set(event, Some(Datum::Json(Notation::Json.write(members()))))
            }
            (SerdeMode::Extract, None) => {
                for (name, value) in parsed.into_iter().filter_map(|(name, value)| Some((name, keep(value?)))) {
                    if let Some(extraction) = &self.conf.extraction {
                        extraction.store(&name, value, event);
                    } else if let Some(key) = event.admit(&name, || self.conf.columns.iter().any(|it| *it == name)) {
                        value.store(event, key);
                    }
                }
            }
        }
    }

    fn read<'t>(&mut self, text: &'t str, event: &Event<'_>) -> Parsed<'t>
    where
        'a: 't,
    {
        let conf = self.conf;
        let members: Members<'t> = match (&mut self.extractor, &conf.notation) {
            (Some(extractor), _) => extractor.extract(text, event),
            (None, Notation::Pairs(pairs)) => pairs.read(text),
            (None, Notation::Json) => {
                json::members(text).into_iter().flatten().map(|(name, value)| (name, Datum::Lent(value))).collect()
            }
            (None, Notation::Row(row)) => {
                let name = |n: usize| conf.columns.get(n).map_or_else(|| format!("field_{}", n + 1).into(), Cow::from);
                return row.read(text).enumerate().map(|(n, value)| (name(n), value.map(Datum::string))).collect();
            }
        };
        members.into_iter().map(|(name, value)| (name, Some(value))).collect()
    }

    /// `keep` comes first, then `remove`, then the expression.
    fn select(&mut self, parsed: &mut Parsed<'_>, event: &Event<'_>) {
        for (index, (name, value)) in parsed.iter_mut().enumerate() {
            if let Some(removal) = &self.conf.removal {
                *value = value.take().and_then(|value| removal.remains(name, value));
            }
            if let Some(filter) = self.filter.as_mut().filter(|_| !self.conf.keep.selects(name)) {
                let index = index.to_string();
                value.take_if(|value| !filter.holds(event, [Field::Json(&index), Field::Text(name), value.field()]));
            }
        }
    }
}
