//! A collector's breaker rules, compiled, and the choice of one for a stream.

use std::sync::Arc;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use jiff::tz::TimeZone;
use trawl_expr::time::{Format, zone};
use trawl_expr::{Arg, Env, Expr, JsRegex, Map};
use trawl_model::Catalog;
use trawl_model::config::{self, Collector};

use super::breaker::{Boundary, Breaker, Csv, Delimited, Dialect, Header, Json, Target};
use super::timestamp::{Bounds, Method, Spelling, Timing};
use super::{Clock, EVENT_LIMIT, Layout};
use crate::lake::Sieve;
use crate::pipeline::Pipeline;

/// How much of a stream conditions see as `_raw`, unless `minRawLength` asks for more.
const HEAD_LENGTH: usize = 64 << 10;
const DEFAULT_MAX_EVENT_BYTES: usize = 16 << 20;
const DEFAULT_SEARCH_LENGTH: usize = 150;

/// What a rule does for each event once the stream is broken.
#[derive(Clone)]
pub struct Rule {
    /// `ruleset:rule`, or `default`.
    pub name: String,
    /// The fields to add.
    pub fields: Vec<(String, Expr)>,
    /// Runs before the fields are added.
    pub(crate) parser: Option<Arc<Pipeline>>,
    timing: Arc<Timing>,
    /// The layout of the chunk that carries this rule.
    layout: Layout,
    /// Events bring a `_time` that was settled when they were stored.
    keeps_stored_time: bool,
    /// The stream writes the 6th of December as `06/12/2024`.
    pub(super) day_first: bool,
}

impl Rule {
    fn new(name: &str, timing: Arc<Timing>, layout: Layout) -> Rule {
        let (name, fields) = (name.to_owned(), Vec::new());
        Rule { name, fields, parser: None, timing, layout, keeps_stored_time: false, day_first: false }
    }

    /// An event's own time in epoch milliseconds, or `None` if it has none or one out of bounds.
    ///
    /// `field(name)` gives the JSON text of a top-level member. It is asked only when the layout is [`Layout::Json`].
    pub fn time<'a>(&self, raw: &'a str, field: impl Fn(&str) -> Option<&'a str>, clock: &Clock) -> Option<i64> {
        if self.keeps_stored_time
            && let Some(seconds) = field("_time").and_then(|json| json.parse::<f64>().ok())
            // Other writers store a finer unit under this name; in seconds that would be thousands of years off.
            && seconds.abs() < 1e11
        {
            return Some((seconds * 1000.0).round() as i64);
        }
        self.timing.find(raw, &self.layout, field, clock, self.day_first)
    }

    pub(super) fn spelling(&self, raw: &str) -> Spelling {
        self.timing.spelling(raw, &self.layout)
    }

    /// How much of an event is searched for its time, if no other timestamp setting is changed.
    pub(crate) fn default_search_length(&self) -> Option<usize> {
        let Timing { anchor: None, method: Method::Auto, length, zone, field: None, bounds: None } = &*self.timing
        else {
            return None;
        };
        (*zone == TimeZone::UTC).then_some(*length)
    }

    /// Makes `rule` fit a chunk's columns, which it needs in order to find the time column.
    pub(super) fn adapt(rule: &mut Arc<Rule>, layout: &Layout) {
        let fits = match (&rule.layout, layout) {
            (Layout::Columns(known), Layout::Columns(columns)) => Arc::ptr_eq(known, columns),
            (_, Layout::Columns(columns)) => {
                rule.timing.field.is_none() && !columns.names().iter().any(|name| name.eq_ignore_ascii_case("_time"))
            }
            _ => true,
        };
        if !fits {
            Arc::make_mut(rule).layout = layout.clone();
        }
    }

    pub(super) fn for_parquet(&self) -> Arc<Rule> {
        Arc::new(Rule { layout: Layout::Json, keeps_stored_time: true, ..self.clone() })
    }
}

/// A rule, and a breaker that has seen nothing yet.
pub(super) type Choice = (Arc<Rule>, Breaker);

/// How one collector's streams are read.
pub struct Rules {
    conditional: Vec<(Expr, Choice)>,
    default: Choice,
    pub(super) env: Env,
    /// Set for a dataset's files, whose records are whole events.
    pub(crate) lake: Option<Sieve>,
    pub(super) encoding: &'static Encoding,
    pub(super) stale_after: Duration,
    /// How much of a stream the conditions need.
    pub(super) head_length: usize,
}

