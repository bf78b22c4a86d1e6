//! Ids: each is used once, and each that is named exists.

use std::collections::{BTreeMap, BTreeSet};

use super::Report;
use crate::problem::nearest;
use crate::schema::Site;
use crate::{Kind, Object, Problem, Severity, builtin, needs, placeholder};

/// A suggestion is sought among this many ids, so that many gaps among many objects stay quick to report.
const MAX_CANDIDATES: usize = 200;

/// The ids of each kind, with their origins.
pub struct Names<'a>(BTreeMap<Kind, BTreeMap<&'a str, &'a str>>);

impl<'a> Names<'a> {
    /// Indexes the objects, and reports the ids that are used twice.
    pub fn new(objects: &'a [Object], problems: &mut Vec<Problem>) -> Names<'a> {
        let mut names: BTreeMap<Kind, BTreeMap<&str, &str>> = BTreeMap::new();
        for object in objects {
            let ids = names.entry(object.kind).or_default();
            let message = match (ids.get(object.id.as_str()), ids.values().next()) {
                (Some(origin), _) => Some(format!("this id is also used in {origin}")),
                (_, Some(origin)) if matches!(object.kind, Kind::Routes | Kind::Group) => {
                    Some(format!("there can be only one {} object, and {origin} has another", object.kind))
                }
                _ => None,
            };
            problems.extend(message.map(|message| object.problem(Severity::Error, "id", message)));
            ids.entry(&object.id).or_insert(&object.origin);
        }
        Names(names)
    }

    /// Reports what the sites name that is not there.
    pub fn check(&self, sites: &[Site], report: &mut Report<'_>) {
        let mut reported = BTreeSet::new();
        for site in sites.iter().filter(|site| site.in_use) {
            for (kind, id) in needs::named_at(site) {
                let given = self.0.get(&kind);
                if given.is_some_and(|ids| ids.contains_key(id.as_str()))
                    || builtin::names().any(|name| name == (kind, &id))
                    || !placeholder::find(&id).is_empty()
                    || !reported.insert((kind, id.clone()))
                {
                    continue;
                }
                let beside = given.into_iter().flat_map(|ids| ids.keys().copied().take(MAX_CANDIDATES));
                let built_in = builtin::names().filter(|name| name.0 == kind).map(|name| name.1);
                let guess =
                    nearest(&id, built_in).filter(|(_, likeness)| *likeness > 0.7).or_else(|| nearest(&id, beside));
                let hint = guess.map_or_default(|(name, _)| format!("; the nearest is `{name}`"));
                match kind {
                    // Secrets may be stored elsewhere, and an expression may allow for a variable that is not set.
                    Kind::Secret | Kind::Variable => {
                        report.warning(&site.path, format!("no {kind} `{id}` is among these objects{hint}"));
                    }
                    _ => report.unfinished(&site.path, format!("there is no {kind} `{id}`{hint}")),
                }
            }
        }
    }
}
