//! Turns events into rows of a dataset's fixed columns, so that nothing of an event is lost and no type ever changes.

use std::io;

use super::kind::Kind;
use super::number::{self, Number, fits_double};
use super::table::{Schema, Table};
use crate::event::Event;
use crate::json::{self, Field, Key};
use crate::lake::{ColumnType, OVERFLOW, Pins, time_of};

const NULL: Field<'_> = Field::Json("null");

/// Where a field went last.
#[derive(Clone, Copy)]
enum Place {
    Unknown,
    Overflow,
    Column { kind: ColumnType, last: Option<(usize, Key)> },
}

/// Adds one chunk's events to the tables of one dataset.
pub(crate) struct PinnedFiller<'a> {
    schema: &'a Schema,
    pins: &'a Pins,
    /// By the event's key.
    places: Vec<Place>,
    /// The columns could not be agreed on, and the tables are of no use.
    pub failure: Option<io::Error>,
}

impl<'a> PinnedFiller<'a> {
    pub fn new(schema: &'a Schema, pins: &'a Pins) -> Self {
        PinnedFiller { schema, pins, places: Vec::new(), failure: None }
    }

    /// `number` tells the chunk's tables apart.
    pub fn push(&mut self, event: &Event<'_>, table: &mut Table, number: usize) {
        if self.places.is_empty() {
            // An event with no value still needs the columns that every file has.
            self.places.resize(event.keys().len(), Place::Unknown);
            self.place(event);
        }
        self.places.resize(event.keys().len(), Place::Unknown);
        let (row, mut overflow) = (table.0.count, Vec::new());
        event.for_each_written(|key, value| {
            if matches!(self.places[key.index()], Place::Unknown) && value != NULL {
                self.place(event);
            }
            let name = event.keys().name(key);
            match &mut self.places[key.index()] {
                Place::Column { kind, last } if let Some(value) = fitted(*kind, value) => {
                    let known = last.filter(|(table, _)| *table == number);
                    let (_, index) = *last.insert(known.unwrap_or_else(|| (number, column(table, name, *kind))));
                    let column = &mut table.0.members[index.index()];
                    match value {
                        Field::Time(_) if *kind == ColumnType::Number => {
                            column.push(row, Field::Json(&value.to_json()), 0)
                        }
                        _ => column.push(row, value, 0),
                    }
                }
                _ => overflow.push((name, value)),
            }
        });
        if !overflow.is_empty() {
            let object = json::build(|out| json::write_object(overflow.into_iter(), out));
            let index = column(table, OVERFLOW, ColumnType::Json);
            table.0.members[index.index()].push(row, Field::Json(&object), 0);
        }
        table.0.count += 1;
    }

    /// Finds places for all the event's new fields at once, since that may take a call to the store.
    #[cold]
    fn place(&mut self, event: &Event<'_>) {
        let (mut keys, mut fields) = (Vec::new(), Vec::new());
        event.for_each_written(|key, value| {
            if matches!(self.places[key.index()], Place::Unknown) && value != NULL {
                self.places[key.index()] = Place::Overflow;
                keys.push(key);
                fields.push((event.keys().name(key), type_for(value)));
            }
        });
        if self.failure.is_some() {
            return;
        }
        // Each file gets all the columns that the dataset has by then.
        let types = self.pins.types(&fields, |columns| {
            let mut empty = Table::default();
            columns.for_each(|(name, kind)| _ = column(&mut empty, name, *kind));
            self.schema.learn(&empty);
        });
        match types {
            Ok(types) => keys.into_iter().zip(types).for_each(|(key, kind)| {
                self.places[key.index()] = kind.map_or(Place::Overflow, |kind| Place::Column { kind, last: None });
            }),
            Err(error) => self.failure = Some(error),
        }
    }
}

/// The table's column of this name, which is added if it is new.
fn column(table: &mut Table, name: &str, kind: ColumnType) -> Key {
    let key = table.0.member(name);
    table.0.members[key.index()].values.widen(&match kind {
        ColumnType::Boolean => Kind::Bool,
        ColumnType::Number => Kind::Float,
        ColumnType::Integer => Kind::Int,
        ColumnType::Text => Kind::Text,
        ColumnType::Json => Kind::Json,
        ColumnType::Time => Kind::Time,
    });
    key
}

#[inline]
fn type_for(value: Field<'_>) -> ColumnType {
    match value {
        Field::Text(_) | Field::Quoted(_) => ColumnType::Text,
        Field::Time(_) => ColumnType::Number,
        Field::Json(json) => match json.as_bytes()[0] {
            b'"' => ColumnType::Text,
            b't' | b'f' => ColumnType::Boolean,
            b'{' | b'[' | b'n' => ColumnType::Json,
            _ => match number::parse(json) {
                Number::Int(integer) if !fits_double(integer) => ColumnType::Integer,
                Number::Int(_) | Number::Float(_) => ColumnType::Number,
                Number::Long => ColumnType::Json,
            },
        },
    }
}

/// The value as a column of this type takes it, if it comes back the same.
#[inline]
fn fitted(kind: ColumnType, value: Field<'_>) -> Option<Field<'_>> {
    match (kind, value) {
        (ColumnType::Time, _) => time_of(value).map(Field::Time),
        (ColumnType::Json, _) => (value != NULL).then_some(value),
        (ColumnType::Integer, Field::Json(json)) => json.parse::<i64>().is_ok().then_some(value),
        _ => (type_for(value) == kind).then_some(value),
    }
}
