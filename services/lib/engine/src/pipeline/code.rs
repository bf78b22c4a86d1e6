//! The function `code`: runs JavaScript statements on the event.

use serde_json::Value;
use trawl_expr::Expr;
use trawl_model::config::functions;

use super::{Action, Function, changing};
use crate::formula::{Binder, Expression};
use crate::json::Field;

pub(super) struct Code(Expression);

impl Code {
    pub fn new(conf: &functions::Code, place: &str) -> Result<Code, String> {
        let expr = Expr::statements(&conf.code).map_err(|error| format!("{place}: {error}"))?;
        Ok(Code(Expression { expr, place: place.to_owned() }))
    }
}

impl Function for Code {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        let mut formula = binder.formula(&self.0);
        changing(move |event| {
            // Statements that throw change nothing.
            let Some(Value::Object(fields)) = formula.value(event) else { return };
            for index in 0.. {
                let Some(key) = event.key_at(index) else { break };
                let was_given = formula.members.as_ref().is_none_or(|members| members.contains(&key));
                if was_given && !fields.contains_key(event.keys().name(key)) {
                    event.remove(key);
                }
            }
            for (name, value) in fields {
                let old = event.keys().find(&name).and_then(|key| event.get(key));
                if !old.is_some_and(|old| is_unchanged(old, &value))
                    && let Some(key) = event.admit(&name, || self.0.expr.source().contains(&name))
                {
                    event.assign(key, Some(value));
                }
            }
        })
    }
}

/// A field that the statements left alone stays as it is written, though JavaScript has rounded its decimals.
fn is_unchanged(old: Field<'_>, new: &Value) -> bool {
    match old.string() {
        Some(text) => new.as_str() == Some(&text),
        None => old.to_json().parse().is_ok_and(|old| is_same(&old, new)),
    }
}

fn is_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Number(old), Value::Number(new)) if old.as_str().contains(['.', 'e', 'E']) => {
            old.as_f64() == new.as_f64()
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(old), Value::Object(new)) => {
            old.len() == new.len() && old.iter().all(|(name, old)| new.get(name).is_some_and(|new| is_same(old, new)))
        }
        _ => old == new,
    }
}
