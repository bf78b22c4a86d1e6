//! Breaks and parses the `_raw` of stored events again, for a replay that names rulesets.

use std::io;

use serde_json::Value;
use trawl_expr::Map;

use super::breaker::{Breaker, Input, write_compact};
use super::{Chunk, Layout, ReadError, Rule, Rules, Text, event_too_large};
use crate::event::{Event, RAW};
use crate::json::{self, Field, Keys};

/// An event that has only these fields was stored unparsed, and may be several.
const ENVELOPE: [&str; 6] = ["_raw", "_time", "source", "sourcetype", "host", "index"];

/// Enough to number the pieces of the largest event.
const PIECE_BITS: u32 = super::EVENT_LIMIT.ilog2();

/// One event of a `_raw`, and the JSON members that the breaker gives it, each with a comma after it.
struct Piece {
    raw: String,
    members: Vec<u8>,
}

impl Rules {
    /// The chunk's events with what the rules find in them. What was stored wins, `_time` included.
    ///
    /// The events get new numbers, returned beside them, that are stable and past those of any bookmark. So `is_owed`
    /// is asked of each stored event's number and time first.
    pub(crate) fn rebreak(
        &self,
        chunk: &Chunk,
        is_owed: impl Fn(u64, Option<i64>) -> bool,
    ) -> Result<(Chunk, Vec<u64>), ReadError> {
        let (mut text, mut records, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        let (mut event, mut keys) = (Event::new(), Keys::default());
        let needs_scope = self.read_fields();
        for (number, stored) in (chunk.first_record..).zip(chunk.raws()) {
            crate::lake::load(stored, &mut event);
            if !is_owed(number, event.timestamp()) {
                continue;
            }
            let first_number = 1 << 63 | number << PIECE_BITS;
            let scope: Map = needs_scope.then(|| serde_json::from_str(stored).ok()).flatten().unwrap_or_default();
            let found = event.get(RAW).and_then(Field::string).and_then(|raw| {
                let (rule, breaker) = self.choose(&scope, raw.as_bytes());
                Some((rule, pieces(breaker, raw.as_bytes(), &mut keys).ok()?))
            });
            let mut is_bare = true;
            event.for_each_written(|key, _| is_bare &= ENVELOPE.contains(&event.keys().name(key)));
            let Some((rule, pieces)) = found.filter(|(_, pieces)| pieces.len() == 1 || is_bare && !pieces.is_empty())
            else {
                record(&mut text, &mut records, |text| text.extend_from_slice(stored.as_bytes()))?;
                numbers.push(first_number);
                continue;
            };
            numbers.extend((first_number..).take(pieces.len()));
            for mut piece in pieces {
                self.add_rule_fields(&rule, &mut piece, &scope);
                record(&mut text, &mut records, |text| {
                    text.push(b'{');
                    text.extend_from_slice(&piece.members);
                    event.for_each_written(|key, value| {
                        member(event.keys().name(key), if key == RAW { Field::Text(&piece.raw) } else { value }, text);
                    });
                    text.pop();
                    text.push(b'}');
                })?;
            }
        }
        let range = 0..text.len();
        let chunk = Chunk {
            text: Text::checked(text.into(), range, &mut records),
            records,
            first_record: 0,
            rule: chunk.rule.clone(),
            layout: Layout::Json,
            parent: None,
            end: chunk.end.clone(),
            idle: chunk.idle,
        };
        Ok((chunk, numbers))
    }

    fn add_rule_fields(&self, rule: &Rule, piece: &mut Piece, stored: &Map) {
        if rule.fields.is_empty() {
            return;
        }
        let members = piece.members.strip_suffix(b",").unwrap_or_default();
        let mut scope: Map = serde_json::from_slice(&[b"{", members, b"}"].concat()).unwrap_or_default();
        scope.extend(stored.clone());
        scope.insert("_raw".into(), piece.raw.as_str().into());
        for (name, expr) in &rule.fields {
            if let Ok(Some(value)) = expr.eval(&self.env, &scope) {
                member(name, Field::Json(&value.to_string()), &mut piece.members);
                scope.insert(name.clone(), value);
            }
        }
    }
}

fn record(
    text: &mut Vec<u8>,
    records: &mut Vec<std::ops::Range<u32>>,
    write: impl FnOnce(&mut Vec<u8>),
) -> Result<(), ReadError> {
    let start = text.len() as u32;
    write(text);
    records.push(start..u32::try_from(text.len()).map_err(|_| ReadError::Corrupt(event_too_large().to_string()))?);
    Ok(())
}

fn member(name: &str, value: Field<'_>, out: &mut Vec<u8>) {
    json::write_label(name, out);
    value.write(out);
    out.push(b',');
}

fn pieces(mut breaker: Breaker, raw: &[u8], keys: &mut Keys) -> io::Result<Vec<Piece>> {
    let (mut pieces, mut used) = (Vec::new(), 0);
    while let Some(text) = raw.get(used..).filter(|text| !text.is_empty()) {
        let batch = breaker.run(&Input { offset: used as u64, ..Input::whole(text) })?;
        for (index, range) in batch.records.iter().enumerate() {
            let (bytes, mut compact) = (&text[range.start as usize..range.end as usize], Vec::new());
            if batch.spaced.binary_search(&index).is_ok() {
                write_compact(bytes, &mut compact);
            }
            let raw = String::from_utf8_lossy(if compact.is_empty() { bytes } else { &compact }).into_owned();
            let mut members = Vec::new();
            for (name, value) in batch.parent.iter().flat_map(|parent| parent.iter()) {
                member(name, Field::Json(&Value::to_string(value)), &mut members);
            }
            parse(&raw, &breaker.layout(), keys, &mut members);
            pieces.push(Piece { raw, members });
        }
        if !batch.paused {
            break;
        }
        used += batch.used;
    }
    Ok(pieces)
}

fn parse(raw: &str, layout: &Layout, keys: &mut Keys, members: &mut Vec<u8>) {
    match layout {
        Layout::Json => {
            let mut found = Vec::new();
            if keys.scan(raw, |key, value| found.push((key, value))) {
                found.into_iter().for_each(|(key, value)| member(keys.name(key), value, members));
            }
        }
        Layout::Columns(columns) => {
            let mut cells = Vec::new();
            columns.split(raw, &mut cells);
            let named = columns.names().iter().zip(&cells).filter_map(|(name, cell)| Some((name, cell.as_ref()?)));
            named.for_each(|(name, cell)| member(name, Field::Text(cell), members));
        }
        Layout::Text | Layout::JsonRaw | Layout::Rows(_) => {}
    }
}
