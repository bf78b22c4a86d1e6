//! Statements that change an event, such as a REST collector's `formatResultCode`.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::engine::{Arg, Callable};
use crate::syntax::{self, Program};
use crate::{Env, Map, SyntaxError, Thrown, library};

/// Compiled statements, in the dialect of expressions, that read and change `__e`.
#[derive(Clone)]
pub struct Script {
    program: Arc<Program>,
    unknown_functions: OnceLock<Vec<String>>,
}

impl Script {
    /// Compiles the statements. `return` ends them early.
    pub fn compile(src: &str) -> Result<Script, SyntaxError> {
        Ok(Script { program: Arc::new(syntax::script(src)?), unknown_functions: OnceLock::new() })
    }

    /// Runs them on `event`, and gives `__e` as they leave it.
    pub fn run(&self, env: &Env, event: Map) -> Result<Map, Thrown> {
        let event = Value::Object(event);
        let fields = self.program.names.fields.iter().map(|field| event.get(field).map_or(Arg::Undefined, Arg::Value));
        let args: Vec<Arg> = fields.chain([Arg::Value(&event)]).collect();
        match Callable::new(env, &self.program.code)?.value(&args)? {
            Some(Value::Object(changed)) => Ok(changed),
            _ => Err(Thrown { message: "TypeError: __e was replaced by something that is not an object".into() }),
        }
    }

    /// As [`Expr::unknown_functions`](crate::Expr::unknown_functions).
    pub fn unknown_functions(&self) -> &[String] {
        self.unknown_functions.get_or_init(|| library::unknown(&self.program.names))
    }

    /// As [`Expr::secrets`](crate::Expr::secrets).
    pub fn secrets(&self) -> &[String] {
        &self.program.names.secrets
    }

    /// As [`Expr::variables`](crate::Expr::variables).
    pub fn variables(&self) -> &[String] {
        &self.program.names.variables
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Script").finish_non_exhaustive()
    }
}
