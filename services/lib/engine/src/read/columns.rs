//! The named columns of a CSV file or of a log with a header, and how a row splits into them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use trawl_expr::JsRegex;

use super::breaker::Dialect;

/// Column names, and the way to split a row.
pub struct Columns {
    names: Vec<String>,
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
            let stem = if made_up { format!("field_{}", index + 1) } else { name };
            let count = repeats.entry(stem.clone()).or_default();
            loop {
                *count += 1;
                let candidate = if *count == 1 { stem.clone() } else { format!("{stem}_{count}") };
                if taken.insert(candidate.clone()) || (*count == 1 && !made_up) {
                    return candidate;
                }
            }
        };
        Columns { names: written.into_iter().enumerate().map(name).collect(), splitter }
    }

    /// The names, all different and none empty.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Replaces the content of `out` with a row's values, `None` for a null. There may be more or fewer than names.
    pub fn split<'a>(&self, raw: &'a str, out: &mut Vec<Option<Cow<'a, str>>>) {
        out.clear();
        match &self.splitter {
            Splitter::Csv(dialect) => {
                out.extend(dialect.cells(raw).map(Some));
                // A delimiter that ends the line starts no column.
                while out.len() > self.names.len() && out.pop_if(|cell| cell.as_deref() == Some("")).is_some() {}
            }
            Splitter::Pattern { delimiter, null } => {
                out.extend(
                    split_at(delimiter, raw).map(|value| (Some(value) != null.as_deref()).then_some(value.into())),
                );
            }
        }
    }

    pub(super) fn value<'a>(&self, raw: &'a str, name: &str) -> Option<Cow<'a, str>> {
        let index = self.names.iter().position(|column| column == name)?;
        match &self.splitter {
            Splitter::Csv(dialect) => dialect.cells(raw).nth(index),
            Splitter::Pattern { delimiter, .. } => split_at(delimiter, raw).nth(index).map(Cow::from),
        }
    }
}

/// The parts of `text` between matches. Spaces that pad the line separate nothing, but a tab does.
pub(super) fn split_at<'a>(delimiter: &JsRegex, text: &'a str) -> impl Iterator<Item = &'a str> {
    let text = text.trim_matches(' ');
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next?;
        let found = delimiter.find_at(text, start).filter(|found| !found.is_empty());
        next = found.as_ref().map(|found| found.end).filter(|&end| end < text.len());
        Some(&text[start..found.map_or(text.len(), |found| found.start)])
    })
}
