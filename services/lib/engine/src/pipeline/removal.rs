//! Which fields the `keep` and `remove` lists take away, nested ones included.

use super::datum::{Datum, children, container, refilled};
use super::wildcards::{Term, Wildcards};
use crate::json::Field;

/// A pattern is tried on a field's dotted path, in which an element's step is its index. In each list, the first that matches decides.
pub(super) struct Removal {
    keep: Wildcards,
    pub remove: Wildcards,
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
        (!remove.is_empty()).then(|| Removal { keep: Wildcards::new(keep), remove: Wildcards::new(remove) })
    }

    /// Takes away all but `keep` and the internal fields.
    pub fn all_but(keep: &[String]) -> Removal {
        Removal { keep: Wildcards::new(keep), remove: Wildcards::new(&["*".into()]) }
    }

    /// Whether no term reaches into a value.
    pub fn is_blind(&self) -> bool {
        self.keep.0.iter().chain(&self.remove.0).all(Term::is_plain_name)
    }

    /// Judges the field at `path`, given its parent's path and whether that is removed.
    pub fn judge(&self, path: &str, parent: Option<(&str, bool)>) -> Verdict {
        let kept = self.keep.decide(path);
        // A field that is spared keeps its members, unless a term singles them out.
        let is_news = |term: &Term| kept == Some(false) || !parent.is_some_and(|(parent, _)| term.matches(parent));
        let removed = match self.remove.0.iter().find(|term| term.matches(path) && is_news(term)) {
            _ if kept == Some(true) => false,
            Some(term) => !term.negated,
            None => parent.is_some_and(|(_, removed)| removed),
        };
        Verdict {
            removed,
            depends_on_members: self.keep.0.iter().chain(&self.remove.0).any(|term| term.reaches_into(path)),
        }
    }

    /// What remains of a top-level field.
    pub fn remains<'t>(&self, name: &str, value: Datum<'t>) -> Option<Datum<'t>> {
        self.remains_after(self.judge(name, None), name, value)
    }

    /// The same, for a name that has been judged.
    pub fn remains_after<'t>(&self, verdict: Verdict, name: &str, value: Datum<'t>) -> Option<Datum<'t>> {
        match container(value.field()).filter(|_| verdict.depends_on_members) {
            Some(container) => self.prune(name, container, verdict.removed).map(Datum::Json),
            None => (!verdict.removed).then_some(value),
        }
    }

    /// What remains of the object or array at `path`. One that is removed remains only for the sake of what is kept.
    pub fn prune(&self, path: &str, container: &str, removed: bool) -> Option<String> {
        let (mut inner, mut remaining) = ([path, "."].concat(), Vec::new());
        for (step, value) in children(Field::Json(container)) {
            inner.replace_range(path.len() + 1.., &step);
            let verdict = self.judge(&inner, Some((path, removed)));
            remaining.extend(self.remains_after(verdict, &inner, Datum::Lent(value)).map(|rest| (step, rest)));
        }
        (!removed || !remaining.is_empty()).then(|| refilled(container, &remaining))
    }
}
