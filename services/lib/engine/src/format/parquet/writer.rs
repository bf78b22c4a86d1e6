//! Joins one partition's tables into row groups, and row groups into files.

use std::sync::Arc;
use std::{io, mem};

use super::column::Object;
use super::footer;
use super::kind::Kind;
use super::row_group::RowGroup;
use super::table::{Schema, Table};
use crate::files::Target;

const MAGIC: &[u8] = b"PAR1";
const ROW_GROUP_BYTES: usize = 16 << 20;
const ROW_GROUP_ROWS: u32 = 1 << 20;
/// Smaller tables are joined as they come, since each has a fixed cost for each column.
const SMALL_TABLE_BYTES: usize = 256 << 10;

pub(crate) struct ParquetWriter {
    schema: Arc<Schema>,
    tables: Vec<Object>,
    rows: u32,
    bytes: usize,
    /// The row groups of the open file, and the type of the last.
    groups: Vec<RowGroup>,
    written: Kind,
}

impl ParquetWriter {
    pub fn new(schema: Arc<Schema>) -> Self {
        ParquetWriter { schema, tables: Vec::new(), rows: 0, bytes: 0, groups: Vec::new(), written: Kind::Null }
    }

    pub fn buffered(&self) -> usize {
        self.bytes
    }

    pub fn add(&mut self, table: Table, target: &mut Target<'_>) -> io::Result<()> {
        self.schema.learn(&table);
        self.rows += table.0.count;
        let joined = match self.tables.pop_if(|last| last.bytes() < SMALL_TABLE_BYTES) {
            Some(mut last) => {
                self.bytes -= last.bytes();
                last.append(table.0);
                last
            }
            None => table.0,
        };
        self.bytes += joined.bytes();
        self.tables.push(joined);

        if self.bytes >= ROW_GROUP_BYTES || self.rows >= ROW_GROUP_ROWS { self.flush(target) } else { Ok(()) }
    }

    pub fn flush(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        if self.rows == 0 {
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
        self.groups.push(RowGroup::write(mem::take(&mut self.tables), &row, target)?);
        (self.rows, self.bytes, self.written) = (0, 0, row);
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
