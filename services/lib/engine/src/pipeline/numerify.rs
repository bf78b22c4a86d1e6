//! The function `numerify`: makes numbers of the strings that spell one.

use trawl_model::config::functions::{self, Rounding};

use super::datum::Datum;
use super::locals::Question;
use super::wildcards::{Coverage, Judged, Wildcards};
use super::{Action, Function, changing, leaves};
use crate::event::{RAW, is_internal};
use crate::formula::Binder;
use crate::json::Field;

pub(super) struct Numerify {
    depth: usize,
    ignored: Wildcards,
    filter: Option<Question>,
    rounding: Rounding,
    digits: usize,
}

impl Numerify {
    pub fn new(conf: &functions::Numerify, place: &str) -> Result<Numerify, String> {
        Ok(Numerify {
            depth: conf.depth,
            ignored: Wildcards::new(&conf.ignore_fields),
            filter: Question::compile(conf.filter_expr.as_deref(), "name, value", format!("{place}, filterExpr"))?,
            rounding: conf.format,
            digits: conf.digits,
        })
    }

    fn round(&self, number: String) -> Option<String> {
        if self.rounding == Rounding::None || !number.contains(['.', 'e', 'E']) {
            return Some(number);
        }
        let float: f64 = number.parse().ok()?;
        let scale = 10f64.powi(self.digits as i32);
        let rounded = match self.rounding {
            Rounding::Floor => float.floor(),
            Rounding::Ceil => float.ceil(),
            // Formatting is exact, but takes a tie to the even side.
            _ if (float * scale).fract().abs() == 0.5 => (float * scale).round() / scale,
            _ => format!("{float:.*}", self.digits).parse().ok()?,
        };
        Some((rounded + 0.0).to_string())
    }
}

impl Function for Numerify {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        binder.needs.written = true;
        let (mut filter, mut coverages) = (self.filter.as_ref().map(|filter| filter.start(binder)), Judged::new());
        changing(move |event| {
            for index in 0.. {
                let Some(key) = event.key_at(index) else { return };
                let ignored = coverages.get(event, key, |name| match is_internal(name) {
                    true => Coverage::Whole,
                    false => self.ignored.coverage(name),
                });
                let is_wanted = |value: &Field<'_>| ignored != Coverage::Whole && !(key == RAW && value.is_string());
                let Some(value) = event.get(key).filter(is_wanted) else { continue };
                let changed = leaves::replace(event.keys().name(key), value, |leaf| {
                    let number = json_number(&leaf.value.string().filter(|_| leaf.depth <= self.depth)?)?;
                    let applies = (ignored == Coverage::Nothing || !self.ignored.covers(leaf.path))
                        && filter
                            .as_mut()
                            .is_none_or(|filter| filter.holds(event, [Field::Text(leaf.name), leaf.value]));
                    self.round(applies.then_some(number)?).map(Datum::Json)
                });
                if let Some(value) = changed {
                    value.store(event, key);
                }
            }
        })
    }
}

/// A decimal number as JSON, with every digit that counts.
fn json_number(text: &str) -> Option<String> {
    let text = text.trim();
    // Past this check it has digits in the right places, and is not `NaN`, `inf`, or an id such as `12e999`.
    text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let (digits, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let digits = digits.trim_start_matches(['+', '-']);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let sign = if text.starts_with('-') && !(whole.is_empty() && fraction.is_empty()) { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    Some([sign, if whole.is_empty() { "0" } else { whole }, point, fraction, exponent].concat())
}
