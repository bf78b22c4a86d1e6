//! Finds a row's time among its cells, where it is plain what a search of the row's JSON would find.

use jiff::tz::TimeZone;
use trawl_expr::time::{self, Context};

use super::cell::is_plain;
use super::{Cell, Rows, Shape};
use crate::read::{LONGEST_OVERHANG, OWN_TIME, Rule};

/// The longest that a number or `null` is in JSON.
const NUMBER_LENGTH: usize = 24;
/// No smaller number is taken for a time.
const LEAST_EPOCH: f64 = 1e9;

/// Where the rows of one shape have their time, under the default timestamp settings.
pub(crate) enum Dating {
    /// This column is named as the event's time.
    Named(usize),
    /// In the first timestamp that starts in the first so many bytes.
    Within(usize),
}

impl Dating {
    /// `None` if only a search can date them.
    pub fn new(shape: &Shape, rule: &Rule) -> Option<Dating> {
        let length = rule.default_search_length()?;
        match OWN_TIME.iter().find_map(|own| shape.names.iter().position(|name| name == own)) {
            Some(column) => Some(Dating::Named(column)),
            None => (!shape.names.iter().any(|name| has_time(name))).then_some(Dating::Within(length)),
        }
    }

    /// A row's epoch milliseconds, or that it has none. The outer `None` leaves it to the search.
    #[inline]
    pub fn time(&self, rows: &Rows, row: usize) -> Option<Option<i64>> {
        let cells = rows.cells_of(row);
        let length = match *self {
            Dating::Named(column) => return milliseconds(rows.cell(cells.start + column)),
            Dating::Within(length) => length,
        };
        // Numbers are not printed, so where a cell starts is known only roughly.
        let (mut start, mut slack, mut may_have_epoch) = (0, 0, false);
        for (label, index) in rows.shape.labels.iter().zip(cells) {
            start += label.len();
            if start > length + LONGEST_OVERHANG {
                break;
            }
            match rows.cell(index) {
                cell @ Cell::Time(_) if start + slack < length => return milliseconds(cell),
                Cell::Text(text) | Cell::Json(text) if text.len() < length && is_plain(text) && !has_time(text) => {
                    (start, slack) = (start + text.len(), slack + 2);
                    continue;
                }
                Cell::Int(number) => may_have_epoch |= number.unsigned_abs() >= LEAST_EPOCH as u64,
                Cell::Double(number) => may_have_epoch |= number.abs() >= LEAST_EPOCH,
                Cell::Null => {}
                _ => return None,
            }
            slack += NUMBER_LENGTH;
        }
        (!may_have_epoch).then_some(None)
    }
}

fn has_time(text: &str) -> bool {
    time::find(text, &Context::new(&TimeZone::UTC, 0)).is_some()
}

#[inline]
fn milliseconds(cell: Cell<'_>) -> Option<Option<i64>> {
    cell.timestamp()?.ordinary_ms().map(Some)
}
