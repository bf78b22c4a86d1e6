//! Finds an event's time by its rule's settings.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::tz::TimeZone;
use jiter::Jiter;
use memchr::memmem::Finder;
use trawl_expr::JsRegex;
use trawl_expr::time::{self, Context, Format, NumericDate};
use trawl_model::time::resolve;

use super::Layout;
use crate::time::Time;

/// The members that hold a JSON event's own time, best first.
pub(crate) const OWN_TIME: [&str; 5] = ["_time", "time", "timestamp", "@timestamp", "ts"];
/// From 1973 to 2100. A number outside is a duration, a counter or a 0 for "never", whatever its field is called.
const BELIEVABLE_MS: RangeInclusive<i64> = 100_000_000_000..=4_102_444_800_000;
/// How far a timestamp that starts inside the searched length may reach out of it.
pub(crate) const LONGEST_OVERHANG: usize = 40;

/// The times that an event's time is judged by, in epoch milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// What `timestampEarliest` and `timestampLatest` count from.
    pub now_ms: i64,
    /// A timestamp without a year gets the one nearest this.
    pub reference_ms: i64,
}

pub enum Method {
    Auto,
    Format(Format),
    Current,
}

pub(super) enum Spelling {
    Undated,
    /// It can be read in only one way, whatever its numbers.
    Plain,
    Numeric(NumericDate),
}

/// A rule's timestamp settings.
pub struct Timing {
    /// `None` is the default, the start of the event.
    pub anchor: Option<JsRegex>,
    pub method: Method,
    pub length: usize,
    pub zone: TimeZone,
    /// The JSON path or the column that holds the time.
    pub field: Option<String>,
    pub bounds: Option<Bounds>,
}

impl Timing {
    /// `scanned` gives top-level members when the layout is [`Layout::Json`].
    pub fn find<'a>(
        &self,
        raw: &'a str,
        layout: &Layout,
        scanned: impl Fn(&str) -> Option<&'a str>,
        clock: &Clock,
        day_first: bool,
    ) -> Option<i64> {
        let cx = Context { day_first, ..Context::new(&self.zone, clock.reference_ms) };
        let found = self.search(raw, layout, scanned, &cx)?;
        self.bounds.as_ref().is_none_or(|bounds| bounds.at(clock.now_ms, &self.zone).contains(&found)).then_some(found)
    }

    /// How an event's time is written, in bounds or not.
    pub(super) fn spelling(&self, raw: &str, layout: &Layout) -> Spelling {
        let witness = Cell::new(None);
        let cx = Context { witness: Some(&witness), ..Context::new(&self.zone, 0) };
        let unscanned = if matches!(layout, Layout::Json) { &Layout::JsonRaw } else { layout };
        match self.search(raw, unscanned, |_| None, &cx) {
            Some(_) => witness.get().map_or(Spelling::Plain, Spelling::Numeric),
            None => Spelling::Undated,
        }
    }

    #[inline]
    fn search<'a>(
        &self,
        raw: &'a str,
        layout: &Layout,
        scanned: impl Fn(&str) -> Option<&'a str>,
        cx: &Context,
    ) -> Option<i64> {
        if matches!(self.method, Method::Current) {
            return None;
        }
        let from_fields = match layout {
            Layout::Json | Layout::Rows(_) => self.in_members(cx, |name, _| scanned(name)),
            Layout::Columns(columns) => {
                let name = self.field.as_deref().or(self.anchor.is_none().then_some(OWN_TIME[0]));
                name.and_then(|name| self.in_value(&columns.value(raw, name)?, cx))
            }
            Layout::JsonRaw | Layout::Text if raw.starts_with('{') => self.in_members(cx, |name, key| {
                // Most names are absent, which a search shows far sooner than a parse.
                key.map_or(Some(0), |key| key.find(raw.as_bytes())).and_then(|_| member(raw, name))
            }),
            Layout::JsonRaw | Layout::Text => None,
        };
        from_fields.or_else(|| self.in_text(raw, cx))
    }

    /// Whether a line has a timestamp, in bounds or not.
    pub fn occurs_in(&self, line: &str) -> bool {
        self.in_text(line, &Context::new(&self.zone, 0)).is_some()
    }

    /// `member` is given a name and, for the fixed names, a searcher for it as a key.
    fn in_members<'a>(&self, cx: &Context, member: impl Fn(&str, Option<&Finder>) -> Option<&'a str>) -> Option<i64> {
        static KEYS: LazyLock<[Finder; 5]> =
            LazyLock::new(|| OWN_TIME.map(|name| Finder::new(&format!("\"{name}\"")).into_owned()));
        let named = self.field.as_ref().and_then(|path| self.in_json(at_path(path, &|name| member(name, None))?, cx));
        named.or_else(|| {
            let names = OWN_TIME.iter().zip(&*KEYS).filter(|_| self.anchor.is_none());
            names.into_iter().find_map(|(name, key)| {
                let json = member(name, Some(key))?;
                // A number under this name is a time whatever its year, so that Trawl's own output replays unchanged.
                let written = || fast_float2::parse(json).ok().and_then(time::from_epoch_number);
                (*name == OWN_TIME[0]).then(written).flatten().or_else(|| self.in_json(json, cx))
            })
        })
    }

    fn in_json(&self, json: &str, cx: &Context) -> Option<i64> {
        let text = match json.strip_circumfix('"', '"') {
            Some(inside) if let Some(ms) = self.plain_utc(inside) => return Some(ms),
            Some(inside) if inside.as_bytes().contains(&b'\\') => Cow::Owned(serde_json::from_str(json).ok()?),
            Some(inside) => Cow::Borrowed(inside),
            None if json.starts_with(['{', '[']) => return None,
            None => Cow::Borrowed(json),
        };
        self.in_value(&text, cx)
    }

    /// A short cut for the commonest spelling.
    #[inline]
    fn plain_utc(&self, text: &str) -> Option<i64> {
        let is_auto = matches!(self.method, Method::Auto);
        Time::from_plain_iso(text).filter(|time| time.is_utc && is_auto)?.ordinary_ms()
    }

    /// The time in a field's value.
    fn in_value(&self, text: &str, cx: &Context) -> Option<i64> {
        if let Method::Format(format) = &self.method
            && let Some(found) = format.parse(text.trim_start(), cx)
        {
            return Some(found);
        }
        let is_iso = text.as_bytes().get(4) == Some(&b'-');
        let number = if is_iso { None } else { text.parse().ok() };
        number
            .and_then(time::from_epoch_number)
            .filter(|ms| BELIEVABLE_MS.contains(ms))
            .or_else(|| time::find(text, cx))
    }

    fn in_text(&self, raw: &str, cx: &Context) -> Option<i64> {
        let start = self.anchor.as_ref().and_then(|anchor| anchor.find_at(raw, 0)).map_or(0, |found| found.end);
        let text = &raw[start..];
        match &self.method {
            Method::Format(format) => format.parse(text, cx).or_else(|| format.find(leading(text, self.length), cx)),
            Method::Auto | Method::Current => time::find(leading(text, self.length), cx),
        }
    }
}

