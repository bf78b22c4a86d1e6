//! One expression: compiling it, asking what it reads, and evaluating it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::engine::{Arg, Callable};
use crate::pruning::Logic;
use crate::syntax::{self, Analysis, Names, Program, Refusal};
use crate::{Bounds, Env, Map, SyntaxError, Thrown, library};

/// A compiled expression. Clones are cheap, and any thread can evaluate one.
#[derive(Clone)]
pub struct Expr(Arc<Compiled>);

struct Compiled {
    source: String,
    names: Names,
    body: Body,
    logic: Logic,
    unknown_functions: OnceLock<Vec<String>>,
}

impl Compiled {
    fn searched(&self, args: &[Arg<'_>]) -> Option<bool> {
        self.logic.searched(&|search| {
            let (_, arg) = self.names.fields.iter().zip(args).find(|(name, _)| **name == search.field)?;
            search.finds(arg.plain_text()?)
        })
    }
}

enum Body {
    Constant(Value),
    Code(Arc<str>),
    /// A source past a limit. Taking it for text would send code to a server, so it throws.
    Refused(Thrown),
}

/// Whether a REST field has one of the characters that make it an expression.
pub(crate) fn looks_like_code(source: &str) -> bool {
    source.contains(['\'', '"', '`', '(', ')'])
}

/// The source of a REST field whose value is exactly `text`.
pub fn as_request_field(text: &str) -> String {
    if looks_like_code(text) { Value::from(text).to_string() } else { text.to_owned() }
}

impl Expr {
    /// Compiles one expression. A leading `{` starts an object, and a semicolon may follow.
    pub fn compile(src: &str) -> Result<Expr, SyntaxError> {
        Ok(Expr::analysed(src, syntax::expression(src)?))
    }

    /// Compiles a field's value: text that does not parse is that text.
    pub fn or_literal(src: &str) -> Expr {
        match syntax::expression(src) {
            Ok(analysis) => Expr::analysed(src, analysis),
            Err(Refusal::Invalid(_)) => Expr::text(src),
            Err(Refusal::Unsupported(error)) => {
                Expr::new(src, Names::default(), Body::Refused(Thrown { message: error.message }), Logic::Unknown)
            }
        }
    }

    /// Compiles a part of a REST request: with no quote, backtick or parenthesis, or if it does not parse, it is text.
    pub fn request_field(src: &str) -> Expr {
        if looks_like_code(src) { Expr::or_literal(src) } else { Expr::text(src) }
    }

    /// Compiles statements that read and change `__e`. The value is `__e` as they leave it, at their end or a `return`.
    pub fn statements(src: &str) -> Result<Expr, SyntaxError> {
        Ok(Expr::analysed(src, Analysis { program: syntax::script(src)?, constant: None, logic: Logic::Unknown }))
    }

    /// An expression whose value is this text.
    pub fn text(source: &str) -> Expr {
        Expr::new(source, Names::default(), Body::Constant(source.into()), Logic::Unknown)
    }

    fn analysed(source: &str, Analysis { program: Program { code, names }, constant, logic }: Analysis) -> Expr {
        Expr::new(source, names, constant.map_or(Body::Code(code), Body::Constant), logic)
    }

    fn new(source: &str, names: Names, body: Body, logic: Logic) -> Expr {
        Expr(Arc::new(Compiled { source: source.to_owned(), names, body, logic, unknown_functions: OnceLock::new() }))
    }

    /// The text that it was compiled from.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The top-level fields that it reads: `a` for `a` or `a.b`, and `x.y` for `__e['x.y']`.
    pub fn fields(&self) -> &[String] {
        &self.0.names.fields
    }

    /// Whether it uses `__e` as a value, or with a key that is computed.
    pub fn reads_whole_event(&self) -> bool {
        self.0.names.whole_event
    }

    /// The only members of `__e` that it can read or change, if it names each of them.
    pub fn event_members(&self) -> Option<impl Iterator<Item = &str>> {
        (!self.0.names.reaches_any_member).then(|| self.0.names.members.iter().map(String::as_str))
    }

