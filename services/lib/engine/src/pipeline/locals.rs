//! Expressions that see a few values beside the event's fields, such as the `name` and `value` of one of them.

use foldhash::HashMap;
use serde_json::Value;

use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};
use crate::json::{Field, Key};

/// What stands for each value. As parameters, the locals hide no field from `__e.name`.
const STAND_INS: [&str; 3] = ["__local0", "__local1", "__local2"];

/// An expression over up to three locals.
pub(super) struct Question {
    call: Expression,
    /// As the configuration has it.
    body: String,
}

impl Question {
    /// `parameters` names the locals, with commas between them.
    pub fn compile(source: Option<&str>, parameters: &str, place: String) -> Result<Option<Question>, String> {
        let Some(source) = source else { return Ok(None) };
        let body = source.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let call = format!("(({parameters}) => ({body}\n))({})", STAND_INS.join(", "));
        Expression::compile(&call, place).map(|call| Some(Question { call, body: body.to_owned() }))
    }

    /// Whether its text has this name in it.
    pub fn spells(&self, name: &str) -> bool {
        self.body.contains(name)
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Asker<'a> {
        let expr = &self.call.expr;
        let sees_only_locals = expr.is_pure() && expr.fields().iter().all(|name| STAND_INS.contains(&name.as_str()));
        Asker {
            formula: binder.formula(&self.call),
            keys: STAND_INS.map(|name| binder.event.intern(name)),
            new_names: (sees_only_locals && !self.spells("value")).then(HashMap::default),
        }
    }
}

/// A question that is ready for one chunk's events.
pub(super) struct Asker<'a> {
    formula: Formula<'a>,
    keys: [Key; 3],
    /// What each name became, if that depends on nothing else.
    new_names: Option<HashMap<String, String>>,
}

impl Asker<'_> {
    pub fn value<const N: usize>(&mut self, event: &Event<'_>, locals: [Field<'_>; N]) -> Option<Value> {
        self.formula.value_with(event, &self.keyed(locals))
    }

    pub fn holds<const N: usize>(&mut self, event: &Event<'_>, locals: [Field<'_>; N]) -> bool {
        self.formula.test_with(event, &self.keyed(locals)) == Some(true)
    }

    /// What it makes of a field's `name` and `value`, if that is text that can name a field.
    pub fn name(&mut self, event: &Event<'_>, name: &str, value: Field<'_>) -> Option<String> {
        if let Some(known) = self.new_names.as_ref().and_then(|names| names.get(name)) {
            return Some(known.clone());
        }
        match self.value(event, [Field::Text(name), value])? {
            Value::String(new) if !new.is_empty() => {
                self.new_names.iter_mut().for_each(|names| _ = names.insert(name.to_owned(), new.clone()));
                Some(new)
            }
            _ => None,
        }
    }

    fn keyed<'l, const N: usize>(&self, locals: [Field<'l>; N]) -> [(Key, Field<'l>); N] {
        std::array::from_fn(|index| (self.keys[index], locals[index]))
    }
}
