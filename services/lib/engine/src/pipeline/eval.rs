//! The function `eval`: sets fields, then removes fields.

use trawl_expr::Expr;
use trawl_model::config::{self, functions};

use super::datum::{Datum, container};
use super::field_path::{Address, Name};
use super::removal::{Removal, Verdict};
use super::wildcards::{Candidates, Judged};
use super::{Action, Function, changing};
use crate::answers::Answers;
use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};

pub(super) struct Eval {
    add: Additions,
    removal: Option<Removal>,
}

impl Eval {
    pub fn new(conf: &functions::Eval, place: &str) -> Eval {
        Eval { add: Additions::new(&conf.add, place), removal: Removal::new(&conf.keep, &conf.remove) }
    }
}

impl Function for Eval {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        binder.needs.written = true;
        let mut setter = self.add.start(binder);
        let mut remover = self.removal.as_ref().map(|removal| Remover::new(removal, binder));
        changing(move |event| {
            setter.apply(event);
            remover.iter_mut().for_each(|remover| remover.apply(event));
        })
    }

    fn is_blind(&self) -> bool {
        self.add.0.is_empty() && self.removal.as_ref().is_none_or(Removal::is_blind)
    }
}

/// Fields to set, in order.
pub(super) struct Additions(Vec<(Name, Expression)>);

impl Additions {
    pub fn new(fields: &[config::Field], place: &str) -> Additions {
        let addition = |config::Field { name, value }: &config::Field| {
            (Name::new(name), Expression { expr: Expr::or_literal(value), place: format!("{place}, `{name}`") })
        };
        Additions(fields.iter().map(addition).collect())
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Setter<'a> {
        let start = |(name, value): &'a (Name, Expression)| {
            (name.write(binder), binder.formula(value), Answers::new(&value.expr))
        };
        Setter(self.0.iter().map(start).collect())
    }
}

/// Additions that are ready for one chunk's events.
pub(super) struct Setter<'a>(Vec<(Address<'a>, Formula<'a>, Answers<Datum<'static>>)>);

impl Setter<'_> {
    pub fn apply(&mut self, event: &mut Event<'_>) {
        for (address, formula, answers) in &mut self.0 {
            let value = answers.get(formula, event, |formula| formula.value(event).map(Datum::computed));
            address.set(event, value);
        }
    }
}

struct Remover<'a> {
    removal: &'a Removal,
    candidates: Candidates,
    verdicts: Judged<Verdict>,
}

impl<'a> Remover<'a> {
    fn new(removal: &'a Removal, binder: &mut Binder<'a>) -> Self {
        Remover { removal, candidates: removal.remove.candidates(binder), verdicts: Judged::new() }
    }

    fn apply(&mut self, event: &mut Event<'_>) {
        for index in 0.. {
            let Some(key) = self.candidates.key_at(event, index) else { return };
            let verdict = self.verdicts.get(event, key, |name| self.removal.judge(name, None));
            if verdict.depends_on_members
                && let Some(nested) = event.get(key).and_then(container)
            {
                match self.removal.prune(event.keys().name(key), nested, verdict.removed) {
                    Some(rest) => event.set_json(key, rest),
                    None => event.remove(key),
                }
            } else if verdict.removed {
                event.remove(key);
            }
        }
    }
}
