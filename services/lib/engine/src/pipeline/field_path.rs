//! Names that reach into a field: `a.b`, `a['b.c']`, `a[0]`, or `'a.b'` for a name with a dot in it.

use super::datum::Datum;
use crate::event::Event;
use crate::formula::Binder;
use crate::json::{self, Field, Key};

/// A field's name, as the configuration gives it.
pub(super) struct Name {
    text: String,
    pub path: Vec<String>,
}

impl Name {
    pub fn new(text: &str) -> Name {
        Name { text: text.to_owned(), path: parse(text) }
    }

    /// A name that is taken as it stands, dots and all.
    pub fn top_level(text: &str) -> Name {
        Name { text: text.to_owned(), path: vec![text.to_owned()] }
    }

    /// Readies the name of a field that is only looked at.
    pub fn read(&self, binder: &mut Binder<'_>) -> Address<'_> {
        let (whole, top) = (binder.event.intern(&self.text), binder.event.intern(&self.path[0]));
        binder.needs.named.extend([whole, top]);
        Address { whole, top, below: &self.path[1..] }
    }

    /// Readies the name of a field that is changed.
    pub fn write(&self, binder: &mut Binder<'_>) -> Address<'_> {
        binder.needs.written = true;
        self.read(binder)
    }
}

/// A name that is ready for one chunk's events.
#[derive(Clone, Copy)]
pub(super) struct Address<'a> {
    whole: Key,
    top: Key,
    below: &'a [String],
}

impl Address<'_> {
    /// Its key, if it names a top-level field of this event. One that has the whole name, dots and all, comes first.
    #[inline]
    pub fn key(self, event: &Event<'_>) -> Option<Key> {
        if self.below.is_empty() { Some(self.top) } else { event.get(self.whole).map(|_| self.whole) }
    }

    pub fn get<'e>(self, event: &'e Event<'_>) -> Option<Field<'e>> {
        match self.key(event) {
            Some(key) => event.get(key),
            None => value_at(event.get(self.top)?, self.below),
        }
    }

    /// The value, in a form that outlasts changes to the event.
    pub fn datum<'t>(self, event: &Event<'t>) -> Option<Datum<'t>> {
        match self.key(event) {
            Some(key) => Datum::of(event, key),
            None => self.get(event).map(Datum::copy),
        }
    }

    /// Sets the field, or with `None` removes it. False if the path runs into a string or a number.
    pub fn set<'t>(self, event: &mut Event<'t>, value: Option<Datum<'t>>) -> bool {
        event.claim(self.top);
        match (self.key(event), value) {
            (Some(key), Some(value)) => value.store(event, key),
            (Some(key), None) => event.remove(key),
            (None, value) => {
                let value = value.map(|value| value.field().to_json());
                let Some(parent) = with_value(event.get(self.top), self.below, value.as_deref()) else { return false };
                event.set_json(self.top, parent);
            }
        }
        true
    }
}

/// What `parent` holds at `path`.
pub(super) fn value_at<'j>(parent: Field<'j>, path: &[String]) -> Option<Field<'j>> {
    path.iter().try_fold(parent, |parent, step| match parent.json()? {
        array if array.starts_with('[') => json::elements(array).nth(step.parse().ok()?),
        object => json::members(object)?.into_iter().find(|(name, _)| name == step).map(|(_, value)| value),
    })
}

/// Splits a name into its steps, of which there is at least one.
pub(super) fn parse(name: &str) -> Vec<String> {
    steps(name).filter(|steps| !steps.is_empty()).unwrap_or_else(|| vec![name.to_owned()])
}

fn steps(mut rest: &str) -> Option<Vec<String>> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let bracketed = rest.starts_with('[');
        rest = &rest[usize::from(bracketed)..];
        let step;
        (step, rest) = match rest.chars().next()? {
            quote @ ('\'' | '"') => rest[1..].split_once(quote)?,
            _ => rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len())),
        };
        if step.is_empty() {
            return None;
        }
        steps.push(step.to_owned());
        rest = if bracketed { rest.strip_prefix(']')? } else { rest };
        rest = rest.trim_prefix('.');
    }
    Some(steps)
}

/// `parent` with the JSON `value` at `path`, or with nothing there. Missing objects on the way are made.
///
/// `None` if the path runs into a string, a number or past the end of an array, or there is nothing to remove.
pub(super) fn with_value(parent: Option<Field<'_>>, path: &[String], value: Option<&str>) -> Option<String> {
    let (step, rest) = path.split_first()?;
    let child = |old: Option<Field<'_>>| match rest {
        [] => Some(value.map(str::to_owned)),
        _ => with_value(old, rest, value).map(Some),
    };
    let parent = match parent {
        None | Some(Field::Json("null")) => value.and(Some("{}"))?,
        Some(parent) => parent.json()?,
    };

    if parent.starts_with('[') {
        let mut elements: Vec<String> = json::elements(parent).map(Field::to_json).collect();
        let index: usize = step.parse().ok().filter(|index| *index <= elements.len())?;
        let new = child(elements.get(index).map(|element| Field::from_json(element)))?;
        elements.splice(index..elements.len().min(index + 1), new);
        return Some(format!("[{}]", elements.join(",")));
    }
    let mut members = json::members(parent)?;
    let index = members.iter().position(|(name, _)| name == step).unwrap_or(members.len());
    let new = child(members.get(index).map(|(_, old)| *old))?;
    members.splice(index..members.len().min(index + 1), new.as_deref().map(|new| (step.into(), Field::Json(new))));
    Some(json::object(members.iter().map(|(name, value)| (&**name, *value))))
}
