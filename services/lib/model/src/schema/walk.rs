//! The walk of a value against its shape.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::scalar::{self, is_off, is_true, is_unset};
use super::shape::{Field, Record, Role, Shape, Union};
use super::{Reading, Secrecy, Site, Syntax, quantity};
use crate::problem::{loosely, nearest};
use crate::{Severity, placeholder};

/// Every value below a name gets a copy of it.
const MAX_NAME_CHARS: usize = 200;

type Fields = Map<String, Value>;

pub fn walk(shape: &Shape, value: &Value) -> Reading {
    let mut reading = Reading::default();
    let top = Place { path: String::new(), pointer: String::new(), name: String::new(), secrecy: None, in_use: true };
    reading.tidy = reading.value(shape, value, &top).unwrap_or_default();
    reading
}

/// The tidy name of a variant's field, where the record around it has one of the same name.
fn own(name: &str) -> String {
    format!("own {name}")
}

/// Where the walk is.
#[derive(Clone)]
struct Place {
    path: String,
    pointer: String,
    name: String,
    secrecy: Option<Secrecy>,
    in_use: bool,
}

impl Place {
    fn field(&self, key: &str, siblings: &Fields) -> Place {
        let dot = if self.path.is_empty() { "" } else { "." };
        // The value of a header or parameter goes by that one's name, and is as secret as its list says.
        let pair_name = siblings.get("name").and_then(Value::as_str).filter(|_| key == "value");
        Place {
            path: format!("{}{dot}{key}", self.path),
            pointer: format!("{}/{}", self.pointer, key.replace('~', "~0").replace('/', "~1")),
            name: pair_name.unwrap_or(key).chars().take(MAX_NAME_CHARS).collect(),
            secrecy: self.secrecy.filter(|_| key != "name"),
            in_use: self.in_use,
        }
    }

    fn element(&self, index: usize) -> Place {
        Place { path: format!("{}[{index}]", self.path), pointer: format!("{}/{index}", self.pointer), ..self.clone() }
    }

    fn unused(self) -> Place {
        Place { in_use: false, ..self }
    }
}

impl Reading {
    fn error(&mut self, at: &Place, message: impl Into<String>) {
        if at.in_use {
            self.findings.push((Severity::Error, at.path.clone(), message.into()));
        }
    }

    /// Reports an error that leaves a gap in the tidy value.
    fn gap(&mut self, at: &Place, message: impl Into<String>) -> Option<Value> {
        self.incomplete |= at.in_use;
        self.error(at, message);
        None
    }

    fn site(&mut self, at: &Place, syntax: Syntax, text: String) -> &mut Site {
        let Place { path, pointer, name, secrecy, in_use } = at.clone();
        let in_use = in_use && syntax != Syntax::Prose;
        self.sites.push_mut(Site { path, pointer, name, text, syntax, secrecy, in_use, selects: false })
    }

    fn value(&mut self, shape: &Shape, value: &Value, at: &Place) -> Option<Value> {
        match (shape, value) {
            (Shape::Any, _) => {
                self.anything(value, at);
                Some(value.clone())
            }
            (Shape::Record(record), Value::Object(given)) => Some(Value::Object(self.record(record, given, at))),
            (Shape::Record(_), _) => self.misshapen(value, at, "must be an object"),
            (Shape::List(element), Value::Array(items)) => Some(self.list(element, items, at)),
            (Shape::List(element), _) if matches!(**element, Shape::Record(_)) => {
                self.misshapen(value, at, "must be a list of objects")
            }
            (Shape::List(element), _) => self.list_in_one_value(element, value, at),
            (Shape::Text(Syntax::Json | Syntax::Request), Value::Array(_) | Value::Object(_)) => {
                self.scalar(shape, value.to_string(), at)
            }
            _ => match scalar::text(value) {
                Some(text) => self.scalar(shape, text, at),
                None => self.misshapen(value, at, "must be a single value, not a list or an object"),
            },
        }
    }

    fn misshapen(&mut self, value: &Value, at: &Place, message: &str) -> Option<Value> {
        self.anything(value, &at.clone().unused());
        self.gap(at, message)
    }

