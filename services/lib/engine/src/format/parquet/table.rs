//! Turns events into rows, under a schema that a job's sessions share.

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::column::{Column, Object, Values};
use super::kind::Kind;
use super::typed::{DeclaredType, Typed};
use super::writer::ROW_GROUP_BYTES;
use crate::event::{Event, Held, is_internal};
use crate::json::{self, Field, Key};
use crate::lake::{MAX_COLUMNS, OVERFLOW};
use crate::rows::Alike;

/// So many rows stay in the cache while each of their columns has its turn, and show how much room the others need.
const BLOCK: usize = 128;
const LARGE_TABLE_BYTES: usize = 256 << 10;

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

    /// Adds rows after its own.
    pub fn append(&mut self, more: Table) {
        let (own, added) = (self.bytes(), more.bytes());
        // Large tables come from a large stream, which will fill the row group. Making room for that at once spares
        // copying the values each time that they outgrow it.
        if self.0.count > 0 && own < 2 * added && added >= LARGE_TABLE_BYTES {
            self.reserve_times(ROW_GROUP_BYTES / own.max(added) + 2);
        }
        match self.0.count {
            0 => *self = more,
            _ => self.0.append(more.0),
        }
    }

    fn reserve_times(&mut self, factor: usize) {
        self.0.members.iter_mut().for_each(|column| column.reserve_times(factor));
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
    /// How many the chunk has.
    records: usize,
}

impl<'a> TableFiller<'a> {
    pub fn new(schema: &'a Schema, records: usize) -> Self {
        TableFiller { schema, places: Vec::new(), records }
    }

    /// `number` tells the chunk's tables apart.
    pub fn push(&mut self, event: &Event<'_>, table: &mut Table, number: usize) {
        self.places.resize(event.keys().len(), Place::Unknown);
        match &event.alike {
            None => self.push_rows(event, table, number, 1, |_, value, _| value),
            Some(alike) => self.push_alike(event, alike, table, number),
        }
    }

    #[inline(never)]
    fn push_alike(&mut self, event: &Event<'_>, alike: &Alike<'_>, table: &mut Table, number: usize) {
        let count = alike.rows.count();
        for start in (0..count).step_by(BLOCK) {
            self.push_rows(
                event,
                table,
                number,
                BLOCK.min(count - start),
                #[inline(always)]
                |key, first, row| alike.value(key, first, start + row),
            );
        }
    }

    /// Adds `count` rows. `value` is given a field of the event, and gives its value in a row.
    #[inline(always)]
    fn push_rows<'e>(
        &mut self,
        event: &'e Event<'_>,
        table: &mut Table,
        number: usize,
        count: usize,
        value: impl Fn(Key, Held<'e>, usize) -> Held<'e>,
    ) {
        let (first_slot, mut overflow) = (table.0.count, Vec::new());
        event.for_each_held(
            #[inline(always)]
            |key, first| {
                let column = match self.places[key.index()] {
                    Place::Column { table, column } if table == number => column,
                    Place::Internal => return,
                    _ => match self.place(key, event.keys().name(key), table, number) {
                        Place::Column { column, .. } => column,
                        Place::Overflow => return overflow.push((key, first)),
                        Place::Internal | Place::Unknown => return,
                    },
                };
                let column = &mut table.0.members[column.index()];
                if let Held::Cell(rows, index) = value(key, first, 0) {
                    return column.push_cells(first_slot, rows, rows.down_from(index, count));
                }
                for row in 0..count {
                    column.push(first_slot + row as u32, value(key, first, row).field(), 0);
                }
            },
        );
        for row in (0..count).take_while(|_| !overflow.is_empty()) {
            let members = overflow.iter().map(|&(key, first)| (event.keys().name(key), value(key, first, row).field()));
            let (object, column) = (json::object(members), table.column(OVERFLOW, self.schema));
            table.0.members[column.index()].push(first_slot + row as u32, Field::Json(&object), 0);
        }
        table.0.count += count as u32;
        if table.0.count as usize == BLOCK && number == 0 {
            table.0.members.iter_mut().for_each(Column::find_labels);
            // An outsize row says nothing of the others.
            table.reserve_times((self.records / BLOCK * 9 / 8).min(ROW_GROUP_BYTES / table.bytes().max(1)) + 1);
        }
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
