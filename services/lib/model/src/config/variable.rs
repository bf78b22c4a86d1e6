//! Values that expressions read as `C.vars`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use trawl_expr::{Env, Expr, Map};

use crate::schema::marks::{inert, refused};

/// A named value.
#[derive(Deserialize, JsonSchema)]
#[schemars(transform = inert(&["kind", "id", "description", "lib", "tags"]), transform = refused(&["args"]))]
pub(crate) struct Variable {
    /// What a `value` written as text stands for; unset, it is that text.
    #[serde(rename = "type")]
    kind: Option<VariableType>,
    /// Any JSON value.
    value: Value,
}

/// The types of Cribl's variables, whose values are all written as text.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-unsupported" = ["expression"]))]
enum VariableType {
    String,
    EncryptedString,
    Number,
    Boolean,
    Array,
    Object,
    Any,
}

impl Variable {
    /// The value that expressions see.
    pub fn into_value(self) -> Result<Value, &'static str> {
        let (Some(kind), Value::String(text)) = (self.kind, &self.value) else { return Ok(self.value) };
        let literal = serde_json::from_str(text).ok().or_else(|| javascript_literal(text));
        match (kind, literal) {
            (VariableType::String | VariableType::EncryptedString, Some(value @ Value::String(_)))
            | (VariableType::Number, Some(value @ Value::Number(_)))
            | (VariableType::Boolean, Some(value @ Value::Bool(_)))
            | (VariableType::Array, Some(value @ Value::Array(_)))
            | (VariableType::Object, Some(value @ Value::Object(_)))
            | (VariableType::Any, Some(value)) => Ok(value),
            (VariableType::String | VariableType::EncryptedString | VariableType::Any, _) => Ok(self.value),
            _ => Err("is not JSON of the variable's `type`"),
        }
    }
}

/// Cribl writes values as JavaScript, such as `{a: 'b'}`. One that reads or calls anything has no fixed value.
fn javascript_literal(text: &str) -> Option<Value> {
    let expr = Expr::compile(text).ok()?;
    let is_fixed = text.trim_start().starts_with(['{', '['])
        && expr.fields().is_empty()
        && !["(", "C.", "__e"].iter().any(|sign| text.contains(sign));
    if is_fixed { expr.eval(&Env::default(), &Map::new()).ok()? } else { expr.constant().cloned() }
}
