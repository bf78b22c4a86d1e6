//! The JSON Schema that editors and the configuration reference use, drawn from the shapes that the checks read.
//!
//! It knows one spelling of each value. Its own keywords are `x-type`, a type's name in the manual, `x-when`, the
//! switch that puts a field in use, and `x-role`, which marks Cribl's fields that do nothing here.

use serde_json::{Map, Value, json};

use super::quantity::Unit;
use super::shape::{Field, Record, Role, Shape, Union};
use super::{Syntax, shape_of};
use crate::config::default_destination::DefaultDestination;
use crate::object::TELLTALES;
use crate::{Kind, placeholder};

/// The schema of a configuration file: an object of any kind, a list of them, or `{"items": [...]}`.
pub fn json_schema() -> Value {
    let link = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let has = |name: &str, value: &str| json!({"required": [name], "properties": {name: {"const": value}}});
    let mut definitions = Map::new();
    let mut cases = Vec::new();
    for &kind in Kind::ALL {
        let name: &str = kind.into();
        let telltales = TELLTALES.iter().filter(|(_, meant)| *meant == name).map(|(pointer, _)| {
            let holds = |inner, name: &str| json!({"required": [name], "properties": {name: inner}});
            json!({"not": {"required": ["kind"]}, "allOf": [pointer[1..].rsplit('/').fold(json!({}), holds)]})
        });
        let signs: Vec<Value> = telltales.chain([has("kind", name)]).collect();
        let then = match kind {
            Kind::Destination => {
                json!({"if": has("type", "default"), "then": link("DefaultDestination"), "else": link(name)})
            }
            _ => link(name),
        };
        cases.push(json!({"if": {"anyOf": signs}, "then": then}));
        definitions.insert(name.into(), object(shape_of(kind)));
    }
    definitions.insert("DefaultDestination".into(), object(&Shape::of::<DefaultDestination>()));
    let kinds = json!({"kind": {"enum": Kind::ALL}});
    definitions.insert("object".into(), json!({"type": "object", "properties": kinds, "allOf": cases}));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Trawl configuration",
        "if": {"type": "array"},
        "then": {"items": link("object")},
        "else": {
            "if": {"required": ["items"]},
            "then": {"properties": {"items": {"type": "array", "items": link("object")}}},
            "else": link("object"),
        },
        "$defs": definitions,
    })
}

fn object(shape: &Shape) -> Value {
    let mut schema = value(shape);
    if let Some(names) = schema["propertyNames"]["enum"].as_array_mut() {
        names.push(placeholder::VERBATIM.into());
    }
    schema
}

