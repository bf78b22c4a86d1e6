//! The life of a job, one file a step. The transitions themselves, free of I/O, are in `rules`.

mod admit;
mod advance;
mod change;
mod checkpoint;
mod create;
mod discovery;
mod finish;
mod lead;
pub mod query;
pub mod rules;

pub use discovery::sift;
