//! The five ways of paging, reduced to what each request needs and each response tells.

use std::io::BufRead;

use serde_json::Value;
use trawl_expr::{Expr, Map};
use trawl_model::config::{Pagination, Paging};
use xxhash_rust::xxh3::Xxh3;

use super::position::Position;
use crate::Failure;
use crate::http::{Field, Spool, attributes, plain_text};

/// A collector's paging, compiled.
pub(super) struct Scheme {
    pub kind: Kind,
    pub last_page: Option<Field>,
    pub max_pages: u64,
    pub stops_when_empty: bool,
}

pub(super) enum Kind {
    Single,
    Body(Vec<String>),
    Header(Vec<String>),
    Link { next: String, current: Option<String> },
    Counted(Counter),
}

impl Scheme {
    pub fn new(conf: &Pagination, stops_when_empty: bool) -> Result<Self, Failure> {
        let names = |names: &[String]| {
            names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
        };
        let kind = match &conf.paging {
            Paging::None => Kind::Single,
            Paging::ResponseBody { attribute } => Kind::Body(names(attribute)),
            Paging::ResponseHeader { attribute } => Kind::Header(names(attribute)),
            Paging::ResponseHeaderLink { next_relation_attribute, cur_relation_attribute } => {
                Kind::Link { next: next_relation_attribute.clone(), current: cur_relation_attribute.clone() }
            }
            Paging::RequestOffset(conf) => Kind::Counted(Counter {
                unit: Unit::Record,
                number_field: conf.offset_field.clone(),
                size_field: conf.limit_field.clone(),
                size: conf.limit,
                lowest: (!conf.zero_indexed).into(),
                start: conf.offset,
                total_records: conf.total_record_field.clone(),
                total_pages: None,
            }),
            Paging::RequestPage(conf) => Kind::Counted(Counter {
                unit: Unit::Page,
                number_field: conf.page_field.clone(),
                size_field: conf.size_field.clone(),
                size: conf.size,
                lowest: (!conf.zero_indexed).into(),
                start: conf.page,
                total_records: conf.total_record_field.clone(),
                total_pages: conf.total_page_field.clone(),
            }),
        };
        let last_page = conf.last_page_expr.as_deref().map(Expr::compile).transpose();
        let last_page = last_page.map_err(|error| Failure::permanent(format!("lastPageExpr: {error}")))?;
        Ok(Self {
            kind,
            last_page: last_page.map(|expr| Field { name: "lastPageExpr".into(), expr }),
            max_pages: conf.max_pages.unwrap_or(u64::MAX),
            stops_when_empty,
        })
    }
}

#[derive(PartialEq)]
enum Unit {
    Record,
    Page,
}

/// Paging in which the client counts: by offset, or by page number.
pub(super) struct Counter {
    unit: Unit,
    pub number_field: String,
    size_field: String,
    pub size: u64,
    /// The number of the very first record or page.
    lowest: u64,
    start: Option<u64>,
    total_records: Option<String>,
    total_pages: Option<String>,
}

impl Counter {
    fn first(&self) -> u64 {
        self.start.unwrap_or(self.lowest)
    }

    pub fn number(&self, position: &Position) -> u64 {
        position.number.unwrap_or(self.first())
    }

    pub fn parameters(&self, position: &Position) -> Vec<(String, Value)> {
        vec![(self.number_field.clone(), self.number(position).into()), (self.size_field.clone(), self.size.into())]
    }

    pub fn total_names(&self) -> Vec<String> {
        self.total_records.iter().chain(&self.total_pages).map(|name| name.trim().to_owned()).collect()
    }

    /// Moves past a page of this many records. An offset moves by those that came, as servers cap a limit silently.
    pub fn advance(&self, position: &mut Position, records: u64) {
        let step = if self.unit == Unit::Record { records } else { 1 };
        position.number = Some(self.number(position).saturating_add(step));
        position.records = position.records.saturating_add(records);
    }

    /// Whether the totals in `attributes` leave anything at `position`; `None` if there are none.
    pub fn has_more(&self, position: &Position, attributes: &Map) -> Option<bool> {
        let total = |name: &Option<String>| {
            plain_text(attributes.get(name.as_ref()?.trim())?.clone())
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|total| *total >= 0.0)
        };
        // A start below the lowest number shows that the API counts from there.
        let lowest = self.lowest.min(self.first());
        let skipped = (self.first() - lowest).saturating_mul(if self.unit == Unit::Page { self.size } else { 1 });
        let by_pages =
            total(&self.total_pages).map(|total| (self.number(position).saturating_sub(lowest) as f64) < total);
        by_pages.or(total(&self.total_records).map(|total| (skipped.saturating_add(position.records) as f64) < total))
    }

    /// Whether the next request does not depend on how many records this page has.
    pub fn steps_by_page(&self) -> bool {
        self.unit == Unit::Page
    }
}

/// How many records a page holds that gave `taken` events or items, when that may not be the same thing.
///
/// A page that no rule breaks is one event however many records it has, so its arrays are the better
/// witness. `None` means a JSON document with no array.
pub(super) fn records_in(page: impl BufRead, taken: u64, reshaped: bool) -> Option<u64> {
    match attributes::array_lengths(page) {
        Some(lengths) if reshaped || taken == 1 || !lengths.contains(&taken) => lengths.last().copied(),
        _ => Some(taken),
    }
}

/// A hash of a page, to notice that an API sent it twice.
pub(super) fn digest(body: &Spool) -> Option<u64> {
    let (mut reader, mut hasher) = (body.reader(), Xxh3::new());
    while let piece @ [_, ..] = reader.fill_buf().ok()? {
        let length = piece.len();
        hasher.update(piece);
        reader.consume(length);
    }
    Some(hasher.digest())
}
