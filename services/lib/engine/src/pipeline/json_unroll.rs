//! The function `json_unroll`: makes an event of each element of an array in the JSON of `_raw`.

use trawl_model::config::functions;

use super::datum::{self, Datum};
use super::field_path::{self, value_at, with_value};
use super::{Action, Function, Outcome};
use crate::event::RAW;
use crate::formula::Binder;
use crate::json::{self, Field};

pub(super) struct JsonUnroll {
    path: Vec<String>,
    name: Option<[String; 1]>,
}

impl JsonUnroll {
    pub fn new(conf: &functions::JsonUnroll) -> JsonUnroll {
        JsonUnroll { path: field_path::parse(&conf.path), name: conf.name.clone().map(|name| [name]) }
    }

    /// The document without the array's elements, and those.
    fn take_apart(&self, raw: &str) -> Option<(String, Vec<String>)> {
        let document = Field::Json(Some(raw).filter(|raw| raw.starts_with('{'))?);
        let array = value_at(document, &self.path)?.json().filter(|json| json.starts_with('['))?;
        let rest = with_value(Some(document), &self.path, self.name.is_none().then_some("null"))?;
        Some((rest, json::elements(array).map(Field::to_json).collect()))
    }
}

impl Function for JsonUnroll {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        binder.needs.written = true;
        let target = self.name.as_ref().map_or(&self.path[..], |name| name);
        Box::new(move |event| {
            let parts = event.get(RAW).and_then(|raw| self.take_apart(datum::text(raw).trim()));
            let (rest, elements) = parts.unwrap_or_default();
            Outcome::split(elements, move |event, _, element| {
                if let Some(raw) = with_value(Some(Field::Json(&rest)), target, Some(&element)) {
                    Datum::string(raw).store(event, RAW);
                }
            })
        })
    }
}
