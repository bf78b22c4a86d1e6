//! `<Label|Description>`: the blanks of a template, and how they are filled.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;
use serde_json::{Value, json};
use trawl_expr::{Reading, splice};

use crate::Object;
use crate::schema::{self, Site, Syntax};

/// The top-level field that lists the paths of fields whose text only looks like a placeholder.
pub(crate) const VERBATIM: &str = "verbatim";
const MAX_LABEL_BYTES: usize = 200;

/// A blank that has to be filled before a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placeholder {
    /// What `--set` calls it, trimmed.
    pub label: String,
    /// What to put there; perhaps empty.
    pub description: String,
}

/// The placeholders in fields that are in use, each label once, in order of appearance.
pub fn open(objects: &[Object]) -> Vec<Placeholder> {
    let mut seen = BTreeSet::new();
    let mut open = Vec::new();
    for object in objects {
        for site in schema::read(object).sites.iter().filter(|site| site.in_use) {
            let found = at(object, site).into_iter().map(|(_, placeholder)| placeholder);
            open.extend(found.filter(|placeholder| seen.insert(placeholder.label.clone())));
        }
    }
    open
}

/// Fills placeholders by label, so that each value stays text. Returns the labels that matched none.
pub fn fill(objects: &mut [Object], values: &BTreeMap<String, String>) -> Vec<String> {
    if values.is_empty() {
        return Vec::new();
    }
    let values: BTreeMap<&str, &str> = values.iter().map(|(label, value)| (label.trim(), value.as_str())).collect();
    let mut unused: BTreeSet<&str> = values.keys().copied().collect();
    for object in objects {
        // Filling a field such as `collector.type` changes how its neighbours are read, so those come second.
        for selectors_only in [true, false] {
            for site in schema::read(object).sites.iter().filter(|site| site.selects == selectors_only) {
                let found = at(object, site);
                let holes: Vec<(Range<usize>, &str)> = found
                    .iter()
                    .filter_map(|(range, placeholder)| {
                        unused.remove(placeholder.label.as_str());
                        let value = *values.get(placeholder.label.as_str())?;
                        (site.syntax != Syntax::Shell || is_shell_word(value)).then(|| (range.clone(), value))
                    })
                    .collect();
                if holes.is_empty() {
                    continue;
                }
                let text = put(site, &holes);
                if holes.len() == found.len() && !find(&text).is_empty() {
                    mark_verbatim(object, &site.path);
                }
                site.set(object, text.into());
            }
        }
        if let Ok(renamed) = Object::from_value(&object.origin, object.body.clone())
            && renamed.states_id()
        {
            object.id = renamed.id;
        }
    }
    unused.into_iter().map(str::to_owned).collect()
}

/// No one way of quoting is right everywhere in a script, so only text that needs none is put there.
fn is_shell_word(value: &str) -> bool {
    value.chars().all(|c| c.is_alphanumeric() || "_./:@%+=,-".contains(c))
}

fn put(site: &Site, holes: &[(Range<usize>, &str)]) -> String {
    let text = site.text.as_str();
    match site.syntax {
        Syntax::Request => {
            let masked = replace(text, find(text).into_iter().map(|(hole, _)| (hole.clone(), "_".repeat(hole.len()))));
            let escape = |(range, value): &(Range<usize>, &str)| in_request(&site.path, &masked[..range.start], value);
            let values: Vec<_> = holes.iter().map(escape).collect();
            let holes: Vec<_> =
                holes.iter().zip(&values).map(|((range, _), value)| (range.clone(), &**value)).collect();
            splice(Reading::RequestField, text, &holes)
        }
        Syntax::Expression | Syntax::FieldValue => splice(Reading::Expression, text, holes),
        Syntax::Regex if text.starts_with('/') => splice(Reading::Expression, text, holes),
        Syntax::Script => splice(Reading::Script, text, holes),
        Syntax::Json if text.trim_start().starts_with(['{', '[']) => {
            replace(text, holes.iter().map(|(range, value)| (range.clone(), in_json_string(value))))
        }
        // In a path, a quoted token stands for its own text.
        Syntax::Path => {
            let escaped = |c: char| if "${*'\"`".contains(c) { format!("${{{}}}", json!(c)) } else { c.to_string() };
            let in_path = |value: &str| value.chars().map(escaped).collect::<String>().replace("C.", "${'C'}.");
            replace(text, holes.iter().map(|(range, value)| (range.clone(), in_path(value))))
        }
        _ => replace(text, holes.iter().cloned()),
    }
}

