//! The function `rename`: changes the names of top-level fields, or of the members of some objects.

use std::borrow::Cow;

use indexmap::IndexMap;
use trawl_model::config::functions;

use super::datum::{Datum, children, container, refilled};
use super::field_path::{self, Address, Name};
use super::locals::{Asker, Question};
use super::wildcards::Wildcards;
use super::{Action, Function, changing};
use crate::event::Event;
use crate::formula::Binder;
use crate::json::{self, Field};

pub(super) struct Rename {
    parents: Wildcards,
    pairs: Vec<(Name, Name)>,
    expression: Option<Question>,
    wildcard_depth: usize,
}

impl Rename {
    pub fn new(conf: &functions::Rename, place: &str) -> Result<Rename, String> {
        Ok(Rename {
            parents: Wildcards::new(&conf.base_fields),
            pairs: conf.rename.iter().map(|pair| (Name::new(&pair.current_name), Name::new(&pair.new_name))).collect(),
            expression: Question::compile(conf.rename_expr.as_deref(), "name, value", format!("{place}, renameExpr"))?,
            wildcard_depth: conf.wildcard_depth,
        })
    }

    /// The JSON of the value at `path`, with the members of each parent in it renamed. `None` if it has no parent.
    fn within(
        &self,
        (path, depth): (&str, usize),
        value: Field<'_>,
        asker: &mut Option<Asker<'_>>,
        event: &Event<'_>,
    ) -> Option<String> {
        let text = container(value)?;
        let terms = || self.parents.0.iter().filter(|term| depth <= self.wildcard_depth || !term.text.contains('*'));
        let mut changed = None;
        if terms().any(|term| term.reaches_into(path) || term.text.ends_with('*') && term.matches(path)) {
            let mut inside: Vec<_> =
                children(value).into_iter().map(|(step, child)| (step, Datum::Lent(child))).collect();
            for (step, child) in &mut inside {
                if let Some(json) = self.within((&format!("{path}.{step}"), depth + 1), child.field(), asker, event) {
                    *child = Datum::Json(json);
                }
            }
            changed = inside.iter().any(|(_, child)| matches!(child, Datum::Json(_))).then(|| refilled(text, &inside));
        }
        if text.starts_with('{') && terms().find(|term| term.matches(path)).is_some_and(|term| !term.negated) {
            return self.members(changed.unwrap_or_else(|| text.to_owned()), asker, event);
        }
        changed
    }

    fn members(&self, mut object: String, asker: &mut Option<Asker<'_>>, event: &Event<'_>) -> Option<String> {
        for (from, to) in &self.pairs {
            let moved = field_path::value_at(Field::Json(&object), &from.path).and_then(|value| {
                let rest = field_path::with_value(Some(Field::Json(&object)), &from.path, None)?;
                field_path::with_value(Some(Field::Json(&rest)), &to.path, Some(&value.to_json()))
            });
            object = moved.unwrap_or(object);
        }
        let Some(asker) = asker else { return Some(object) };
        let mut renamed = IndexMap::<Cow<'_, str>, _>::new();
        for (name, value) in json::members(&object)? {
            // As at the top level, a member that is renamed replaces one that has the name already.
            match asker.name(event, &name, value).filter(|new| *new != name) {
                Some(new) => _ = renamed.insert(new.into(), value),
                None => _ = renamed.entry(name).or_insert(value),
            }
        }
        Some(json::object(renamed.iter().map(|(name, value)| (&**name, *value))))
    }
}

impl Function for Rename {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        self.parents.require(binder);
        let mut asker = self.expression.as_ref().map(|expression| expression.start(binder));
        if self.parents.0.is_empty() {
            let pairs: Vec<_> = self.pairs.iter().map(|(from, to)| (from.write(binder), to.write(binder))).collect();
            return changing(move |event| {
                pairs.iter().for_each(|&(from, to)| move_field(from, to, event));
                if let Some((question, asker)) = self.expression.as_ref().zip(asker.as_mut()) {
                    rename_all(question, asker, event);
                }
            });
        }
        changing(move |event| {
            for index in 0.. {
                let Some(key) = event.key_at(index) else { return };
                let name = event.keys().name(key);
                if let Some(json) = event.get(key).and_then(|value| self.within((name, 0), value, &mut asker, event)) {
                    event.set_json(key, json);
                }
            }
        })
    }
}

/// A value that cannot have the new name, since that leads into a string or a number, keeps its own.
fn move_field(from: Address<'_>, to: Address<'_>, event: &mut Event<'_>) {
    let Some(value) = from.datum(event) else { return };
    let before = event.snapshot();
    if !(from.set(event, None) && to.set(event, Some(value))) {
        event.restore(&before);
    }
}

/// All fields move at once, so that two can swap names. One whose new name is not open to data keeps its own.
fn rename_all(question: &Question, asker: &mut Asker<'_>, event: &mut Event<'_>) {
    let mut moves = Vec::new();
    event.for_each_written(|key, value| {
        let name = event.keys().name(key);
        let new = asker.name(event, name, value).filter(|new| new != name);
        moves.extend(new.and_then(|new| Some((key, new, Datum::of(event, key)?))));
    });
    moves.iter().for_each(|(key, ..)| event.remove(*key));
    for (old, name, value) in moves {
        let key = event.admit(&name, || question.spells(&name)).unwrap_or(old);
        value.store(event, key);
    }
}
