//! The function `eval`: sets fields, then removes fields.

use trawl_expr::Expr;
use trawl_model::config;

use super::removal::{Removal, Verdict};
use super::{Action, Function, field_path};
use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};
use crate::json::{Field, Key};

pub(super) struct Eval {
    add: Vec<Addition>,
    removal: Option<Removal>,
}

struct Addition {
    name: String,
    path: Vec<String>,
    value: Expression,
}

impl Eval {
    pub fn new(conf: &config::Eval, place: &str) -> Eval {
        let addition = |field: &config::Field| Addition {
            name: field.name.clone(),
            path: field_path::parse(&field.name),
            value: Expression { expr: Expr::or_literal(&field.value), place: format!("{place}, `{}`", field.name) },
        };
        Eval { add: conf.add.iter().map(addition).collect(), removal: Removal::new(&conf.keep, &conf.remove) }
    }
}

impl Function for Eval {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        binder.needs.written = true;
        let mut setters: Vec<_> = self.add.iter().map(|addition| Setter::new(addition, binder)).collect();
        let mut remover = self.removal.as_ref().map(|removal| Remover::new(removal, binder));
        Box::new(move |event| {
            setters.iter_mut().for_each(|setter| setter.apply(event));
            remover.iter_mut().for_each(|remover| remover.apply(event));
            true
        })
    }
}

struct Setter<'a> {
    formula: Formula<'a>,
    whole_name: Key,
    top: Key,
    below: &'a [String],
}

impl<'a> Setter<'a> {
    fn new(addition: &'a Addition, binder: &mut Binder<'a>) -> Self {
        let (whole_name, top) = (binder.event.intern(&addition.name), binder.event.intern(&addition.path[0]));
        Setter { formula: binder.formula(&addition.value), whole_name, top, below: &addition.path[1..] }
    }

    fn apply(&mut self, event: &mut Event<'_>) {
        let value = self.formula.value(event);
        if self.below.is_empty() {
            event.assign(self.top, value);
        } else if event.get(self.whole_name).is_some() {
            event.assign(self.whole_name, value);
        } else {
            let value = value.map(|value| value.to_string());
            if let Some(parent) = field_path::with_value(event.get(self.top), self.below, value.as_deref()) {
                event.set_json(self.top, parent);
            }
        }
    }
}

struct Remover<'a> {
    removal: &'a Removal,
    /// Set if no other field can be affected, so that the event need not be walked.
    named: Option<Vec<Key>>,
    /// By key: each name is judged once a chunk.
    verdicts: Vec<Option<Verdict>>,
}

impl<'a> Remover<'a> {
    fn new(removal: &'a Removal, binder: &mut Binder<'a>) -> Self {
        let named = removal.named_fields().map(|names| names.iter().map(|name| binder.event.intern(name)).collect());
        Remover { removal, named, verdicts: Vec::new() }
    }

    fn apply(&mut self, event: &mut Event<'_>) {
        self.verdicts.resize(event.keys().len(), None);
        for index in 0.. {
            let key = self.named.as_ref().map_or_else(|| event.key_at(index), |named| named.get(index).copied());
            let Some(key) = key else { return };
            let verdict =
                *self.verdicts[key.index()].get_or_insert_with(|| self.removal.judge(event.keys().name(key), None));
            if verdict.depends_on_members
                && let Some(object) = event.get(key).and_then(Field::json).filter(|json| json.starts_with('{'))
            {
                match self.removal.prune(event.keys().name(key), object, verdict.removed) {
                    Some(rest) => event.set_json(key, rest),
                    None => event.remove(key),
                }
            } else if verdict.removed {
                event.remove(key);
            }
        }
    }
}
