//! Turns events into rows, under a schema that a job's sessions share.

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::column::{Column, Object, Values};
use super::kind::Kind;
use super::typed::{DeclaredType, Typed};
use crate::event::{Event, Held, is_internal};
use crate::json::{self, Field, Key};
use crate::lake::{MAX_COLUMNS, OVERFLOW};

/// What a job has learnt of one destination's columns. Sharing it keeps the files' schemas alike.
#[derive(Default)]
pub(crate) struct Schema {
    columns: Mutex<HashSet<String>>,
    row: Mutex<Kind>,
    declared: Mutex<HashMap<String, DeclaredType>>,
}

impl Schema {
    pub fn declare(&self, fields: &[(String, DeclaredType)]) {
        self.declared.lock().extend(fields.iter().cloned());
    }

    fn has_column_for(&self, name: &str) -> bool {
        let mut columns = self.columns.lock();
        // Trawl's own fields need their columns however late they come.
        let has_room = columns.len() < MAX_COLUMNS || matches!(name, "_raw" | "_time" | "source");
        name != OVERFLOW && (columns.contains(name) || has_room && columns.insert(name.to_owned()))
    }

    fn is_json(&self, name: &str) -> bool {
        name == OVERFLOW || matches!(&*self.row.lock(), Kind::Object(members) if members.get(name) == Some(&Kind::Json))
    }

    pub(super) fn learn(&self, table: &Table) {
        let kind = table.0.kind();
        self.row.lock().widen_row(kind);
    }

    pub(super) fn row(&self) -> Kind {
        self.row.lock().clone()
    }
}

/// Rows that are not encoded yet.
#[derive(Default)]
pub(crate) struct Table(pub(super) Object);

impl Table {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// Gives back the room that its columns grew into, which the next table can then use.
    pub fn compact(mut self) -> Table {
        self.0.members.iter_mut().for_each(Column::compact);
        self
    }

    fn column(&mut self, name: &str, schema: &Schema) -> Key {
        self.0.keys.find(name).unwrap_or_else(|| {
            let column = self.0.member(name);
            if schema.is_json(name) {
                self.0.members[column.index()].values = Values::Json(Default::default());
            } else if let Some(&declared) = schema.declared.lock().get(name) {
                self.0.members[column.index()].values = Values::Typed(Box::new(Typed::new(declared)));
            }
            column
        })
    }
}

/// Where a field went last.
#[derive(Clone, Copy)]
enum Place {
    Unknown,
    Internal,
    Overflow,
    Column { table: usize, column: Key },
}

/// Adds one chunk's events to the tables of one destination.
pub(crate) struct TableFiller<'a> {
    schema: &'a Schema,
    /// By the event's key.
    places: Vec<Place>,
}

impl<'a> TableFiller<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        TableFiller { schema, places: Vec::new() }
    }

    /// `number` tells the chunk's tables apart.
    pub fn push(&mut self, event: &Event<'_>, table: &mut Table, number: usize) {
        self.places.resize(event.keys().len(), Place::Unknown);
        let (row, mut overflow) = (table.0.count, Vec::new());
        event.for_each_held(
            #[inline(always)]
            |key, value| {
                let column = match self.places[key.index()] {
                    Place::Column { table, column } if table == number => column,
                    Place::Internal => return,
                    _ => match self.place(key, event.keys().name(key), table, number) {
                        Place::Column { column, .. } => column,
                        Place::Overflow => return overflow.push((event.keys().name(key), value.field())),
                        Place::Internal | Place::Unknown => return,
                    },
                };
                match value {
                    Held::Field(value) => table.0.members[column.index()].push(row, value, 0),
                    Held::Cell(rows, index) => table.0.members[column.index()].push_cell(row, rows.cell(index)),
                }
            },
        );
        if !overflow.is_empty() {
            let object = json::build(|out| json::write_object(overflow.into_iter(), out));
            let column = table.column(OVERFLOW, self.schema);
            table.0.members[column.index()].push(row, Field::Json(&object), 0);
        }
        table.0.count += 1;
    }

    #[inline(never)]
    fn place(&mut self, key: Key, name: &str, table: &mut Table, number: usize) -> Place {
        let place = &mut self.places[key.index()];
        *place = match place {
            Place::Unknown if is_internal(name) => Place::Internal,
            Place::Unknown if !self.schema.has_column_for(name) => Place::Overflow,
            Place::Unknown | Place::Column { .. } => {
                Place::Column { table: number, column: table.column(name, self.schema) }
            }
            Place::Internal | Place::Overflow => *place,
        };
        *place
    }
}
