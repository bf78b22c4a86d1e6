//! Lists of patterns for the dotted paths of fields. In a list, the first that matches decides.

use wildmatch::WildMatchPattern;

use super::field_path;
use crate::event::{Event, is_internal};
use crate::formula::Binder;
use crate::json::Key;

pub(super) struct Wildcards(pub Vec<Term>);

pub(super) struct Term {
    pub negated: bool,
    pub text: String,
    /// Only `*` is special.
    pattern: WildMatchPattern<'*', '\0'>,
}

impl Term {
    fn new(term: &str) -> Term {
        let term = term.trim();
        let text = field_path::parse(term.trim_prefix('!')).join(".");
        Term { negated: term.starts_with('!'), pattern: WildMatchPattern::new(&text), text }
    }

    pub fn is_plain_name(&self) -> bool {
        !self.text.contains(['*', '.'])
    }

    pub fn matches(&self, path: &str) -> bool {
        if is_internal(path) { self.text == path } else { self.pattern.matches(path) }
    }

    /// Whether it could tell `path` and something inside it apart.
    pub fn reaches_into(&self, path: &str) -> bool {
        let is_inside = |text: &str| text.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
        match self.text.split_once('*') {
            None => is_inside(&self.text),
            Some(_) if self.text.ends_with('*') && self.matches(path) => false,
            Some((prefix, _)) => is_inside(prefix) || path.starts_with(prefix),
        }
    }
}

/// How much of a top-level field a list covers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coverage {
    Nothing,
    /// Ask about each path in it.
    Parts,
    Whole,
}

impl Wildcards {
    pub fn new(terms: &[String]) -> Wildcards {
        Wildcards(terms.iter().map(|term| Term::new(term)).collect())
    }

    /// What the first term that matches says.
    pub fn decide(&self, path: &str) -> Option<bool> {
        self.0.iter().find(|term| term.matches(path)).map(|term| !term.negated)
    }

    pub fn selects(&self, path: &str) -> bool {
        self.decide(path) == Some(true)
    }

    /// As `selects`, but a term that matches an object or array also matches all that it holds.
    pub fn covers(&self, path: &str) -> bool {
        let outward = || path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([path]);
        self.0.iter().find(|term| outward().any(|path| term.matches(path))).is_some_and(|term| !term.negated)
    }

    pub fn coverage(&self, name: &str) -> Coverage {
        match self.0.iter().take_while(|term| !term.matches(name)).any(|term| term.reaches_into(name)) {
            true => Coverage::Parts,
            false if self.covers(name) => Coverage::Whole,
            false => Coverage::Nothing,
        }
    }

    /// The top-level fields in which it can match anything.
    pub fn candidates(&self, binder: &mut Binder<'_>) -> Candidates {
        let named = |term: &Term| term.is_plain_name().then(|| binder.event.intern(&term.text));
        Candidates(self.0.iter().map(named).collect())
    }

    /// Asks for every field that it could match: the internal ones only by name.
    pub fn require(&self, binder: &mut Binder<'_>) {
        binder.needs.written = true;
        for term in self.0.iter().filter(|term| is_internal(&term.text)) {
            binder.needs.named.extend(term.text.split('.').next().map(|top| binder.event.intern(top)));
        }
    }
}

/// The fields that a list of plain names names, so that the event need not be walked. For any other list, all fields.
pub(super) struct Candidates(Option<Vec<Key>>);

impl Candidates {
    #[inline]
    pub fn key_at(&self, event: &Event<'_>, index: usize) -> Option<Key> {
        self.0.as_ref().map_or_else(|| event.key_at(index), |named| named.get(index).copied())
    }
}

/// What is known of each top-level name, which is judged once a chunk.
pub(super) struct Judged<T>(Vec<Option<T>>);

impl<T: Copy> Judged<T> {
    pub fn new() -> Self {
        Judged(Vec::new())
    }

    #[inline]
    pub fn get(&mut self, event: &Event<'_>, key: Key, judge: impl FnOnce(&str) -> T) -> T {
        if key.index() >= self.0.len() {
            self.0.resize(event.keys().len(), None);
        }
        *self.0[key.index()].get_or_insert_with(|| judge(event.keys().name(key)))
    }
}