impl Rules {
    /// Compiles the collector's rulesets.
    pub fn new(catalog: &Catalog, collector: &Collector, env: &Env) -> Result<Rules, String> {
        let (mut conditional, mut head_length) = (Vec::<(Expr, Choice)>::new(), 0);
        for id in &collector.input.breaker_rulesets {
            let ruleset = catalog.rulesets.get(id).ok_or_else(|| format!("there is no ruleset `{id}`"))?;
            for (index, rule) in ruleset.rules.iter().enumerate() {
                let mut name = format!("{id}:{}", rule.name);
                // A position finds its rule by name.
                if conditional.iter().any(|(_, (earlier, _))| earlier.name == name) {
                    name = format!("{name}#{}", index + 1);
                }
                let blame = |error: String| format!("rule `{name}`: {error}");
                let condition = Expr::compile(&rule.condition).map_err(|error| blame(error.to_string()))?;
                if condition.mentions("_raw") || condition.reads_whole_event() {
                    head_length = head_length.max(HEAD_LENGTH).max(ruleset.min_raw_length);
                }
                conditional.push((condition, compile(&name, rule, env).map_err(blame)?));
            }
        }
        let encoding = match &collector.collector.encoding {
            Some(label) => {
                Encoding::for_label(label.as_bytes()).ok_or_else(|| format!("`{label}` is not a known encoding"))?
            }
            None => UTF_8,
        };
        let stale_after = collector.input.stale_channel_flush;
        Ok(Rules {
            conditional,
            default: default_rule(),
            env: env.clone(),
            lake: None,
            encoding,
            stale_after,
            head_length,
        })
    }

    /// Reads a dataset's files.
    pub(crate) fn for_lake(sieve: Sieve) -> Rules {
        let rule = Rule { name: "lake".into(), ..Arc::unwrap_or_clone(default_rule().0) };
        Rules {
            conditional: Vec::new(),
            default: (Arc::new(rule), Breaker::Json(Json::lines())),
            env: sieve.env.clone(),
            lake: Some(sieve),
            encoding: UTF_8,
            stale_after: Duration::MAX,
            head_length: 0,
        }
    }

    /// Whether a condition or a rule's field may look at more than `_raw`.
    pub(super) fn read_fields(&self) -> bool {
        self.conditional.iter().any(|(condition, (rule, _))| {
            !rule.fields.is_empty()
                || condition.reads_whole_event()
                || condition.fields().iter().any(|name| name != "_raw")
        })
    }

    /// The first rule whose condition holds for the start of a stream. One that throws does not hold.
    pub(super) fn choose(&self, scope: &Map, head: &[u8]) -> Choice {
        let head = String::from_utf8_lossy(head);
        let holds = |condition: &Expr| {
            let argument = |name: &String| match scope.get(name) {
                _ if name == "_raw" => Arg::Str(&head),
                Some(value) => Arg::Value(value),
                None => Arg::Undefined,
            };
            let whole = condition.reads_whole_event().then(|| {
                let mut event = scope.clone();
                event.insert("_raw".into(), head.as_ref().into());
                serde_json::Value::Object(event).to_string()
            });
            let arguments: Vec<_> =
                condition.fields().iter().map(argument).chain(whole.as_deref().map(Arg::Json)).collect();
            condition.constant() == Some(&true.into()) || condition.bind(&self.env).test(&arguments).unwrap_or(false)
        };
        self.conditional
            .iter()
            .find(|(condition, _)| holds(condition))
            .map_or(&self.default, |(_, choice)| choice)
            .clone()
    }

    /// The rule for every stream, if that takes each JSON line as an event and extracts its fields.
    pub(crate) fn for_json_lines(&self) -> Option<&Arc<Rule>> {
        let (condition, (rule, breaker)) = self.conditional.first()?;
        let takes_lines = matches!(breaker, Breaker::Json(json) if json.takes_lines());
        (takes_lines && condition.constant() == Some(&true.into()) && self.encoding == UTF_8).then_some(rule)
    }

