//! Names that reach into a field: `a.b`, `a['b.c']`, `a[0]`, or `'a.b'` for a name with a dot in it.

use crate::json::{self, Field};

/// Splits a name into its steps, of which there is at least one.
pub(super) fn parse(name: &str) -> Vec<String> {
    steps(name).filter(|steps| !steps.is_empty()).unwrap_or_else(|| vec![name.to_owned()])
}

fn steps(mut rest: &str) -> Option<Vec<String>> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let bracketed = rest.starts_with('[');
        rest = &rest[usize::from(bracketed)..];
        let step;
        (step, rest) = match rest.chars().next()? {
            quote @ ('\'' | '"') => rest[1..].split_once(quote)?,
            _ => rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len())),
        };
        if step.is_empty() {
            return None;
        }
        steps.push(step.to_owned());
        rest = if bracketed { rest.strip_prefix(']')? } else { rest };
        rest = rest.strip_prefix('.').unwrap_or(rest);
    }
    Some(steps)
}

/// `parent` with the JSON `value` at `path`, or with nothing there. Missing objects on the way are made.
///
/// `None` if the path runs into a string, a number or past the end of an array, or there is nothing to remove.
pub(super) fn with_value(parent: Option<Field<'_>>, path: &[String], value: Option<&str>) -> Option<String> {
    let (step, rest) = path.split_first()?;
    let child = |old: Option<Field<'_>>| match rest {
        [] => Some(value.map(str::to_owned)),
        _ => with_value(old, rest, value).map(Some),
    };
    let parent = match parent {
        None | Some(Field::Json("null")) => value.and(Some("{}"))?,
        Some(parent) => parent.json()?,
    };

    if parent.starts_with('[') {
        let mut elements: Vec<String> = json::elements(parent).map(Field::to_json).collect();
        let index: usize = step.parse().ok().filter(|index| *index <= elements.len())?;
        let new = child(elements.get(index).map(|element| Field::from_json(element)))?;
        elements.splice(index..elements.len().min(index + 1), new);
        return Some(format!("[{}]", elements.join(",")));
    }
    let mut members = json::members(parent)?;
    let index = members.iter().position(|(name, _)| name == step).unwrap_or(members.len());
    let new = child(members.get(index).map(|(_, old)| *old))?;
    members.splice(index..members.len().min(index + 1), new.as_deref().map(|new| (step.clone(), Field::Json(new))));
    Some(json::build(|out| json::write_object(members.iter().map(|(name, value)| (name.as_str(), *value)), out)))
}
