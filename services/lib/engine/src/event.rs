//! An event: slices of its chunk, plus the few values that something computed.

use serde_json::Value;

use crate::internal::{self, Claims};
use crate::json::{self, Field, Key, Keys};
use crate::pipeline::Place;
use crate::read::OWN_TIME;
use crate::rows::{Alike, Rows};
use crate::wire::Provenance;

pub(crate) const RAW: Key = Key::nth(0);
pub(crate) const TIME: Key = Key::nth(1);
pub(crate) const TIMESTAMP_EXTRACTED: Key = Key::nth(2);

/// Whether a field is one that expressions see and no format writes.
#[inline]
pub(crate) fn is_internal(name: &str) -> bool {
    name.as_bytes().starts_with(b"__")
}

/// The event at hand. One serves a whole chunk, so that names are numbered once and nothing is allocated.
pub(crate) struct Event<'a> {
    keys: Keys,
    /// The keys of [`OWN_TIME`], which are asked for too often to be looked up.
    own_time: [Key; OWN_TIME.len()],
    fields: Fields<'a>,
    /// Computed values: their JSON, or the characters of strings.
    computed: Vec<String>,
    pub provenance: Provenance<'a>,
    /// Set only if something needs it.
    pub place: Place,
    pub alike: Option<Alike<'a>>,
}

#[derive(Default)]
struct Fields<'a> {
    /// By key. A slot belongs to the event at hand if it has its serial number.
    slots: Vec<(u32, Slot<'a>)>,
    serial: u32,
    order: Vec<Key>,
    claims: Claims,
}