    pub(super) fn named(&self, name: &str) -> Option<Choice> {
        let mut choices = self.conditional.iter().map(|(_, choice)| choice).chain([&self.default]);
        choices.find(|(rule, _)| rule.name == name).cloned()
    }
}

fn default_rule() -> Choice {
    let (length, zone) = (DEFAULT_SEARCH_LENGTH, TimeZone::UTC);
    let timing = Arc::new(Timing { anchor: None, method: Method::Auto, length, zone, field: None, bounds: None });
    let rule = Rule::new("default", timing, Layout::Text);
    (Arc::new(rule), Breaker::Delimited(Delimited::new(Boundary::UnindentedLine, DEFAULT_MAX_EVENT_BYTES)))
}

fn compile(name: &str, rule: &config::Rule, env: &Env) -> Result<Choice, String> {
    let timing = Arc::new(timing(rule, env)?);
    let breaker = breaker(rule, &timing)?;
    let fields = rule.fields.iter().map(|field| (field.name.clone(), Expr::or_literal(&field.value))).collect();
    let parser = rule.parser.as_ref().map(|conf| Pipeline::parser(conf).map(Arc::new)).transpose()?;
    let rule = Rule { fields, parser, ..Rule::new(name, timing, breaker.layout()) };
    Ok((Arc::new(rule), breaker))
}

fn breaker(rule: &config::Rule, timing: &Arc<Timing>) -> Result<Breaker, String> {
    // From the limit on, an event is refused rather than cut.
    let max_bytes =
        if rule.max_event_bytes < EVENT_LIMIT as u64 { rule.max_event_bytes as usize } else { 2 * EVENT_LIMIT };
    let delimited = |boundary| Breaker::Delimited(Delimited::new(boundary, max_bytes));
    Ok(match &rule.breaker {
        config::Breaker::Regex { event_breaker_regex } => delimited(Boundary::from_regex(regex(event_breaker_regex)?)),
        config::Breaker::Timestamp => delimited(Boundary::DatedLine(timing.clone())),
        config::Breaker::Json => Breaker::Json(Json::lines()),
        config::Breaker::JsonArray(array) => {
            let target = array.json_array_field.as_ref().map(|path| Target::new(path, &array.parent_fields_to_copy));
            Breaker::Json(Json::arrays(target, array.json_extract_all))
        }
        config::Breaker::Csv(csv) => {
            let ascii = |c: char| u8::try_from(c).ok().filter(u8::is_ascii).ok_or(format!("`{c}` is not ASCII"));
            let (quote, escape) = (ascii(csv.quote_char)?, ascii(csv.escape_char)?);
            Breaker::Csv(Csv::new(Dialect::new(csv.delimiter.unwrap_or(','), quote, escape)))
        }
        config::Breaker::Header(header) => Breaker::Header(Header {
            header_line: regex(&header.header_line_regex)?,
            fields_line: regex(&header.fields_line_regex)?,
            delimiter: regex(&header.delimiter_regex)?,
            null: header.null_field_val.clone(),
            clean_names: header.clean_fields,
            columns: None,
        }),
    })
}

fn timing(rule: &config::Rule, env: &Env) -> Result<Timing, String> {
    let zone = zone(&rule.timestamp_timezone, env.timezone()).map_err(|error| error.to_string())?;
    let (method, length) = match &rule.timestamp {
        config::Timestamp::Auto { length } => (Method::Auto, *length),
        config::Timestamp::Format { format } => (Method::Format(Format::new(format)), DEFAULT_SEARCH_LENGTH),
        config::Timestamp::Current => (Method::Current, DEFAULT_SEARCH_LENGTH),
    };
    let field = match &rule.breaker {
        config::Breaker::JsonArray(array) => array.json_time_field.clone(),
        config::Breaker::Csv(csv) => csv.time_field.clone(),
        _ => None,
    };
    let anchor = Some(regex(&rule.timestamp_anchor_regex)?).filter(|anchor| anchor.source() != "^");
    let bounds = Bounds::new(rule.timestamp_earliest.as_deref(), rule.timestamp_latest.as_deref(), &zone)?;
    Ok(Timing { anchor, method, length, zone, field, bounds })
}

fn regex(literal: &str) -> Result<JsRegex, String> {
    JsRegex::parse(literal).map_err(|error| error.to_string())
}
