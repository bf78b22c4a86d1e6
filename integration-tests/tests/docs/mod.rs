//! The manual is true: its examples run, the names that it mentions exist, and its links lead somewhere.

mod examples;
mod links;
mod names;
mod page;
mod stand_ins;

pub use page::Page;
