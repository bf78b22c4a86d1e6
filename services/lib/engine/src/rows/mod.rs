//! Rows of typed cells, as a database gives them. They stand for JSON lines, which are written only when something
//! looks at them: on their way to Parquet, numbers and times are never printed and parsed again.

mod alike;
mod cell;
mod dating;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::iter::StepBy;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use jiff::SignedDuration;
use jiff::tz::TimeZone;

pub(crate) use self::alike::Alike;
pub use self::cell::Cell;
pub(crate) use self::dating::Dating;
use crate::DeclaredType;
use crate::event::is_internal;
use crate::json::{self, Field};
pub use crate::time::Time;

/// A larger batch has an outsize row, which is left to the breaker and its limit.
const MAX_DIRECT_BYTES: usize = 16 << 20;

/// The columns of one result.
#[derive(Default)]
pub struct Shape {
    names: Vec<String>,
    /// What goes before each column's value: `{"a":`, `,"b":`.
    labels: Vec<Vec<u8>>,
    types: Vec<(String, DeclaredType)>,
    zone: Option<TimeZone>,
}

impl Shape {
    /// A name that is used again gets a number, so that no column is lost. Times without a zone are given the offset
    /// of `zone`.
    pub fn new(columns: &[(&str, Option<DeclaredType>)], zone: Option<TimeZone>) -> Shape {
        let (mut shape, mut taken) = (Shape { zone, ..Shape::default() }, HashSet::new());
        for &(name, mut declared) in columns {
            let numbered =
                (2..).map(|n| format!("{name}_{n}")).filter(|free| columns.iter().all(|(own, _)| own != free));
            let name = [name.to_owned()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
            let (name, mut label) = (name.unwrap_or_default(), vec![if shape.names.is_empty() { b'{' } else { b',' }]);
            Cell::Text(&name).write(None, &mut label);
            label.push(b':');
            if let Some(DeclaredType::Timestamp { zoned, .. }) = &mut declared {
                *zoned |= shape.zone.is_some();
            }
            shape.types.extend(declared.map(|declared| (name.clone(), declared)));
            shape.labels.push(label);
            shape.names.push(name);
        }
        shape
    }

    /// The types that JSON cannot tell.
    pub fn types(&self) -> &[(String, DeclaredType)] {
        &self.types
    }

    /// A hash of the names, which is stored.
    pub fn hash(&self) -> u32 {
        xxhash_rust::xxh3::xxh3_64(&self.labels.concat()) as u32
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }
}

/// A cell as it is kept. Ranges are of [`Rows::text`].
#[derive(Clone, Copy)]
enum Kept {
    Null,
    Int(i64),
    Double(f64),
    Time { seconds: i64, nanos: i32, is_utc: bool },
    Text { start: usize, length: u32 },
    Json { start: usize, length: u32 },
}

/// Consecutive rows of one result.
#[derive(Default)]
pub struct Rows {
    shape: Arc<Shape>,
    /// Row by row.
    cells: Vec<Kept>,
    /// Whole characters only.
    text: Vec<u8>,
    count: usize,
    /// Some JSON nests deeper than a field may.
    is_too_deep: bool,
    lines: OnceLock<Lines>,
}

/// The rows as JSON.
struct Lines {
    text: String,
    /// Where each line ends, and each cell.
    line_ends: Vec<usize>,
    cell_ends: Vec<usize>,
}

impl Rows {
    /// None yet.
    pub fn new(shape: Arc<Shape>) -> Rows {
        Rows { shape, ..Rows::default() }
    }

    /// The columns.
    pub fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    /// How many rows have ended.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The size of the values, taking eight bytes for each beside its text.
    pub fn bytes(&self) -> usize {
        self.text.len() + 8 * self.cells.len().max(self.count)
    }

    /// Adds the next column's cell to the row at hand.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        // Each arm stores its own, since a value that they shared would be put together on the stack.
        match cell {
            Cell::Null => self.cells.push(Kept::Null),
            Cell::Int(number) => self.cells.push(Kept::Int(number)),
            Cell::Double(number) if number.is_finite() => self.cells.push(Kept::Double(number)),
            Cell::Time(Time { since_1970, is_utc }) if is_utc || self.shape.zone.is_none() => {
                self.cells.push(Kept::Time { seconds: since_1970.as_secs(), nanos: since_1970.subsec_nanos(), is_utc })
            }
            Cell::Text(text) => {
                self.cells.push(Kept::Text { start: self.text.len(), length: text.len() as u32 });
                self.text.extend_from_slice(text.as_bytes());
            }
            other => self.push_as_json(other),
        }
    }

    #[inline(never)]
    fn push_as_json(&mut self, cell: Cell<'_>) {
        if let Cell::Json(json) = cell {
            self.is_too_deep |= json::value(json.trim_ascii_start(), 0).is_none();
        }
        let start = self.text.len();
        cell.write(self.shape.zone.as_ref(), &mut self.text);
        self.cells.push(Kept::Json { start, length: (self.text.len() - start) as u32 });
    }

