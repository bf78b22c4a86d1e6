//! Trawl's configuration and the other plain values that every service shares. No I/O.
//!
//! A file becomes [`Object`]s through [`read_objects`]; they keep the JSON as the user wrote it, and are what is stored
//! and exported. [`check`] says what is wrong with them. For a run, [`needed_by`] picks those that a collector uses,
//! and [`Catalog::ready`] turns them into the types of [`config`].

mod builtin;
mod catalog;
mod check;
pub mod config;
mod file;
pub mod import;
pub mod job;
mod location;
mod needs;
mod object;
pub mod path;
pub mod placeholder;
mod problem;
mod redact;
mod schema;
mod secret_sources;
#[cfg(test)]
mod tests;
pub mod time;

pub use catalog::Catalog;
pub use check::{check, check_with, route_warnings};
pub use config::LogLevel;
pub use file::{MAX_FILE_BYTES, read_objects};
pub use location::collector_from;
pub use needs::{needed_by, secrets_named};
pub use object::{Kind, Object};
pub use problem::{Problem, Problems, Severity};
pub use redact::{MARK, Redactor, redact, restore};
pub use schema::json_schema;
pub use secret_sources::resolve_secret_sources;
pub use time::TimeRange;
