//! A type's JSON Schema, boiled down to what reading a value needs.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::quantity::Unit;
use super::{Secrecy, Syntax};
use crate::problem::{loosely, nearest};

pub enum Shape {
    Any,
    Flag,
    Number { whole: bool, min: f64, max: f64 },
    Quantity { unit: Unit, may_be_zero: bool },
    Text(Syntax),
    Choice(Choice),
    List(Box<Shape>),
    Record(Record),
}

pub struct Record {
    pub description: String,
    pub fields: Vec<Field>,
    /// Further fields, which depend on the value of a tag.
    pub union: Option<Union>,
}

pub struct Union {
    pub tag: String,
    pub choice: Choice,
    /// One for each of the choice's names.
    pub variants: Vec<Record>,
    pub default: Option<String>,
    pub presets: serde_json::Map<String, Value>,
}

pub struct Field {
    pub name: String,
    pub description: String,
    pub shape: Shape,
    pub role: Role,
    pub secrecy: Option<Secrecy>,
    pub optional: bool,
    pub needed: bool,
    pub default: Option<Value>,
    pub none: Option<Value>,
    pub when: Option<(String, Vec<Value>)>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Used,
    Inert,
    Refused,
}

pub struct Choice {
    pub names: Vec<String>,
    aliases: Vec<(String, String)>,
    unsupported: Value,
}

impl Shape {
    pub fn of<T: JsonSchema>() -> Shape {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Shape::new(settings.into_generator().into_root_schema_for::<T>().as_value())
    }

    fn new(schema: &Value) -> Shape {
        // An `Option` of something that cannot simply list `null` among its types.
        if let Some(inner) = schema["anyOf"].get(0) {
            return Shape::new(inner);
        }
        if let Some(unit) = keyword(schema, "x-unit") {
            return Shape::Quantity { unit, may_be_zero: schema.get("minimum").is_none() };
        }
        let names = constants(schema);
        if !names.is_empty() {
            return Shape::Choice(Choice::new(names, schema));
        }
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("boolean") => Shape::Flag,
            Some(kind @ ("integer" | "number")) => {
                let limit = if schema["format"].as_str().is_some_and(|f| f.ends_with("32")) { 2e9 } else { 9e15 };
                let bound = |name: &str, otherwise| schema[name].as_f64().unwrap_or(otherwise);
                Shape::Number { whole: kind == "integer", min: bound("minimum", -limit), max: bound("maximum", limit) }
            }
            Some("string") => Shape::Text(keyword(schema, "x-syntax").unwrap_or(Syntax::Plain)),
            Some("array") => Shape::List(Box::new(Shape::new(&schema["items"]))),
            None if schema.get("oneOf").is_none() => Shape::Any,
            _ => Shape::Record(Record::new(schema, None)),
        }
    }
}

impl Record {
    fn new(schema: &Value, tag: Option<&str>) -> Record {
        let required = |name: &str| elements(&schema["required"]).iter().any(|required| required == name);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let fields = properties.filter(|(name, _)| Some(name.as_str()) != tag).map(|(name, field)| Field {
            name: name.clone(),
            description: description(field),
            shape: Shape::new(field),
            role: keyword(field, "x-role").unwrap_or_default(),
            secrecy: keyword(field, "x-secrecy"),
            optional: !required(name),
            needed: field["x-needed"] == true,
            default: field.get("default").cloned(),
            none: field.get("x-none").cloned(),
            when: field["x-when"].as_object().and_then(|when| {
                when.iter().next().map(|(switch, values)| (switch.clone(), elements(values).to_vec()))
            }),
        });
        Record { description: description(schema), fields: fields.collect(), union: Union::new(schema) }
    }

    /// Its own fields and those of every variant.
    pub fn all_fields(&self) -> Vec<&Field> {
        let variants = self.union.iter().flat_map(|union| &union.variants);
        self.fields.iter().chain(variants.flat_map(Record::all_fields)).collect()
    }

    /// Whether `name` is its tag or that of a variant.
    pub fn has_tag(&self, name: &str) -> bool {
        self.union.as_ref().is_some_and(|union| union.tag == name || union.variants.iter().any(|v| v.has_tag(name)))
    }
}

impl Union {
    fn new(schema: &Value) -> Option<Union> {
        let variants = schema["oneOf"].as_array()?;
        let (tag, _) = variants[0]["properties"].as_object()?.iter().find(|(_, field)| field.get("const").is_some())?;
        let names = variants.iter().flat_map(|variant| constants(&variant["properties"][tag])).collect();
        Some(Union {
            tag: tag.clone(),
            choice: Choice::new(names, schema),
            variants: variants.iter().map(|variant| Record::new(variant, Some(tag))).collect(),
            default: keyword(schema, "x-default"),
            presets: keyword(schema, "x-presets").unwrap_or_default(),
        })
    }
}

impl Choice {
    fn new(names: Vec<String>, schema: &Value) -> Choice {
        let aliases = schema["x-aliases"].as_object().into_iter().flatten();
        let aliases = aliases.filter_map(|(alias, name)| Some((alias.clone(), name.as_str()?.to_owned()))).collect();
        Choice { names, aliases, unsupported: schema["x-unsupported"].clone() }
    }

    /// One of its names, and that name's aliases.
    pub fn spellings<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let aliases = self.aliases.iter().filter(move |(_, meant)| meant == name);
        [name].into_iter().chain(aliases.map(|(alias, _)| alias.as_str()))
    }

    /// The position of the name that `given` spells.
    pub fn find(&self, given: &str) -> Result<usize, String> {
        let loose = loosely(given);
        let meant =
            self.aliases.iter().find(|(alias, _)| loosely(alias) == loose).map_or(loose, |(_, name)| loosely(name));
        if let Some(position) = self.names.iter().position(|name| loosely(name) == meant) {
            return Ok(position);
        }
        let all = self.names.join(", ");
        let (guess, likeness) = nearest(given, self.names.iter().map(String::as_str)).unwrap_or_default();
        let is_known =
            elements(&self.unsupported).iter().any(|name| name.as_str().map(loosely).as_ref() == Some(&meant));
        if is_known || (self.unsupported == "*" && likeness < 0.7) {
            Err(format!("this version does not support `{given}`; it supports {all}"))
        } else if likeness < 0.5 {
            // Text that is like no name may be a credential in the wrong field.
            Err(format!("must be one of {all}"))
        } else {
            Err(format!("`{given}` is not valid; the nearest valid name is `{guess}` (of {all})"))
        }
    }
}

fn keyword<T: DeserializeOwned>(schema: &Value, name: &str) -> Option<T> {
    schema.get(name).map(|value| T::deserialize(value).expect("the configuration types use known keywords"))
}

/// A doc comment, on one line.
fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The texts that a schema allows, if it lists them.
fn constants(schema: &Value) -> Vec<String> {
    let own = schema.get("const").into_iter().chain(elements(&schema["enum"])).filter_map(Value::as_str);
    own.map(str::to_owned).chain(elements(&schema["oneOf"]).iter().flat_map(constants)).collect()
}
