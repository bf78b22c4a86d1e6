//! Reads what a user wrote against the schema of the configuration types.
//!
//! One walk does three jobs. It reports every unknown field and bad value. It gives serde a tidy copy, with defaults
//! filled in and unused fields gone. And it lists each piece of text as a [`Site`], from which syntax checks,
//! references, placeholders and redaction all work.

pub mod marks;
mod publish;
mod quantity;
mod scalar;
mod shape;
mod walk;

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trawl_expr::Expr;

pub use self::publish::json_schema;
use self::shape::Shape;
use crate::config::default_destination::DefaultDestination;
use crate::config::secret::Secret;
use crate::config::variable::Variable;
use crate::config::{Collector, Dataset, Destination, Group, HmacFunction, Pipeline, Routes, Ruleset, StorageLocation};
use crate::{Kind, Object, Problem, Problems, Severity};

/// What a piece of text is written in.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Syntax {
    Plain,
    /// For people only.
    Prose,
    Expression,
    /// An expression if it parses, and otherwise text.
    FieldValue,
    /// An expression if it has a quote, backtick or parenthesis and parses, and otherwise text.
    Request,
    Script,
    /// A shell script, or an argument that may be one.
    Shell,
    Json,
    Regex,
    Path,
    Time,
    Zone,
    Cron,
    Encoding,
    Character,
    /// The id of another object.
    Id(Kind),
}

/// How a field holds credentials.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Secrecy {
    /// It is one.
    Whole,
    /// Parts of it may be, as in a URL or a body.
    Within,
    /// It is one if there is no real password beside it.
    UserName,
    /// It is one unless `safeHeaders` names it.
    Header,
    /// It is one if its name suggests so.
    Parameter,
    /// It is one unless its name is that of a public part of a token request.
    Login,
}

/// One piece of text in an object.
pub struct Site {
    /// The field, as messages name it: `rules[0].condition`.
    pub path: String,
    /// The field, as a JSON pointer.
    pub pointer: String,
    /// The field's own name, or for the value of a header or parameter, the name of that.
    pub name: String,
    pub text: String,
    pub syntax: Syntax,
    pub secrecy: Option<Secrecy>,
    /// False if the text cannot affect a run: it is disabled, inert, or belongs to a variant that was not chosen.
    pub in_use: bool,
    /// It is a placeholder for a tag, on which the meaning of its neighbours depends.
    pub selects: bool,
}

impl Site {
    /// The text compiled, if it is an expression that parses.
    pub fn expression(&self) -> Option<Expr> {
        match self.syntax {
            Syntax::Expression => Expr::compile(&self.text).ok(),
            Syntax::FieldValue => Some(Expr::or_literal(&self.text)),
            Syntax::Request => Some(Expr::request_field(&self.text)),
            _ => None,
        }
    }

    /// Replaces the field's value.
    pub fn set(&self, object: &mut Object, value: Value) {
        if let Some(field) = object.body.pointer_mut(&self.pointer) {
            *field = value;
        }
    }
}

/// The result of one walk.
#[derive(Default)]
pub struct Reading {
    /// What serde is given.
    pub tidy: Value,
    pub sites: Vec<Site>,
    pub findings: Vec<(Severity, String, String)>,
    /// Something that the type needs is wrong or still a placeholder, so `tidy` is of no use.
    pub incomplete: bool,
    /// The paths of the fields that must name another object, but are left out.
    pub unlinked: Vec<String>,
}

fn shape_of(kind: Kind) -> &'static Shape {
    static SHAPES: [OnceLock<Shape>; Kind::ALL.len()] = [const { OnceLock::new() }; Kind::ALL.len()];
    SHAPES[kind as usize].get_or_init(match kind {
        Kind::Collector => Shape::of::<Collector>,
        Kind::Ruleset => Shape::of::<Ruleset>,
        Kind::Pipeline => Shape::of::<Pipeline>,
        Kind::Routes => Shape::of::<Routes>,
        Kind::HmacFunction => Shape::of::<HmacFunction>,
        Kind::Connection => Shape::of::<crate::config::Connection>,
        Kind::Destination => Shape::of::<Destination>,
        Kind::StorageLocation => Shape::of::<StorageLocation>,
        Kind::Dataset => Shape::of::<Dataset>,
        Kind::Secret => Shape::of::<Secret>,
        Kind::Variable => Shape::of::<Variable>,
        Kind::Lookup => Shape::of::<crate::config::LookupTable>,
        Kind::Group => Shape::of::<Group>,
    })
}

/// Walks an object against the schema of its kind.
pub fn read(object: &Object) -> Reading {
    static ALIAS: OnceLock<Shape> = OnceLock::new();
    let shape = if DefaultDestination::describes(object) {
        ALIAS.get_or_init(Shape::of::<DefaultDestination>)
    } else {
        shape_of(object.kind)
    };
    let mut reading = walk::walk(shape, &object.body);
    if let Some(fields) = reading.tidy.as_object_mut() {
        fields.insert("id".into(), object.id.clone().into());
    }
    reading
}

/// Reads any one configuration type from JSON, with its defaults. Expressions and references are not checked.
pub fn parse<T: JsonSchema + DeserializeOwned>(value: Value) -> Result<T, Problems> {
    let reading = walk::walk(&Shape::of::<T>(), &value);
    let problem = |(severity, path, message)| Problem { severity, origin: String::new(), path, message };
    let unlinked = reading.unlinked.into_iter().map(|path| (Severity::Error, path, "is required".into()));
    Problems::refuse_errors(reading.findings.into_iter().chain(unlinked).map(problem).collect())?;
    T::deserialize(reading.tidy).map_err(|why| Problem::error("", "", why.to_string()).into())
}
