//! Runs compiled functions in QuickJS, within limits of time, memory and stack.
//!
//! A thread has one runtime for each [`Env`], so nothing that one job's expressions change or read is in reach of
//! another's.

mod convert;
mod time_limit;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use rquickjs::context::EvalOptions;
use rquickjs::function::Args;
use rquickjs::{Coerced, Context, Ctx, Function, Persistent, Runtime, qjs};
use serde_json::Value;

pub use convert::Arg;
pub(crate) use convert::{Bytes, Json, MAX_SAFE_INTEGER, Text, json_number};

use crate::env::Surroundings;
use crate::{Env, Thrown, library};
use time_limit::{Allowance, Stopwatch};

/// Room for a few copies of the largest event.
const MEMORY_BYTES: usize = 512 << 20;
/// Well within the 2 MiB that Rust and Tokio give a thread.
const STACK_BYTES: usize = 768 << 10;
const ENGINES_PER_THREAD: usize = 16;
const FUNCTIONS_PER_ENGINE: usize = 1024;
const MAX_MESSAGE_CHARS: usize = 500;

thread_local! {
    /// Least recently used first.
    static ENGINES: RefCell<Vec<Rc<Engine>>> = const { RefCell::new(Vec::new()) };
}

struct Engine {
    // Declared before `context`, because a runtime must outlive its values.
    functions: RefCell<HashMap<Arc<str>, Rc<Compiled>>>,
    context: Context,
    stopwatch: Rc<Stopwatch>,
    env: Weak<Surroundings>,
}

struct Compiled {
    function: Persistent<Function<'static>>,
    allowance: Allowance,
}

impl Engine {
    fn for_env(env: &Env) -> Result<Rc<Engine>, Thrown> {
        ENGINES.with_borrow_mut(|engines| {
            engines.retain(|engine| engine.env.strong_count() > 0);
            let engine = match engines.iter().position(|engine| engine.env.as_ptr() == Arc::as_ptr(&env.0)) {
                Some(position) => engines.remove(position),
                None => Rc::new(Engine::start(env)?),
            };
            if engines.len() == ENGINES_PER_THREAD {
                engines.remove(0);
            }
            engines.push(engine.clone());
            Ok(engine)
        })
    }

    fn start(env: &Env) -> Result<Engine, Thrown> {
        let failed = |error| Thrown { message: format!("the JavaScript engine did not start: {error}") };
        let runtime = Runtime::new().map_err(failed)?;
        runtime.set_memory_limit(MEMORY_BYTES);
        runtime.set_max_stack_size(STACK_BYTES);
        let stopwatch = Rc::new(Stopwatch::default());
        let polled = stopwatch.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || polled.poll())));
        let context = Context::full(&runtime).map_err(failed)?;
        let engine = Engine { functions: RefCell::default(), context, stopwatch, env: Arc::downgrade(&env.0) };
        engine.run(&Allowance::default(), |ctx| library::install(ctx, env))?;
        Ok(engine)
    }

    fn compile(&self, code: &Arc<str>) -> Result<Rc<Compiled>, Thrown> {
        let mut functions = self.functions.borrow_mut();
        if let Some(compiled) = functions.get(code) {
            return Ok(compiled.clone());
        }
        let allowance = Allowance::default();
        let function = self.run(&allowance, |ctx| {
            let mut options = EvalOptions::default();
            options.strict = false;
            // The text goes in as a C string. A NUL can only be in a literal or a comment, where an escape does as well.
            let function: Function = ctx.eval_with_options(code.replace('\0', "\\x00"), options)?;
            Ok(Persistent::save(ctx, function))
        })?;
        if functions.len() == FUNCTIONS_PER_ENGINE {
            functions.clear();
        }
        let compiled = Rc::new(Compiled { function, allowance });
        functions.insert(code.clone(), compiled.clone());
        Ok(compiled)
    }

    #[inline]
    fn run<T>(&self, allowance: &Allowance, work: impl FnOnce(&Ctx) -> rquickjs::Result<T>) -> Result<T, Thrown> {
        self.stopwatch.reset(allowance);
        self.context.with(|ctx| {
            // SAFETY: the runtime is alive and belongs to this thread. The call only records the stack pointer, so that
            // the stack limit counts from here and not from where the runtime was made.
            unsafe { qjs::JS_UpdateStackTop(self.context.get_runtime_ptr()) };
            work(&ctx).map_err(|error| self.thrown(&ctx, &error, allowance))
        })
    }

    #[cold]
    fn thrown(&self, ctx: &Ctx, error: &rquickjs::Error, allowance: &Allowance) -> Thrown {
        let exception = ctx.catch();
        let mut message = if self.stopwatch.expired() {
            allowance.overrun()
        } else if !error.is_exception() {
            error.to_string()
        } else if exception.is_null() {
            // What QuickJS throws when it has no room left for an error.
            "out of memory".to_owned()
        } else {
            exception.get::<Text>().map_or_else(|_| "an exception that has no text".to_owned(), |text| text.0)
        };
        if let Some(env) = self.env.upgrade() {
            message = env.mask_secrets(message);
        }
        Thrown { message: message.chars().take(MAX_MESSAGE_CHARS).collect() }
    }
}

/// A function in this thread's engine for one `Env`.
pub(crate) struct Callable {
    // Declared before `engine`, because a runtime must outlive its values.
    compiled: Rc<Compiled>,
    engine: Rc<Engine>,
}

impl Callable {
    /// Compiles `code`, a function expression, unless this thread already has.
    pub fn new(env: &Env, code: &Arc<str>) -> Result<Callable, Thrown> {
        let engine = Engine::for_env(env)?;
        Ok(Callable { compiled: engine.compile(code)?, engine })
    }

    pub fn test(&self, args: &[Arg]) -> Result<bool, Thrown> {
        self.engine.run(&self.compiled.allowance, |ctx| {
            let result = self.call(ctx, args)?;
            result.as_bool().map_or_else(|| result.get::<Coerced<bool>>().map(|truth| truth.0), Ok)
        })
    }

    pub fn value(&self, args: &[Arg]) -> Result<Option<Value>, Thrown> {
        self.engine.run(&self.compiled.allowance, |ctx| convert::to_json(ctx, self.call(ctx, args)?))
    }

    #[inline]
    fn call<'js>(&self, ctx: &Ctx<'js>, args: &[Arg]) -> rquickjs::Result<rquickjs::Value<'js>> {
        let mut converted = Args::new(ctx.clone(), args.len());
        for arg in args {
            converted.push_arg(arg.to_js(ctx)?)?;
        }
        converted.apply(&self.compiled.function.clone().restore(ctx)?)
    }
}

/// How many engines this thread holds, and how many functions are in them.
#[cfg(test)]
pub(crate) fn held() -> (usize, usize) {
    ENGINES.with_borrow(|engines| (engines.len(), engines.iter().map(|engine| engine.functions.borrow().len()).sum()))
}
