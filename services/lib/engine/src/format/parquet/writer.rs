//! Joins one partition's tables into row groups, and row groups into files.

use std::sync::Arc;
use std::{io, mem};

use super::footer;
use super::kind::Kind;
use super::row_group::RowGroup;
use super::table::{Schema, Table};
use crate::files::Target;

const MAGIC: &[u8] = b"PAR1";
pub(super) const ROW_GROUP_BYTES: usize = 16 << 20;
const ROW_GROUP_ROWS: u32 = 1 << 20;

pub(crate) struct ParquetWriter {
    schema: Arc<Schema>,
    /// The rows of the next row group, and their size.
    table: Table,
    bytes: usize,
    /// The row groups of the open file, and the type of the last.
    groups: Vec<RowGroup>,
    written: Kind,
}

impl ParquetWriter {
    pub fn new(schema: Arc<Schema>) -> Self {
        ParquetWriter { schema, table: Table::default(), bytes: 0, groups: Vec::new(), written: Kind::Null }
    }

    pub fn buffered(&self) -> usize {
        self.bytes
    }

    pub fn add(&mut self, table: Table, target: &mut Target<'_>) -> io::Result<()> {
        self.schema.learn(&table);
        self.table.append(table);
        self.bytes = self.table.bytes();
        // A session hands over about a row group at a time, and adding the next to one just short would copy it all.
        let is_full = self.bytes >= ROW_GROUP_BYTES / 4 * 3 || self.table.0.count >= ROW_GROUP_ROWS;
        if is_full { self.flush(target) } else { Ok(()) }
    }

    pub fn flush(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        if self.table.0.count == 0 {
            return Ok(());
        }
        let row = self.schema.row();
        // A column that changed type needs a new file, since what is written cannot be converted.
        if self.written.extended(&row) != row || self.written.has_values() != row.has_values() {
            self.end_file(target)?;
        }
        if self.groups.is_empty() {
            target.write(MAGIC)?;
        }
        self.groups.push(RowGroup::write(mem::take(&mut self.table).0, &row, target)?);
        (self.bytes, self.written) = (0, row);
        Ok(())
    }

    /// Ends the open file with the row groups that it has.
    pub fn end_file(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        if self.groups.is_empty() {
            return Ok(());
        }
        let rows = self.groups.iter().map(|group| u64::from(group.rows)).sum();
        let row = mem::take(&mut self.written).extended(&self.schema.row());
        footer::write(mem::take(&mut self.groups), &row, target)?;
        target.finish(rows)
    }
}