fn in_json_string(value: &str) -> String {
    let quoted = json!(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Escapes a value for the query, form or JSON text that the request field at `path` has begun `before` it.
fn in_request(path: &str, before: &str, value: &str) -> String {
    // A query keeps `%`, since vendors hand out keys that are ready for a URL.
    const IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'&').add(b'+');
    const IN_FORM: &AsciiSet = &IN_QUERY.add(b'%');
    static STARTS_VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(^\s*['"`]?|[?&])[\w.$\[\]-]+=$"#).expect("it is a valid regex"));
    let is_json_text = before.trim_start().strip_prefix(['`', '\'']).is_some_and(|text| {
        text.trim_start().starts_with(['{', '[']) && text.replace(r#"\\""#, "").matches('"').count() % 2 == 1
    });
    let is_in_code = before.rsplit_once("${").is_some_and(|(_, code)| !code.contains('}'));
    match (path.ends_with("Url"), path.ends_with("Body")) {
        _ if is_in_code => value.to_owned(),
        (_, true) if is_json_text => in_json_string(value),
        (_, true) if STARTS_VALUE.is_match(before) => utf8_percent_encode(value, IN_FORM).to_string(),
        (true, _) if STARTS_VALUE.is_match(before) => utf8_percent_encode(value, IN_QUERY).to_string(),
        _ => value.to_owned(),
    }
}

/// Replaces ranges that are in order and do not overlap.
pub(crate) fn replace<T: AsRef<str>>(text: &str, parts: impl IntoIterator<Item = (Range<usize>, T)>) -> String {
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for (range, part) in parts {
        out.push_str(&text[done..range.start]);
        out.push_str(part.as_ref());
        done = range.end;
    }
    out + &text[done..]
}

/// Keeps a field's text from being taken for a placeholder.
pub(crate) fn mark_verbatim(object: &mut Object, path: &str) {
    match &mut object.body[VERBATIM] {
        Value::Array(paths) => paths.push(path.into()),
        other => *other = json!([path]),
    }
}

/// The placeholders of one field.
pub(crate) fn at(object: &Object, site: &Site) -> Vec<(Range<usize>, Placeholder)> {
    let found = find(&site.text);
    let is_verbatim = || object.body[VERBATIM].as_array().is_some_and(|paths| paths.iter().any(|p| *p == site.path));
    if found.is_empty() || is_verbatim() { Vec::new() } else { found }
}

pub(crate) fn find(text: &str) -> Vec<(Range<usize>, Placeholder)> {
    let parse = |start: usize| {
        let rest = &text[start + 1..];
        let end = rest.find(['<', '>']).filter(|&end| rest[end..].starts_with('>'))?;
        let (label, description) = rest[..end].split_once('|')?;
        let is_label = label.starts_with(char::is_alphabetic)
            && label.len() <= MAX_LABEL_BYTES
            && !label.contains(['\'', '"', '`', '\n']);
        // `a<b||c>d` is a condition.
        let placeholder = || Placeholder { label: label.trim().into(), description: description.trim().into() };
        (is_label && !description.starts_with('|')).then(|| (start..start + end + 2, placeholder()))
    };
    text.match_indices('<').filter_map(|(start, _)| parse(start)).collect()
}
