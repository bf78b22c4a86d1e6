//! Sorts events into Hive-style folders by their hour, and notes what each folder's events lie within.

use std::ops::Range;

use indexmap::IndexMap;
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use trawl_expr::{Bounds, Extent};

use super::time_of;
use crate::event::{Event, TIME};
use crate::internal;
use crate::json::{Field, Keys};

pub(super) const PARTITION_KEYS: [&str; 2] = ["utc_date", "utc_hour"];
/// Hive's name for no value.
const UNDATED: &str = "__HIVE_DEFAULT_PARTITION__";
const HOUR_MS: i64 = 3_600_000;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// These keep a file's entry in the catalogue small. What is past them is never a reason to skip the file.
const MAX_FIELDS: usize = 100;
const MAX_TEXT_BYTES: usize = 128;

/// Numbers the partitions of one chunk's events, in the order that they appear.
#[derive(Default)]
pub(crate) struct Surveyor {
    hours: IndexMap<Option<i64>, Tally, foldhash::fast::RandomState>,
    /// By key, for as many keys as have bounds.
    names: Vec<String>,
}

#[derive(Default)]
struct Tally {
    events: u64,
    /// By key: how many events have the field, and what it holds.
    fields: Vec<(u64, Extent)>,
    has_other_fields: bool,
}

impl Surveyor {
    /// Returns the number of the event's partition.
    pub fn add(&mut self, event: &Event<'_>) -> usize {
        self.learn_names(event.keys());
        let time = event.get(TIME).and_then(time_of);
        let entry = self.hours.entry(time.map(|ms| ms.div_euclid(HOUR_MS)));
        let (number, tally) = (entry.index(), entry.or_default());
        tally.events += 1;
        tally.fields.resize_with(self.names.len(), Default::default);
        event.for_each_written(
            #[inline(always)]
            |key, value| match tally.fields.get_mut(key.index()) {
                Some((count, extent)) => {
                    *count += 1;
                    match time {
                        _ if extent.unknown => {}
                        Some(ms) if key == TIME => extent.add_number(ms as f64 / 1000.0),
                        None if key == TIME => extent.unknown = true,
                        _ => widen(extent, value),
                    }
                }
                None => tally.has_other_fields = true,
            },
        );
        number
    }

    fn learn_names(&mut self, keys: &Keys) {
        // The internal names have keys, and never bounds.
        let most = MAX_FIELDS + internal::NAMES.len();
        if self.names.len() < keys.len().min(most) {
            self.names.extend(keys.names().take(most).skip(self.names.len()).map(str::to_owned));
        }
    }

    /// Each partition's path and bounds.
    pub fn finish(self) -> impl Iterator<Item = (String, Bounds)> {
        self.hours.into_iter().map(move |(hour, tally)| {
            let mut bounds = Bounds { complete: !tally.has_other_fields, ..Bounds::default() };
            for (name, (count, extent)) in self.names.iter().zip(tally.fields).filter(|(_, (count, _))| *count > 0) {
                let extent = match extent.unknown {
                    true => Extent { unknown: true, ..Extent::default() },
                    false => Extent { absent: count < tally.events, ..extent },
                };
                if name.len() <= MAX_TEXT_BYTES {
                    bounds.fields.insert(name.clone(), extent);
                } else {
                    bounds.complete = false;
                }
            }
            (path(hour), bounds)
        })
    }
}

#[inline]
fn widen(extent: &mut Extent, value: Field<'_>) {
    match value {
        Field::Json("null") => extent.null = true,
        Field::Json(json) if json.len() > 2 * MAX_TEXT_BYTES => extent.unknown = true,
        Field::Json(json) if let Ok(number) = fast_float2::parse(json) => extent.add_number(number),
        _ => match value.string().filter(|text| text.len() <= MAX_TEXT_BYTES) {
            Some(text) => extent.add_text(&text),
            None => extent.unknown = true,
        },
    }
}

/// Widens `bounds` to hold the events of `other` too.
pub(crate) fn merge(bounds: &mut Option<Bounds>, mut other: Bounds) {
    let Some(bounds) = bounds else { return *bounds = Some(other) };
    let (unlisted_here, unlisted_there) = (bounds.unlisted(), other.unlisted());
    for (name, extent) in &mut bounds.fields {
        extent.add(other.fields.remove(name).as_ref().unwrap_or(&unlisted_there));
    }
    bounds.complete &= other.complete;
    for (name, mut extent) in other.fields {
        if bounds.fields.len() < MAX_FIELDS {
            extent.add(&unlisted_here);
            bounds.fields.insert(name, extent);
        } else {
            bounds.complete = false;
        }
    }
}

/// About how much memory they hold.
pub(crate) fn weight(bounds: &Bounds) -> usize {
    bounds.fields.len() * 2 * size_of::<(String, Extent)>()
}

/// The times of the first and the last event, if every event has one.
pub fn time_span(bounds: &Bounds) -> Option<[i64; 2]> {
    let extent = bounds.fields.get("_time").filter(|extent| !extent.absent && !extent.unknown)?;
    Some(extent.numbers?.map(|seconds| (seconds * 1000.0).round() as i64))
}

fn path(hour: Option<i64>) -> String {
    let [date_key, hour_key] = PARTITION_KEYS;
    match hour.and_then(|hour| EPOCH.checked_add(SignedDuration::from_hours(hour)).ok()) {
        Some(start) => format!("{date_key}={}/{hour_key}={:02}", start.date(), start.hour()),
        None => format!("{date_key}={UNDATED}/{hour_key}={UNDATED}"),
    }
}

/// The times that the events under a path in a dataset can have, if its folders say.
pub fn folder_range(path: &str) -> Option<Range<i64>> {
    let mut values = path.split('/').zip(PARTITION_KEYS).map(|(name, key)| name.strip_prefix(key)?.strip_prefix('='));
    let date: Date = values.next()??.parse().ok()?;
    let day = date.duration_since(EPOCH.date()).as_secs() * 1000;
    Some(match values.next().flatten().and_then(|hour| hour.parse::<u8>().ok()).map(i64::from) {
        Some(hour) => day + hour * HOUR_MS..day + (hour + 1) * HOUR_MS,
        None => day..day + 24 * HOUR_MS,
    })
}
