//! Hides known credentials in text that is about to be logged or shown.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use parking_lot::RwLock;
use serde_json::Value;
use trawl_expr::Secret;

use super::scan;
use crate::{Catalog, placeholder};

const MASK: &str = "[redacted]";
/// Anything shorter turns up in ordinary text too often to be hidden.
const MIN_BYTES: usize = 4;
/// Anything shorter is hidden only where it stands as a word, so that `pass` leaves `passthru` alone.
const DISTINCTIVE_BYTES: usize = 8;
const TRIVIAL: [&str; 13] = [
    "true",
    "false",
    "null",
    "none",
    "undefined",
    "bearer",
    "basic",
    "ssws",
    "token",
    "redacted",
    "client_credentials",
    "refresh_token",
    "password",
];

/// A set of credentials, which grows as a job learns more, such as tokens.
#[derive(Default)]
pub struct Redactor {
    secrets: RwLock<BTreeSet<String>>,
}

impl Redactor {
    /// A redactor that knows no credentials yet.
    pub fn new() -> Redactor {
        Redactor::default()
    }

    /// Hides `secret` from here on: as it is, and URL-, form-, JSON- or base64-encoded. Trivial values are ignored.
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        if is_trivial(secret) || self.secrets.read().contains(secret) {
            return;
        }
        // A server may echo just a part: the token of `Bearer token`, or the key in a JSON key file.
        let parts: Vec<String> = match serde_json::from_str::<Value>(secret) {
            Ok(Value::Object(fields)) => {
                let sensitive = fields.iter().filter(|(name, _)| scan::is_sensitive(name) && !name.ends_with("uri"));
                sensitive.filter_map(|(_, value)| Some(value.as_str()?.trim().to_owned())).collect()
            }
            _ if secret.contains('\n') => Vec::new(),
            _ => secret
                .split([' ', ':', '=', ';', ','])
                .skip(1)
                .filter(|p| p.len() >= DISTINCTIVE_BYTES)
                .map(Into::into)
                .collect(),
        };
        let mut secrets = self.secrets.write();
        for text in parts.iter().map(String::as_str).chain([secret]).filter(|text| !is_trivial(text)) {
            secrets.extend(base64_forms(text));
            secrets.insert(text.to_owned());
        }
    }

    /// Hides the private parts of a Secret.
    pub fn add_secret(&self, secret: &Secret) {
        // With no real password, the user name is the key.
        let name =
            secret.username.as_ref().filter(|_| secret.password.as_ref().is_none_or(|password| password.len() < 2));
        for part in
            [&secret.value, &secret.password, &secret.api_key, &secret.secret_key].into_iter().flatten().chain(name)
        {
            self.add(part);
        }
    }

    /// Hides every credential that the configuration holds.
    pub fn add_catalog(&self, catalog: &Catalog) {
        catalog.credentials.iter().for_each(|credential| self.add(credential));
        catalog.secrets.values().for_each(|secret| self.add_secret(secret));
    }

    /// The text with every known credential masked. Clean a text before cutting it short, never after.
    pub fn clean(&self, text: &str) -> String {
        let mut found: Vec<Range<usize>> =
            self.secrets.read().iter().flat_map(|secret| occurrences(text, secret)).collect();
        found.sort_by_key(|range| range.start);
        found.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        placeholder::replace(text, found.into_iter().map(|range| (range, MASK)))
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

fn is_trivial(text: &str) -> bool {
    text.len() < MIN_BYTES
        || TRIVIAL.iter().any(|word| word.eq_ignore_ascii_case(text))
        || ["application/", "text/"].iter().any(|media| text.starts_with(media))
}

/// The characters that `secret` alone decides in the base64 of any text around it, for each of the three alignments.
fn base64_forms(secret: &str) -> impl Iterator<Item = String> {
    let forms = [STANDARD_NO_PAD, URL_SAFE_NO_PAD].into_iter().flat_map(move |alphabet| {
        (0..3).map(move |shift: usize| {
            let encoded = alphabet.encode([&[0; 2][..shift], secret.as_bytes()].concat());
            encoded[(shift * 8).div_ceil(6)..(shift + secret.len()) * 8 / 6].to_owned()
        })
    });
    forms.filter(|form| form.len() >= MIN_BYTES)
}

fn occurrences(text: &str, secret: &str) -> Vec<Range<usize>> {
    let first = secret.chars().next().unwrap_or_default();
    let is_word_at = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    let mut found: Vec<Range<usize>> = Vec::new();
    for (start, _) in text.match_indices([first, '%', '\\', '+']) {
        if found.last().is_some_and(|last| start < last.end) {
            continue;
        }
        let rest = &text[start..];
        let Some(length) = rest.starts_with(secret).then_some(secret.len()).or_else(|| encoded_length(rest, secret))
        else {
            continue;
        };
        let before = &text[..start];
        // `%3D` ends in a letter, yet separates words.
        let after_escape = before.len().checked_sub(3).is_some_and(|at| before.as_bytes()[at] == b'%');
        let is_inside_word =
            (is_word_at(before.chars().next_back()) && !after_escape) || is_word_at(rest[length..].chars().next());
        if secret.len() >= DISTINCTIVE_BYTES || !is_inside_word {
            found.push(start..start + length);
        }
    }
    found
}

/// The length of `secret` at the start of `text`, with any of its characters escaped. Encoders disagree on which.
fn encoded_length(text: &str, secret: &str) -> Option<usize> {
    secret.chars().try_fold(0, |at, c| {
        let rest = &text[at..];
        let spelt =
            |escape: String| rest.get(..escape.len()).filter(|head| head.eq_ignore_ascii_case(&escape)).map(str::len);
        let escaped = match rest.as_bytes().first()? {
            b'%' => spelt(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02x}")).collect()),
            b'\\' => spelt(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect())
                .or_else(|| spelt(if c == '/' { r"\/".into() } else { c.escape_default().collect() })),
            b'+' => (c == ' ').then_some(1),
            _ => None,
        };
        Some(at + escaped.or_else(|| rest.starts_with(c).then(|| c.len_utf8()))?)
    })
}
