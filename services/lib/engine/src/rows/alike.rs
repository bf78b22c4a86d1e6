//! Where nothing depends on a row's values, the first row's event stands for all, and columns are filled one by one.

use super::Rows;
use crate::event::{Held, RAW, TIME};
use crate::json::{Field, Key};

/// The rows that an event stands for. Its fields are those of the first.
pub(crate) struct Alike<'a> {
    pub rows: &'a Rows,
    /// Each row's `_time`.
    pub times: Vec<i64>,
}

impl<'a> Alike<'a> {
    /// What `row` has in the field that is `first` in the first row.
    #[inline(always)]
    pub fn value(&self, key: Key, first: Held<'a>, row: usize) -> Held<'a> {
        match first {
            Held::Cell(rows, column) => Held::Cell(rows, rows.cells_of(row).start + column),
            Held::Field(Field::Time(_)) if key == TIME => Held::Field(Field::Time(self.times[row])),
            Held::Field(Field::Text(_)) if key == RAW => Held::Field(Field::Text(self.rows.json(row))),
            constant => constant,
        }
    }
}
