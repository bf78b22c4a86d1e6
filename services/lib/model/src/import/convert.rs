//! What changes in an object on its way from Cribl.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::Kind;

/// The fields of a `cribl_lake` destination that still mean something. The rest tune files that Trawl lays out itself.
const LAKE_FIELDS: [&str; 4] = ["pipeline", "environment", "description", "streamtags"];

/// The body of the Trawl object.
pub fn body(kind: Kind, id: &str, cribl: Value, keeps_state: bool) -> Value {
    let Value::Object(mut fields) = cribl else { return cribl };
    let mut blanks = Blanks { owner: format!("{kind} {id}"), used: HashMap::new() };
    match kind {
        Kind::Collector => {
            if let Some(Value::Object(schedule)) = fields.get_mut("schedule") {
                schedule.insert("enabled".into(), false.into());
            }
            if !keeps_state {
                fields.shift_remove("savedState");
            }
        }
        Kind::Destination if fields.get("type").is_some_and(|kind| kind == "cribl_lake") => {
            let dataset = fields.shift_remove("destPath");
            fields.retain(|name, _| LAKE_FIELDS.contains(&name.as_str()));
            fields.extend([("type".into(), json!("lake")), ("dataset".into(), json!(dataset))]);
        }
        Kind::Secret => fields = secret(&fields, &mut blanks),
        _ => {}
    }
    fields.retain(|name, _| name != "id" && name != "kind");
    let head = [("kind".to_owned(), json!(kind.to_string())), ("id".to_owned(), json!(id))];
    let mut body = head.into_iter().chain(fields).collect();
    blanks.replace_encrypted(&mut body, "");
    body
}

/// Cribl's store holds no secret in the clear, so only its type tells which parts there are.
fn secret(stored: &Map<String, Value>, blanks: &mut Blanks) -> Map<String, Value> {
    let parts: &[&str] = match stored.get("secretType").and_then(Value::as_str) {
        Some("credentials") => &["username", "password"],
        Some("keypair") => &["apiKey", "secretKey"],
        _ => &["value"],
    };
    let mut fields = stored.clone();
    fields.retain(|name, _| ["description", "tags", "username"].contains(&name.as_str()));
    for part in parts {
        fields.entry(*part).or_insert_with(|| blanks.next(part));
    }
    fields
}

/// Cribl writes an encrypted value as `#42:` and base64.
fn is_encrypted(text: &str) -> bool {
    text.strip_prefix("#42:").is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace()))
}

/// Makes one object's placeholders, no two with the same label.
struct Blanks {
    owner: String,
    used: HashMap<String, u32>,
}

impl Blanks {
    fn next(&mut self, field: &str) -> Value {
        let words = format!("{} {field}", self.owner).replace(|c: char| "<>|'\"`=".contains(c) || c.is_control(), "_");
        // Labels have a limit, and their end tells them apart better than their middle.
        let words = match words.len() {
            ..=180 => words,
            length => format!(
                "{}…{}",
                &words[..words.floor_char_boundary(90)],
                &words[words.ceil_char_boundary(length - 90)..]
            ),
        };
        let count = self.used.entry(words.clone()).and_modify(|count| *count += 1).or_insert(1);
        let number = if *count > 1 { format!(" {count}") } else { String::new() };
        format!("<{words}{number}|Cribl keeps this encrypted>").into()
    }

    /// `name` is the value's field, or the header or parameter that it is the value of.
    fn replace_encrypted(&mut self, value: &mut Value, name: &str) {
        match value {
            Value::String(text) if is_encrypted(text) => *value = self.next(name),
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace_encrypted(item, name)),
            Value::Object(fields) => {
                let pair = fields.get("name").and_then(Value::as_str).map(str::to_owned);
                for (key, field) in fields {
                    self.replace_encrypted(field, pair.as_deref().filter(|_| key == "value").unwrap_or(key));
                }
            }
            _ => {}
        }
    }
}