    /// Ends the row at hand, which must have a cell for each column.
    #[inline]
    pub fn end_row(&mut self) {
        self.count += 1;
        assert_eq!(self.cells.len(), self.count * self.shape.names.len(), "a row does not have its result's columns");
    }

    /// Adds a row of `others`, which must have the same columns.
    pub fn copy_row(&mut self, others: &Rows, row: usize) {
        others.cells_of(row).for_each(|index| self.push(others.cell(index)));
        self.end_row();
    }

    /// Starts the batch that follows this one. With `takes_last_row`, that row moves there.
    pub fn next_batch(&mut self, takes_last_row: bool) -> Rows {
        let mut next = Rows::new(self.shape.clone());
        next.cells.reserve(self.cells.len() + self.shape.names.len());
        next.text.reserve(self.text.len().min(MAX_DIRECT_BYTES) * 9 / 8);
        if takes_last_row {
            self.count -= 1;
            next.copy_row(self, self.count);
            self.cells.truncate(self.cells_of(self.count).start);
        }
        next
    }

    /// Whether its events can be made without reading its JSON. Names that mean more than others cannot.
    pub(crate) fn is_direct(&self) -> bool {
        let is_special = |name: &String| name == "_raw" || is_internal(name);
        let is_usual = self.count > 0 && self.bytes() <= MAX_DIRECT_BYTES && !self.is_too_deep;
        is_usual && !self.shape.names.iter().any(is_special)
    }

    /// The numbers of a row's cells.
    #[inline]
    pub(crate) fn cells_of(&self, row: usize) -> Range<usize> {
        let width = self.shape.names.len();
        row * width..(row + 1) * width
    }

    /// The numbers of a cell and of those below it, `count` in all.
    #[inline(always)]
    pub(crate) fn down_from(&self, index: usize, count: usize) -> StepBy<Range<usize>> {
        let width = self.shape.names.len();
        (index..index + count * width).step_by(width)
    }

    #[inline(always)]
    pub(crate) fn cell(&self, index: usize) -> Cell<'_> {
        let text = |start: usize, length: u32| {
            let bytes = &self.text[start..start + length as usize];
            // SAFETY: the range is that of one string, or of one cell's JSON, and no database has a value of 4 GiB.
            unsafe { str::from_utf8_unchecked(bytes) }
        };
        match self.cells[index] {
            Kept::Null => Cell::Null,
            Kept::Int(number) => Cell::Int(number),
            Kept::Double(number) => Cell::Double(number),
            Kept::Time { seconds, nanos, is_utc } => {
                Cell::Time(Time { since_1970: SignedDuration::new(seconds, nanos), is_utc })
            }
            Kept::Text { start, length } => Cell::Text(text(start, length)),
            Kept::Json { start, length } => Cell::Json(text(start, length)),
        }
    }

    /// A cell as the member of its row's JSON.
    #[inline(never)]
    pub(crate) fn field(&self, index: usize) -> Field<'_> {
        let (lines, width) = (self.lines(), self.shape.names.len());
        let before = match index % width {
            0 => lines.start_of(index / width),
            _ => lines.cell_ends[index - 1],
        };
        Field::from_json(
            lines.text[before + self.shape.labels[index % width].len()..lines.cell_ends[index]].trim_ascii(),
        )
    }

    /// A row's JSON.
    #[inline(never)]
    pub(crate) fn json(&self, row: usize) -> &str {
        self.line(row).trim_ascii_end()
    }

    /// A row's JSON and a line feed.
    pub fn line(&self, row: usize) -> &str {
        let lines = self.lines();
        &lines.text[lines.start_of(row)..lines.line_ends[row]]
    }

    /// Every row's [`line`](Self::line).
    pub fn into_lines(mut self) -> Vec<u8> {
        self.lines.take().unwrap_or_else(|| self.write_lines()).text.into_bytes()
    }

    fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| self.write_lines())
    }

    fn write_lines(&self) -> Lines {
        let labels = &self.shape.labels;
        let mut out = Vec::with_capacity(self.bytes() + self.count * (labels.iter().map(Vec::len).sum::<usize>() + 32));
        let (mut line_ends, mut cell_ends) = (Vec::with_capacity(self.count), Vec::with_capacity(self.cells.len()));
        for row in 0..self.count {
            for (label, index) in labels.iter().zip(self.cells_of(row)) {
                out.extend_from_slice(label);
                self.cell(index).write(None, &mut out);
                cell_ends.push(out.len());
            }
            out.extend_from_slice(if labels.is_empty() { b"{}\n" } else { b"}\n" });
            line_ends.push(out.len());
        }
        Lines { text: String::from_utf8(out).expect("cells are written as whole characters"), line_ends, cell_ends }
    }
}

impl Lines {
    fn start_of(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.line_ends[before])
    }
}
