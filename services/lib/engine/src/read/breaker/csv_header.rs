//! Finds the header row and the delimiter of a CSV file, as spreadsheets save them.

use std::cmp::Reverse;

use super::csv::{Dialect, RowEnd};
use super::{Ending, Input};
use crate::read::columns::MAX_CELLS;

/// How many rows with values are looked at.
const SAMPLE_ROWS: usize = 12;
/// A quote that is still open this far into a row, under a delimiter that is only being tried, ends that trial.
const LONGEST_SAMPLED_ROW: usize = 1 << 20;
const USUAL_DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

pub struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// Where the header row ends.
    pub end: usize,
}

struct Row {
    cells: Vec<String>,
    end: usize,
    /// Whether the delimiter stands outside every pair of quotes, even those that do not start a cell.
    is_split: bool,
    /// Whether a space follows each such delimiter.
    is_padded: bool,
    after_blank: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// How many cells it has, but for the empty ones that delimiters at its end make.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn could_name_columns(&self) -> bool {
        let is_number = |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit()) && cell.parse::<f64>().is_ok();
        self.is_split && self.filled() > 1 && !self.cells.iter().all(|cell| cell.is_empty() || is_number(cell))
    }
}

/// `None` until there is enough text to tell.
pub fn find(given: Dialect, input: &Input) -> Option<Header> {
    let (start, stated) = match stated_delimiter(&input.text[..input.line_end(0)?]) {
        Some(delimiter) => (input.line_end(0)?, Some(delimiter)),
        None => (0, None),
    };
    let given = Dialect { delimiter: stated.unwrap_or(given.delimiter), ..given };
    let others = USUAL_DELIMITERS.into_iter().filter(|&other| stated.is_none() && other != given.delimiter);
    let mut trials = Vec::new();
    for delimiter in std::iter::once(given.delimiter).chain(others) {
        let mut dialect = Dialect { delimiter, ..given };
        let mut rows = sample(dialect, input, start)?;
        if delimiter != ' ' && rows.get(header_index(&rows)).is_some_and(|header| header.is_padded) {
            dialect.is_padded = true;
            rows = sample(dialect, input, start)?;
        }
        trials.push((dialect, header_index(&rows), rows));
    }
    // A delimiter that the header holds and the next row agrees with; then the earliest header, the rule's own
    // delimiter, and the most columns. If no header holds any, the file has one column.
    let score = |(dialect, index, rows): &(Dialect, usize, Vec<Row>)| {
        let header = rows.get(*index).filter(|header| header.is_split)?;
        let is_given = dialect.delimiter == given.delimiter;
        let agrees = rows.get(index + 1).is_none_or(|next| {
            if is_given {
                next.is_split || *index == 0 && header.filled() > 2
            } else {
                next.width() <= header.cells.len() && header.width() <= next.cells.len()
            }
        });
        Some((agrees, Reverse(header.end), is_given, header.cells.len()))
    };
    let (dialect, index, rows) = trials.into_iter().rev().max_by_key(score)?;
    let header = rows.get(index)?;
    // A cell that is merged over both rows of a header is saved in the upper one.
    let above = index.checked_sub(1).filter(|&above| starts_with_groups(&rows[above..])).map_or(header, |at| &rows[at]);
    let name = |column| Some(header.cell(column)).filter(|name| !name.is_empty()).unwrap_or(above.cell(column)).into();
    Some(Header { dialect, names: (0..header.width().max(above.width())).map(name).collect(), end: header.end })
}

/// The delimiter of Excel's `sep=;` line.
fn stated_delimiter(line: &[u8]) -> Option<char> {
    let (key, value) = std::str::from_utf8(line).ok()?.trim_matches('"').split_once('=')?;
    let delimiter = value.chars().next().filter(|&first| value.chars().all(|c| c == first))?;
    key.eq_ignore_ascii_case("sep").then_some(delimiter)
}

/// The first rows that have values. `None` if more text is needed.
fn sample(dialect: Dialect, input: &Input, mut at: usize) -> Option<Vec<Row>> {
    let text = input.text;
    let (mut rows, mut after_blank) = (Vec::<Row>::new(), false);
    while rows.len() < SAMPLE_ROWS {
        let reach = if rows.is_empty() { text.len() } else { text.len().min(at + LONGEST_SAMPLED_ROW) };
        let end = match dialect.row_end(&text[at..reach]) {
            RowEnd::Break(length) => at + length,
            _ if reach < text.len() => break,
            _ if input.flushes() => reach,
            _ if input.ending == Ending::Quiet && rows.len() > 1 => break,
            _ => return None,
        };
        if dialect.is_blank(&text[at..end]) {
            after_blank = true;
        } else {
            let row = String::from_utf8_lossy(&text[at..end]);
            let unquoted = row.split(char::from(dialect.quote)).step_by(2).collect::<Vec<_>>().join("_");
            let is_split = unquoted.contains(dialect.delimiter);
            let mut following = unquoted.trim_end_matches([dialect.delimiter, ' ']).split(dialect.delimiter).skip(1);
            let is_padded = following.clone().next().is_some() && following.all(|cell| cell.starts_with(' '));
            let cells = dialect.cells(&row).take(MAX_CELLS).map(|cell| cell.trim().to_owned()).collect();
            rows.push(Row { cells, end, is_split, is_padded, after_blank: std::mem::take(&mut after_blank) });
        }
        if end == text.len() {
            break;
        }
        at = end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 };
    }
    Some(rows)
}

/// The first row, unless a title stands above the header: rows of one leading cell, or narrower rows with an empty
/// row below them. What follows must be a table, so that a file of one column keeps its first row.
fn header_index(rows: &[Row]) -> usize {
    let is_header = |&index: &usize| {
        let (above, header) = (&rows[..index], &rows[index]);
        let is_title = |row: &Row| {
            row.filled() == 1 && !row.cells[0].is_empty() || header.after_blank && row.filled() * 2 <= header.filled()
        };
        let below = &rows[index + 1..];
        let is_table = below.iter().filter(|row| row.is_split).count() * 2 > below.len() || below.is_empty();
        header.could_name_columns() && above.iter().all(is_title) && is_table
    };
    let first = (1..rows.len()).find(is_header).unwrap_or(0);
    first + usize::from(starts_with_groups(&rows[first..]))
}

/// Whether the first row names groups of columns and the second the columns: the first has about half as many names,
/// and the second has only words, even where all the rows below have numbers or dates.
fn starts_with_groups(rows: &[Row]) -> bool {
    let [groups, names, values @ ..] = rows else { return false };
    let width = groups.width().max(names.width());
    let spanned = width.saturating_sub(groups.cells.iter().take_while(|cell| cell.is_empty()).count());
    let count = groups.cells.chunk_by(String::eq).filter(|run| !run[0].is_empty()).count();
    let is_figure = |cell: &str| cell.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    let holds_figures = |column| !values.is_empty() && values.iter().all(|row| is_figure(row.cell(column)));
    (2..=spanned.div_ceil(2)).contains(&count)
        && names.filled() > 1
        && (0..width).all(|column| !(names.cell(column).is_empty() && groups.cell(column).is_empty()))
        && !names.cells.iter().any(|cell| is_figure(cell))
        && (0..width).any(|column| !names.cell(column).is_empty() && holds_figures(column))
}
