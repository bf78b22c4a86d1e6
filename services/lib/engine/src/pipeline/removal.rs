//! Which fields the `keep` and `remove` lists of an `eval` take away, nested ones included.

use wildmatch::WildMatchPattern;

use super::field_path;
use crate::event::is_internal;
use crate::json::{self, Field};

/// A pattern is tried on a field's dotted path. In each list, the first that matches decides.
pub(super) struct Removal {
    keep: Vec<Term>,
    remove: Vec<Term>,
}

struct Term {
    negated: bool,
    text: String,
    /// Only `*` is special.
    pattern: WildMatchPattern<'*', '\0'>,
}

/// What happens to a field.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub removed: bool,
    /// Whether a member of it could fare otherwise.
    pub depends_on_members: bool,
}

impl Term {
    fn new(term: &str) -> Term {
        let term = term.trim();
        let text = field_path::parse(term.strip_prefix('!').unwrap_or(term)).join(".");
        Term { negated: term.starts_with('!'), pattern: WildMatchPattern::new(&text), text }
    }

    fn matches(&self, path: &str) -> bool {
        if is_internal(path) { self.text == path } else { self.pattern.matches(path) }
    }

    /// Whether it could tell `path` and something inside it apart.
    fn reaches_into(&self, path: &str) -> bool {
        let inside = format!("{path}.");
        match self.text.split_once('*') {
            None => self.text.starts_with(&inside),
            Some(_) if self.text.ends_with('*') && self.matches(path) => false,
            Some((prefix, _)) => prefix.starts_with(&inside) || inside.starts_with(prefix),
        }
    }
}

impl Removal {
    pub fn new(keep: &[String], remove: &[String]) -> Option<Removal> {
        let terms = |list: &[String]| list.iter().map(|term| Term::new(term)).collect();
        (!remove.is_empty()).then(|| Removal { keep: terms(keep), remove: terms(remove) })
    }

    /// The only fields that it can touch, if no pattern makes that depend on the event.
    pub fn named_fields(&self) -> Option<Vec<&str>> {
        self.remove.iter().map(|term| (!term.text.contains(['*', '.'])).then_some(term.text.as_str())).collect()
    }

    /// Judges the field at `path`, given its parent's path and whether that is removed.
    pub fn judge(&self, path: &str, parent: Option<(&str, bool)>) -> Verdict {
        let kept = self.keep.iter().find(|term| term.matches(path)).map(|term| !term.negated);
        // A field that is spared keeps its members, unless a term singles them out.
        let is_news = |term: &Term| kept == Some(false) || !parent.is_some_and(|(parent, _)| term.matches(parent));
        let removed = match self.remove.iter().find(|term| term.matches(path) && is_news(term)) {
            _ if kept == Some(true) => false,
            Some(term) => !term.negated,
            None => parent.is_some_and(|(_, removed)| removed),
        };
        Verdict {
            removed,
            depends_on_members: self.keep.iter().chain(&self.remove).any(|term| term.reaches_into(path)),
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
        (!removed || !members.is_empty()).then(|| json::build(|out| json::write_object(fields, out)))
    }
}
