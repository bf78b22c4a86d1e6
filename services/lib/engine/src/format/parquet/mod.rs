//! Typed Parquet: a column a field, with objects as structs and arrays as lists.
//!
//! Each chunk's events fill a [`Table`]; a [`ParquetWriter`] joins tables into row groups. The pages are
//! encoded here rather than by the library's writer for two reasons. Strings are already in their plain
//! encoding, which saves most of its work. And the schema can stay open until the footer, so a field that
//! appears late joins the file in progress.

mod column;
mod compression;
mod dictionary;
mod footer;
mod hybrid;
mod kind;
mod labels;
mod levels;
mod number;
mod page;
mod pinned;
mod row_group;
mod spelling;
mod sprawl;
mod statistics;
mod strings;
mod table;
#[cfg(test)]
mod tests;
mod typed;
mod widen;
mod writer;

pub(crate) use pinned::PinnedFiller;
pub(crate) use table::{Schema, Table, TableFiller};
pub use typed::{DeclaredType, decimal_text};
pub(crate) use writer::ParquetWriter;
