//! The function `mask`: replaces what regexes match. Whatever goes wrong, a match never stays.

use std::borrow::Cow;

use serde_json::Value;
use trawl_expr::{Expr, JsRegex, Searcher};
use trawl_model::config::functions;

use super::datum::Datum;
use super::eval::Additions;
use super::leaves::Leaf;
use super::wildcards::{Coverage, Judged, Wildcards};
use super::{Action, Function, changing, leaves, regex};
use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};
use crate::json::{self, Field, Key};

/// What replaces a match for which the expression gives nothing.
const FALLBACK: &str = "REDACTED";
/// The name under which a replacement sees the event.
const EVENT: &str = "event";

pub(super) struct Mask {
    rules: Vec<(JsRegex, Expression)>,
    fields: Wildcards,
    depth: usize,
    flags: Additions,
}

impl Mask {
    pub fn new(conf: &functions::Mask, place: &str) -> Result<Mask, String> {
        let rule = |(index, rule): (usize, &functions::MaskRule)| {
            let place = format!("{place}, rule {}", index + 1);
            Ok((regex(&rule.match_regex, &place)?, Expression { expr: replacement(&rule.replace_expr), place }))
        };
        Ok(Mask {
            rules: conf.rules.iter().enumerate().map(rule).collect::<Result<_, String>>()?,
            fields: Wildcards::new(&conf.fields),
            depth: conf.depth.unwrap_or(usize::MAX),
            flags: Additions::new(&conf.flags, place),
        })
    }
}

/// A bare word such as `XXXX` parses as a variable, but is meant as text.
fn replacement(source: &str) -> Expr {
    let expr = Expr::or_literal(source);
    match expr.fields() {
        [word] if word == source.trim() && group_number(word).is_none() => Expr::text(source),
        _ => expr,
    }
}

fn group_number(variable: &str) -> Option<usize> {
    variable.strip_prefix('g').filter(|digits| !digits.starts_with('+'))?.parse().ok()
}

impl Function for Mask {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        self.fields.require(binder);
        let mut rules: Vec<_> = self.rules.iter().map(|(regex, with)| Replacer::new(regex, with, binder)).collect();
        let (mut flags, mut coverages) = (self.flags.start(binder), Judged::new());
        let (candidates, mut changes) = (self.fields.candidates(binder), Vec::new());
        changing(move |event| {
            for key in (0..).map_while(|index| candidates.key_at(event, index)) {
                let coverage = coverages.get(event, key, |name| self.fields.coverage(name));
                let Some(value) = event.get(key).filter(|_| coverage != Coverage::Nothing) else { continue };
                let name = event.keys().name(key);
                let masked = |leaf: Leaf<'_>| {
                    let applies =
                        leaf.depth <= self.depth && (coverage == Coverage::Whole || self.fields.covers(leaf.path));
                    mask(&mut rules, event, applies.then_some(leaf.value)?).map(Datum::Text)
                };
                changes.extend(leaves::replace(name, value, masked).map(|value| (key, value)));
            }
            if !changes.is_empty() {
                changes.drain(..).for_each(|(key, value)| value.store(event, key));
                flags.apply(event);
            }
        })
    }

    fn is_safeguard(&self) -> bool {
        true
    }
}

/// The new text of a value in which some rule matches. A number is masked as its digits, and becomes a string.
fn mask(rules: &mut [Replacer<'_>], event: &Event<'_>, value: Field<'_>) -> Option<String> {
    let mut text = value.string().or_else(|| value.json().filter(|json| *json != "null").map(Cow::Borrowed))?;
    let mut matched = false;
    for rule in rules {
        if let Some(masked) = rule.apply(event, &text) {
            (text, matched) = (masked.into(), true);
        }
    }
    matched.then(|| text.into_owned())
}

/// A rule that is ready for one chunk's events.
struct Replacer<'a> {
    searcher: Searcher,
    most_matches: usize,
    expr: &'a Expr,
    formula: Formula<'a>,
    /// The groups that the expression reads.
    groups: Vec<(Key, usize)>,
    /// Set if it reads the event.
    event: Option<Key>,
    template: Option<Vec<Piece<'a>>>,
}

/// A part of a replacement that needs no JavaScript.
enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

/// The pieces of constant text, or of a template string that only inserts groups. Most replacements are one or the other.
fn template(expr: &Expr) -> Option<Vec<Piece<'_>>> {
    if let Some(Value::String(text)) = expr.constant() {
        return Some(vec![Piece::Text(text)]);
    }
    let inside = expr.source().trim().strip_circumfix('`', '`')?;
    let mut parts = Some(inside).filter(|inside| !inside.contains(['`', '\\', '\r']))?.split("${");
    let mut pieces = vec![Piece::Text(parts.next()?)];
    for part in parts {
        let (variable, text) = part.split_once('}')?;
        pieces.extend([Piece::Group(group_number(variable)?), Piece::Text(text)]);
    }
    Some(pieces)
}

impl<'a> Replacer<'a> {
    fn new(regex: &'a JsRegex, with: &'a Expression, binder: &mut Binder<'a>) -> Self {
        let variables = with.expr.fields();
        let groups =
            variables.iter().filter_map(|name| Some((binder.event.intern(name), group_number(name)?))).collect();
        let event = variables.iter().any(|name| name == EVENT).then(|| binder.event.intern(EVENT));
        binder.needs.everything |= event.is_some();
        Replacer {
            searcher: regex.searcher(),
            most_matches: if regex.is_global() { usize::MAX } else { 1 },
            expr: &with.expr,
            formula: binder.formula(with).discreet(),
            groups,
            event,
            template: template(&with.expr),
        }
    }

    /// `None` if nothing matches.
    fn apply(&mut self, event: &Event<'_>, text: &str) -> Option<String> {
        let with_groups = self.groups.iter().any(|(_, number)| *number > 0);
        let (mut masked, mut copied, mut whole) = (None, 0, None);
        self.searcher.search(text, self.most_matches, with_groups, |groups| {
            let out = masked.get_or_insert_with(|| String::with_capacity(text.len()));
            // A group that took no part is empty, as in JavaScript's `$1`.
            let group = |number: usize| groups.get(number).cloned().flatten().map_or("", |at| &text[at]);
            let found = groups[0].clone().unwrap_or_default();
            out.push_str(&text[std::mem::replace(&mut copied, found.end)..found.start]);
            if let Some(pieces) = &self.template {
                out.extend(pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => *text,
                    Piece::Group(number) => group(*number),
                }));
                return;
            }
            let whole = whole.get_or_insert_with(|| self.event.map(|key| (key, fields_read(self.expr, event))));
            let locals = self.groups.iter().map(|&(key, number)| (key, Field::Text(group(number))));
            let locals: Vec<_> = locals.chain(whole.iter().map(|(key, json)| (*key, Field::Json(json)))).collect();
            match self.formula.value_with(event, &locals) {
                Some(Value::String(new)) => out.push_str(&new),
                Some(Value::Null) | None => out.push_str(FALLBACK),
                Some(other) => out.push_str(&other.to_string()),
            }
        });
        masked.map(|out| out + &text[copied..])
    }
}

/// The event, with only the fields that the expression reads, since each match passes it anew.
fn fields_read(expr: &Expr, event: &Event<'_>) -> String {
    let keys = (0..).map_while(|index| event.key_at(index));
    let fields = keys.filter_map(|key| Some((event.keys().name(key), event.get(key)?)));
    json::object(fields.filter(|(name, _)| expr.mentions(&format!("{EVENT}.{name}"))))
}