fn value(shape: &Shape) -> Value {
    match shape {
        Shape::Any => json!({"x-type": "any"}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Number { whole: true, min, max } => {
            json!({"type": "integer", "minimum": *min as i64, "maximum": *max as i64})
        }
        Shape::Number { min, max, .. } => json!({"type": "number", "minimum": min, "maximum": max}),
        Shape::Quantity { unit, .. } => {
            let name = match unit {
                Unit::Bytes => "size",
                Unit::Megabytes => "size (MB)",
                Unit::Seconds => "duration",
                Unit::Millis => "duration (ms)",
            };
            json!({"type": ["string", "number"], "x-type": name})
        }
        Shape::Text(syntax) => text(*syntax),
        Shape::Choice(choice) => {
            json!({"enum": choice.names.iter().flat_map(|name| choice.spellings(name)).collect::<Vec<_>>()})
        }
        Shape::List(element) if matches!(**element, Shape::Record(_)) => {
            json!({"type": "array", "items": value(element)})
        }
        Shape::List(element) => json!({"type": ["array", "string", "number"], "items": value(element)}),
        Shape::Record(record) => {
            let mut schema = fields(record, Vec::new());
            let mut names = names(record);
            names.sort_unstable();
            names.dedup();
            schema["type"] = "object".into();
            // A field of a variant that was not chosen is allowed: Cribl's exports are full of them.
            schema["propertyNames"] = json!({"enum": names});
            schema
        }
    }
}

fn text(syntax: Syntax) -> Value {
    let name = match syntax {
        Syntax::Json => return json!({"x-type": "JSON"}),
        Syntax::Request => return json!({"x-type": "request field"}),
        Syntax::Plain | Syntax::Prose => "text".into(),
        Syntax::FieldValue => "field value".into(),
        Syntax::Id(kind) => format!("{kind} id"),
        other => format!("{other:?}").to_lowercase(),
    };
    json!({"type": ["string", "number", "boolean"], "x-type": name})
}

fn names(record: &Record) -> Vec<&str> {
    let of_variants =
        record.union.iter().flat_map(|union| union.variants.iter().flat_map(names).chain([union.tag.as_str()]));
    record.fields.iter().map(|field| field.name.as_str()).chain(of_variants).collect()
}

/// A field that some variant redefines is described in each of the other variants, which get it as `inherited`.
fn fields<'a>(record: &'a Record, mut inherited: Vec<&'a Field>) -> Value {
    inherited.retain(|outer| record.fields.iter().all(|own| own.name != outer.name));
    let redefined: Vec<&str> = record.union.iter().flat_map(|union| &union.variants).flat_map(names).collect();
    let (passed_on, own): (Vec<&Field>, Vec<&Field>) =
        record.fields.iter().chain(inherited).partition(|field| redefined.contains(&field.name.as_str()));
    let properties: Map<String, Value> = own.iter().map(|own| (own.name.clone(), field(own))).collect();
    let mut required: Vec<&str> =
        own.iter().filter(|field| field.when.is_none() && is_needed(field)).map(|field| field.name.as_str()).collect();
    let mut schema = json!({"description": record.description, "properties": properties});
    if let Some(union) = &record.union {
        let mut all = Vec::new();
        let mut cases = Vec::new();
        for (name, variant) in union.choice.names.iter().zip(&union.variants) {
            let spellings = tag_values(union, name);
            let mut condition = json!({"properties": {&union.tag: {"enum": spellings}}});
            if union.default.as_ref() == Some(name) {
                schema["properties"][&union.tag]["default"] = name.as_str().into();
            } else {
                condition["required"] = json!([union.tag]);
            }
            cases.push(json!({"if": condition, "then": fields(variant, passed_on.clone())}));
            all.extend(spellings);
        }
        schema["properties"][&union.tag]["enum"] = all.into();
        schema["allOf"] = cases.into();
        required.extend(union.default.is_none().then_some(union.tag.as_str()));
    }
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

fn tag_values<'a>(union: &'a Union, name: &'a str) -> Vec<&'a str> {
    let presets = union.presets.iter().filter(|(_, preset)| preset[&union.tag] == name);
    union.choice.spellings(name).chain(presets.map(|(preset, _)| preset.as_str())).collect()
}

fn is_needed(field: &Field) -> bool {
    let has_empty_form = matches!(field.shape, Shape::Flag | Shape::List(_) | Shape::Record(_));
    field.default.is_none() && (field.needed || !(field.optional || has_empty_form))
}

fn field(field: &Field) -> Value {
    match field.role {
        Role::Inert => return json!({"description": "Accepted from Cribl; it changes nothing.", "x-role": "inert"}),
        Role::Refused => return json!({"description": "Not supported; it must be off.", "x-role": "refused"}),
        Role::Used => {}
    }
    let mut schema = value(&field.shape);
    if !field.description.is_empty() {
        schema["description"] = field.description.as_str().into();
    }
    match (&field.default, &field.shape) {
        (Some(default), _) => schema["default"] = default.clone(),
        (None, Shape::Flag) if !field.optional => schema["default"] = false.into(),
        _ => {}
    }
    if let Some((switch, values)) = &field.when {
        schema["x-when"] = json!({"field": switch, "values": values, "required": is_needed(field)});
    }
    schema
}
