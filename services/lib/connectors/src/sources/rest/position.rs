//! Where paging stands: the cursor that the executor stores, unencrypted, for a later attempt.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trawl_expr::Map;
use trawl_model::Redactor;
use url::Url;

use crate::http::query_pairs;

/// Stands, in a stored link, for a credential that the first request also carries.
const WITHHELD: &str = "__withheld__";
const RECENT_MARKS: usize = 16;
const REMEMBERED_MARKS: usize = 1 << 16;

/// The next page to fetch. The default is the first.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Position {
    pub progress: Progress,
    /// The last page's attributes.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub attributes: Map,
    /// A URL to call as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The offset or page number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    /// The pages behind, in all attempts.
    pub pages: u64,
    /// The records behind, where requests count them.
    pub records: u64,
    /// A hash of the last page, where requests count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<u64>,
    /// Hashes of the cursors at pages 1, 2, 4, 8 and so on, one of which any long cycle meets again.
    pub landmarks: Vec<u64>,
    /// Hashes of the latest cursors, this one last.
    pub recent: Vec<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Progress {
    #[default]
    More,
    Done,
    /// The next page is one that was read before.
    Cycle,
}

impl Position {
    /// Notes the hash of this position's cursor. `seen` holds those of this attempt, which finds a cycle sooner.
    pub fn mark(&mut self, mark: u64, seen: &mut HashSet<u64>) {
        if seen.contains(&mark) || self.landmarks.contains(&mark) || self.recent.contains(&mark) {
            self.progress = Progress::Cycle;
        }
        if seen.len() < REMEMBERED_MARKS {
            seen.insert(mark);
        }
        if self.pages == 0 || self.pages.is_power_of_two() {
            self.landmarks.push(mark);
        }
        self.recent.push(mark);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_MARKS));
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let attributes = self.attributes.values_mut().filter_map(|value| match value {
            Value::String(text) => Some(text),
            _ => None,
        });
        self.link.iter_mut().chain(attributes)
    }

    pub fn holds_secret(&self, redactor: &Redactor) -> bool {
        let texts = self.link.iter().cloned().chain(self.attributes.values().map(Value::to_string));
        texts.into_iter().any(|text| redactor.clean(&text) != text)
    }

    /// Takes out of links the credentials that they repeat from the query of the `first` request.
    pub fn withhold(&mut self, first: &Url, redactor: &Redactor) {
        for own in query_pairs(first.query().unwrap_or_default()).filter(|own| redactor.clean(&own.value) != own.value)
        {
            self.texts()
                .for_each(|text| replace_value(text, &own.name, |value| redactor.clean(value) != value, WITHHELD));
        }
    }

    pub fn is_withheld(&mut self) -> bool {
        self.texts().any(|text| text.contains(WITHHELD))
    }

    /// Puts today's credentials where [`Self::withhold`] took them out.
    pub fn restore(&mut self, first: &Url) {
        for own in query_pairs(first.query().unwrap_or_default()) {
            let encoded = own.raw.split_once('=').map_or("", |(_, encoded)| encoded);
            self.texts().for_each(|text| replace_value(text, &own.name, |value| value == WITHHELD, encoded));
        }
    }
}

fn replace_value(link: &mut String, name: &str, applies: impl Fn(&str) -> bool, encoded: &str) {
    let Some((path, query)) = link.split_once('?') else { return };
    let pairs = query_pairs(query).map(|pair| match pair.raw.split_once('=') {
        Some((raw_name, _)) if pair.name == name && applies(&pair.value) => format!("{raw_name}={encoded}"),
        _ => pair.raw.to_owned(),
    });
    *link = format!("{path}?{}", pairs.collect::<Vec<_>>().join("&"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_cycle_is_found_from_a_small_cursor_even_if_every_page_is_a_new_attempt() {
        let mut position = Position::default();
        while position.progress == Progress::More {
            position.pages += 1;
            let cursor = if position.pages < 100 { position.pages } else { 100 + position.pages % 300 };
            position.mark(cursor, &mut HashSet::new());
            assert!(position.pages < 1000 && serde_json::to_string(&position).unwrap().len() < 1000);
        }
        assert!(position.pages >= 400);
    }
}
