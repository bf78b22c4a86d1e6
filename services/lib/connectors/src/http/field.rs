//! One setting of a request, and its value in a given scope.

use serde_json::Value;
use trawl_expr::{Env, Expr, Map, Secret};
use trawl_model::config::Pair;

use super::say;
use crate::Log;

/// A URL, parameter, header or body: literal text or an expression.
#[derive(Clone)]
pub(crate) struct Field {
    /// The name of the parameter, header or setting.
    pub name: String,
    pub expr: Expr,
}

impl Field {
    pub fn new(name: &str, source: &str) -> Self {
        Self { name: name.trim().to_owned(), expr: Expr::request_field(source) }
    }

    /// A field that is this text, whatever it holds.
    pub fn literal(name: &str, text: &str) -> Self {
        Self::new(name, &Value::from(text).to_string())
    }

    /// Leaves out the blank rows that Cribl's form exports.
    pub fn from_pairs(pairs: &[Pair]) -> Vec<Self> {
        pairs.iter().map(|pair| Self::new(&pair.name, &pair.value)).filter(|field| !field.name.is_empty()).collect()
    }

    /// True also when the secret's id is computed.
    pub fn reads_secrets(&self) -> bool {
        !self.expr.secrets().is_empty() || self.expr.source().contains("C.Secret")
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.expr.reads_whole_event() || self.expr.mentions(variable)
    }

    /// The current texts of the secrets that it names.
    pub fn secret_texts(&self, env: &Env) -> Vec<String> {
        self.expr.secrets().iter().filter_map(|id| env.secret(id)).flat_map(texts_of).collect()
    }
}

fn texts_of(secret: Secret) -> impl Iterator<Item = String> {
    [secret.value, secret.username, secret.password, secret.api_key, secret.secret_key].into_iter().flatten()
}

/// What fields are evaluated against.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub env: &'a Env,
    pub variables: &'a Map,
    /// Hears of expressions that throw. Trial evaluations have none.
    pub log: Option<&'a dyn Log>,
}

impl Scope<'_> {
    /// The field's value, or `None` if it is one of those that leave a parameter or header out.
    pub fn value(&self, field: &Field) -> Option<Value> {
        self.exact_value(field).filter(|value| !matches!(value.as_str(), Some("" | "undefined" | "null")))
    }

    /// The field's value, unless that is `undefined` or `null`.
    pub fn exact_value(&self, field: &Field) -> Option<Value> {
        let value = field.expr.eval(self.env, self.variables).unwrap_or_else(|thrown| {
            if let Some(log) = self.log {
                say!(log, Warn, "the expression for {} is undefined, because it threw: {thrown}", field.name);
            }
            None
        });
        value.filter(|value| !value.is_null())
    }

    pub fn text(&self, field: &Field) -> Option<String> {
        self.value(field).map(plain_text)
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn plain_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
