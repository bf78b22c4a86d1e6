//! JavaScript expressions, the `C.*` functions, JavaScript regexes and timestamps.
//!
//! An expression is parsed once (`syntax`) to learn which fields it reads, and rewritten into a function of those
//! fields. The function runs in a QuickJS runtime that belongs to one thread and one [`Env`] (`engine`), where
//! `library` provides `C`.

mod bounds;
mod engine;
mod env;
mod error;
mod expr;
mod js_regex;
mod library;
pub mod lookup;
mod pruning;
mod search;
mod splice;
mod syntax;
#[cfg(test)]
mod tests;
pub mod time;
pub mod xml;

pub use bounds::{Bounds, Extent};
pub use engine::Arg;
pub use env::{Env, Secret};
pub use error::{SyntaxError, Thrown};
pub use expr::{Bound, Expr, as_request_field};
pub use js_regex::{GaveUp, JsRegex, Searcher, with_backtracks};
pub use splice::{Reading, splice};

/// An event, or any other JSON object.
pub type Map = serde_json::Map<String, serde_json::Value>;
