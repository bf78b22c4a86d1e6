//! A column in memory, filled straight from JSON text.
//!
//! A column has a slot for each value of its parent: each row, each object that is there, or each element.
//! Nulls take no room, so sparse fields are cheap.

use std::iter::{self, StepBy};
use std::ops::Range;

use super::kind::{Kind, MAX_MEMBERS};
use super::labels::Labels;
use super::number::{self, Number, fits_double};
use super::sprawl::is_sprawling;
use super::strings::Strings;
use super::typed::Typed;
use crate::json::{self, Field, Key, Keys};
use crate::rows::{Cell, Rows};

/// Arrays and objects nested deeper than this are kept as JSON.
pub(super) const MAX_DEPTH: u8 = 8;

#[derive(Default)]
pub(super) struct Column {
    /// The slots from here on are null.
    pub end: u32,
    /// The null slots before `end`.
    pub gaps: Vec<Range<u32>>,
    pub values: Values,
}

#[derive(Default)]
pub(super) enum Values {
    #[default]
    Null,
    Bool(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Time(Vec<i64>),
    Typed(Box<Typed>),
    Text(Strings),
    Labels(Box<Labels>),
    Json(Strings),
    Object(Box<Object>),
    List(Box<List>),
}

#[derive(Default)]
pub(super) struct Object {
    pub count: u32,
    pub keys: Keys,
    /// One for each of `keys`.
    pub members: Vec<Column>,
}

#[derive(Default)]
pub(super) struct List {
    pub lengths: Vec<u32>,
    /// The sum of `lengths`.
    pub total: u32,
    pub elements: Column,
}

impl Column {
    /// Sets a slot at or past `end`.
    #[inline(always)]
    pub fn push(&mut self, slot: u32, value: Field<'_>, depth: u8) {
        if let (Field::Quoted(json), Values::Text(strings)) = (value, &mut self.values) {
            strings.push(inside(json));
        } else if let (Field::Quoted(json), Values::Labels(labels)) = (value, &mut self.values) {
            if !labels.push(inside(json)) {
                return self.push_other(slot, value, depth);
            }
        } else if let (Field::Json(json), Values::Int(values)) = (value, &mut self.values)
            && let Some(integer) = number::short_integer(json)
        {
            values.push(integer);
        } else if let (Field::Time(ms), Values::Time(values)) = (value, &mut self.values) {
            values.push(ms);
        } else {
            return self.push_other(slot, value, depth);
        }
        self.fill(slot);
    }

    #[inline(never)]
    fn push_other(&mut self, slot: u32, value: Field<'_>, depth: u8) {
        match (&mut self.values, value) {
            (Values::Float(values), Field::Json(json)) if let Some(float) = number::short_decimal(json) => {
                values.push(float)
            }
            (_, Field::Json("null")) => return,
            (values, _) => {
                if depth == 0 && is_sprawling(value) || !values.push(value, depth) {
                    values.make_json().push_with(|out| {
                        let start = out.len();
                        value.write(out);
                        // DuckDB refuses a whole file for one half of a pair.
                        json::mend_surrogates(&mut out[start..]);
                    });
                }
            }
        }
        self.fill(slot);
    }

    /// Sets slots from `slot` on as the JSON of these cells would. A column that already has a cell's type needs no JSON
    /// for that.
    #[inline(always)]
    pub fn push_cells(&mut self, mut slot: u32, rows: &Rows, mut indices: StepBy<Range<usize>>) {
        while indices.len() > 0 {
            // Each type has a loop of its own, for as long as the cells keep to it.
            let cells = indices.clone().map(|index| rows.cell(index));
            let count = match &mut self.values {
                Values::Int(values) => counted(cells.map_while(Cell::integer), |integer| values.push(integer)),
                Values::Float(values) => counted(cells.map_while(Cell::double), |float| values.push(float)),
                Values::Text(strings) => counted(cells.map_while(Cell::text), |text| strings.push(text.as_bytes())),
                Values::Labels(labels) => {
                    cells.map_while(Cell::text).take_while(|it| labels.push(it.as_bytes())).count()
                }
                Values::Typed(typed) => {
                    let declared = typed.declared;
                    counted(cells.map_while(|cell| declared.ticks(cell.timestamp()?)), |ticks| typed.units.push(ticks))
                }
                _ => 0,
            };
            if count > 0 {
                self.fill(slot);
                slot += count as u32;
                self.end = slot;
            }
            match indices.nth(count).map(|index| rows.cell(index)) {
                None | Some(Cell::Null) => {}
                Some(cell) => self.push_as_json(slot, cell),
            }
            slot += 1;
        }
    }

