//! Single values, in the spellings that users and tools give them.

use serde_json::{Value, json};

use super::shape::Shape;
use super::{Syntax, quantity};

/// The text of anything that is not a list or an object.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Whether a value says no more than leaving it out would.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_unset),
        Value::Object(fields) => fields.values().all(is_unset),
        _ => false,
    }
}

/// Whether a value is `true`, however spelt.
pub fn is_true(value: &Value) -> bool {
    text(value).and_then(|text| flag(&text)) == Some(true)
}

/// Whether a setting asks for nothing.
pub fn is_off(value: &Value) -> bool {
    let says_no = |text: String| flag(&text) == Some(false) || text.eq_ignore_ascii_case("none");
    is_unset(value) || is_true(&value["disabled"]) || text(value).is_some_and(says_no)
}

fn flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Turns text into the value that serde expects for `shape`.
pub fn convert(shape: &Shape, text: &str) -> Result<Value, String> {
    match shape {
        Shape::Flag => flag(text).map(Value::Bool).ok_or_else(|| "must be true or false".into()),
        Shape::Number { whole, min, max } => number(text, *whole, *min, *max),
        Shape::Quantity { unit, may_be_zero } => match quantity::read(text, *unit)? {
            zero if quantity::is_zero(&zero) && !may_be_zero => Err("must be more than 0".into()),
            quantity => Ok(quantity),
        },
        Shape::Choice(choice) => choice.find(text).map(|position| json!(choice.names[position])),
        Shape::Text(Syntax::Character) => match text {
            _ if text == r"\t" || text.eq_ignore_ascii_case("tab") => Ok(json!("\t")),
            _ if text.len() == 1 && !text.contains(['\r', '\n']) => Ok(json!(text)),
            _ => Err(r"must be one ASCII character, or \t".into()),
        },
        Shape::Text(Syntax::Encoding) => encoding(text).map(Value::from),
        Shape::Text(Syntax::Id(_) | Syntax::Time | Syntax::Zone | Syntax::Cron) => Ok(json!(text.trim())),
        _ => Ok(json!(text)),
    }
}

fn number(text: &str, whole: bool, min: f64, max: f64) -> Result<Value, String> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite()).ok_or("must be a number")?;
    match number {
        _ if number < min => Err(format!("must be at least {min}")),
        _ if number > max => Err(format!("must be at most {max}")),
        _ if number.fract() == 0.0 => Ok(json!(number as i64)),
        _ if whole => Err("must be a whole number".into()),
        _ => Ok(json!(number)),
    }
}

/// The WHATWG name of an encoding. Cribl uses Node's labels, some of which lack a hyphen.
fn encoding(label: &str) -> Result<&'static str, String> {
    let label = match crate::problem::loosely(label).as_str() {
        "utf16le" | "utf16" | "ucs2" => "utf-16le",
        "utf16be" => "utf-16be",
        "latin1" => "latin1",
        _ => label,
    };
    let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
    known.map(|encoding| encoding.name()).ok_or_else(|| "must be an encoding such as utf8, utf16le or latin1".into())
}
