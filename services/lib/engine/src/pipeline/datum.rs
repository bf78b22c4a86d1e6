//! A value on its way from one field to another, copied only if it has to be.

use std::borrow::Cow;

use serde_json::Value;

use crate::event::{Event, TIME};
use crate::json::{self, Field, Key};

#[derive(Clone)]
pub(super) enum Datum<'t> {
    Lent(Field<'t>),
    /// Valid JSON.
    Json(String),
    /// A string's own characters.
    Text(String),
}

/// Fields by name, in order.
pub(super) type Members<'t> = Vec<(Cow<'t, str>, Datum<'t>)>;

impl<'t> Datum<'t> {
    pub fn string(text: impl Into<Cow<'t, str>>) -> Datum<'t> {
        match text.into() {
            Cow::Borrowed(text) => Datum::Lent(Field::Text(text)),
            Cow::Owned(text) => Datum::Text(text),
        }
    }

    pub fn copy(value: Field<'_>) -> Datum<'t> {
        match value {
            Field::Text(text) => Datum::Text(text.to_owned()),
            _ => Datum::Json(value.to_json()),
        }
    }

    /// An expression's result.
    pub fn computed(value: Value) -> Datum<'t> {
        match value {
            Value::Bool(flag) => Datum::Lent(Field::Json(if flag { "true" } else { "false" })),
            Value::Number(number) => Datum::Json(number.as_str().to_owned()),
            Value::String(text) => Datum::Text(text),
            other => Datum::Json(other.to_string()),
        }
    }

    /// A top-level field's value.
    pub fn of(event: &Event<'t>, key: Key) -> Option<Datum<'t>> {
        event.lent(key).map(Datum::Lent).or_else(|| event.get(key).map(Datum::copy))
    }

    pub fn field(&self) -> Field<'_> {
        match self {
            Datum::Lent(value) => *value,
            Datum::Json(json) => Field::Json(json),
            Datum::Text(text) => Field::Text(text),
        }
    }

    /// The same value, free of the text that it came from.
    pub fn into_owned<'any>(self) -> Datum<'any> {
        match self {
            Datum::Lent(value) => Datum::copy(value),
            Datum::Json(json) => Datum::Json(json),
            Datum::Text(text) => Datum::Text(text),
        }
    }

    /// Makes it a top-level field. A numeric `_time` stays a time.
    #[inline]
    pub fn store(self, event: &mut Event<'t>, key: Key) {
        match self {
            time if key == TIME => event.assign(key, time.field().to_json().parse().ok()),
            Datum::Lent(value) => event.set(key, value),
            Datum::Json(json) => event.set_json(key, json),
            Datum::Text(text) => event.set_text(key, text),
        }
    }
}

/// A string's characters, or any other value's JSON.
pub(super) fn text(value: Field<'_>) -> Cow<'_, str> {
    value.string().unwrap_or_else(|| value.to_json().into())
}

/// The JSON of an object or an array.
pub(super) fn container(value: Field<'_>) -> Option<&str> {
    value.json().filter(|json| json.starts_with(['{', '[']))
}

/// An object's members, or an array's elements under their indexes.
pub(super) fn children(value: Field<'_>) -> Vec<(Cow<'_, str>, Field<'_>)> {
    match container(value) {
        Some(array) if array.starts_with('[') => {
            (0usize..).map(|index| index.to_string().into()).zip(json::elements(array)).collect()
        }
        Some(object) => json::members(object).unwrap_or_default(),
        None => Vec::new(),
    }
}

/// The JSON of an object or an array, as `container` is, that has these [`children`].
pub(super) fn refilled(container: &str, children: &Members<'_>) -> String {
    match container.starts_with('[') {
        true => json::array(children.iter().map(|(_, child)| child.field())),
        false => json::object(children.iter().map(|(name, child)| (&**name, child.field()))),
    }
}