    /// Whether it reads `a.b`: by that path, as `__e['a.b']`, through a member of it, or by using all of `a`.
    pub fn mentions(&self, dotted: &str) -> bool {
        self.0.names.mentions(dotted)
    }

    /// Its value, if it is just a literal.
    pub fn constant(&self) -> Option<&Value> {
        match &self.0.body {
            Body::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The members of `C` that it names and that do not exist, such as `C.Time.strfime`.
    pub fn unknown_functions(&self) -> &[String] {
        self.0.unknown_functions.get_or_init(|| library::unknown(&self.0.names))
    }

    /// The ids that it gives to `C.Secret` as constants.
    pub fn secrets(&self) -> &[String] {
        &self.0.names.secrets
    }

    /// Its value over the fields of `scope`; `None` is `undefined`.
    pub fn eval(&self, env: &Env, scope: &Map) -> Result<Option<Value>, Thrown> {
        let whole = self.reads_whole_event().then(|| Value::Object(scope.clone()));
        let mut args = Arg::fields(self.fields(), scope);
        args.extend(whole.as_ref().map(Arg::Value));
        self.bind(env).value(&args)
    }

    /// False only if it is falsy whatever the fields outside `known` hold.
    pub fn may_hold(&self, env: &Env, known: &Map) -> bool {
        let truth = self.0.logic.truth(self.source(), &|part, _| part.truth_from(env, known));
        truth.or_else(|| self.constant().map(is_truthy)).unwrap_or(true)
    }

    /// False only if it is falsy for every event within `bounds`.
    pub fn may_hold_within(&self, env: &Env, bounds: &Bounds) -> bool {
        self.0.logic.truth(self.source(), &|part, comparison| bounds.truth(part, comparison, env)).unwrap_or(true)
    }

    /// Whether its value follows from its [`fields`](Self::fields) alone.
    pub fn is_pure(&self) -> bool {
        !self.0.names.whole_event && !self.0.names.volatile
    }

    /// Whether it is truthy, if `known` is all that it depends on.
    pub(crate) fn truth_from(&self, env: &Env, known: &Map) -> Option<bool> {
        let names = &self.0.names;
        if !self.is_pure() || !names.fields.iter().all(|field| known.contains_key(field)) {
            return None;
        }
        self.bind(env).test(&Arg::fields(&names.fields, known)).ok()
    }

    /// Readies it for many calls on this thread.
    pub fn bind<'a>(&'a self, env: &'a Env) -> Bound<'a> {
        Bound(match &self.0.body {
            Body::Constant(value) => Binding::Constant(value),
            Body::Code(code) => {
                Callable::new(env, code).map_or_else(Binding::Failed, |call| Binding::Function(call, &self.0))
            }
            Body::Refused(thrown) => Binding::Failed(thrown.clone()),
        })
    }
}

impl fmt::Debug for Expr {
    /// The source may hold a credential, so it is not shown.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expr").finish_non_exhaustive()
    }
}

/// An expression that is ready to run on this thread.
///
/// Its methods take an argument for each of [`Expr::fields`], then the whole event if [`Expr::reads_whole_event`].
pub struct Bound<'a>(Binding<'a>);

enum Binding<'a> {
    Constant(&'a Value),
    Function(Callable, &'a Compiled),
    Failed(Thrown),
}

impl Bound<'_> {
    /// Whether the result is truthy.
    pub fn test(&mut self, args: &[Arg<'_>]) -> Result<bool, Thrown> {
        match &self.0 {
            Binding::Constant(value) => Ok(is_truthy(value)),
            Binding::Function(function, compiled) => compiled.searched(args).map_or_else(|| function.test(args), Ok),
            Binding::Failed(thrown) => Err(thrown.clone()),
        }
    }

    /// The result as `JSON.stringify` would give it; `None` is `undefined`.
    pub fn value(&mut self, args: &[Arg<'_>]) -> Result<Option<Value>, Thrown> {
        match &self.0 {
            Binding::Constant(value) => Ok(Some((*value).clone())),
            Binding::Function(function, _) => function.value(args),
            Binding::Failed(thrown) => Err(thrown.clone()),
        }
    }
}

fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(_) | Value::Object(_) => true,
    }
}