#[derive(Clone, Copy)]
enum Slot<'a> {
    Empty,
    Lent(Field<'a>),
    Computed(usize),
    ComputedText(usize),
    /// The cell of this number.
    Cell(&'a Rows, usize),
    /// The JSON of the row of this number.
    Row(&'a Rows, usize),
}

/// A field's value, for a format that can take a cell as it is.
#[derive(Clone, Copy)]
pub(crate) enum Held<'a> {
    Field(Field<'a>),
    Cell(&'a Rows, usize),
}

impl<'a> Held<'a> {
    #[inline(always)]
    pub fn field(self) -> Field<'a> {
        match self {
            Held::Field(field) => field,
            Held::Cell(rows, index) => rows.field(index),
        }
    }
}

/// An event's fields at some moment.
pub(crate) struct Snapshot<'a> {
    slots: Vec<(Key, Slot<'a>)>,
    computed: usize,
    claims: Claims,
}

impl<'a> Fields<'a> {
    #[inline]
    fn clear(&mut self) {
        self.serial += 1;
        self.order.clear();
        self.claims = Claims::default();
    }

    #[inline(always)]
    fn put(&mut self, key: Key, slot: Slot<'a>) {
        if key.index() >= self.slots.len() {
            self.make_room(key);
        }
        let (serial, place) = &mut self.slots[key.index()];
        *place = slot;
        if std::mem::replace(serial, self.serial) != self.serial {
            self.order.push(key);
        }
    }

    #[cold]
    fn make_room(&mut self, key: Key) {
        self.slots.resize(key.index() + 1, (0, Slot::Empty));
    }
}

impl<'a> Event<'a> {
    pub fn new() -> Self {
        let mut keys = Keys::default();
        for name in ["_raw", "_time"].into_iter().chain(internal::NAMES) {
            keys.intern(name);
        }
        Event {
            own_time: OWN_TIME.map(|name| keys.intern(name)),
            keys,
            fields: Fields::default(),
            computed: Vec::new(),
            provenance: Provenance::default(),
            place: Place::default(),
            alike: None,
        }
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub fn intern(&mut self, name: &str) -> Key {
        self.keys.intern(name)
    }

    /// Starts the next event, with `_raw` and a place for `_time`.
    #[inline(always)]
    pub fn start(&mut self, raw: &'a str) {
        self.fields.clear();
        self.computed.clear();
        self.set(RAW, Field::Text(raw));
        self.remove(TIME);
    }

    /// Starts the next event, with the members of `raw` too if it is a JSON object.
    pub fn start_json(&mut self, raw: &'a str) {
        self.start(raw);
        let is_valid = self.keys.scan(
            raw,
            #[inline(always)]
            |key, value| self.fields.put(key, Slot::Lent(value)),
        );
        if !is_valid {
            self.start(raw);
        }
    }

    /// Starts the next event, with a field for each cell of a row. `keys` are those of the columns.
    #[inline]
    pub fn start_row(&mut self, rows: &'a Rows, row: usize, keys: &[Key]) {
        self.start("");
        self.fields.put(RAW, Slot::Row(rows, row));
        for (&key, index) in keys.iter().zip(rows.cells_of(row)) {
            self.fields.put(key, Slot::Cell(rows, index));
        }
    }

    #[inline(always)]
    fn slot(&self, key: Key) -> Option<&Slot<'a>> {
        self.fields.slots.get(key.index()).filter(|(serial, _)| *serial == self.fields.serial).map(|(_, slot)| slot)
    }

    #[inline]
    pub fn has(&self, key: Key) -> bool {
        !matches!(self.slot(key), None | Some(Slot::Empty))
    }

    /// The JSON of the field `name`, if it has some.
    #[inline]
    pub fn member(&self, name: &str) -> Option<&str> {
        let known = OWN_TIME.iter().position(|own| *own == name).map(|index| self.own_time[index]);
        self.get(known.or_else(|| self.keys.find(name))?)?.json()
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<Field<'_>> {
        self.read(self.slot(key)?).map(Held::field)
    }

    #[inline(always)]
    fn read(&self, slot: &Slot<'a>) -> Option<Held<'_>> {
        Some(Held::Field(match *slot {
            Slot::Empty => return None,
            Slot::Lent(value) => value,
            Slot::Computed(index) => Field::Json(&self.computed[index]),
            Slot::ComputedText(index) => Field::Text(&self.computed[index]),
            Slot::Cell(rows, index) => return Some(Held::Cell(rows, index)),
            Slot::Row(rows, row) => Field::Text(rows.json(row)),
        }))
    }

    #[inline(always)]
    pub fn set(&mut self, key: Key, value: Field<'a>) {
        self.fields.put(key, Slot::Lent(value));
    }

    /// A field's value, if that is a slice of the chunk, and so outlasts changes to the event.
    pub fn lent(&self, key: Key) -> Option<Field<'a>> {
        match *self.slot(key)? {
            Slot::Lent(value) => Some(value),
            Slot::Cell(rows, index) => Some(rows.field(index)),
            Slot::Row(rows, row) => Some(Field::Text(rows.json(row))),
            Slot::Empty | Slot::Computed(_) | Slot::ComputedText(_) => None,
        }
    }

    /// [`Keys::scan`], with the event's own keys.
    pub fn scan<'t>(&mut self, text: &'t str, each: impl FnMut(Key, Field<'t>)) -> bool {
        self.keys.scan(text, each)
    }

    /// Sets a field to valid JSON.
    pub fn set_json(&mut self, key: Key, json: String) {
        self.fields.put(key, Slot::Computed(self.computed.len()));
        self.computed.push(json);
    }

    /// Sets a field to a string, which is escaped only if a format needs that.
    pub fn set_text(&mut self, key: Key, text: String) {
        self.fields.put(key, Slot::ComputedText(self.computed.len()));
        self.computed.push(text);
    }

    /// Sets a field to an expression's result; `undefined` removes it. A numeric `_time` stays a time.
    pub fn assign(&mut self, key: Key, value: Option<Value>) {
        match value {
            None => self.remove(key),
            Some(value) => match value.as_f64().filter(|_| key == TIME).and_then(seconds_to_ms) {
                Some(ms) if self.get(TIME) == Some(Field::Time(ms)) => {}
                Some(ms) => self.stamp(ms, true),
                None => self.set_json(key, value.to_string()),
            },
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, key: Key) {
        self.fields.put(key, Slot::Empty);
    }

    /// Comes before the configuration sets a field by name. If that one steers, what the data had there goes.
    #[inline]
    pub fn claim(&mut self, key: Key) {
        if self.fields.claims.add(key) {
            self.remove(key);
        }
    }

    /// A steering field's value, if the configuration has set it.
    pub fn claimed(&self, key: Key) -> Option<Field<'_>> {
        self.get(key).filter(|_| self.fields.claims.has(key))
    }

    /// Whether a field may be set under a name that was found in the data.
    #[inline]
    pub fn is_open(&self, key: Key) -> bool {
        !internal::is_reserved(key) && !self.fields.claims.has(key)
    }

    /// The key to set for a name that may come from the data, unless `is_configured` knows it. `None` if it is not open.
    pub fn admit(&mut self, name: &str, is_configured: impl FnOnce() -> bool) -> Option<Key> {
        let key = self.intern(name);
        if is_internal(name) && is_configured() {
            self.claim(key);
            return Some(key);
        }
        self.is_open(key).then_some(key)
    }

    /// Sets `_time`, and says whether it is the event's own or only stands in for it.
    #[inline]
    pub fn stamp(&mut self, ms: i64, is_own: bool) {
        self.set(TIME, Field::Time(ms));
        self.set(TIMESTAMP_EXTRACTED, Field::Json(if is_own { "true" } else { "false" }));
    }

    /// The event's own time, if it has one.
    #[inline]
    pub fn timestamp(&self) -> Option<i64> {
        let Some(&Slot::Lent(Field::Time(ms))) = self.slot(TIME) else { return None };
        matches!(self.get(TIMESTAMP_EXTRACTED), Some(Field::Json("true"))).then_some(ms)
    }

    /// The key of the `index`th field that the event has or had.
    #[inline]
    pub fn key_at(&self, index: usize) -> Option<Key> {
        self.fields.order.get(index).copied()
    }

    /// Passes the fields that are not internal to `each`, in order.
    #[inline(always)]
    pub fn for_each_written<'e>(&'e self, mut each: impl FnMut(Key, Field<'e>)) {
        self.for_each_held(
            #[inline(always)]
            |key, value| {
                if !is_internal(self.keys.name(key)) {
                    each(key, value.field());
                }
            },
        );
    }

    /// Passes every field to `each`, in order, without turning cells into JSON.
    #[inline(always)]
    pub fn for_each_held<'e>(&'e self, mut each: impl FnMut(Key, Held<'e>)) {
        for &key in &self.fields.order {
            // Tests for the common cases are predicted better than one jump among them all.
            let slot = &self.fields.slots[key.index()].1;
            let value = match *slot {
                Slot::Lent(value) => Held::Field(value),
                Slot::Cell(rows, index) => Held::Cell(rows, index),
                Slot::Empty => continue,
                _ => Held::Field(self.read_made(slot)),
            };
            each(key, value);
        }
    }

    #[inline(never)]
    fn read_made(&self, slot: &Slot<'a>) -> Field<'_> {
        self.read(slot).expect("the slot is not empty").field()
    }

    /// The event as `__e`: internal fields included.
    pub fn to_json(&self) -> String {
        let fields = self.fields.order.iter().filter_map(|&key| Some((self.keys.name(key), self.get(key)?)));
        json::object(fields)
    }

    pub fn snapshot(&self) -> Snapshot<'a> {
        let slots = self.fields.order.iter().map(|&key| (key, self.fields.slots[key.index()].1)).collect();
        Snapshot { slots, computed: self.computed.len(), claims: self.fields.claims }
    }

    /// Goes back to a snapshot of the event at hand, which voids any later one.
    pub fn restore(&mut self, snapshot: &Snapshot<'a>) {
        self.fields.clear();
        self.fields.claims = snapshot.claims;
        self.computed.truncate(snapshot.computed);
        for &(key, slot) in &snapshot.slots {
            self.fields.put(key, slot);
        }
    }
}

/// Epoch seconds as milliseconds, if they fall in a year of four digits.
pub(crate) fn seconds_to_ms(seconds: f64) -> Option<i64> {
    (-62_135_596_800.0..253_402_300_800.0).contains(&seconds).then(|| (seconds * 1000.0).round() as i64)
}
