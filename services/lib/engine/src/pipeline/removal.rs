//! Which fields the `keep` and `remove` lists take away, nested ones included.

use super::datum::Datum;
use super::wildcards::{Term, Wildcards};
use crate::json::{self, Field};

/// A pattern is tried on a field's dotted path. In each list, the first that matches decides.
pub(super) struct Removal {
    keep: Wildcards,
    remove: Vec<Term>,
}

/// What happens to a field.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub removed: bool,
    /// Whether a member of it could fare otherwise.
    pub depends_on_members: bool,
}

impl Removal {
    pub fn new(keep: &[String], remove: &[String]) -> Option<Removal> {
        (!remove.is_empty()).then(|| Removal { keep: Wildcards::new(keep), remove: Wildcards::new(remove).0 })
    }

    /// Takes away all but `keep` and the internal fields.
    pub fn all_but(keep: &[String]) -> Removal {
        Removal { keep: Wildcards::new(keep), remove: Wildcards::new(&["*".into()]).0 }
    }

    /// The only fields that it can touch, if no pattern makes that depend on the event.
    pub fn named_fields(&self) -> Option<Vec<&str>> {
        self.remove.iter().map(|term| (!term.text.contains(['*', '.'])).then_some(term.text.as_str())).collect()
    }

    /// Judges the field at `path`, given its parent's path and whether that is removed.
    pub fn judge(&self, path: &str, parent: Option<(&str, bool)>) -> Verdict {
        let kept = self.keep.decide(path);
        // A field that is spared keeps its members, unless a term singles them out.
        let is_news = |term: &Term| kept == Some(false) || !parent.is_some_and(|(parent, _)| term.matches(parent));
        let removed = match self.remove.iter().find(|term| term.matches(path) && is_news(term)) {
            _ if kept == Some(true) => false,
            Some(term) => !term.negated,
            None => parent.is_some_and(|(_, removed)| removed),
        };
        Verdict {
            removed,
            depends_on_members: self.keep.0.iter().chain(&self.remove).any(|term| term.reaches_into(path)),
        }
    }

    /// What remains of a top-level field.
    pub fn remains<'t>(&self, name: &str, value: Datum<'t>) -> Option<Datum<'t>> {
        self.remains_after(self.judge(name, None), name, value)
    }

    /// The same, for a name that has been judged.
    pub fn remains_after<'t>(&self, verdict: Verdict, name: &str, value: Datum<'t>) -> Option<Datum<'t>> {
        match value.field().json().filter(|json| verdict.depends_on_members && json.starts_with('{')) {
            Some(object) => self.prune(name, object, verdict.removed).map(Datum::Json),
            None => (!verdict.removed).then_some(value),
        }
    }

    /// What remains of the object at `path`. One that is removed remains only for the sake of members that are kept.
    pub fn prune(&self, path: &str, object: &str, removed: bool) -> Option<String> {
        let Some(members) = json::members(object) else { return (!removed).then(|| object.to_owned()) };
        let remains = |(name, value): (String, Field<'_>)| {
            let inner = format!("{path}.{name}");
            let verdict = self.judge(&inner, Some((path, removed)));
            let json = match value.json().filter(|json| verdict.depends_on_members && json.starts_with('{')) {
                Some(object) => self.prune(&inner, object, verdict.removed),
                None => (!verdict.removed).then(|| value.to_json()),
            };
            Some((name, json?))
        };
        let members: Vec<_> = members.into_iter().filter_map(remains).collect();
        let fields = members.iter().map(|(name, json)| (name.as_str(), Field::Json(json)));
        (!removed || !members.is_empty()).then(|| json::object(fields))
    }
}
