//! Keeps credentials out of exports, diffs and logs. `locate` alone decides what a credential is.

mod export;
mod locate;
mod redactor;
mod scan;

pub use export::{MARK, redact, restore};
pub(crate) use locate::values;
pub use redactor::Redactor;