    #[inline(never)]
    fn push_as_json(&mut self, slot: u32, cell: Cell<'_>) {
        match cell {
            Cell::Json(json) => self.push(slot, Field::from_json(json.trim_ascii()), 0),
            _ => self.push(slot, Field::from_json(&json::build(|out| cell.write(None, out))), 0),
        }
    }

    #[inline(always)]
    fn fill(&mut self, slot: u32) {
        if slot != self.end {
            self.gaps.push(self.end..slot);
        }
        self.end = slot + 1;
    }

    /// The slots that have values, in order. A range may be empty.
    pub fn filled(&self) -> impl Iterator<Item = Range<u32>> {
        let starts = iter::once(0).chain(self.gaps.iter().map(|gap| gap.end));
        let ends = self.gaps.iter().map(|gap| gap.start).chain([self.end]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    /// Makes room for `factor` times the values that it has.
    pub fn reserve_times(&mut self, factor: usize) {
        fn reserve<T>(values: &mut Vec<T>, factor: usize) {
            values.reserve_exact(values.len() * (factor - 1));
        }
        match &mut self.values {
            Values::Null | Values::Bool(_) => {}
            Values::Int(values) | Values::Time(values) => reserve(values, factor),
            Values::Float(values) => reserve(values, factor),
            Values::Typed(typed) => reserve(&mut typed.units, factor),
            Values::Labels(labels) => reserve(&mut labels.numbers, factor),
            Values::Text(strings) | Values::Json(strings) => reserve(&mut strings.bytes, factor),
            Values::Object(object) => object.members.iter_mut().for_each(|member| member.reserve_times(factor)),
            Values::List(list) => list.elements.reserve_times(factor),
        }
    }

    /// Has the text columns that repeat go on as labels.
    pub fn find_labels(&mut self) {
        match &mut self.values {
            Values::Text(strings) if let Some(labels) = Labels::of(strings, strings.count * 5 / 8) => {
                self.values = Values::Labels(labels.into())
            }
            Values::Object(object) => object.members.iter_mut().for_each(Column::find_labels),
            Values::List(list) => list.elements.find_labels(),
            _ => {}
        }
    }

    /// About how much memory it holds, or may come to.
    pub fn bytes(&self) -> usize {
        let values = match &self.values {
            Values::Null => 0,
            Values::Bool(values) => values.len(),
            Values::Int(values) | Values::Time(values) => size_of_val(&values[..]),
            Values::Float(values) => size_of_val(&values[..]),
            Values::Typed(typed) => size_of_val(&typed.units[..]),
            Values::Text(strings) | Values::Json(strings) => strings.bytes.len(),
            Values::Labels(labels) => labels.plain_bytes,
            Values::Object(object) => object.bytes(),
            Values::List(list) => size_of_val(&list.lengths[..]) + list.elements.bytes(),
        };
        size_of::<Column>() + size_of_val(&self.gaps[..]) + values
    }
}

/// Bytes need no check for the ends of characters, as [`json::unquote`] makes.
#[inline(always)]
fn inside(quoted: &str) -> &[u8] {
    &quoted.as_bytes()[1..quoted.len() - 1]
}

#[inline(always)]
fn counted<T>(items: impl Iterator<Item = T>, mut take: impl FnMut(T)) -> usize {
    let mut count = 0;
    for item in items {
        take(item);
        count += 1;
    }
    count
}

impl Values {
    /// Appends `value`, unless only JSON can hold both it and the others.
    #[inline]
    fn push(&mut self, value: Field<'_>, depth: u8) -> bool {
        if let Some(fits) = self.push_declared(value) {
            return fits;
        }
        let json = match value {
            Field::Quoted(json) => return self.push_text(|out| out.extend_from_slice(inside(json))),
            Field::Text(text) => return self.push_text(|out| out.extend_from_slice(text.as_bytes())),
            Field::Time(ms) => {
                let Values::Time(values) = self.or(|| Values::Time(Vec::new())) else { return false };
                values.push(ms);
                return true;
            }
            Field::Json(json) => json,
        };
        match json.as_bytes()[0] {
            b'"' => self.push_text(|out| json::write_unescaped(json::unquote(json), out)),
            first @ (b't' | b'f') => {
                let Values::Bool(values) = self.or(|| Values::Bool(Vec::new())) else { return false };
                values.push(first == b't');
                true
            }
            b'{' | b'[' if depth == MAX_DEPTH => false,
            b'{' => match self.or(|| Values::Object(Box::default())) {
                Values::Object(object) => object.push(json, depth + 1),
                _ => false,
            },
            b'[' => {
                let Values::List(list) = self.or(|| Values::List(Box::default())) else { return false };
                list.push(json, depth + 1);
                true
            }
            _ => self.push_number(json),
        }
    }

    #[inline]
    fn push_text(&mut self, write: impl Fn(&mut Vec<u8>)) -> bool {
        if let Values::Labels(labels) = self
            && labels.push_with(&write)
        {
            return true;
        }
        self.spell_out();
        let Values::Text(strings) = self.or(|| Values::Text(Strings::default())) else { return false };
        strings.push_with(write);
        true
    }

    /// Makes labels plain text again.
    #[inline]
    pub fn spell_out(&mut self) {
        if let Values::Labels(labels) = self {
            *self = Values::Text(labels.spell_out());
        }
    }

    #[inline]
    fn push_number(&mut self, json: &str) -> bool {
        match (self.or(|| Values::Int(Vec::new())), number::parse(json)) {
            (Values::Int(values), Number::Int(integer)) => values.push(integer),
            (Values::Float(values), Number::Float(float)) => values.push(float),
            (Values::Float(values), Number::Int(integer)) if fits_double(integer) => values.push(integer as f64),
            (integers @ Values::Int(_), Number::Float(_)) if integers.kind() == Kind::Int => {
                integers.widen(&Kind::Float);
                return integers.push_number(json);
            }
            _ => return false,
        }
        true
    }

    /// Gives a column that has no type yet the type of `empty`.
    #[inline]
    fn or(&mut self, empty: impl FnOnce() -> Values) -> &mut Values {
        if let Values::Null = self {
            *self = empty();
        }
        self
    }

    pub fn kind(&self) -> Kind {
        match self {
            Values::Null => Kind::Null,
            Values::Bool(_) => Kind::Bool,
            Values::Int(values) if values.iter().copied().all(fits_double) => Kind::Int,
            Values::Int(_) => Kind::WideInt,
            Values::Float(_) => Kind::Float,
            Values::Time(_) => Kind::Time,
            Values::Typed(typed) => typed.kind(),
            Values::Text(_) | Values::Labels(_) => Kind::Text,
            Values::Json(_) => Kind::Json,
            Values::Object(object) if object.members.len() > MAX_MEMBERS => Kind::Json,
            Values::Object(object) => object.kind(),
            Values::List(list) => Kind::List(Box::new(list.elements.values.kind())),
        }
    }
}

impl Object {
    /// Appends a valid object, unless that makes too many members.
    fn push(&mut self, json: &str, depth: u8) -> bool {
        let mut found = Vec::with_capacity(self.members.len());
        self.keys.scan(
            json,
            #[inline(always)]
            |key, value| found.push((key, value)),
        );
        if self.keys.len() > MAX_MEMBERS {
            return false;
        }
        self.members.resize_with(self.keys.len(), Column::default);
        let mut taken = [false; MAX_MEMBERS];
        // Backwards, since the last of a repeated name wins.
        for &(key, value) in found.iter().rev() {
            if !std::mem::replace(&mut taken[key.index()], true) {
                self.members[key.index()].push(self.count, value, depth);
            }
        }
        self.count += 1;
        true
    }

    /// The number of the member `name`, which is added if it is new.
    pub fn member(&mut self, name: &str) -> Key {
        let key = self.keys.intern(name);
        self.members.resize_with(self.keys.len(), Column::default);
        key
    }

    pub fn kind(&self) -> Kind {
        let members = self.keys.names().zip(&self.members);
        Kind::Object(members.map(|(name, member)| (name.to_owned(), member.values.kind())).collect())
    }

    pub fn bytes(&self) -> usize {
        const KEY_OVERHEAD: usize = 160;
        self.keys.names().zip(&self.members).map(|(name, member)| KEY_OVERHEAD + 3 * name.len() + member.bytes()).sum()
    }
}

impl List {
    fn push(&mut self, json: &str, depth: u8) {
        let start = self.total;
        for element in json::elements(json) {
            self.elements.push(self.total, element, depth);
            self.total += 1;
        }
        self.lengths.push(self.total - start);
    }
}
