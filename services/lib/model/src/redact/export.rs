//! Exports without credentials, and the way back.

use std::collections::BTreeMap;

use serde_json::Value;

use super::locate::withheld;
use super::scan::Found;
use crate::schema::{self, Site};
use crate::{Object, Problems, Severity, placeholder};

/// What stands in an export where a credential is stored.
pub const MARK: &str = "__REDACTED__";

/// A copy that is safe to show. It states its id, so that it can be applied from a file of any name.
pub fn redact(object: &Object) -> Object {
    let mut copy = object.clone();
    for site in schema::read(object).sites {
        let found = withheld(object, &site);
        if !found.is_empty() {
            site.set(&mut copy, masked(&site, &found).into());
        }
    }
    if let Some(fields) = copy.body.as_object_mut().filter(|_| !object.states_id()) {
        fields.shift_insert(0, "id".into(), object.id.clone().into());
    }
    copy
}

fn masked(site: &Site, found: &[Found]) -> String {
    placeholder::replace(&site.text, found.iter().map(|found| (found.range.clone(), MARK)))
}

/// Puts the stored credentials back where an edited export has marks. A mark with nothing stored is an error, and
/// `edited` is then unchanged.
pub fn restore(edited: &mut Object, stored: Option<&Object>) -> Result<(), Problems> {
    let originals: BTreeMap<_, _> = stored.into_iter().flat_map(keyed_sites).collect();
    let mut restored = edited.clone();
    let mut problems = Vec::new();
    for (key, site) in keyed_sites(edited).into_iter().filter(|(_, site)| site.text.contains(MARK)) {
        match stored.zip(originals.get(&key)).and_then(|(stored, original)| unmask(edited, &site, stored, original)) {
            Some(value) => site.set(&mut restored, value),
            None => {
                problems.push(edited.problem(Severity::Error, &site.path, "is redacted, but no value is stored for it"))
            }
        }
    }
    Problems::refuse_errors(problems)?;
    *edited = restored;
    Ok(())
}

/// Sites under keys that survive reordering: a header or parameter goes by its name, not by its position.
fn keyed_sites(object: &Object) -> Vec<((String, usize), Site)> {
    let key = |site: &Site| {
        let outside_brackets: String = site.path.split(['[', ']']).step_by(2).collect();
        format!("{outside_brackets} {}", site.name.to_lowercase())
    };
    numbered(schema::read(object).sites, key)
}

/// Pairs each item with its key and with how many before it had that key.
fn numbered<T>(items: Vec<T>, key: impl Fn(&T) -> String) -> Vec<((String, usize), T)> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let number = |item: T| {
        let count = counts.entry(key(&item)).or_default();
        *count += 1;
        ((key(&item), *count), item)
    };
    items.into_iter().map(number).collect()
}

fn unmask(edited: &Object, site: &Site, stored: &Object, original: &Site) -> Option<Value> {
    let secrets = withheld(stored, original);
    if !secrets.is_empty() && site.text == masked(original, &secrets) {
        return stored.body.pointer(&original.pointer).cloned();
    }
    // The text around the marks was edited, so each is matched by its label. One that replaced a credential known
    // only by its look has no label any more.
    let labels: BTreeMap<usize, String> =
        withheld(edited, site).into_iter().map(|found| (found.range.start, found.label)).collect();
    let marks: Vec<usize> = site.text.match_indices(MARK).map(|(start, _)| start).collect();
    let secrets: BTreeMap<_, _> = numbered(secrets, |found| found.label.clone()).into_iter().collect();
    let parts = numbered(marks, |start| labels.get(start).cloned().unwrap_or_else(|| "random".into()));
    // A whole field cannot be put inside other text: it may be code.
    let part =
        |key| secrets.get(key).filter(|found| !found.label.is_empty()).map(|found| &original.text[found.range.clone()]);
    let parts = parts.iter().map(|(key, start)| Some((*start..start + MARK.len(), part(key)?)));
    Some(placeholder::replace(&site.text, parts.collect::<Option<Vec<_>>>()?).into())
}
