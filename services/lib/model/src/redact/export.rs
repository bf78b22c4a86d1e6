//! Exports without credentials, and the way back.

use std::collections::BTreeMap;

use serde_json::Value;

use super::locate::withheld;
use super::scan::Found;
use crate::schema::{self, Site};
use crate::{Object, Problems, Severity, placeholder};

/// What stands in an export where a credential is stored.
pub const MARK: &str = "__REDACTED__";
const UNCLEAR: &str = "is redacted, and its list has changed too much to tell which stored value it is: give the value";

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
    let mut stored_lists = stored.map_or_default(lists);
    let mut restored = edited.clone();
    let mut problems = Vec::new();
    for (key, sites) in lists(edited) {
        let originals = stored_lists.remove(&key).unwrap_or_default();
        let shown = |original| masked(original, &stored.map_or_default(|stored| withheld(stored, original)));
        let shown: Vec<_> = originals.iter().map(shown).collect();
        for (site, origin) in origins(&sites, &shown) {
            let original = stored.zip(origin.map(|index| &originals[index]));
            match original.and_then(|(stored, original)| unmask(edited, site, stored, original)) {
                Some(value) => site.set(&mut restored, value),
                None => {
                    let is_unclear = origin.is_none() && originals.len() > 1;
                    let why = if is_unclear { UNCLEAR } else { "is redacted, but no value is stored for it" };
                    problems.push(edited.problem(Severity::Error, &site.path, why));
                }
            }
        }
    }
    Problems::refuse_errors(problems)?;
    *edited = restored;
    Ok(())
}

/// The sites that only their position tells apart. A header or parameter goes by its name, so it may be moved.
fn lists(object: &Object) -> BTreeMap<String, Vec<Site>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for site in schema::read(object).sites {
        let outside_brackets: String = site.path.split(['[', ']']).step_by(2).collect();
        lists.entry(format!("{outside_brackets} {}", site.name.to_lowercase())).or_default().push(site);
    }
    lists
}

/// Each site that has a mark, and which of the stored ones it is, given how an export has `shown` those.
/// A wrong guess would send one host's credential to another, so what is in doubt has none.
fn origins<'a>(sites: &'a [Site], shown: &[String]) -> Vec<(&'a Site, Option<usize>)> {
    let is_marked = |text: &str| text.contains(MARK);
    let mut alike = BTreeMap::<&str, [Vec<usize>; 2]>::new();
    sites.iter().enumerate().for_each(|(at, site)| alike.entry(&site.text).or_default()[0].push(at));
    shown.iter().enumerate().for_each(|(at, text)| alike.entry(text).or_default()[1].push(at));
    let (mut found, mut edited, mut gone) = (vec![None; sites.len()], Vec::new(), Vec::new());
    for (_, [now, before]) in alike.into_iter().filter(|(text, _)| is_marked(text)) {
        if now.len() == before.len() {
            now.into_iter().zip(before).for_each(|(now, before)| found[now] = Some(before));
        } else if before.is_empty() {
            edited.extend(now);
        } else if now.is_empty() {
            gone.extend(before);
        } else if sites.len() == shown.len() {
            now.into_iter().filter(|at| before.binary_search(at).is_ok()).for_each(|at| found[at] = Some(at));
        }
    }
    if let (&[now], &[before]) = (&edited[..], &gone[..]) {
        found[now] = Some(before);
    }
    sites.iter().zip(found).filter(|(site, _)| is_marked(&site.text)).collect()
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
