//! The named columns of a CSV file or of a log with a header, and how a row splits into them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use trawl_expr::JsRegex;

use super::breaker::Dialect;

/// Each cell takes a hundred times the one byte that it may be written in.
pub(super) const MAX_CELLS: usize = 1_000_000;

/// Column names, and the way to split a row.
pub struct Columns {
    names: Vec<String>,
    taken: HashSet<String>,
    splitter: Splitter,
}

pub(super) enum Splitter {
    Csv(Dialect),
    Pattern { delimiter: JsRegex, null: Option<String> },
}

impl Columns {
    /// An empty name becomes `field_N` by its place, and a repeated one gets `_2`, `_3`, so that no value is hidden.
    pub(super) fn new(written: Vec<String>, splitter: Splitter) -> Columns {
        let mut taken: HashSet<String> = written.iter().cloned().collect();
        let mut repeats = HashMap::<String, usize>::new();
        let name = |(index, name): (usize, String)| {
            let made_up = name.is_empty();
            let stem = if made_up { made_up_name(index) } else { name };
            let count = repeats.entry(stem.clone()).or_default();
            loop {
                *count += 1;
                let candidate = if *count == 1 { stem.clone() } else { format!("{stem}_{count}") };
                if taken.insert(candidate.clone()) || (*count == 1 && !made_up) {
                    return candidate;
                }
            }
        };
        Columns { names: written.into_iter().enumerate().map(name).collect(), taken, splitter }
    }

    /// The names, all different and none empty.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The name of a row's value at `index`, which may lie past the last column.
    pub fn name(&self, index: usize) -> Cow<'_, str> {
        if let Some(name) = self.names.get(index) {
            return name.into();
        }
        let mut name = made_up_name(index);
        while self.taken.contains(&name) {
            name.push('_');
        }
        name.into()
    }

    /// The names that the header did not leave empty.
    pub(super) fn written_names(&self) -> impl Iterator<Item = &String> {
        self.names.iter().enumerate().filter(|(index, name)| **name != made_up_name(*index)).map(|(_, name)| name)
    }

    /// Replaces the content of `out` with a row's values, `None` for a null. There may be more or fewer than names.
    /// A row of too many cells has none, like JSON that is nested too deep.
    pub fn split<'a>(&self, raw: &'a str, out: &mut Vec<Option<Cow<'a, str>>>) {
        out.clear();
        match &self.splitter {
            Splitter::Csv(dialect) => {
                out.extend(dialect.cells(raw).take(MAX_CELLS + 1).map(Some));
                forget_too_many(out);
                // A delimiter that ends the line starts no column.
                while out.len() > self.names.len() && out.pop_if(|cell| cell.as_deref() == Some("")).is_some() {}
            }
            Splitter::Pattern { delimiter, null } => {
                let values = split_at(delimiter, raw).take(MAX_CELLS + 1);
                out.extend(values.map(|value| (Some(value) != null.as_deref()).then_some(value.into())));
                forget_too_many(out);
            }
        }
    }

    /// The value in the column with this name, or else with this name in another letter case.
    pub(super) fn value<'a>(&self, raw: &'a str, name: &str) -> Option<Cow<'a, str>> {
        let exact = self.names.iter().position(|column| column == name);
        let index = exact.or_else(|| self.names.iter().position(|column| column.eq_ignore_ascii_case(name)))?;
        match &self.splitter {
            Splitter::Csv(dialect) => dialect.cells(raw).nth(index),
            Splitter::Pattern { delimiter, .. } => split_at(delimiter, raw).nth(index).map(Cow::from),
        }
    }
}

fn forget_too_many<T>(cells: &mut Vec<T>) {
    if cells.len() > MAX_CELLS {
        cells.clear();
    }
}

fn made_up_name(index: usize) -> String {
    format!("field_{}", index + 1)
}

/// As `str::find`, which is slow to start.
#[inline]
pub(super) fn find_char(text: &str, wanted: char) -> Option<usize> {
    if wanted.is_ascii() { memchr::memchr(wanted as u8, text.as_bytes()) } else { text.find(wanted) }
}

/// The parts of `text` between matches. Spaces that pad the line separate nothing, but a tab does.
pub(super) fn split_at<'a>(delimiter: &JsRegex, text: &'a str) -> impl Iterator<Item = &'a str> {
    let text = text.trim_matches(' ');
    let mut next = Some(0);
    // A call of a regex costs more than all else that is done with a value.
    let single = match delimiter.source() {
        r"\t" => Some('\t'),
        source => source.parse().ok().filter(|&only| " \t,;:".contains(only)),
    };
    std::iter::from_fn(move || {
        let start = next?;
        let found = match single {
            Some(single) => find_char(&text[start..], single).map(|distance| start + distance..start + distance + 1),
            None => delimiter.find_at(text, start).filter(|found| !found.is_empty()),
        };
        next = found.as_ref().map(|found| found.end).filter(|&end| end < text.len());
        Some(&text[start..found.map_or(text.len(), |found| found.start)])
    })
}
