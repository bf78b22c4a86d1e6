//! The function `sampling`: keeps one event in so many.

use trawl_model::config::functions;
use xxhash_rust::xxh3::xxh3_64;

use super::{Action, Function, Outcome};
use crate::filter::Filter;
use crate::formula::{Binder, Expression};
use crate::json::Field;

pub(super) struct Sampling {
    rules: Vec<Rule>,
    salt: u64,
}

struct Rule {
    filter: Option<Expression>,
    rate: u64,
    rate_json: String,
}

impl Sampling {
    pub fn new(conf: &functions::Sampling, place: &str) -> Result<Sampling, String> {
        let rule = |rule: &functions::SamplingRule| {
            let filter = Expression::filter(&rule.filter, format!("{place}, a rule's filter"))?;
            Ok(Rule { filter, rate: rule.rate, rate_json: rule.rate.to_string() })
        };
        Ok(Sampling {
            rules: conf.rules.iter().map(rule).collect::<Result<_, String>>()?,
            salt: xxh3_64(place.as_bytes()),
        })
    }
}

impl Function for Sampling {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        binder.needs.place = true;
        let sampled = binder.event.intern("sampled");
        let mut rules: Vec<_> = self.rules.iter().map(|rule| (Filter::new(&rule.filter, binder), rule)).collect();
        Box::new(move |event| {
            if let Some(rule) = rules.iter_mut().find_map(|(filter, rule)| filter.passes(event).then_some(*rule)) {
                if !event.place.is_picked(rule.rate, self.salt) {
                    return Outcome::Dropped;
                }
                event.set(sampled, Field::Json(&rule.rate_json));
            }
            Outcome::Kept
        })
    }
}
