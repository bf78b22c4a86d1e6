//! A pattern in the `regex` crate, which searches in linear time, and how much of its answer is JavaScript's too.

use regex::Regex;
use regex_syntax::hir::{Hir, HirKind, Repetition};
use regress::Flags;

use super::translate::translate;

/// What the two engines agree on. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Agreement {
    /// Whether there is a match, and where to look for it.
    Start,
    Range,
    Groups,
}

#[derive(Clone)]
pub(super) struct Linear {
    pub regex: Regex,
    pub agreement: Agreement,
    /// Its match takes in the line end before JavaScript's.
    pub starts_early: bool,
}

impl Linear {
    /// `None` if only backtracking can search for the pattern.
    pub fn new(source: &str, flags: Flags) -> Option<Linear> {
        let translation = translate(source, flags)?;
        let regex = Regex::new(&translation.pattern).ok()?;
        let agreement = match agreement(&regex_syntax::parse(&translation.pattern).ok()?) {
            _ if translation.starts_early || translation.ends_late => Agreement::Start,
            // `regex` leaves out a last group that never takes part, as in `(a){0}`.
            Agreement::Groups if regex.captures_len() <= translation.groups => Agreement::Range,
            agreement => agreement,
        };
        Some(Linear { regex, agreement, starts_early: translation.starts_early })
    }
}

fn agreement(tree: &Hir) -> Agreement {
    let own =
        if let HirKind::Repetition(repetition) = tree.kind() { of_repetition(repetition) } else { Agreement::Groups };
    tree.kind().subs().iter().map(agreement).fold(own, Agreement::min)
}

/// JavaScript refuses a round that matches nothing, and forgets the groups of each round when the next begins.
fn of_repetition(Repetition { max, sub, .. }: &Repetition) -> Agreement {
    let may_be_empty = sub.properties().minimum_len() == Some(0);
    let groups = sub.properties().explicit_captures_len();
    let has_optional_group = sub.properties().static_explicit_captures_len() != Some(groups);
    if may_be_empty && may_prefer_less(sub) {
        Agreement::Start
    } else if (may_be_empty && groups > 0) || (has_optional_group && *max != Some(1)) {
        Agreement::Range
    } else {
        Agreement::Groups
    }
}

fn may_prefer_less(tree: &Hir) -> bool {
    matches!(tree.kind(), HirKind::Alternation(_) | HirKind::Repetition(Repetition { greedy: false, .. }))
        || tree.kind().subs().iter().any(may_prefer_less)
}
