//! Converts columns to wider types, and joins them end to end.

use std::mem;

use super::column::{Column, Object, Values};
use super::kind::Kind;
use super::labels::Labels;
use super::strings::Strings;
use super::typed::Typed;
use crate::json::{self, Field};

impl Values {
    /// Converts to `kind`, which must hold every value. Members and elements are left for their own turn.
    pub fn widen(&mut self, kind: &Kind) {
        if let Values::Null = self {
            *self = Values::empty(kind);
        }
        match (&mut *self, kind) {
            (Values::Int(values), Kind::Float) => *self = Values::Float(values.iter().map(|&n| n as f64).collect()),
            (Values::Typed(typed), &Kind::Declared(wider)) => typed.widen(wider),
            (_, Kind::Json) => _ = self.make_json(),
            _ => {}
        }
    }

    fn empty(kind: &Kind) -> Values {
        match kind {
            Kind::Null => Values::Null,
            Kind::Bool => Values::Bool(Vec::new()),
            Kind::Int | Kind::WideInt => Values::Int(Vec::new()),
            Kind::Float => Values::Float(Vec::new()),
            Kind::Time => Values::Time(Vec::new()),
            &Kind::Declared(declared) => Values::Typed(Box::new(Typed::empty(declared))),
            Kind::Text => Values::Text(Strings::default()),
            Kind::Json => Values::Json(Strings::default()),
            Kind::Object(_) => Values::Object(Box::default()),
            Kind::List(_) => Values::List(Box::default()),
        }
    }

    /// Turns each value into its JSON text.
    #[inline]
    pub fn make_json(&mut self) -> &mut Strings {
        if !matches!(self, Values::Json(_)) {
            *self = Values::Json(mem::take(self).into_json());
        }
        let Values::Json(strings) = self else { unreachable!("it was just converted") };
        strings
    }

    #[cold]
    fn into_json(self) -> Strings {
        fn each<T>(values: impl IntoIterator<Item = T>, mut write: impl FnMut(T, &mut Vec<u8>)) -> Strings {
            let mut strings = Strings::default();
            values.into_iter().for_each(|value| strings.push_with(|out| write(value, out)));
            strings
        }
        fn display(value: impl ToString, out: &mut Vec<u8>) {
            out.extend_from_slice(value.to_string().as_bytes());
        }

        match self {
            Values::Null => Strings::default(),
            Values::Json(strings) => strings,
            Values::Typed(typed) => typed.into_json(),
            Values::Bool(values) => each(values, display),
            Values::Int(values) => each(values, display),
            // Integers that shared the column get their own spelling back.
            Values::Float(values) => each(values, |float, out| match float.fract() == 0.0 && float.abs() < 1e16 {
                true => display(float, out),
                false => display(format_args!("{float:?}"), out),
            }),
            Values::Time(values) => each(values, |ms, out| Field::Time(ms).write(out)),
            Values::Labels(labels) => Values::Text(labels.spell_out()).into_json(),
            Values::Text(strings) => {
                each(strings.iter(), |text, out| json::write_string(&String::from_utf8_lossy(text), out))
            }
            Values::Object(object) => {
                let mut bodies = vec![Vec::new(); object.count as usize];
                for (name, mut member) in object.keys.names().zip(object.members) {
                    let values = mem::take(&mut member.values).into_json();
                    for (slot, value) in member.filled().flatten().zip(values.iter()) {
                        let body = &mut bodies[slot as usize];
                        body.push(b',');
                        json::write_label(name, body);
                        body.extend_from_slice(value);
                    }
                }
                each(bodies, |body, out| out.extend([b"{", body.get(1..).unwrap_or_default(), b"}"].concat()))
            }
            Values::List(mut list) => {
                let values = mem::take(&mut list.elements.values).into_json();
                let mut filled = list.elements.filled().flatten().zip(values.iter()).peekable();
                let mut slots = 0..;
                each(&list.lengths, |&length, out| {
                    out.push(b'[');
                    for (index, slot) in (0..length).zip(&mut slots) {
                        if index > 0 {
                            out.push(b',');
                        }
                        out.extend_from_slice(filled.next_if(|(at, _)| *at == slot).map_or(b"null", |(_, json)| json));
                    }
                    out.push(b']');
                })
            }
        }
    }
}

impl Column {
    /// Appends the slots of `other`, which start at `offset`.
    fn append(&mut self, offset: u32, mut other: Column) {
        if other.end == 0 {
            return;
        }
        if offset != self.end {
            self.gaps.push(self.end..offset);
        }
        self.gaps.extend(other.gaps.iter().map(|gap| gap.start + offset..gap.end + offset));
        self.end = offset + other.end;

        if let Values::Null = self.values {
            self.values = other.values;
            return;
        }
        if let Values::Labels(labels) = &mut self.values {
            if let Values::Text(few) = &other.values
                && let Some(more) = Labels::of(few, few.count)
            {
                other.values = Values::Labels(more.into());
            }
            if matches!(&other.values, Values::Labels(more) if labels.append(more)) {
                return;
            }
        }
        self.values.spell_out();
        other.values.spell_out();
        // Two declared types may differ, if only in their scale.
        if mem::discriminant(&self.values) != mem::discriminant(&other.values)
            || matches!(self.values, Values::Typed(_))
        {
            let mut kind = match &self.values {
                Values::Object(_) | Values::List(_) => Kind::Json,
                values => values.kind(),
            };
            kind.widen(other.values.kind());
            self.values.widen(&kind);
            other.values.widen(&kind);
        }
        match (&mut self.values, other.values) {
            (Values::Bool(values), Values::Bool(more)) => values.extend(more),
            (Values::Int(values), Values::Int(more)) | (Values::Time(values), Values::Time(more)) => {
                values.extend(more)
            }
            (Values::Float(values), Values::Float(more)) => values.extend(more),
            (Values::Typed(typed), Values::Typed(more)) => typed.units.extend(more.units),
            (Values::Text(strings), Values::Text(more)) | (Values::Json(strings), Values::Json(more)) => {
                strings.bytes.extend(more.bytes);
                strings.count += more.count;
            }
            (Values::Object(object), Values::Object(more)) => object.append(*more),
            (Values::List(list), Values::List(more)) => {
                list.elements.append(list.total, more.elements);
                list.lengths.extend(more.lengths);
                list.total += more.total;
            }
            _ => unreachable!("both were widened to one type"),
        }
    }
}

impl Object {
    pub fn append(&mut self, other: Object) {
        for (name, member) in other.keys.names().zip(other.members) {
            let key = self.member(name);
            self.members[key.index()].append(self.count, member);
        }
        self.count += other.count;
    }
}
