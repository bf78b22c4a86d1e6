//! Runs expressions on events, passing each only the fields that it reads.

use std::cell::RefCell;

use serde_json::Value;
use trawl_expr::{Arg, Bound, Env, Expr, Thrown};

use crate::event::Event;
use crate::json::{self, Field, Key};

/// How many thrown errors are logged. All are counted.
pub(crate) const MAX_NOTES: usize = 5;

/// An expression of the configuration. Messages name its place, since its text may hold a credential.
pub(crate) struct Expression {
    pub expr: Expr,
    pub place: String,
}

impl Expression {
    pub fn compile(source: &str, place: String) -> Result<Expression, String> {
        match Expr::compile(source) {
            Ok(expr) => Ok(Expression { expr, place }),
            Err(error) => Err(format!("{place}: {error}")),
        }
    }

    /// Compiles a filter. `None` lets everything pass.
    pub fn filter(source: &str, place: String) -> Result<Option<Expression>, String> {
        if matches!(source.trim(), "" | "true") { Ok(None) } else { Expression::compile(source, place).map(Some) }
    }
}

/// The errors that expressions threw.
#[derive(Default)]
pub(crate) struct Faults {
    pub count: u64,
    pub notes: Vec<String>,
}

/// Prepares one chunk's expressions, and learns from them which fields are worth extracting.
pub(crate) struct Binder<'a> {
    env: &'a Env,
    faults: &'a RefCell<Faults>,
    pub event: Event<'a>,
    pub needs: Needs,
    /// How many the chunk has.
    pub records: usize,
}

/// The fields that something looks at.
#[derive(Default)]
pub(crate) struct Needs {
    pub named: Vec<Key>,
    /// Every field that is not internal.
    pub written: bool,
    pub everything: bool,
    /// The event's [`Place`](crate::pipeline::Place).
    pub place: bool,
    /// Something treats events differently, or must be given each of them.
    pub each_event: bool,
}

impl<'a> Binder<'a> {
    pub fn new(env: &'a Env, faults: &'a RefCell<Faults>) -> Self {
        Binder { env, faults, event: Event::new(), needs: Needs::default(), records: 0 }
    }

    pub fn formula(&mut self, expression: &'a Expression) -> Formula<'a> {
        self.bind(&expression.expr, &expression.place)
    }

    fn bind(&mut self, expr: &'a Expr, place: &'a str) -> Formula<'a> {
        let keys: Vec<Key> = expr.fields().iter().map(|name| self.event.intern(name)).collect();
        self.needs.named.extend(&keys);
        self.needs.each_event = true;
        self.needs.everything |= expr.reads_whole_event();
        Formula {
            place,
            whole: expr.reads_whole_event(),
            members: expr.event_members().map(|names| names.map(|name| self.event.intern(name)).collect()),
            bound: expr.bind(self.env),
            keys,
            faults: self.faults,
            is_discreet: false,
        }
    }

    /// `name = expr`, as in a rule's fields or a collector's.
    pub fn assignments(&mut self, fields: &'a [(String, Expr)]) -> Assignments<'a> {
        Assignments(fields.iter().map(|(name, expr)| (self.event.intern(name), self.bind(expr, name))).collect())
    }
}

/// An expression that is ready for one chunk's events. If it throws, its value is `undefined`.
pub(crate) struct Formula<'a> {
    place: &'a str,
    whole: bool,
    /// The only fields that it needs in `__e`, if it names each of them.
    pub members: Option<Vec<Key>>,
    bound: Bound<'a>,
    /// The fields that it reads.
    pub keys: Vec<Key>,
    faults: &'a RefCell<Faults>,
    is_discreet: bool,
}

impl<'a> Formula<'a> {
    /// Whether the value is truthy; `None` if it threw.
    pub fn test(&mut self, event: &Event<'_>) -> Option<bool> {
        self.test_with(event, &[])
    }

    pub fn value(&mut self, event: &Event<'_>) -> Option<Value> {
        self.value_with(event, &[])
    }

    /// As `test`, with `locals` in place of the fields of their names.
    pub fn test_with(&mut self, event: &Event<'_>, locals: &[(Key, Field<'_>)]) -> Option<bool> {
        self.call(event, locals, Bound::test)
    }

    /// As `value`, with `locals` in place of the fields of their names.
    pub fn value_with(&mut self, event: &Event<'_>, locals: &[(Key, Field<'_>)]) -> Option<Value> {
        self.call(event, locals, Bound::value).flatten()
    }

    /// Keeps what it throws out of the log, since that may quote what it was given.
    pub fn discreet(self) -> Self {
        Formula { is_discreet: true, ..self }
    }

    fn call<T>(
        &mut self,
        event: &Event<'_>,
        locals: &[(Key, Field<'_>)],
        run: impl FnOnce(&mut Bound<'a>, &[Arg<'_>]) -> Result<T, Thrown>,
    ) -> Option<T> {
        let whole = self.whole.then(|| match &self.members {
            Some(keys) => json::object(keys.iter().filter_map(|&key| Some((event.keys().name(key), event.get(key)?)))),
            None => event.to_json(),
        });
        let local = |key: Key| locals.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        let args = self
            .keys
            .iter()
            .map(|&key| arg(local(key).or_else(|| event.get(key))))
            .chain(whole.as_deref().map(Arg::Json));
        let mut few = [Arg::Undefined; 4];
        let result = match self.keys.len() + usize::from(whole.is_some()) {
            count if count <= few.len() => {
                few.iter_mut().zip(args).for_each(|(place, arg)| *place = arg);
                run(&mut self.bound, &few[..count])
            }
            _ => run(&mut self.bound, &args.collect::<Vec<_>>()),
        };
        result.inspect_err(|thrown| self.report(thrown)).ok()
    }

    #[cold]
    fn report(&self, thrown: &Thrown) {
        let mut faults = self.faults.borrow_mut();
        faults.count += 1;
        if faults.notes.len() < MAX_NOTES {
            let why = if self.is_discreet { "its message is withheld".into() } else { thrown.to_string() };
            let note = format!("{}: the expression threw, and gave undefined: {why}", self.place);
            if !faults.notes.contains(&note) {
                faults.notes.push(note);
            }
        }
    }
}

#[inline]
fn arg(value: Option<Field<'_>>) -> Arg<'_> {
    match value {
        None => Arg::Undefined,
        Some(Field::Text(text)) => Arg::Str(text),
        Some(Field::Quoted(json)) => Arg::Str(json::unquote(json)),
        Some(Field::Time(ms)) => Arg::Number(ms as f64 / 1000.0),
        Some(Field::Json(json)) => json.parse::<i32>().map_or(Arg::Json(json), |small| Arg::Number(small.into())),
    }
}

/// Top-level fields that are set in order, each seeing the ones before it.
pub(crate) struct Assignments<'a>(Vec<(Key, Formula<'a>)>);

impl Assignments<'_> {
    #[inline(always)]
    pub fn apply(&mut self, event: &mut Event<'_>) {
        for (key, formula) in &mut self.0 {
            let value = formula.value(event);
            event.claim(*key);
            event.assign(*key, value);
        }
    }
}