/// The first `length` bytes, and the rest of a timestamp that they end in: one cut before its zone would be wrong.
fn leading(text: &str, length: usize) -> &str {
    let bytes = text.as_bytes();
    let goes_on = |&at: &usize| match bytes[at] {
        b' ' => bytes.get(at + 1).is_some_and(|next| b"+-0123456789".contains(next)) && bytes[at - 1].is_ascii_digit(),
        byte => byte.is_ascii_alphanumeric() || b":.,+-/".contains(&byte),
    };
    let length = length.max(1);
    let overhang = (length..bytes.len().min(length.saturating_add(LONGEST_OVERHANG))).take_while(goes_on).count();
    &text[..text.floor_char_boundary(length + overhang)]
}

/// The JSON text at a dotted path, whose keys may have dots of their own.
fn at_path<'a>(path: &str, top: &dyn Fn(&str) -> Option<&'a str>) -> Option<&'a str> {
    top(path).or_else(|| {
        path.match_indices('.').find_map(|(dot, _)| {
            let inner = top(&path[..dot])?;
            at_path(&path[dot + 1..], &|name| member(inner, name))
        })
    })
}

/// The JSON text of a member of an object.
fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let mut parser = Jiter::new(object.as_bytes()).with_allow_inf_nan();
    let mut wanted = parser.next_object_bytes().ok()?? == name.as_bytes();
    loop {
        let start = parser.current_index();
        parser.next_skip().ok()?;
        if wanted {
            return object.get(start..parser.current_index()).map(str::trim_ascii_start);
        }
        wanted = parser.next_key_bytes().ok()?? == name.as_bytes();
    }
}

/// `timestampEarliest` and `timestampLatest`, which move with the clock.
pub struct Bounds {
    id: u64,
    earliest: Option<String>,
    latest: Option<String>,
}

impl Bounds {
    /// `None` if neither is stated.
    pub fn new(earliest: Option<&str>, latest: Option<&str>, zone: &TimeZone) -> Result<Option<Bounds>, String> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        for text in [earliest, latest].into_iter().flatten() {
            resolve(text, 0, zone).map_err(|error| error.to_string())?;
        }
        let (earliest, latest) = (earliest.map(str::to_owned), latest.map(str::to_owned));
        let id = MADE.fetch_add(1, Ordering::Relaxed);
        Ok((earliest.is_some() || latest.is_some()).then_some(Bounds { id, earliest, latest }))
    }

    fn at(&self, now_ms: i64, zone: &TimeZone) -> RangeInclusive<i64> {
        thread_local! {
            // Resolving is slow, and a thread asks about one rule and one moment for a whole chunk.
            static ASKED: Cell<Option<(u64, i64)>> = const { Cell::new(None) };
            static ANSWER: Cell<(i64, i64)> = const { Cell::new((0, 0)) };
        }
        let question = Some((self.id, now_ms));
        if ASKED.replace(question) != question {
            let bound = |text: &Option<String>| resolve(text.as_ref()?, now_ms, zone).ok();
            ANSWER.set((bound(&self.earliest).unwrap_or(i64::MIN), bound(&self.latest).unwrap_or(i64::MAX)));
        }
        let (earliest, latest) = ANSWER.get();
        earliest..=latest
    }
}
