//! The function `unroll`: makes an event of each element of an array.

use serde_json::Value;
use trawl_model::config::functions;

use super::datum::Datum;
use super::field_path::{self, Name};
use super::{Action, Function, Outcome};
use crate::formula::{Binder, Expression};
use crate::json::{self, Field};

pub(super) struct Unroll {
    source: Expression,
    /// Set if the expression only names a field, whose elements are then taken as they are written.
    plain: Option<Name>,
    target: Name,
}

impl Unroll {
    pub fn new(conf: &functions::Unroll, place: &str) -> Result<Unroll, String> {
        let source = Expression::compile(&conf.src_expr, format!("{place}, srcExpr"))?;
        let is_plain = conf.src_expr.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.')
            && source.expr.fields() == &field_path::parse(&conf.src_expr)[..1];
        Ok(Unroll { source, plain: is_plain.then(|| Name::new(&conf.src_expr)), target: Name::new(&conf.dst_field) })
    }
}

impl Function for Unroll {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        let (mut source, target) = (binder.formula(&self.source), self.target.write(binder));
        let plain = self.plain.as_ref().map(|name| name.read(binder));
        Box::new(move |event| {
            let elements: Vec<String> = match plain {
                Some(plain) => {
                    let array = plain.get(event).and_then(Field::json).filter(|json| json.starts_with('['));
                    array.into_iter().flat_map(json::elements).map(Field::to_json).collect()
                }
                None => {
                    source.value(event).iter().filter_map(Value::as_array).flatten().map(Value::to_string).collect()
                }
            };
            // The array may be where its elements go. Emptied once, it is not read again for each of them.
            if !elements.is_empty() && !target.set(event, Some(Datum::Lent(Field::Json("null")))) {
                return Outcome::Kept;
            }
            Outcome::split(elements, move |event, _, element| _ = target.set(event, Some(Datum::Json(element))))
        })
    }
}
