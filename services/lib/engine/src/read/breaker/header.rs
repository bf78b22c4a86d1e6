//! The `header` breaker: an event a line, with columns named by header lines, which may change along the stream.

use std::sync::Arc;

use trawl_expr::JsRegex;

use super::{Batch, Input};
use crate::read::columns::{Columns, MAX_CELLS, Splitter, split_at};
use crate::read::position::State;

#[derive(Clone)]
pub struct Header {
    /// Matches the lines that are not events.
    pub header_line: JsRegex,
    /// Captures the names from one of them.
    pub fields_line: JsRegex,
    pub delimiter: JsRegex,
    pub null: Option<String>,
    pub clean_names: bool,
    pub columns: Option<Arc<Columns>>,
}

impl Header {
    pub(super) fn run(&mut self, input: &Input, batch: &mut Batch) {
        while batch.reach_line(input.text)
            && let Some(end) = input.line_end(batch.used)
        {
            if input.is_half_written(batch.used, end) {
                return batch.held_back = true;
            }
            let line = &input.text[batch.used..end];
            let line = simdutf8::basic::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
            if !self.header_line.is_match(&line) {
                batch.push_trimmed(input.text, batch.used..end);
            } else if let Some(names) = self.names_in(&line) {
                if batch.pause() {
                    return;
                }
                self.set_names(names);
            }
            batch.use_line(input.text, end);
        }
    }

    fn names_in(&self, line: &str) -> Option<Vec<String>> {
        let groups = self.fields_line.captures(line)?;
        let names = &line[groups.get(1).or(groups.first())?.clone()?];
        let clean = |name: &str| name.replace(|c: char| self.clean_names && !c.is_ascii_alphanumeric(), "_");
        Some(split_at(&self.delimiter, names).take(MAX_CELLS).map(clean).collect())
    }

    pub(super) fn set_names(&mut self, names: Vec<String>) {
        let splitter = Splitter::Pattern { delimiter: self.delimiter.clone(), null: self.null.clone() };
        self.columns = (!names.is_empty()).then(|| Arc::new(Columns::new(names, splitter)));
    }

    pub(super) fn columns(&self) -> Option<Arc<Columns>> {
        self.columns.clone()
    }

    pub(super) fn state(&self) -> State {
        State::Header { names: self.columns.as_ref().map_or_else(Vec::new, |columns| columns.names().to_vec()) }
    }
}
