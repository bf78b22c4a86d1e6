//! Keeps a value text where an expression has pasted it into a URL, a form or JSON.
//!
//! Templates write `password=${password}` and `"cursor": "${cursor}"`, which break when the value holds
//! an `&` or a quote. So wherever a value that the expression read appears unchanged in its result, it is
//! escaped for that place. One that the expression has itself encoded no longer appears, and is left alone.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use super::field::{Field, Scope};
use super::request::{RESERVED, encode};

/// Bounds the work for an expression that reads a large object.
const MAX_VALUES: usize = 64;
const ENDS_A_PATH: &AsciiSet = &CONTROLS.add(b'#').add(b'?').add(b'\\').add(b'%');

/// Where in a text a character stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// Before a URL's path, where a value may supply the rest of the URL.
    Origin {
        slashes: u8,
    },
    Path,
    Name {
        in_url: bool,
    },
    Value {
        in_url: bool,
    },
    Json,
    JsonString,
    JsonEscape,
}

impl Place {
    pub const URL: Self = Self::Origin { slashes: 0 };
    pub const FORM: Self = Self::Name { in_url: false };

    fn after(self, character: char) -> Self {
        match (self, character) {
            (Self::Origin { slashes: 2 }, '/') => Self::Path,
            (Self::Origin { slashes }, '/') => Self::Origin { slashes: slashes + 1 },
            (Self::Origin { .. } | Self::Path, '?') => Self::Name { in_url: true },
            (Self::Name { in_url }, '=') => Self::Value { in_url },
            (Self::Value { in_url }, '&') => Self::Name { in_url },
            (Self::Json, '"') | (Self::JsonEscape, _) => Self::JsonString,
            (Self::JsonString, '"') => Self::Json,
            (Self::JsonString, '\\') => Self::JsonEscape,
            _ => self,
        }
    }

    fn escape(self, value: &str, is_last: bool) -> Result<Cow<'_, str>, String> {
        Ok(match self {
            // A slash stays, since items such as `clicks/blocked` are meant to span segments.
            Self::Path => {
                let (path, query) = match value.find('?') {
                    Some(at) if is_last && value[at..].contains('=') => value.split_at(at),
                    _ => (value, ""),
                };
                if path.split('/').any(|segment| segment.to_lowercase().replace("%2e", ".") == "..") {
                    return Err(format!("the value {value:?} would lead out of the URL's path"));
                }
                (encode_once(path, ENDS_A_PATH) + &query.replace('#', "%23")).into()
            }
            Self::Value { in_url: true } => encode_once(value, RESERVED).into(),
            Self::Value { in_url: false } => encode(value).into(),
            Self::JsonString => {
                let quoted = Value::from(value).to_string();
                quoted[1..quoted.len() - 1].to_owned().into()
            }
            Self::Origin { .. } | Self::Name { .. } | Self::Json | Self::JsonEscape => value.into(),
        })
    }
}

/// Encodes all but the percent escapes that are there already: vendors hand out cursors ready for a URL.
fn encode_once(value: &str, set: &'static AsciiSet) -> String {
    let mut pieces = value.split('%');
    let mut encoded = utf8_percent_encode(pieces.next().unwrap_or_default(), set).to_string();
    for piece in pieces {
        let is_escape = piece.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        encoded.push_str(if is_escape { "%" } else { "%25" });
        encoded.extend(utf8_percent_encode(piece, set));
    }
    encoded
}

/// Escapes, in the `text` that `field` gave, the variables and secrets that it read.
pub(super) fn escape_values(text: &str, start: Place, field: &Field, scope: &Scope) -> Result<String, String> {
    let secrets = field.secret_texts(scope.env);
    let mut values: Vec<&str> = secrets.iter().map(String::as_str).collect();
    for (_, value) in scope.variables.iter().filter(|(name, _)| field.reads(name)) {
        gather_strings(value, &mut values);
    }
    // What the expression's own text holds cannot be told from a value.
    values.retain(|value| can_do_harm(value) && !field.expr.source().contains(value));
    values.truncate(MAX_VALUES);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    escape_all(text, start, &values)
}

fn gather_strings<'a>(value: &'a Value, strings: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Object(members) => members.values().for_each(|member| gather_strings(member, strings)),
        _ => {}
    }
}

fn can_do_harm(value: &str) -> bool {
    value.contains(|character: char| character.is_control() || "\"\\&+#%?".contains(character)) || value.contains("..")
}

fn escape_all(text: &str, mut place: Place, values: &[&str]) -> Result<String, String> {
    let (mut escaped, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let (taken, piece) = match values.iter().find(|value| rest.starts_with(**value)) {
            Some(value) => {
                let piece = place.escape(value, rest.len() == value.len())?;
                // `a\` begins its own escaped form, and `a%` likewise.
                (if rest.starts_with(&*piece) { piece.len() } else { value.len() }, piece)
            }
            None => (first.len_utf8(), rest[..first.len_utf8()].into()),
        };
        place = piece.chars().fold(place, Place::after);
        escaped.push_str(&piece);
        rest = &rest[taken..];
    }
    Ok(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pasted(start: Place, template: &str, value: &str) -> Result<String, String> {
        escape_all(&template.replace('@', value), start, &[value])
    }

    #[test]
    fn a_value_is_escaped_for_the_place_where_it_stands() {
        for (start, template, value, expected) in [
            (Place::URL, "https://h/x?q=@&n=1", "a&admin=1#+", "https://h/x?q=a%26admin%3D1%23%2B&n=1"),
            (Place::URL, "https://h/x?q=@", "a%2Bb 5%", "https://h/x?q=a%2Bb%205%25"),
            (Place::URL, "https://h/@/logs", "a/b?c=#", "https://h/a/b%3Fc=%23/logs"),
            (Place::URL, "https://h/@", "what?.log", "https://h/what%3F.log"),
            (Place::URL, "https://h/@", "logs?type=a&b=c", "https://h/logs?type=a&b=c"),
            (Place::URL, "https://h@", "/next?a=1&b=2", "https://h/next?a=1&b=2"),
            (Place::URL, "@", "https://h/?a=1&b=2", "https://h/?a=1&b=2"),
            (Place::FORM, "id=1&secret=@", "p+%41&", "id=1&secret=p%2B%2541%26"),
            (Place::Json, r#"{"a":"\"","p":"@"}"#, r#"x","admin":"\"#, r#"{"a":"\"","p":"x\",\"admin\":\"\\"}"#),
            (Place::Json, r#"{"filter":@}"#, r#"{"a":1}"#, r#"{"filter":{"a":1}}"#),
        ] {
            assert_eq!(pasted(start, template, value).unwrap(), expected);
        }
    }

    #[test]
    fn a_value_that_the_expression_escaped_is_not_escaped_again() {
        for value in [r"ab\", r#""ab"#] {
            let text = serde_json::json!({"p": value}).to_string();
            assert_eq!(escape_all(&text, Place::Json, &[value]).unwrap(), text);
        }
        assert_eq!(escape_all("p=ab%25", Place::FORM, &["ab%"]).unwrap(), "p=ab%25");
    }

    #[test]
    fn a_value_cannot_climb_out_of_its_path() {
        assert!(pasted(Place::URL, "https://h/files/@", "../admin").is_err());
        assert!(pasted(Place::URL, "https://h/files/@", ".%2E/admin").is_err());
    }
}
