//! The function `auto_timestamp`: finds a time in a field, as a breaker does.

use std::ops::RangeInclusive;

use trawl_expr::time::{Context, Format, zone};
use trawl_expr::{Env, JsRegex};
use trawl_model::config::functions::{self, DefaultTime};
use trawl_model::time::resolve;

use super::datum::{self, Datum};
use super::field_path::Name;
use super::locals::Question;
use super::{Action, Function, changing, regex};
use crate::event::TIME;
use crate::formula::Binder;
use crate::json::Field;
use crate::read::{Clock, Layout, Method, Timing};

pub(super) struct AutoTimestamp {
    conf: functions::AutoTimestamp,
    source: Name,
    target: Name,
    patterns: Vec<(JsRegex, Format)>,
    usual: Timing,
    expression: Option<Question>,
}

impl AutoTimestamp {
    pub fn new(conf: &functions::AutoTimestamp, env: &Env, place: &str) -> Result<AutoTimestamp, String> {
        let zone = zone(&conf.default_timezone, env.timezone()).map_err(|error| format!("{place}: {error}"))?;
        let pattern = |pattern: &functions::TimePattern| {
            Ok((regex(&pattern.regex, place)?, Format::new(pattern.strptime.trim_matches('\''))))
        };
        let (expression, parameters) = (conf.time_expression.as_deref(), "__ms, _1, _2, time = new Date(__ms)");
        Ok(AutoTimestamp {
            conf: conf.clone(),
            source: Name::new(&conf.src_field),
            target: Name::new(&conf.dst_field),
            patterns: conf.timestamps.iter().map(pattern).collect::<Result<_, String>>()?,
            usual: Timing { anchor: None, method: Method::Auto, length: conf.max_len, zone, field: None, bounds: None },
            expression: Question::compile(expression, parameters, format!("{place}, timeExpression"))?,
        })
    }

    fn believable(&self, now_ms: i64) -> RangeInclusive<i64> {
        let bound = |text: &Option<String>| resolve(text.as_ref()?, now_ms, &self.usual.zone).ok();
        bound(&self.conf.earliest_date_allowed).unwrap_or(i64::MIN)
            ..=bound(&self.conf.latest_date_allowed).unwrap_or(i64::MAX)
    }

    fn find(&self, text: &str, clock: &Clock) -> Option<i64> {
        let text = &text[text.char_indices().nth(self.conf.offset)?.0..];
        let cx = Context::new(&self.usual.zone, clock.reference_ms);
        let by_pattern = |(regex, format): &(JsRegex, Format)| {
            let found = regex.captures(text)?.into_iter().take(2).flatten().last()?;
            format.parse(&text[found], &cx)
        };
        self.patterns
            .iter()
            .find_map(by_pattern)
            .or_else(|| self.usual.find(text, &Layout::Text, |_| None, clock, false))
    }
}

impl Function for AutoTimestamp {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        let (source, target) = (self.source.read(binder), self.target.write(binder));
        let mut expression = self.expression.as_ref().map(|expression| expression.start(binder));
        let now_ms = jiff::Timestamp::now().as_millisecond();
        let believable = self.believable(now_ms);
        changing(move |event| {
            let clock = Clock { now_ms, reference_ms: event.timestamp().unwrap_or(now_ms) };
            let found = source.get(event).and_then(|value| self.find(&datum::text(value), &clock));
            let found = found.filter(|ms| believable.contains(ms));
            let Some(ms) = found.or((self.conf.default_time == DefaultTime::Now).then_some(now_ms)) else { return };
            let value = match &mut expression {
                Some(expression) => expression.value(event, [Field::Json(&ms.to_string())]).map(Datum::computed),
                None => Some(Datum::Lent(Field::Time(ms))),
            };
            if value.is_some()
                && target.set(event, value)
                && target.key(event) == Some(TIME)
                && let Some(Field::Time(ms)) = event.get(TIME)
            {
                event.stamp(ms, found.is_some());
            }
        })
    }
}
