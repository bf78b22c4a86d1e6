//! What the fields of many events are known to lie within, and what that says of one part of a filter.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use oxc_ast::ast::{BinaryOperator, Expression};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::{MAX_SAFE_INTEGER, json_number};
use crate::{Env, Expr, Map, syntax};

/// What the top-level fields of some events hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// By name.
    pub fields: BTreeMap<String, Extent>,
    /// No event has any other field.
    pub complete: bool,
}

/// All that one field may hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    /// The least and the greatest number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<[f64; 2]>,
    /// The least and the greatest string, by their UTF-8 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub texts: Option<[String; 2]>,
    /// `null`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub null: bool,
    /// Nothing: some event lacks the field.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    /// Anything at all.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
}

impl Extent {
    /// Makes room for a number. Integers that a float would round have no place in its order.
    #[inline]
    pub fn add_number(&mut self, number: f64) {
        if number.abs() <= MAX_SAFE_INTEGER {
            let [least, greatest] = self.numbers.get_or_insert([number; 2]);
            (*least, *greatest) = (least.min(number), greatest.max(number));
        } else {
            self.unknown = true;
        }
    }

    /// Makes room for a string.
    #[inline]
    pub fn add_text(&mut self, text: &str) {
        match &mut self.texts {
            Some([least, _]) if text < least.as_str() => text.clone_into(least),
            Some([_, greatest]) if text > greatest.as_str() => text.clone_into(greatest),
            Some(_) => {}
            None => self.texts = Some([text.to_owned(), text.to_owned()]),
        }
    }

    /// Makes room for all that `other` may hold.
    pub fn add(&mut self, other: &Extent) {
        other.numbers.into_iter().flatten().for_each(|number| self.add_number(number));
        other.texts.iter().flatten().for_each(|text| self.add_text(text));
        self.null |= other.null;
        self.absent |= other.absent;
        self.unknown |= other.unknown;
    }
}

impl Bounds {
    /// What a field that is not listed may hold.
    pub fn unlisted(&self) -> Extent {
        Extent { absent: true, unknown: !self.complete, ..Extent::default() }
    }

    /// Whether `part` is truthy, if it is alike for all the events.
    pub(crate) fn truth(&self, part: &Expr, comparison: Option<&Comparison>, env: &Env) -> Option<bool> {
        let [name] = part.fields() else { return part.truth_from(env, &Map::new()) };
        let unlisted = self.unlisted();
        let extent = self.fields.get(name).unwrap_or(&unlisted);
        // Internal fields come from the job, whatever the events hold.
        if extent.unknown || !part.is_pure() || name.starts_with("__") {
            return None;
        }
        let at = |value: Option<Value>| {
            let known = Map::from_iter(value.map(|value| (name.clone(), value)));
            part.bind(env).test(&crate::Arg::fields(part.fields(), &known)).ok()
        };
        let numbers = extent.numbers.map(|[least, greatest]| match least == greatest && least != 0.0 {
            true => at(Some(json_number(least))),
            // Zero has two signs.
            false => comparison?.over_numbers(least, greatest),
        });
        let texts = extent.texts.as_ref().map(|[least, greatest]| match least == greatest && orders_alike(least) {
            true => at(Some(least.as_str().into())),
            false => comparison?.over_texts(least, greatest),
        });
        let cases = [numbers, texts, extent.null.then(|| at(Some(Value::Null))), extent.absent.then(|| at(None))];
        cases.into_iter().flatten().reduce(|one, other| one.filter(|_| one == other))?
    }
}

/// JavaScript orders strings by UTF-16 units, which agrees with UTF-8 as long as one of the two is like this.
fn orders_alike(text: &str) -> bool {
    text.chars().all(|character| character <= '\u{d7ff}')
}

/// `field operator literal`.
pub(crate) struct Comparison {
    operator: BinaryOperator,
    literal: Value,
    /// The literal comes first.
    is_mirrored: bool,
}

impl Comparison {
    pub fn of(tree: &Expression) -> Option<Comparison> {
        let Expression::BinaryExpression(binary) = tree.without_parentheses() else { return None };
        let (literal, is_mirrored) = match (binary.left.without_parentheses(), binary.right.without_parentheses()) {
            (Expression::Identifier(_), right) => (right, false),
            (left, Expression::Identifier(_)) => (left, true),
            _ => return None,
        };
        Some(Comparison { operator: binary.operator, literal: syntax::constant(literal)?, is_mirrored })
    }

    fn over_numbers(&self, least: f64, greatest: f64) -> Option<bool> {
        match &self.literal {
            Value::Number(literal) => {
                let literal = literal.as_f64()?;
                self.over(least.partial_cmp(&literal)?, greatest.partial_cmp(&literal)?)
            }
            _ => self.across_types(),
        }
    }

    fn over_texts(&self, least: &str, greatest: &str) -> Option<bool> {
        match &self.literal {
            Value::String(literal) if orders_alike(literal) => self.over(least.cmp(literal), greatest.cmp(literal)),
            Value::String(_) => None,
            _ => self.across_types(),
        }
    }

    /// The loose operators convert, and then no order holds: `'10' < '9'`, and `'1e3' == 1000`.
    fn across_types(&self) -> Option<bool> {
        match self.operator {
            BinaryOperator::StrictEquality => Some(false),
            BinaryOperator::StrictInequality => Some(true),
            _ => None,
        }
    }

    /// Takes how the least and the greatest value compare with the literal.
    fn over(&self, least: Ordering, greatest: Ordering) -> Option<bool> {
        let holds = match self.operator {
            BinaryOperator::Equality | BinaryOperator::StrictEquality => Ordering::is_eq,
            BinaryOperator::Inequality | BinaryOperator::StrictInequality => Ordering::is_ne,
            BinaryOperator::LessThan => Ordering::is_lt,
            BinaryOperator::LessEqualThan => Ordering::is_le,
            BinaryOperator::GreaterThan => Ordering::is_gt,
            BinaryOperator::GreaterEqualThan => Ordering::is_ge,
            _ => return None,
        };
        let holds = |order: Ordering| holds(if self.is_mirrored { order.reverse() } else { order });
        let between = Ordering::Equal.clamp(least.min(greatest), greatest);
        (holds(least) == holds(between) && holds(between) == holds(greatest)).then(|| holds(least))
    }
}
