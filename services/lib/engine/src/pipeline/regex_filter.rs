//! The function `regex_filter`: discards the events in which a regex matches.

use trawl_expr::JsRegex;
use trawl_model::config::functions;

use super::field_path::Name;
use super::{Action, Function, Outcome, datum, regex};
use crate::formula::Binder;

pub(super) struct RegexFilter {
    field: Name,
    regexes: Vec<JsRegex>,
}

impl RegexFilter {
    pub fn new(conf: &functions::RegexFilter, place: &str) -> Result<RegexFilter, String> {
        let regexes = conf.regexes.literals().map(|literal| regex(literal, place)).collect::<Result<_, _>>()?;
        Ok(RegexFilter { field: Name::new(&conf.field), regexes })
    }
}

impl Function for RegexFilter {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        let field = self.field.read(binder);
        Box::new(move |event| match field.get(event).map(datum::text) {
            Some(text) if self.regexes.iter().any(|regex| regex.is_match(&text)) => Outcome::Dropped,
            _ => Outcome::Kept,
        })
    }
}