    /// Lists the text in a value that has no schema. Names are then the only clue to credentials.
    fn anything(&mut self, value: &Value, at: &Place) {
        match value {
            Value::Array(items) => items.iter().enumerate().for_each(|(n, item)| self.anything(item, &at.element(n))),
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| self.anything(field, &at.field(key, fields)))
            }
            Value::String(_) | Value::Number(_) => {
                let at = Place { secrecy: at.secrecy.or(Some(Secrecy::Parameter)), ..at.clone() };
                self.site(&at, Syntax::Plain, scalar::text(value).unwrap_or_default());
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn scalar(&mut self, shape: &Shape, text: String, at: &Place) -> Option<Value> {
        let syntax = if let Shape::Text(syntax) = shape { *syntax } else { Syntax::Plain };
        if syntax == Syntax::Zone && text.starts_with('<') && text.ends_with('>') && !text.contains('|') {
            // Published templates have such a blank, which is no placeholder and so cannot be set.
            if at.in_use {
                self.findings.push((
                    Severity::Warning,
                    at.path.clone(),
                    format!("`{text}` is no zone, so UTC is used"),
                ));
            }
            return Some(json!("UTC"));
        }
        let converted = scalar::convert(shape, &text);
        let is_open = converted.is_err() && !placeholder::find(&text).is_empty();
        self.site(at, syntax, text);
        match converted {
            Ok(value) => Some(value),
            Err(_) if is_open => {
                self.incomplete |= at.in_use;
                None
            }
            Err(why) => self.gap(at, why),
        }
    }

    fn list(&mut self, element: &Shape, items: &[Value], at: &Place) -> Value {
        let mut tidy = Vec::new();
        // An empty argument still moves the ones after it.
        let counts =
            |item: &Value| !is_unset(item) || (item.is_string() && matches!(element, Shape::Text(Syntax::Shell)));
        for (index, item) in items.iter().enumerate().filter(|(_, item)| counts(item)) {
            let can_be_disabled = matches!(element, Shape::Record(r) if r.fields.iter().any(|f| f.name == "disabled"));
            if can_be_disabled && is_true(&item["disabled"]) {
                self.value(element, item, &at.element(index).unused());
            } else {
                tidy.extend(self.value(element, item, &at.element(index)));
            }
        }
        Value::Array(tidy)
    }

    /// One value where a list belongs is a list of one, or of several if commas can only be separators.
    fn list_in_one_value(&mut self, element: &Shape, value: &Value, at: &Place) -> Option<Value> {
        let tidy = self.value(element, value, at)?;
        Some(match (element, tidy.as_str()) {
            (Shape::Text(Syntax::Plain), Some(text)) => {
                text.split(',').map(str::trim).filter(|s| !s.is_empty()).collect()
            }
            _ => json!([tidy]),
        })
    }

    fn record(&mut self, record: &Record, given: &Fields, at: &Place) -> Fields {
        let mut given = Cow::Borrowed(given);
        let mut tidy = Fields::new();
        let mut chosen = vec![record];
        let mut is_settled = true;
        while let Some(union) = &chosen[chosen.len() - 1].union {
            let Some(position) = self.choose(union, &mut given, at) else {
                is_settled = false;
                break;
            };
            tidy.insert(union.tag.clone(), json!(union.choice.names[position]));
            chosen.push(&union.variants[position]);
        }
        let fields: Vec<&Field> = chosen.iter().flat_map(|record| &record.fields).collect();
        for (position, field) in fields.iter().enumerate() {
            // What is given is a variant's, if it has a field of this name too.
            let is_shadowed = fields[position + 1..].iter().any(|later| later.name == field.name);
            let nothing = Fields::new();
            if let Some(value) = self.field(field, if is_shadowed { &nothing } else { &given }, &tidy, at) {
                tidy.insert(if tidy.contains_key(&field.name) { own(&field.name) } else { field.name.clone() }, value);
            }
        }
        for (key, value) in given.iter() {
            let is_read = fields.iter().any(|field| field.name == *key) || record.has_tag(key);
            if !is_read && (key != placeholder::VERBATIM || !at.path.is_empty()) {
                let at = at.field(key, &given);
                self.stray(&chosen, key, value, &given, &if is_settled { at } else { at.unused() });
            }
        }
        tidy
    }

    /// Picks the variant that the tag names. A preset adds its settings to `given`.
    fn choose(&mut self, union: &Union, given: &mut Cow<'_, Fields>, at: &Place) -> Option<usize> {
        let at = at.field(&union.tag, given);
        let stated = given.get(&union.tag).filter(|tag| !is_unset(tag)).cloned();
        let Some(mut tag) = stated.or_else(|| union.default.as_deref().map(Value::from)) else {
            self.gap(&at, format!("is required: one of {}", union.choice.names.join(", ")));
            return None;
        };
        let spelt = tag.as_str().map(loosely);
        let preset = union.presets.iter().find(|(name, _)| Some(loosely(name)) == spelt).map(|(_, preset)| preset);
        if let Some(preset) = preset {
            tag = preset[&union.tag].clone();
        }
        let text = scalar::text(&tag).unwrap_or_default();
        let position = match union.choice.find(&text) {
            Ok(position) => position,
            Err(_) if !placeholder::find(&text).is_empty() => {
                self.site(&at, Syntax::Plain, text).selects = true;
                self.incomplete |= at.in_use;
                return None;
            }
            Err(why) => return self.gap(&at, why).and(None),
        };
        for (key, value) in preset.and_then(Value::as_object).into_iter().flatten() {
            // Exports carry the defaults of every variant, which must not undo the preset.
            let is_the_variants = union.variants[position].fields.iter().any(|field| field.name == *key);
            if is_the_variants || given.get(key).is_none_or(is_unset) {
                given.to_mut().insert(key.clone(), value.clone());
            }
        }
        Some(position)
    }

    fn field(&mut self, field: &Field, given: &Fields, tidy: &Fields, at: &Place) -> Option<Value> {
        let stated = given.get(&field.name);
        if stated.is_none() && field.optional && !field.needed && field.default.is_none() {
            return None;
        }
        let mut at = at.field(&field.name, given);
        at.secrecy = at.secrecy.or(field.secrecy);
        if field.role != Role::Used {
            if field.role == Role::Refused && stated.is_some_and(|value| !is_off(value)) {
                self.error(&at, "this version does not support this setting; switch it off or remove it");
            }
            self.anything(stated?, &at.unused());
            return None;
        }
        if let Some((switch, values)) = &field.when
            && !tidy.get(&own(switch)).or(tidy.get(switch)).is_some_and(|value| values.contains(value))
        {
            self.idle(field, stated?, given, (switch, values), at);
            return None;
        }
        if stated.is_some() && stated == field.none.as_ref() {
            return None;
        }
        let value =
            match stated.filter(|value| !is_unset(value) || (matches!(field.shape, Shape::Any) && !value.is_null())) {
                Some(value) => self.value(&field.shape, value, &at)?,
                None => self.left_out(field, &at)?,
            };
        let is_none =
            field.none.as_ref().is_some_and(|none| *none == value || (*none == 0 && quantity::is_zero(&value)));
        (!is_none).then_some(value)
    }

    fn left_out(&mut self, field: &Field, at: &Place) -> Option<Value> {
        match (&field.default, &field.shape) {
            // A default that names another object is a reference like any other.
            (Some(default), Shape::Text(Syntax::Id(_))) => self.value(&field.shape, default, at),
            (Some(default), shape) => Reading::default().value(shape, default, at),
            _ if field.needed => self.gap(at, "is required"),
            _ if field.optional => None,
            (_, Shape::Flag) => Some(json!(false)),
            (_, Shape::Text(Syntax::Id(_))) if at.in_use => {
                self.unlinked.push(at.path.clone());
                self.incomplete = true;
                None
            }
            (_, Shape::List(_)) => Some(json!([])),
            (_, Shape::Record(record)) => Some(Value::Object(self.record(record, &Fields::new(), at))),
            _ => self.gap(at, "is required"),
        }
    }

    /// A field that a switch puts out of use. Exports are full of those, but they always state the switch: if it
    /// was left out, the user meant the field to count.
    fn idle(&mut self, field: &Field, value: &Value, given: &Fields, (switch, values): (&str, &[Value]), at: Place) {
        if given.get(switch).is_none_or(is_unset) && !is_off(value) {
            let values: Vec<String> = values.iter().filter_map(scalar::text).collect();
            self.error(&at, format!("would be ignored: set `{switch}` to {}", values.join(" or ")));
        }
        if !is_unset(value) {
            self.value(&field.shape, value, &Place { secrecy: at.secrecy.or(field.secrecy), ..at.unused() });
        }
    }

    /// A key that none of the chosen records has: it is another variant's, or unknown.
    fn stray(&mut self, chosen: &[&Record], key: &str, value: &Value, given: &Fields, at: &Place) {
        for union in chosen.iter().rev().filter_map(|record| record.union.as_ref()) {
            let owners = union.variants.iter().zip(&union.choice.names).filter_map(|(variant, name)| {
                variant.all_fields().into_iter().find(|field| field.name == key).map(|field| (field, json!(name)))
            });
            let (fields, names): (Vec<&Field>, Vec<Value>) = owners.unzip();
            match fields[..] {
                [] => {}
                // Its shape depends on the variant, so there is none to read it by.
                [Field { shape: Shape::Record(_), .. }, _, ..] => return self.anything(value, &at.clone().unused()),
                [field, ..] => return self.idle(field, value, given, (&union.tag, &names), at.clone()),
            }
        }
        let tags = chosen.iter().filter_map(|record| record.union.as_ref()).map(|union| union.tag.as_str());
        let fields = chosen.iter().flat_map(|record| &record.fields).chain(chosen[0].all_fields());
        let guess = nearest(key, fields.map(|field| field.name.as_str()).chain(tags)).map_or("", |(name, _)| name);
        self.error(at, format!("unknown field; the nearest valid name is `{guess}`"));
        self.anything(value, &at.clone().unused());
    }
}
